"""Formats that strain an engine, beside llguidance and the kbnf package.

Each cell is: compile and first mask in ms / mean first-pass step in µs / mean second-pass step in µs.
Every cell has a process and a fresh vocabulary of its own, so nothing is cached beforehand.
"""

import argparse
import json
import random
import re
import statistics
from collections.abc import Callable
from functools import partial

from harness import engines
from harness.engines import Format
from harness.tables import print_table
from harness.tokens import Tokens
from harness.worker import Worker

from constrained import grammars

ENGINES = {
    "constrained": engines.constrained,
    "llguidance": partial(engines.llguidance, step_max_items=10**7),
    "kbnf": engines.ENGINES["constrained_kbnf"],
}
PROSE = "The ferry left Bergen at dusk, and by midnight the wind had turned. " * 73


def as_lark(kbnf: str) -> str:
    """Enough of a translation for the grammars here."""
    kbnf = re.sub(r"(?ms)^\(\*.*?\*\)$", "", kbnf)
    marks = {"::=": ":", ";": "\n", "{": "(", "}": ")*", "[": "(", "]": ")?", "\n": " "}

    def translated(found: re.Match[str]) -> str:
        piece = found[0]
        if piece[0] == "#":
            return "/" + piece[2:-1].replace("\\\\", "\\").replace("/", "\\/") + "/"
        return marks.get(piece, piece)

    text = re.sub(r"""#?"(?:[^"\\]|\\.)*"|#'[^']*'|::=|\w+|[;{}[\]\n]""", translated, kbnf)
    return "\n".join(line.strip() for line in text.splitlines())


def grammar(kbnf: str) -> Format:
    return Format(kbnf=kbnf, lark=as_lark(kbnf))


def workloads() -> dict[str, tuple[Format, str, str]]:
    """A format, a text that it takes, and the vocabulary."""
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz ", k=12)) for _ in range(10_000)]
    kinds = [("string", PROSE[:30]), ("integer", 1234), ("boolean", True)]
    fields = {f"field_{words[number][:6]}": kinds[number % 3] for number in range(50)}
    record = {"type": "object", "properties": {key: {"type": kind} for key, (kind, _) in fields.items()}}
    in_order = json.dumps({key: value for key, (_, value) in fields.items()})
    shuffled = json.dumps({key: fields[key][1] for key in rng.sample(list(fields), len(fields))})
    sum_of_products = " + ".join(f"({n} * -{n}.5 - 7 / {n + 1}) ** 2" for n in range(20))
    return {
        "arithmetic": (grammar(grammars.path("arithmetic").read_text()), sum_of_products, "llama3"),
        "ambiguous, 100 terms": (
            grammar('start ::= e; e ::= e "+" e | e "*" e | "(" e ")" | #"[0-9]+";'),
            "+".join(f"{n}*{n}" for n in range(50)),
            "llama3",
        ),
        "list of a 10,000-value enum": (
            Format({"type": "array", "items": {"enum": words}}),
            json.dumps(rng.sample(words, 50)),
            "llama3",
        ),
        "`maxLength` 5,000, nearly filled": (
            Format({"type": "string", "maxLength": 5000}),
            json.dumps(PROSE),
            "llama3",
        ),
        "50 keys in any order": (Format(record, key_order="any"), shuffled, "llama3"),
        "50 keys in order": (Format(record), in_order, "llama3"),
        "the same, 200k tokens": (Format(record), in_order, "llama4"),
    }


def prepare(engine: str, text: str, model: str) -> Callable[[Format], str]:
    tokens = Tokens(model)
    compile_format, ids = ENGINES[engine](tokens), tokens.encode(text)
    compile_format(Format(kbnf='start ::= "a";', lark='start: "a"'))  # Pays for late imports.

    def measure(format: Format) -> str:
        try:
            start, first = engines.first_mask(compile_format, format)
            cold, warm = (statistics.mean(start().steps(ids)) for _ in range(2))
        except ValueError:
            return "can't"
        return f"{first / 1000:,.1f} / {cold:,.1f} / {warm:,.1f}"

    return measure


def cell(engine: str, format: Format, text: str, model: str, seconds: float) -> str:
    with Worker(partial(prepare, engine, text, model)) as worker:
        try:
            return str(worker.ask(format, seconds))
        except TimeoutError:
            return f"over {seconds:g} s"
        except EOFError:
            return "crashed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--timeout", type=float, default=30, help="seconds for one cell")
    seconds = parser.parse_args().timeout
    rows = [
        [name, *(cell(engine, *workload, seconds) for engine in ENGINES)]
        for name, workload in workloads().items()
    ]
    print_table(["format", *ENGINES], rows)


if __name__ == "__main__":
    main()
