"""How cost grows with the length of the output, its depth, its unique items, and the size of the schema."""

import json
import multiprocessing
import random
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from harness import engines
from harness.engines import Format
from harness.memory import resident_bytes
from harness.tables import print_table
from harness.tokens import Tokens

from constrained import Formatter, FormatterBuilder, Vocabulary

WINDOW = 500
ITEM = 'item ::= #"[a-z]+" | "(" list ")"; start ::= list;'
LISTS = {
    "left-recursive list": f'{ITEM} list ::= list "," item | item;',
    "right-recursive list": f'{ITEM} list ::= item "," list | item;',
}
AMBIGUOUS = 'start ::= e; e ::= e "+" e | "(" e ")" | "1";'


def steps_near(times: list[float], marks: list[int], window: int) -> list[str]:
    return [f"{statistics.mean(times[mark - window : mark]):,.1f}" for mark in marks]


def record(fields: int) -> object:
    def field(number: int) -> object:
        inner = {f"name_{number}": {"type": "string"}, "kind": {"enum": [f"a{number}", f"b{number}"]}}
        return {"type": "object", "properties": inner, "required": ["kind"]}

    return {"type": "object", "properties": {f"field_{number}": field(number) for number in range(fields)}}


def compiled(fields: int) -> list[str]:
    """On a token for each byte: loading a real vocabulary leaves free memory, which would hide the growth."""
    vocabulary = Vocabulary([bytes([byte]) for byte in range(256)], eos_token_ids=[256])

    def first_mask(schema: Any) -> Formatter:
        f = FormatterBuilder()
        f.append_str(f"{f.json(schema)}")
        (formatter := f.build(vocabulary)).get_allowed_tokens_since_last_computation()
        return formatter

    schema, _ = record(fields), first_mask(record(1))
    before, began = resident_bytes(), time.perf_counter()
    _ = first_mask(schema)
    seconds, megabytes = time.perf_counter() - began, (resident_bytes() - before) / 1e6
    return [f"{len(json.dumps(schema)) // 1000:,} kB", f"{seconds * 1000:,.1f}", f"{megabytes:,.1f}"]


def unique_items(tokens: Tokens) -> None:
    words = [token.decode() for token in tokens.bytes[1000:40_000] if token.isalpha()]
    rng, sizes, rows = random.Random(0), [100, 1000, 10_000], []
    phrases = list(dict.fromkeys(" ".join(rng.sample(words, 2)) for _ in range(max(sizes))))
    unique = {"type": "array", "uniqueItems": True}
    cases: dict[str, tuple[object, Callable[[list[str]], object]]] = {
        "a set of strings": (unique | {"items": {"type": "string"}}, list),
        "a set of lists": (
            unique | {"items": {"type": "array", "items": {"type": "string"}}},
            lambda some: [each.split() for each in some],
        ),
        "counted keys": ({"type": "object", "minProperties": 2}, dict.fromkeys),
    }
    for name, (schema, value_of) in cases.items():
        for budget in (None, 1_000_000):
            start = engines.constrained(tokens, max_tokens=budget)(Format(schema))
            texts = [tokens.encode(json.dumps(value_of(phrases[-size:]))) for size in [30, *sizes]]
            means = [f"{statistics.mean(start().steps(ids)):,.1f}" for ids in texts][
                1:
            ]  # The first warms up.
            rows.append([name + ", with a budget" * bool(budget), *means])
    print_table(["mean µs a step, by items", *map(str, sizes)], rows)


def main() -> None:
    tokens = Tokens()
    compile_format = engines.constrained(tokens)

    def times(format: Format, text: str, by_byte: bool = False) -> list[float]:
        ids = [tokens.ranks[bytes([byte])] for byte in text.encode()] if by_byte else tokens.encode(text)
        return compile_format(format)().steps(ids)

    marks = [1000, 10_000, 100_000]
    rows = [
        [name, *steps_near(times(Format(kbnf=kbnf), "ab,(cd,e)," * 25_000), marks, WINDOW)]
        for name, kbnf in LISTS.items()
    ]
    array = times(Format({"type": "array"}), json.dumps([{"a": [1, "b"]}] * 12_000))
    print_table(
        ["µs a step, at token", *map(str, marks)], [*rows, ["JSON array", *steps_near(array, marks, WINDOW)]]
    )

    marks = [100, 300, 1000]
    nested = {
        "nested JSON arrays": times(Format({}), "[" * 1000, by_byte=True),
        "nested brackets": times(Format(kbnf=LISTS["left-recursive list"]), "(" * 1000, by_byte=True),
        "`e ::= e + e`, by terms": times(Format(kbnf=AMBIGUOUS), "1+" * 1000, by_byte=True)[::2],
    }
    print()
    print_table(
        ["µs a step, at depth", *map(str, marks)],
        [[name, *steps_near(each, marks, 50)] for name, each in nested.items()],
    )

    print()
    unique_items(tokens)

    print()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        print_table(["schema", "compile and first mask, ms", "MB"], list(pool.map(compiled, [30, 300, 3000])))


if __name__ == "__main__":
    main()
