"""What each hostile format costs under the default limits. Fails at 5 s for a call, or at 1 GB.

python benchmarks/limits.py [PART_OF_A_NAME ...]
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise

from harness.tables import print_table
from harness.tokens import Tokens
from support.hostile import HOSTILE, calls

from constrained import ConstrainedError

MOST_SECONDS = 5
MOST_MEGABYTES = 1000
STEPS = 64
SHOWN = 12


def measure(case: str) -> tuple[str, float, int]:
    """Runs in a fresh process, so that its peak memory is this case's own."""
    resource.setrlimit(resource.RLIMIT_CPU, (10 * MOST_SECONDS,) * 2)
    outcome, marks = "works", [time.process_time()]
    try:
        for _ in calls(case, VOCABULARY):
            marks.append(time.process_time())
            if len(marks) > STEPS or marks[-1] - marks[1] > MOST_SECONDS:
                break
    except ConstrainedError as error:
        outcome = f"`{getattr(error, 'limit', type(error).__name__)}`"
    marks.append(time.process_time())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    return outcome, max(end - start for start, end in pairwise(marks)), peak


def main(wanted: list[str]) -> None:
    results = {}
    for case in HOSTILE:
        if not wanted or any(part in case for part in wanted):
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                results[case] = pool.submit(measure, case).result()
            print(case, results[case], file=sys.stderr)
    slowest = sorted(results, key=lambda case: -results[case][1])[:SHOWN]
    largest = max(results, key=lambda case: results[case][2])
    rows = [
        [case.replace("|", r"\|"), results[case][0], f"{results[case][1]:.1f}", results[case][2]]
        for case in dict.fromkeys([*slowest, largest])
    ]
    print_table(
        [f"the costliest of {len(results)} formats", "outcome", "longest call, CPU s", "peak MB"], rows
    )
    over = [case for case, (_, cpu, peak) in results.items() if cpu > MOST_SECONDS or peak > MOST_MEGABYTES]
    if over:
        sys.exit(f"over the bounds: {'; '.join(over)}")


if __name__ == "__main__":
    VOCABULARY = Tokens().vocabulary()
    main(sys.argv[1:])
