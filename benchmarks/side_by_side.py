"""Coverage and mask times of this engine and its peers on real JSON Schemas, in one run.

    python benchmarks/side_by_side.py constrained llguidance glrmask --limit 300

Each engine has a process of its own, on one thread, and meets each schema once. It follows each of the
schema's instances token by token. A step is the time to fill a whole mask and to accept the token.

    setup     import the engine and prepare the vocabulary, once
    opening   compile the first schema and take its cold steps, when nothing is cached yet
    first     compile a schema and fill its first mask
    cold      steps of the first pass over a schema's instances; earlier schemas may have filled caches
    warm      steps of a second pass, with new matchers from the same compiled schema

A schema passes if it compiles, each valid instance can be written to its end, and no invalid one can.
Times cover the schemas that all the engines pass. A pass is weak evidence of exact masks, since it reads
only one bit of each; `walks.py` judges the others.
"""

import argparse
import resource
import time
import traceback
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from harness import schemas
from harness.engines import ENGINES, Format, first_mask
from harness.schemas import Case
from harness.tables import print_table
from harness.tokens import Tokens
from harness.worker import Worker

FAILURES = ("refused", "too strict", "unsound", "timeout", "crash")
PERCENTILES = {"first": (50, 99), "cold": (50, 99, 99.9), "warm": (50, 99)}


@dataclass
class Result:
    """What one engine did with one schema."""

    outcome: str
    detail: str = ""
    times: dict[str, list[float]] = field(default_factory=dict)
    """The microseconds of `first`, `cold` and `warm`."""
    setup_ms: float = 0
    peak_mb: float = 0


class Contender:
    """One engine, inside its process."""

    def __init__(self, name: str) -> None:
        self.tokens = Tokens()
        began = time.perf_counter()
        self.compile_format = ENGINES[name](self.tokens)
        self.setup_ms = (time.perf_counter() - began) * 1000
        # A peer may refuse a schema with any error. From this engine, all but its own count as crashes.
        self.refusal: type[Exception] = Exception
        if name.startswith("constrained"):
            from constrained import ConstrainedError

            self.refusal = ConstrainedError

    def __call__(self, case: Case) -> Result:
        try:
            result = self._measure(case)
        except Exception:
            result = Result("crash", traceback.format_exc(limit=-3))
        result.setup_ms = self.setup_ms
        result.peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        return result

    def _measure(self, case: Case) -> Result:
        instances = [(self.tokens.encode(text), is_valid) for text, is_valid in case.instances]
        try:
            start, first = first_mask(self.compile_format, Format(case.schema))
        except self.refusal as error:
            return Result("refused", repr(error)[:200])
        result = Result("pass", times={"first": [first], "cold": [], "warm": []})
        for phase in ("cold", "warm"):
            for number, (ids, is_valid) in enumerate(instances):
                matcher = start()
                is_taken = matcher.follow(ids, result.times[phase]) and matcher.may_end(self.tokens.end)
                if is_taken != is_valid and result.outcome != "unsound":
                    result.outcome = "too strict" if is_valid else "unsound"
                    result.detail = f"instance {number}"
        return result


def run(name: str, cases: list[Case], seconds: float) -> list[Result]:
    results = []
    with Worker(lambda: Contender(name)) as worker:
        for case in cases:
            try:
                results.append(worker.ask(case, seconds))
            except TimeoutError:
                results.append(Result("timeout"))
            except EOFError:
                results.append(Result("crash"))
            if results[-1].outcome == "crash":
                worker.stop()  # The engine's state can't be trusted after that.
    return results


def summarize(results: list[Result], timed: list[int]) -> dict[str, float]:
    """One engine's column. `timed` has the positions of the schemas whose times count."""
    counts = Counter(result.outcome for result in results)
    openings = (sum(each.times["first"] + each.times["cold"]) / 1000 for each in results if each.times)
    column = {
        "pass %": 100 * counts["pass"] / len(results),
        **{failure: counts[failure] for failure in FAILURES},
        "setup ms": max(result.setup_ms for result in results),
        "peak MB": max(result.peak_mb for result in results),
        "opening ms": next(openings, np.nan),
    }
    for phase, marks in PERCENTILES.items():
        times = np.array([each for at in timed for each in results[at].times[phase]] or [np.nan])
        column[f"{phase} mean µs"] = float(times.mean())
        column |= {f"{phase} p{mark} µs": float(np.percentile(times, mark)) for mark in marks}
    return column


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("engines", nargs="+", choices=ENGINES)
    schemas.add_arguments(parser)
    parser.add_argument("--timeout", type=float, default=20, help="seconds for one schema")
    parser.add_argument("--failures", action="store_true", help="list what the first engine did not pass")
    parser.add_argument("--chart", type=Path, help="also draw the times, to this image file")
    arguments = parser.parse_args()

    cases = schemas.load(arguments.data, arguments.limit)
    runs = {name: run(name, cases, arguments.timeout) for name in arguments.engines}
    timed = [at for at in range(len(cases)) if all(each[at].outcome == "pass" for each in runs.values())]
    columns = {name: summarize(results, timed) for name, results in runs.items()}
    if arguments.failures:
        for case, result in zip(cases, runs[arguments.engines[0]], strict=True):
            if result.outcome != "pass":
                print(case.id, result.outcome, result.detail)
    labels = columns[arguments.engines[0]]
    print_table(
        [f"{len(cases):,} schemas, {len(timed):,} timed", *columns],
        [[label, *(f"{round(column[label], 1):,}" for column in columns.values())] for label in labels],
    )
    if arguments.chart:
        from harness.chart import draw  # Imported late, or matplotlib would count in each engine's memory.

        draw(columns, arguments.chart)


if __name__ == "__main__":
    main()
