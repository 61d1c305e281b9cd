"""How long `constrained check` takes on a grammar of 200 rules, start-up included."""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RULES = 200
REGEXES = [r"[a-z_][a-z0-9_]{0,%d}", r"\\d{1,%d}", r"\\w{1,%d}", r"[^\n;]{1,%d}"]


def grammar() -> str:
    """Every rule is reachable and recursive, and has a regex of its own."""
    rng = random.Random(0)
    lines = ['start ::= rule_1 ";";']
    for number in range(1, RULES):
        following, other = f"rule_{number % (RULES - 1) + 1}", f"rule_{rng.randrange(1, RULES)}"
        regex = rng.choice(REGEXES) % number
        lines.append(f'rule_{number} ::= "k{number} " #"{regex}" | "(" {following} {{"," {other}}} ")";')
    return "\n".join(lines)


def seconds(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        # An installed package has its bytecode, so a first run, which is not counted, writes that.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = folder
        path = Path(folder) / "large.kbnf"
        path.write_text(grammar(), encoding="utf-8")
        print(f"| command | median of {runs}, s | best, s |\n|---|---:|---:|")
        for title, arguments in [
            ("import constrained", ["-c", "import constrained"]),
            (f"constrained check, {RULES} rules", ["-m", "constrained", "check", str(path)]),
        ]:
            times = [seconds(*arguments) for _ in range(runs + 1)][1:]
            print(f"| {title} | {statistics.median(times):.3f} | {min(times):.3f} |")


if __name__ == "__main__":
    main()
