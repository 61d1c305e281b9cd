"""A loop written for ExLlama's sampler, with a stage that ExLlama lacks and a filter on a batch.

The logits may come from any model. Here transformers gives them, so that this runs without a GPU.
"""

import random

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from constrained import Vocabulary
from constrained.generation import ChoiceFilter
from constrained.integrations.exllama_sampler import Settings, sample

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ENDINGS = [" a bowl of porridge.", " two boiled eggs.", " toast and marmalade.", " an apple."]


def main():
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    settings = Settings(temperature=1.5, top_p=0, extra={"top_n_sigma": 2})
    settings.filters = [ChoiceFilter(vocabulary, ENDINGS)]

    random.seed(0)
    sequence_ids = tokenizer(["For breakfast I had"] * 4, return_tensors="pt").input_ids
    settings.begin_filters()
    ended = torch.tensor([False])
    while not ended.all():
        with torch.no_grad():
            logits = model(sequence_ids).logits[:, -1:]
        tokens, _, ended = sample(logits, settings, sequence_ids, random.random(), vocabulary)
        settings.feed_filters(tokens)
        sequence_ids = torch.cat([sequence_ids, tokens], dim=1)
    print(*tokenizer.batch_decode(sequence_ids, skip_special_tokens=True), sep="\n")


if __name__ == "__main__":
    main()
