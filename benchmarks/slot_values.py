"""Are the values right, and does the confidence say when? `extract` with its defaults, on texts by people.

A value is right if it equals the label, case aside. F1 is over (field, value) pairs. "Invented" is the share
of absent fields that got a value. AUROC is the chance that a right value has a higher confidence than a wrong
one. Outlines gets the same model and chat, one text at a time; the two take turns, task by task.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

import numpy as np
from harness import slots
from harness.tables import print_table

from constrained.extraction import DEFAULT_MODEL, ExtractionTask
from constrained.extraction.hosts import text_model

MAX_TOKENS = 200


class Tally:
    def __init__(self):
        self.counts, self.confidences, self.are_right = Counter(), [], []

    def add(self, task, label, value, fields=None):
        given = {field: text.strip().lower() for field, text in value.items() if text and text.strip()}
        are_right = [text == label.get(field, "").strip().lower() for field, text in given.items()]
        absent = task.schema.model_fields.keys() - label.keys()
        self.counts.update(texts=1, right=sum(are_right), given=len(given), labelled=len(label))
        self.counts.update(absent=len(absent), invented=len(absent & given.keys()))
        if fields is not None:
            self.confidences += [fields[f"/{field}"].confidence for field in given]
            self.are_right += are_right

    def row(self):
        counts, auroc, claimed = self.counts, "", ""
        confidences, are_right = np.array(self.confidences), np.array(self.are_right, dtype=bool)
        if 0 < are_right.sum() < len(are_right):
            auroc = f"{(np.sign(confidences[are_right, None] - confidences[~are_right]).mean() + 1) / 2:.3f}"
            claimed = f"{confidences.mean():.2f}"
        return [
            f"{2 * counts['right'] / (counts['given'] + counts['labelled']):.3f}",
            f"{counts['invented'] / max(counts['absent'], 1):.1%}",
            auroc,
            f"{counts['right'] / max(counts['given'], 1):.2f}",
            claimed,
            f"{counts['seconds'] / counts['texts']:.2f}",
        ]


def run_ours(model, task, examples, tally, details):
    """The time includes all that a task does once, such as learning from the examples."""
    start = time.process_time()
    options = {"examples": examples, "on_limit": "close", "max_tokens": MAX_TOKENS, "details": details}
    found = ExtractionTask(task.schema, model=model, **options)([text for text, _ in task.tests])
    tally.counts["seconds"] += time.process_time() - start
    for (_, label), each in zip(task.tests, found, strict=True):
        tally.add(task, label, dict(each.value if details else each), each.fields if details else None)


def run_outlines(model, task, examples, tally):
    """Compiling the schema is not timed. An answer that is cut off has no values."""
    import outlines

    generator = outlines.Generator(outlines.from_transformers(model.model, model.tokenizer), task.schema)
    ours = ExtractionTask(task.schema, examples=examples)
    for text, label in task.tests:
        start = time.process_time()
        answer = generator(
            outlines.inputs.Chat(ours.messages(text)), max_new_tokens=MAX_TOKENS, do_sample=False
        )
        tally.counts["seconds"] += time.process_time() - start
        try:
            tally.add(task, label, json.loads(answer))
        except ValueError:
            tally.add(task, label, {})


def draw(tallies, path):
    """Precision against the share of values that a rising `min_confidence` keeps."""
    import matplotlib.pyplot as plt

    figure, panel = plt.subplots(figsize=(6, 3.2), layout="constrained")
    for count, tally in tallies.items():
        are_right = np.array(tally.are_right)[np.argsort(tally.confidences)[::-1]]
        kept = np.arange(1, len(are_right) + 1)
        shown = kept >= len(kept) / 20
        panel.plot(
            100 * kept[shown] / len(kept), (100 * are_right.cumsum() / kept)[shown], label=f"{count} examples"
        )
    panel.set(xlabel="values kept, the most confident first (%)", ylabel="precision (%)")
    panel.set(xlim=(0, 100), ylim=(0, 102))
    panel.spines[["top", "right"]].set_visible(False)
    panel.legend(frameon=False, loc="lower left")
    panel.grid(alpha=0.3)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    slots.add_arguments(parser, skip=0, limit=50)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--examples", type=int, nargs="+", default=[0, 5, 70])
    parser.add_argument(
        "--outlines", action="store_true", help="compare with Outlines, and give no confidences"
    )
    parser.add_argument("--chart", type=Path, help="where to draw precision against what is kept")
    arguments = parser.parse_args()
    tasks, model = slots.load(arguments), text_model(arguments.model)
    ExtractionTask(bool, model=model)("Warm up.")

    ours, rows = {}, []
    for count in arguments.examples:
        ours[count], theirs = Tally(), Tally()
        for task in tasks:
            run_ours(model, task, task.examples[:count], ours[count], details=not arguments.outlines)
            if arguments.outlines:
                run_outlines(model, task, task.examples[:count], theirs)
        rows.append(["constrained", count, *ours[count].row()])
        if arguments.outlines:
            rows.append(["Outlines", count, *theirs.row()])
    print_table(
        ["", "examples", "F1", "invented", "AUROC", "precision", "mean confidence", "CPU s a text"], rows
    )
    if arguments.chart and not arguments.outlines:
        draw(ours, arguments.chart)


if __name__ == "__main__":
    main()
