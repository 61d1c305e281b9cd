"""How much real code the built-in `python` and `sql` take, and what it costs to write it with Llama 3."""

import argparse
import os
import statistics
from pathlib import Path

import numpy as np
from harness import engines
from harness.engines import Format
from harness.tables import print_table
from harness.tokens import Tokens

from constrained import FormatterBuilder, TokenRejected

TIMED_TEXTS = 20
LONGEST_TIMED = 5000


def taken(name: str, texts: list[str], tokens: Tokens) -> list[str]:
    f = FormatterBuilder()
    f.append_str(f"{f.grammar(name)}")
    formatter, found = f.build(tokens.vocabulary()), []
    for text in texts:
        formatter.reset()
        try:
            formatter.accept_bytes(text.encode())
        except TokenRejected:
            continue
        found += [text] * formatter.can_stop()
    return found


def row(name: str, texts: list[str], tokens: Tokens) -> list[str]:
    found, times = taken(name, texts, tokens), list[float]()
    start, first = engines.first_mask(engines.constrained(tokens), Format(kbnf=name))
    for text in [text for text in found if len(text) < LONGEST_TIMED][:TIMED_TEXTS]:
        times += start().steps(tokens.encode(text))
    figures = first / 1000, statistics.mean(times), np.percentile(times, 99)
    return [name, f"{len(found):,} of {len(texts):,}", *(f"{figure:,.0f}" for figure in figures)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=Path, help="SQL, one query on each line, such as Spider's")
    parser.add_argument(
        "--every", type=int, default=1, help="take only every nth file of the standard library"
    )
    arguments, tokens = parser.parse_args(), Tokens()
    files = sorted(
        path for path in Path(os.__file__).parent.rglob("*.py") if "site-packages" not in path.parts
    )
    rows = [
        row("python", [path.read_text("utf-8-sig", "replace") for path in files[:: arguments.every]], tokens)
    ]
    if arguments.queries:
        rows.append(row("sql", arguments.queries.read_text("utf-8").splitlines(), tokens))
    print_table(
        ["grammar", "texts taken", "compile and first mask, ms", "cold mean, µs", "cold p99, µs"], rows
    )


if __name__ == "__main__":
    main()
