"""Fill in a form with an RWKV World model, and stream it as it is written.

python examples/rwkv_pipeline.py path/to/model.pth      # set RWKV_V7_ON=1 for RWKV-7
"""

import sys

from rwkv.model import RWKV

from constrained import FormatterBuilder
from constrained.integrations.rwkv import PIPELINE, PIPELINE_ARGS


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    f = FormatterBuilder()
    f.append_line(f" Mood: {f.choose('happy', 'sad', 'angry', capture_name='mood')}")
    f.append_line(f"Stars: {f.regex('[1-5]', capture_name='stars')}")

    pipeline = PIPELINE(RWKV(sys.argv[1].removesuffix(".pth"), "cpu fp32"), "rwkv_vocab_v20230424", f)
    prompt = 'User: Rate this review: "Cold soup and a rude waiter."\n\nAssistant:'
    args = PIPELINE_ARGS(top_p=0.8, min_p=0.05, seed=1)
    pipeline.generate(prompt, args=args, callback=lambda text: print(text, end="", flush=True))
    print(f"Ended by: {pipeline.finish_reason}. Captures: {pipeline.formatter.captures}")


if __name__ == "__main__":
    main()
