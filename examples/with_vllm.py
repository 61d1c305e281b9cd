"""Rate reviews with vLLM, on a GPU.

python examples/with_vllm.py
"""

import os

from vllm import LLM, SamplingParams

from constrained import FormatterBuilder
from constrained.integrations.vllm import create_formatters_logits_processor

REVIEWS = ["Cold soup and a rude waiter.", "The best bread in town!"]


def main():
    f = FormatterBuilder()
    f.append_line(f" Mood: {f.choose('happy', 'sad', 'angry', capture_name='mood')}")
    f.append_str(f"Stars: {f.regex('[1-5]', capture_name='stars')}")

    os.environ["CONSTRAINED_VLLM_BACKEND"] = "1"
    llm = LLM("HuggingFaceTB/SmolLM2-135M-Instruct")
    formats = create_formatters_logits_processor(llm, f)
    params = formats.sampling_params(SamplingParams(max_tokens=40))
    outputs = llm.generate([f'Rate "{review}"' for review in REVIEWS], params)
    print(*formats.captures(outputs), sep="\n")


if __name__ == "__main__":
    main()
