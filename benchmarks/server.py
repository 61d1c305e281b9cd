"""A long-lived process: memory over many different schemas, and a batch on one core and on two.

python benchmarks/server.py [--schemas 20000] [--cache-mb 256]      (Linux)
"""

import argparse
import json
import os
import random
import statistics
import time
from collections import deque
from typing import Any

import numpy as np
from harness.memory import resident_bytes
from harness.tables import print_table
from harness.tokens import Tokens

from constrained import Formatter, FormatterBuilder, Limits, Vocabulary
from constrained.bitmask import allows, word_count, zeros
from constrained.formatter import fill_bitmasks

LIVE_FORMATTERS = 64
REPORTS = 10
BATCHES = (64, 256, 1024)
ROUNDS = 200


def request(rng: random.Random) -> tuple[dict[str, Any], dict[str, Any]]:
    """A schema with keys, words, patterns and bounds of its own, and a value that fits it."""

    def word() -> str:
        return "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(4, 10)))

    def field() -> tuple[dict[str, Any], Any]:
        text, number = word(), rng.randrange(10, 10_000)
        return rng.choice(
            [
                ({"type": "string", "maxLength": number}, text),
                ({"type": "string", "pattern": f"^{text}-[0-9]+$"}, f"{text}-{number}"),
                ({"enum": [text, word(), word()]}, text),
                ({"type": "integer", "minimum": 0, "maximum": number}, number // 2),
                ({"type": "array", "items": {"type": "string"}, "maxItems": number}, [text]),
            ]
        )

    fields = {word(): field() for _ in range(rng.randint(3, 8))}
    properties = {key: schema for key, (schema, _) in fields.items()}
    schema = {"type": "object", "properties": properties, "required": list(fields)[:2]}
    return schema, {key: value for key, (_, value) in fields.items()}


def build(schema: dict[str, Any], vocabulary: Vocabulary, limits: Limits | None = None) -> Formatter:
    builder = FormatterBuilder()
    builder.append_str(f"{builder.json(schema)}")
    return builder.build(vocabulary, limits=limits)


def serve(tokens: Tokens, count: int, limits: Limits) -> None:
    """Each formatter writes half its value, waits while later ones are built, and then finishes."""
    vocabulary, rng = tokens.vocabulary(), random.Random(0)
    row = zeros(vocabulary.size)

    def follow(formatter: Formatter, ids: list[int]) -> None:
        for token in ids:
            formatter.fill_bitmask(row)
            assert allows(row, token)
            formatter.accept_token(token)

    waiting: deque[tuple[Formatter, list[int]]] = deque()
    idle, peak, start, table = resident_bytes(), 0, time.process_time(), []
    stretch = max(count // REPORTS, 1)
    for served in range(1, count + 1):
        schema, value = request(rng)
        formatter, ids = build(schema, vocabulary, limits), [*tokens.encode(json.dumps(value)), tokens.end]
        follow(formatter, ids[: len(ids) // 2])
        waiting.append((formatter, ids[len(ids) // 2 :]))
        if len(waiting) > LIVE_FORMATTERS:
            follow(*waiting.popleft())
        peak = max(peak, (resident_bytes() - idle) >> 20)
        if served % stretch == 0:
            table.append([served, peak, f"{(time.process_time() - start) / stretch * 1e3:.2f}"])
            peak, start = 0, time.process_time()
    print_table(["schemas served", "peak MB above idle, since the row before", "CPU ms a request"], table)


def batches(tokens: Tokens) -> None:
    """Rows at all the points of a few outputs, with their masks already cached."""
    vocabulary, rng = tokens.vocabulary(), random.Random(1)
    formatters: list[Formatter] = []
    while len(formatters) < max(BATCHES):
        schema, value = request(rng)
        formatter = build(schema, vocabulary)
        for token in tokens.encode(json.dumps(value)):
            formatters.append(formatter.clone())
            formatter.accept_token(token)
    rng.shuffle(formatters)

    cores, table = sorted(os.sched_getaffinity(0)), []
    for size in BATCHES:
        batch, bitmask = formatters[:size], np.empty((size, word_count(vocabulary.size)), np.int32)
        medians = []
        for usable in (1, 2):
            os.sched_setaffinity(0, cores[:usable])
            times = []
            for _ in range(ROUNDS):
                start = time.perf_counter()
                fill_bitmasks(batch, bitmask)
                times.append(time.perf_counter() - start)
            medians.append(statistics.median(times) * 1e6)
        table.append([size, *(f"{each:.0f}" for each in medians), f"{medians[0] / medians[1]:.2f}x"])
    os.sched_setaffinity(0, cores)
    print_table(["rows", "one core, µs", "two cores, µs", "speed-up"], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schemas", type=int, default=20_000)
    parser.add_argument("--cache-mb", type=int, default=Limits().cache_bytes >> 20)
    arguments, tokens = parser.parse_args(), Tokens()
    serve(tokens, arguments.schemas, Limits(cache_bytes=arguments.cache_mb << 20))
    print()
    batches(tokens)


if __name__ == "__main__":
    main()
