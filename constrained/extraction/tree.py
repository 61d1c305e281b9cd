"""An answer as a tree of JSON values, each with what is known of it. Scalars keep their spelling."""

from __future__ import annotations

import json
import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from constrained.frontends.schema_view import Path
from constrained.grounding.words import Span

_LEXEME = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s,:\[\]{}]++')


@dataclass(eq=False)
class Value:
    content: dict[str, Value] | list[Value] | str
    """The members, the items, or a scalar's JSON text."""
    confidence: float = math.nan
    """NaN if the model gives no probabilities. It means nothing for a list or object that holds others."""
    place: Span | None = None
    is_closed: bool = False

    @property
    def children(self) -> dict[Any, Value]:
        """By key or index."""
        if isinstance(self.content, str):
            return {}
        return self.content if isinstance(self.content, dict) else dict(enumerate(self.content))

    @property
    def string(self) -> str | None:
        """The decoded text, if this is a string."""
        return json.loads(self.content) if isinstance(self.content, str) and self.content[0] == '"' else None

    @property
    def is_number(self) -> bool:
        return isinstance(self.content, str) and self.content[0] in "-0123456789"

    @property
    def says_something(self) -> bool:
        """Whether it is a string, a number or a boolean."""
        return isinstance(self.content, str) and not self.is_null

    @property
    def is_null(self) -> bool:
        return self.content == "null"

    def walk(self, path: Path = ()) -> Iterator[tuple[Path, Value]]:
        """This value and all within it, in the order of the text."""
        pending = [(path, self)]
        while pending:
            path, value = pending.pop()
            yield path, value
            pending += reversed([((*path, step), child) for step, child in value.children.items()])

    def leaves(self) -> Iterator[tuple[Path, Value]]:
        """The scalars, and the lists and objects that are empty."""
        return (
            (path, value)
            for path, value in self.walk()
            if isinstance(value.content, str) or not value.content
        )

    def least_confidence(self) -> float:
        return min(leaf.confidence for _, leaf in self.leaves())

    def as_json(self) -> str:
        pieces: list[str] = []
        pending: list[Value | str] = [self]
        while pending:
            next_one = pending.pop()
            content = next_one if isinstance(next_one, str) else next_one.content
            if isinstance(content, str):
                pieces.append(content)
            elif isinstance(content, list):
                inner = [part for item in content for part in (", ", item)]
                pending += reversed(["[", *inner[1:], "]"])
            else:
                inner = [part for key, member in content.items() for part in (", ", dumps(key), ": ", member)]
                pending += reversed(["{", *inner[1:], "}"])
        return "".join(pieces)


def dumps(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False)


def keys_of(path: Path) -> tuple[str, ...]:
    """A path without its indices, which names one field of all the items."""
    return tuple(step for step in path if isinstance(step, str))


def tree_of(
    text: str, draws: Sequence[tuple[int, int, float]] | None = None, closed_from: int | None = None
) -> Value:
    """Read valid JSON. A value's confidence is the probability of the tokens that spell it and its key."""
    probability = _Probabilities(draws)
    document: list[Value] = []
    open_values = [(Value(document), 0)]
    key: re.Match[str] | None = None
    for lexeme in _LEXEME.finditer(text):
        container = open_values[-1][0].content
        if lexeme[0] in ("]", "}"):
            value, start = open_values.pop()
        elif isinstance(container, dict) and key is None:
            key = lexeme
            continue
        else:
            value = Value({} if lexeme[0] == "{" else [] if lexeme[0] == "[" else lexeme[0])
            start = key.start() + 1 if key else lexeme.start()
            if key and isinstance(container, dict):
                container[json.loads(key[0])], key = value, None
            elif isinstance(container, list):
                container.append(value)
            if not isinstance(value.content, str):
                open_values.append((value, start))
                continue
        value.confidence = probability.between(start, lexeme.end())
        # A number is over only at the character after it.
        value.is_closed = closed_from is not None and closed_from < lexeme.end() + value.is_number
    return document[0]


class _Probabilities:
    def __init__(self, draws: Sequence[tuple[int, int, float]] | None) -> None:
        self._draws = draws
        # One impossible token must not make every later difference NaN.
        self._sums = list(accumulate((max(-100.0, drawn) for *_, drawn in draws or ()), initial=0.0))

    def between(self, start: int, end: int) -> float:
        """Of the drawn tokens that overlap a span. Those that the format forced were not drawn."""
        if self._draws is None:
            return math.nan
        first = bisect_right(self._draws, start, key=lambda draw: draw[1])
        stop = bisect_left(self._draws, end, key=lambda draw: draw[0])
        return min(1.0, math.exp(self._sums[max(first, stop)] - self._sums[first]))
