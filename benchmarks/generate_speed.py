"""Tokens per second of transformers' `generate` on SmolLM2, with and without a format.

python benchmarks/generate_speed.py [--rounds N]

Each round writes one object under a freshly built format, and then as many tokens of free text, or
the other way round. A model's pace drifts by more than a format costs, so the time spent inside the
adapter is also measured directly.
"""

import argparse
import statistics
import time

import torch
from pydantic import BaseModel, Field
from transformers import AutoModelForCausalLM, AutoTokenizer, LogitsProcessorList, StoppingCriteriaList

from constrained import FormatterBuilder
from constrained.integrations.transformers import create_engine_vocabulary, create_formatter_logits_processor

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "Invoice 2041 from Acme: 3 hammers at 12.50, 10 boxes of nails at 2.20, 1 saw at 31. As JSON: "


class Item(BaseModel):
    name: str
    quantity: int
    price: float


class Invoice(BaseModel):
    number: int
    vendor: str
    items: list[Item] = Field(min_length=3, max_length=3)


class Stopwatch:
    """Adds up the time of all processors and stopping criteria, the host's own among them."""

    def __init__(self):
        self.seconds = 0.0
        for kind in (LogitsProcessorList, StoppingCriteriaList):
            kind.__call__ = self._timed(kind.__call__)

    def _timed(self, call):
        def timed(*arguments, **options):
            start = time.perf_counter()
            result = call(*arguments, **options)
            self.seconds += time.perf_counter() - start
            return result

        return timed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=8)
    rounds = parser.parse_args().rounds
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    create_engine_vocabulary(tokenizer)
    inputs, stopwatch = tokenizer(PROMPT, return_tensors="pt"), Stopwatch()

    def run(has_format, most):
        """The tokens written, the seconds in all, and the seconds of building, masking and stopping."""
        start, processors = time.perf_counter(), []
        if has_format:
            f = FormatterBuilder()
            f.append_str(f"{f.json(Invoice, whitespace='spaced')}")
            processors.append(create_formatter_logits_processor(tokenizer, f))
        stopwatch.seconds = time.perf_counter() - start
        never_stop = {} if has_format else {"eos_token_id": []}
        output = model.generate(**inputs, logits_processor=processors, max_new_tokens=most, **never_stop)
        return output.shape[1] - inputs.input_ids.shape[1], time.perf_counter() - start, stopwatch.seconds

    tokens = run(True, 128)[0]
    runs = {True: [], False: []}
    for number in range(rounds):
        for has_format in (True, False) if number % 2 else (False, True):
            runs[has_format].append(run(has_format, tokens))
    pace = {key: statistics.median(count / seconds for count, seconds, _ in runs[key]) for key in runs}
    hooks = {key: statistics.median(seconds / count for count, _, seconds in runs[key]) for key in runs}
    cost = hooks[True] - hooks[False]
    print(f"{tokens} tokens a round, median of {rounds} rounds, {torch.get_num_threads()} threads\n")
    print("| | tokens/s | the format's time a token | its share of a free step |\n|---|---|---|---|")
    print(f"| free text | {pace[False]:.2f} | | |")
    print(f"| with a format | {pace[True]:.2f} | {cost * 1e6:.0f} µs | {cost * pace[False]:.2%} |")


if __name__ == "__main__":
    main()
