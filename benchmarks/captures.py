"""How the cost of reading captures grows, at 1, 10 and 100 times the usual size of an output."""

import argparse
import time
import tracemalloc

from harness.tables import print_table
from support.long_outputs import CASES, Case, plain


def cost(case: Case, items: int, runs: int) -> str:
    """Memory is traced in a run of its own, since tracing is slow."""
    seconds = []
    for _ in range(runs):
        formatter, began = case.finished(items), time.process_time()
        captures = formatter.captures
        seconds.append(time.process_time() - began)
        if plain(captures) != case.output(items)[1]:
            raise SystemExit(f"wrong captures for {items} items")
    formatter = case.finished(items)
    tracemalloc.start()
    _ = formatter.captures
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{min(seconds) * 1000:,.1f} ms, {peak / 1e6:,.2f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=100, help="the items in an output of the usual size")
    parser.add_argument("--runs", type=int, default=3, help="the timed runs, of which the best is shown")
    arguments = parser.parse_args()
    sizes = [arguments.items * factor for factor in (1, 10, 100)]
    print_table(
        ["CPU time and peak Python memory", *(f"{size:,} items" for size in sizes), "longest text"],
        [
            [
                name,
                *(cost(case, size, arguments.runs) for size in sizes),
                f"{len(case.output(sizes[-1])[0].encode()) / 1000:,.0f} kB",
            ]
            for name, case in CASES.items()
        ],
    )


if __name__ == "__main__":
    main()
