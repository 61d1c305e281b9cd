"""A long life: many requests on clones of a few formatters, on several threads, under tight limits.

python benchmarks/soak.py [--requests 100000] [--threads 4]      (Linux)

Every token is checked against its mask, and every output against its text or its schema. The exit status
is not 0 if a request fails.
"""

import argparse
import json
import random
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jsonschema
import numpy as np
from harness.memory import resident_bytes
from harness.tables import print_table
from harness.tokens import Tokens

from constrained import Formatter, FormatterBuilder, Limits, bitmask
from constrained.formatter import fill_bitmasks

LIMITS = Limits(engine_bytes=64 << 20, cache_bytes=32 << 20)
BUDGETS = (None, 512, 32)
"""The last is too small for most outputs, so the budget closes them."""
BATCH = 10
REPORTS = 10


class Job(NamedTuple):
    """A format, a maker of texts that fit it, and the schema of the JSON in them."""

    part: Callable[[FormatterBuilder], object]
    text: Callable[[random.Random], str]
    schema: dict[str, Any]


def jobs(words: list[str]) -> list[Job]:
    def phrases(rng: random.Random, count: int) -> list[str]:
        return [f"{word} {rng.choice(words)}" for word in rng.sample(words, count)]

    def record(**properties: Any) -> dict[str, Any]:
        return {"type": "object", "properties": properties, "required": list(properties)}

    def quote(rng: random.Random) -> str:
        start = rng.randrange(len(source) - 200)
        return json.dumps({"quote": source[start : start + rng.randint(20, 200)]})

    def call(rng: random.Random) -> str:
        arguments = {"title": phrases(rng, 1)[0], "tags": phrases(rng, 4)}
        return f"<tool_call>{json.dumps({'name': 'post', 'arguments': arguments})}</tool_call>"

    text, source, keys = {"type": "string"}, " ".join(random.Random(0).choices(words, k=600)), words[:12]
    post = record(title=text, tags={"type": "array", "items": text, "uniqueItems": True})
    counts = {"type": "object", "minProperties": 2, "additionalProperties": {"type": "integer"}}
    form = record(**dict.fromkeys(keys[:4], text))
    form["properties"] |= dict.fromkeys(keys[4:], text)
    quoted = record(quote=text | {"minLength": 20})
    return [
        Job(
            lambda f: f.json(post), lambda rng: json.dumps({"title": "A post", "tags": phrases(rng, 8)}), post
        ),
        Job(lambda f: f.json(counts), lambda rng: json.dumps(dict.fromkeys(phrases(rng, 6), 12)), counts),
        Job(
            lambda f: f.json(form, key_order="any"),
            lambda rng: json.dumps(dict.fromkeys(rng.sample(keys, len(keys)), "a")),
            form,
        ),
        Job(lambda f: f.json(quoted, quotes={"quote": source}), quote, quoted),
        Job(lambda f: f.tools({"post": post}, min_calls=1, max_calls=1), call, record(arguments=post)),
    ]


def serve(tokens: Tokens, formats: list[tuple[Job, Formatter]], seed: int) -> int:
    """One batch of requests, in step. Gives the number of tokens."""
    rng, steps = random.Random(seed), 0
    requests = []
    for job, pristine in rng.choices(formats, k=BATCH):
        text = job.text(rng)
        requests.append((pristine.clone(), [tokens.end, *tokens.encode(text)[::-1]], text, job))
    rows = np.empty((BATCH, bitmask.word_count(tokens.size)), np.int32)
    while running := [request for request in requests if not request[0].is_completed()]:
        fill_bitmasks([formatter for formatter, *_ in running], rows[: len(running)])
        steps += len(running)
        for row, (formatter, wanted, _, _) in zip(rows, running, strict=False):
            if wanted and bitmask.allows(row, wanted[-1]):
                formatter.accept_token(wanted.pop())
                continue
            wanted.clear()
            formatter.accept_token(bitmask.allowed_tokens(row)[0])
            assert formatter.budget_forced, formatter.text
    for formatter, _, text, job in requests:
        if formatter.text != text:
            assert formatter.budget_forced, formatter.text
            value, _ = json.JSONDecoder().raw_decode(formatter.text, formatter.text.index("{"))
            jsonschema.Draft202012Validator(job.schema).validate(value)
    return steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--threads", type=int, default=4)
    arguments, tokens = parser.parse_args(), Tokens()
    vocabulary = tokens.vocabulary()
    words = [
        token[1:].decode() for token in tokens.bytes[1000:40_000] if re.fullmatch(rb" [a-z]{4,9}", token)
    ]
    formats = []
    for job in jobs(words):
        builder = FormatterBuilder()
        builder.append_str(f"{job.part(builder)}")
        formats += [(job, builder.build(vocabulary, max_tokens=budget, limits=LIMITS)) for budget in BUDGETS]

    def measured(seed: int) -> tuple[int, int, int]:
        steps = serve(tokens, formats, seed)
        return steps, resident_bytes(), max(formatter._state.format_bytes for _, formatter in formats)

    idle, table, batches = resident_bytes(), [], max(arguments.requests // BATCH // REPORTS, 1)
    with ThreadPoolExecutor(arguments.threads) as pool:
        for first in range(0, REPORTS * batches, batches):
            began = time.process_time()
            steps, resident, largest = zip(*pool.map(measured, range(first, first + batches)), strict=True)
            micros = (time.process_time() - began) / sum(steps) * 1e6
            table.append(
                [(first + batches) * BATCH, (max(resident) - idle) >> 20, max(largest) >> 20, f"{micros:.0f}"]
            )
    print_table(["requests", "peak MiB above idle", "largest format, MiB", "CPU µs a token"], table)


if __name__ == "__main__":
    main()
