"""One model as a GGUF file and under transformers: the F1 of `extract`, and the CPU time of some work.

The two take turns. F1 is as in slot_values.py. The default file is SmolLM2-135M in Q8_0.
"""

import argparse
import re
import subprocess
import sys
import time

import psutil
from harness import slots
from harness.tables import print_table
from slot_values import Tally, run_ours
from support.smol_gguf import smol_gguf

from constrained import ask
from constrained.extraction import DEFAULT_MODEL
from constrained.integrations.llama_cpp_model import LlamaCppModel
from constrained.integrations.transformers_model import TransformersModel

EXAMPLES = 5
ANSWER_TOKENS = 64
PASS_TOKENS = 128


def answer_seconds(model):
    """One row, whose speed is bound by reading the weights. The regex lets neither model stop early."""
    start = time.process_time()
    ask(
        re.compile(r"[\w ,.]{200,}\."),
        "Describe Oslo.",
        model=model,
        max_tokens=ANSWER_TOKENS,
        on_limit="close",
    )
    return time.process_time() - start


def pass_seconds(model):
    """The host alone, whose speed is bound by its matrix products. The best of three."""
    times = []
    for _ in range(3):
        start = time.process_time()
        model.start().feed([list(range(100, 100 + PASS_TOKENS))])
        times.append(time.process_time() - start)
    return min(times)


def process_seconds(name):
    """A whole process, with its imports and the loading of the model."""
    before = sum(psutil.Process().cpu_times()[2:4])
    program = "import sys, constrained; constrained.extract(int, 'I have 3 cats.', model=sys.argv[1])"
    subprocess.run([sys.executable, "-c", program, name], check=True)
    return sum(psutil.Process().cpu_times()[2:4]) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    slots.add_arguments(parser, skip=0, limit=25)
    parser.add_argument("--gguf", metavar="FILE")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="the same model for transformers")
    arguments = parser.parse_args()
    tasks, names = slots.load(arguments), [str(arguments.gguf or smol_gguf()), arguments.model]
    models = [LlamaCppModel.from_file(names[0]), TransformersModel.from_pretrained(names[1])]
    tallies = [Tally(), Tally()]
    for model in models:
        ask(bool, "Warm up.", model=model)
    for task in tasks:
        for model, tally in zip(models, tallies, strict=True):
            run_ours(model, task, task.examples[:EXAMPLES], tally, details=False)
    seconds = {
        "a text, in batches": [tally.counts["seconds"] / tally.counts["texts"] for tally in tallies],
        f"one pass over {PASS_TOKENS} tokens": list(map(pass_seconds, models)),
        "one answer of 200 characters": list(map(answer_seconds, models)),
        "a process for one short text": list(map(process_seconds, names)),
    }
    rows = [["F1", *(tally.row()[0] for tally in tallies), ""]]
    rows += [[f"CPU s: {work}", f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}x"] for work, (a, b) in seconds.items()]
    print_table(["", "GGUF", "transformers", "speed-up"], rows)


if __name__ == "__main__":
    main()
