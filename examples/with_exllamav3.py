"""Rate a review with ExLlamaV3, on a GPU.

python examples/with_exllamav3.py path/to/model
"""

import sys

from exllamav3 import Cache, Config, Generator, Model, Tokenizer

from constrained import FormatterBuilder
from constrained.integrations.exllamav3 import create_formatter_filter


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    f = FormatterBuilder()
    f.append_line(f" Mood: {f.choose('happy', 'sad', 'angry', capture_name='mood')}")
    f.append_str(f"Stars: {f.regex('[1-5]', capture_name='stars')}")

    config = Config.from_directory(sys.argv[1])
    model, tokenizer = Model.from_config(config), Tokenizer.from_config(config)
    cache = Cache(model, max_num_tokens=1024)
    model.load()
    generator = Generator(model, cache, tokenizer)

    rating = create_formatter_filter(tokenizer, f)
    generator.generate('Rate "Cold soup and a rude waiter."', max_new_tokens=40, filters=[rating])
    print(rating.formatter_captures if rating.is_completed() else "The output was cut off.")


if __name__ == "__main__":
    main()
