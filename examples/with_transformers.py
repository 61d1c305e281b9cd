"""Two prompts, each with a format of its own, in one call of `model.generate`.

python examples/with_transformers.py
"""

import torch
from pydantic import BaseModel
from transformers import AutoModelForCausalLM, AutoTokenizer

from constrained import FormatterBuilder
from constrained.integrations.transformers import create_formatter_logits_processor

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class City(BaseModel):
    name: str
    country: str


def main():
    tokenizer = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)

    city, year = FormatterBuilder(), FormatterBuilder()
    city.append_str(f" {city.json(City, capture_name='city', whitespace='spaced')}")
    year.append_str(f" {year.regex('[0-9]{4}', capture_name='year')}.")
    processor = create_formatter_logits_processor(tokenizer, [city, year])

    prompts = ["The capital of France, as JSON:", "The Second World War ended in"]
    inputs = tokenizer(prompts, return_tensors="pt", padding=True)
    sequences = model.generate(**inputs, logits_processor=[processor], max_new_tokens=60)
    print(*processor.captures(sequences), sep="\n")


if __name__ == "__main__":
    main()
