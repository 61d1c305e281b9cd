"""What a token budget costs: the valid instances of real schemas, written under budgets of several sizes."""

import json
import statistics
import time
from contextlib import suppress

import _engines
from _data import Tokens, cases, print_table

SCHEMAS = 300


def measure(tokens: Tokens, budget: int | None) -> dict[str, tuple[float, list[float], list[float]]]:
    compile_format, results = _engines.constrained(tokens, max_tokens=budget), {}
    for case in cases(limit=SCHEMAS):
        texts = [json.dumps(test["data"], ensure_ascii=False) for test in case["tests"] if test["valid"]]
        with suppress(ValueError):  # Only what fits every budget is compared.
            began = time.perf_counter()
            start = compile_format(_engines.Format(case["schema"]))
            start().fill()
            first = (time.perf_counter() - began) * 1e6
            cold, warm = (
                [step for text in texts for step in start().steps(tokens.encode(text))] for _ in range(2)
            )
            results[case["id"]] = first, cold, warm
    return results


def main() -> None:
    tokens = Tokens()
    runs = {budget: measure(tokens, budget) for budget in (None, 100_000, 2048, 512)}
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
