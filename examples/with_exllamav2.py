"""Rate a review with ExLlamaV2, on a GPU.

python examples/with_exllamav2.py path/to/model
"""

import sys

from exllamav2 import ExLlamaV2, ExLlamaV2Cache, ExLlamaV2Config, ExLlamaV2Tokenizer
from exllamav2.generator import ExLlamaV2DynamicGenerator

from constrained import FormatterBuilder
from constrained.integrations.exllamav2 import create_formatter_filter


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    f = FormatterBuilder()
    f.append_line(f" Mood: {f.choose('happy', 'sad', 'angry', capture_name='mood')}")
    f.append_str(f"Stars: {f.regex('[1-5]', capture_name='stars')}")

    config = ExLlamaV2Config(sys.argv[1])
    model, tokenizer = ExLlamaV2(config), ExLlamaV2Tokenizer(config)
    cache = ExLlamaV2Cache(model, max_seq_len=1024, lazy=True)
    model.load_autosplit(cache)
    generator = ExLlamaV2DynamicGenerator(model, cache, tokenizer, max_batch_size=1, paged=False)

    rating = create_formatter_filter(model, tokenizer, f)
    generator.generate('Rate "Cold soup and a rude waiter."', max_new_tokens=40, filters=[rating])
    print(rating.formatter_captures if rating.is_completed() else "The output was cut off.")


if __name__ == "__main__":
    main()
