"""Random walks of the masks over real schemas, judged by jsonschema.

    python benchmarks/walks.py free            # no budget, a token for each byte
    python benchmarks/walks.py budget --limit 300   # Llama 3's tokens, and a picker that never closes

The exit status is 1 if a walk meets a dead end, overruns its budget or ends in an invalid text.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from harness import schemas
from harness.judge import first_error
from harness.tables import print_table
from harness.tokens import Tokens
from support.budgets import least_budget

from constrained import ConstrainedError, Formatter, FormatterBuilder, Vocabulary, _native, bitmask

FAULTS = ("dead end", "over budget", "invalid")
MOST_STEPS = 3000


class Walker:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.rng = np.random.default_rng(0)
        self.row = bitmask.zeros(vocabulary.size)
        texts = [vocabulary.tokens.get(token, b"}") for token in range(vocabulary.size)]
        self.closes = np.array([any(byte in b'"]}' for byte in text) for text in texts])
        self.is_blank = np.array([text.isspace() for text in texts])
        self.is_visible = np.array([text.isascii() for text in texts]) & ~self.is_blank

    def walk(self, formatter: Formatter, preferred: Callable[[int], list[Any]], most_steps: int) -> int | str:
        """The number of tokens taken, or what went wrong. Each is drawn from the first class that has any."""
        for step in range(most_steps):
            if formatter.is_completed():
                return step
            formatter.fill_bitmask(self.row)
            bits = bitmask.unpack(self.row, self.vocabulary.size)
            choices = (np.flatnonzero(bits & each) for each in [*preferred(step), True])
            if (options := next((each for each in choices if each.size), None)) is None:
                return "dead end"
            formatter.accept_token(token := self.rng.choice(options))
            if token in self.vocabulary.eos_token_ids:
                return step
        return "unfinished"

    def wandering(self, step: int) -> list[Any]:
        closes = self.rng.random() < (0.1 if step < 300 else 0.6)
        return [self.closes & closes, self.is_visible & (self.rng.random() < 0.85)]

    def stubborn(self, step: int) -> list[Any]:
        return [~self.closes & ~self.is_blank, ~self.closes & (self.rng.random() < 0.2), ~self.is_blank]


def outcomes(schema: Any, walker: Walker, has_budget: bool, key_order: str) -> Iterator[tuple[str, str]]:
    builder = FormatterBuilder()
    builder.append_str(f"{builder.json(schema, key_order=key_order)}")
    # Where no budget would do, building under a budget of 0 raises the error that says so.
    least = (least_budget(builder, walker.vocabulary) or 0) if has_budget else 0
    for factor in (1, 2, 3, 4):
        budget = least * factor if has_budget else None
        formatter = builder.build(walker.vocabulary, max_tokens=budget)
        taken = walker.walk(
            formatter, walker.stubborn if has_budget else walker.wandering, MOST_STEPS + (budget or 0)
        )
        if isinstance(taken, str):
            yield taken, formatter.text[-200:]
        elif budget is not None and taken > budget:
            yield "over budget", f"{taken} > {budget}"
        elif error := first_error(schema, formatter.text):
            yield "invalid", f"{error.json_path[:80]}: {error.message[:200]}"
        else:
            yield "valid", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mode", choices=["free", "budget"])
    schemas.add_arguments(parser)
    parser.add_argument("--key-order", choices=["schema", "any"], default="schema")
    parser.add_argument("--force-collections", type=int, default=0, metavar="N", help="in one of N calls")
    args = parser.parse_args()
    _native.force_collections(args.force_collections)
    sys.setrecursionlimit(50_000)  # For the judge: a walk may nest hundreds deep.
    has_budget = args.mode == "budget"
    by_byte = Vocabulary([bytes([byte]) for byte in range(256)], eos_token_ids=[256])
    walker = Walker(Tokens().vocabulary() if has_budget else by_byte)

    counts: Counter[str] = Counter()
    for case in schemas.load(args.data, args.limit):
        counts["schemas"] += 1
        try:
            found = list(outcomes(case.schema, walker, has_budget, args.key_order))
        except ConstrainedError as error:
            found = [("refused", str(error)[:200])]
        for outcome, detail in found:
            counts[outcome] += 1
            if outcome not in ("valid", "unfinished"):
                print(case.id, outcome, ascii(detail), file=sys.stderr)
    columns = ["schemas", "refused", "valid", "unfinished", *FAULTS]
    print_table(columns, [[counts[column] for column in columns]])
    return any(counts[fault] for fault in FAULTS)


if __name__ == "__main__":
    sys.exit(main())
