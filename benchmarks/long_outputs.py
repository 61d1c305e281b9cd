"""CPU time a step of the sampler, the loop and streaming, at 1, 10 and 100 times the usual length.

No model runs. Histories follow Zipf's law, as words do, so new tokens keep turning up.
"""

import argparse
import json
import statistics
import time
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
from harness.tables import print_table

from constrained import FormatterBuilder, Sampler, Vocabulary, extract_stream
from constrained.generation import Message, Request, stream

WIDTH = 32_000
SAMPLERS: dict[str, dict[str, Any]] = {
    "no penalty": {},
    "repetition, range 64": {"repetition_penalty": 1.1, "repetition_range": 64},
    "repetition": {"repetition_penalty": 1.1},
    "presence and frequency, with decay": {
        "presence_penalty": 0.2,
        "frequency_penalty": 0.2,
        "penalty_decay": 0.996,
    },
    "DRY": {"dry_multiplier": 0.8},
    "no repeated 3-gram": {"no_repeat_ngram": 3},
}
SENTENCE = "The ferry left Bergen at dusk, and by midnight the wind had turned. "


class Reciter:
    """A model, and its own batch, that writes a given text a byte at a time."""

    context_length = None
    vocabulary = Vocabulary([bytes([byte]) for byte in range(256)], eos_token_ids=[256])
    _LOGITS = np.eye(257, dtype=np.float32) * 100

    def __init__(self, text: str) -> None:
        self._tokens = [*text.encode(), 256]
        self._position = -1  # The prompt is one token.

    def encode(self, text: str) -> list[int]:
        return list(text.encode())

    def encode_chat(self, messages: Sequence[Message]) -> list[int]:
        return [0]

    def start(self) -> "Reciter":
        return self

    def feed(self, tokens: Sequence[Sequence[int]]) -> Any:
        self._position += len(tokens[0])
        return self._LOGITS[[self._tokens[self._position]]]

    def keep(self, rows: Sequence[int]) -> None:
        """There is only one row."""

    def positions(self, steps: Iterator[Any]) -> Iterator[int]:
        """How many tokens have been read after each step."""
        return (self._position for _ in steps)


def microseconds(positions: Iterator[int], mark: int, window: int) -> str:
    """The time a token just after a mark: the median over five windows of so many tokens."""
    position = next(position for position in positions if position >= mark)
    times = []
    for _ in range(5):
        first, began = position, time.process_time()
        while position < first + window:
            position = next(positions)
        times.append((time.process_time() - began) / (position - first))
    return f"{statistics.median(times) * 1e6:,.0f}"


def sampler_steps(settings: dict[str, Any], tokens: Any, start: int, as_list: bool) -> Iterator[int]:
    sampler, history = Sampler(temperature=0, **settings), tokens[:start].tolist()
    logits = np.random.default_rng(0).normal(size=WIDTH).astype(np.float32)
    for length in count(start):
        sampler.sample(logits, history if as_list else tokens[:length])
        history.append(int(tokens[length]))
        yield length


def sampler_table(marks: list[int]) -> None:
    weights = 1 / np.arange(1, WIDTH + 1)
    tokens = np.random.default_rng(0).choice(WIDTH, marks[-1] + marks[0], p=weights / weights.sum())
    rows: list[list[Any]] = []
    for name, settings in SAMPLERS.items():
        for kind in ["array", "list"]:
            figures = [
                microseconds(sampler_steps(settings, tokens, mark, kind == "list"), mark, marks[0] // 10)
                for mark in marks
            ]
            rows.append([name, kind, *figures])
    rows.append(
        ["distinct tokens, for comparison", "", *(f"{len(set(tokens[:mark].tolist())):,}" for mark in marks)]
    )
    print_table(["greedy sampler: µs a step, at token", "history", *(f"{mark:,}" for mark in marks)], rows)


def loop_table(marks: list[int]) -> None:
    length = marks[-1] + 3 * marks[0]
    prose = SENTENCE * (length // len(SENTENCE))
    records = json.dumps([{"port": "Lerwick", "crates": number} for number in range(length // 32)])
    record = {
        "type": "object",
        "properties": {"port": {"type": "string"}, "crates": {"type": "integer"}},
        "required": ["port", "crates"],
        "additionalProperties": False,
    }
    schema = {"type": "array", "items": record}
    builder = FormatterBuilder()
    builder.append_str(f"{builder.json(schema, whitespace='spaced')}")
    penalties = {name: value for each in list(SAMPLERS.values())[2:5] for name, value in each.items()}

    def loop(text: str, **options: Any) -> Iterator[int]:
        model = Reciter(text)
        return model.positions(stream(model, Request([0], max_tokens=2 * length, **options)))

    def extraction(schema: Any, text: str) -> Iterator[int]:
        model = Reciter(text)
        return model.positions(extract_stream(schema, "text", model=model, max_tokens=2 * length))

    runs = {
        "`stream`, with stop strings": loop(prose, stop_strings=["The end", "\n\n"]),
        "`stream`, with repetition, frequency and DRY penalties": loop(
            prose, sampler=Sampler(temperature=0, dry_max_length=8, **penalties)
        ),
        "`stream`, JSON with jump-forward": loop(
            records, formatter=builder.build(Reciter.vocabulary), jump_forward=True
        ),
        "`extract_stream`, a list of objects": extraction(schema, records),
        "`extract_stream`, one string": extraction({"type": "string"}, json.dumps(prose)),
    }
    rows = [
        [name, *(microseconds(run, mark, marks[0] // 10) for mark in marks)] for name, run in runs.items()
    ]
    print_table(["loop: µs a token, at token", *(f"{mark:,}" for mark in marks)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=1000, help="the usual length; at least 100")
    usual = parser.parse_args().tokens
    if usual < 100:
        parser.error("--tokens must be at least 100")
    marks = [usual, 10 * usual, 100 * usual]
    sampler_table(marks)
    print()
    loop_table(marks)


if __name__ == "__main__":
    main()
