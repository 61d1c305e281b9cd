"""Export real schemas and the built-in grammars as GBNF, and compare llama.cpp's verdicts with ours.

    python benchmarks/gbnf_export.py --limit 100

Needs llama-cpp-python and gguf. The texts are each schema's instances or grammar's examples, random
sentences of the format, and those sentences with one edit. A loosened grammar must accept all that we accept,
and an exact one no more.
"""

import argparse
import sys
import time
from collections import Counter
from random import Random
from statistics import median

from harness import schemas
from support.llama_grammars import LlamaGrammar
from support.texts import with_edits

from constrained import ConstrainedError, grammars
from constrained.authoring.document import FormatDocument
from constrained.authoring.examples import read_examples
from constrained.authoring.sampling import SentenceSampler
from constrained.frontends.json_schema import compile_schema
from constrained.grammar.nodes import Node
from constrained.grammar.queries import Recognizer
from constrained.printer.gbnf import to_gbnf

SENTENCES = 10
SECONDS = 15
"""The CPU time for one format's texts, shortest first. llama.cpp is slow on large grammars."""


def compare(title: str, formats: dict[str, tuple[Node, list[str]]], sentences: int) -> int:
    """Print one report, and return the number of wrong verdicts."""
    counts: Counter[str] = Counter()
    losses: Counter[str] = Counter()
    seconds, sizes = [], []
    for name, (root, instances) in formats.items():
        started = time.process_time()
        gbnf = to_gbnf(root, loosen=True)
        seconds.append(time.process_time() - started)
        sizes.append(len(gbnf.text))
        counts["loosened" if gbnf.lost else "exact"] += 1
        losses.update({constraint.partition(" (")[0] for constraint in gbnf.lost})
        ours, theirs, rng = Recognizer(root), LlamaGrammar(gbnf.text), Random(0)
        sampler = SentenceSampler(root, rng)
        texts = instances + with_edits([sampler.sentence() for _ in range(sentences)], rng)
        deadline = time.process_time() + SECONDS
        for text in sorted(dict.fromkeys(texts), key=len):
            if time.process_time() > deadline:
                counts["texts left out for time"] += 1
                continue
            if "\0" in text:
                continue  # llama.cpp allows no token that begins with this byte.
            is_valid = ours.matches(text)
            counts["valid texts" if is_valid else "invalid texts"] += 1
            if theirs.matches(text) != is_valid and (is_valid or not gbnf.lost):
                counts["wrong verdicts"] += 1
                print(f"{name}: only {'we accept' if is_valid else 'llama.cpp accepts'} {text!r}")
    counts["wrong verdicts"] += 0
    print(f"{title}: {', '.join(f'{count} {what}' for what, count in counts.items())}")
    print(f"  export: median {median(seconds) * 1000:.0f} ms of CPU, most {max(seconds) * 1000:.0f} ms")
    print(f"  size: median {median(sizes):.0f} characters, most {max(sizes)}")
    for constraint, count in losses.most_common():
        print(f"  {count} lost {constraint}")
    return counts["wrong verdicts"]


def built_in(name: str) -> tuple[Node, list[str]]:
    document = FormatDocument(grammars.path(name))
    return document.root, [example.text for example in read_examples(document.rules)[0]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    schemas.add_arguments(parser, limit=100)
    arguments = parser.parse_args()
    wrong = sum(compare(name, {name: built_in(name)}, 10 * SENTENCES) for name in grammars.NAMES)
    cases = schemas.load(arguments.data, arguments.limit)
    for extra_keys in (True, False):
        formats = {}
        for case in cases:
            try:
                root = compile_schema(case.schema, extra_keys=extra_keys)
            except ConstrainedError as error:
                print(f"{case.id} does not compile: {error}")
            else:
                formats[case.id] = root, [text for text, _ in case.instances]
        wrong += compare(f"schemas, {extra_keys=}", formats, SENTENCES)
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
