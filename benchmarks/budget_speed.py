"""What a token budget costs: the valid instances of real schemas, written under budgets of several sizes."""

import argparse
import statistics
from contextlib import suppress

from harness import engines, schemas
from harness.tables import print_table
from harness.tokens import Tokens


def measure(
    cases: list[schemas.Case], tokens: Tokens, budget: int | None
) -> dict[str, tuple[float, list[float], list[float]]]:
    compile_format, results = engines.constrained(tokens, max_tokens=budget), {}
    for case in cases:
        texts = [text for text, is_valid in case.instances if is_valid]
        with suppress(ValueError):  # Only what fits every budget is compared.
            start, first = engines.first_mask(compile_format, engines.Format(case.schema))
            cold, warm = (
                [step for text in texts for step in start().steps(tokens.encode(text))] for _ in range(2)
            )
            results[case.id] = first, cold, warm
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    schemas.add_arguments(parser, limit=300)
    arguments = parser.parse_args()
    cases, tokens = schemas.load(arguments.data, arguments.limit), Tokens()
    runs = {budget: measure(cases, tokens, budget) for budget in (None, 100_000, 2048, 512)}
    common = set.intersection(*map(set, runs.values()))
    rows = []
    for budget, results in runs.items():
        first, cold, warm = zip(*(results[key] for key in common), strict=True)
        cold_steps, warm_steps = ([step for steps in each for step in steps] for each in (cold, warm))
        figures = (
            statistics.median(first),
            statistics.median(cold_steps),
            *map(statistics.mean, (cold_steps, warm_steps)),
        )
        rows.append([budget or "none", *(f"{figure:,.1f}" for figure in figures)])
    print_table(
        [f"`max_tokens`; µs on {len(common)} schemas", "first p50", "cold p50", "cold mean", "warm mean"],
        rows,
    )


if __name__ == "__main__":
    main()
