"""Rate a review with a GGUF model.

python examples/with_llama_cpp.py path/to/model.gguf
"""

import sys

from llama_cpp import Llama

from constrained import FormatterBuilder
from constrained.integrations.llama_cpp import create_formatter_logits_processor


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    f = FormatterBuilder()
    f.append_line(f" Mood: {f.choose('happy', 'sad', 'angry', capture_name='mood')}")
    f.append_str(f"Stars: {f.regex('[1-5]', capture_name='stars')}")

    llama = Llama(sys.argv[1], verbose=False)
    processor = create_formatter_logits_processor(llama, f)
    with processor as processors:
        result = llama('Rate "Cold soup and a rude waiter."', max_tokens=40, logits_processor=processors)
    print(processor.captures(result))


if __name__ == "__main__":
    main()
