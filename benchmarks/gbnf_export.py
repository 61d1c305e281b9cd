"""Export real schemas and the built-in grammars as GBNF, and compare llama.cpp's verdicts with ours.

    python benchmarks/gbnf_export.py --limit 100

Needs llama-cpp-python and gguf. The texts are each schema's instances, random sentences of the format, and
those sentences with one edit. A loosened grammar must accept all that we accept, and an exact one no more.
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
from constrained.authoring.sampling import SentenceSampler
from constrained.frontends.json_schema import compile_schema
from constrained.grammar.nodes import Node
from constrained.grammar.queries import Recognizer
from constrained.printer.gbnf import to_gbnf

SENTENCES = 10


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
        for text in instances + with_edits([sampler.sentence() for _ in range(sentences)], rng):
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    schemas.add_arguments(parser, limit=100)
    arguments = parser.parse_args()
    built_in = {name: (FormatDocument(grammars.path(name)).root, []) for name in grammars.NAMES}
    wrong = compare("built-in grammars", built_in, 10 * SENTENCES)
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
