"""A text, and the places where it mentions a value."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from constrained.grounding.dates import dates, moments, times
from constrained.grounding.numbers import numbers
from constrained.grounding.words import Span, is_whole


def _integers(text: str) -> Iterator[tuple[Span, tuple[Decimal, ...]]]:
    for span, meanings in numbers(text):
        yield span, tuple(meaning for meaning in meanings if meaning == int(meaning))


_READERS: dict[str, Callable[[str], Iterable[tuple[Span, tuple[Any, ...]]]]] = {
    "integer": _integers,
    "number": numbers,
    "date": dates,
    "time": times,
    "date-time": moments,
}
READ_KINDS = frozenset(_READERS)
"""The kinds of value that are read from a text, by their names in JSON Schema. Strings are copied."""

Reading = Decimal | date | time | datetime


class Source:
    def __init__(self, text: str) -> None:
        self.text = text
        self._whole: tuple[Source, int] | None = None
        self._readings: dict[str, dict[Reading, dict[Span, tuple[Reading, ...]]]] = {}
        self._mentions: dict[tuple[str, bool], list[Span]] = {}

    def part(self, start: int, end: int) -> Source:
        """A part of the text, whose numbers and dates mean what they mean in the whole."""
        part = Source(self.text[start:end])
        part._whole = self, start
        return part

    def mentions(self, string: str, *, any_case: bool = False) -> list[Span]:
        """Where a string stands as whole words, with any whitespace between them."""
        if (string, any_case) not in self._mentions:
            words = r"\s+".join(map(re.escape, string.split()))
            matches = re.finditer(f"(?=({words}))", self.text, re.IGNORECASE * any_case) if words else ()
            spans = (match.span(1) for match in matches)
            self._mentions[string, any_case] = [span for span in spans if is_whole(self.text, span)]
        return self._mentions[string, any_case]

    def readings(self, kind: str) -> dict[Reading, dict[Span, tuple[Reading, ...]]]:
        """The values of one of the `READ_KINDS`, each with its places and all that those may mean."""
        if kind not in self._readings:
            found: dict[Reading, dict[Span, tuple[Reading, ...]]] = {}
            for span, meanings in sorted(self._read(kind), key=lambda pair: pair[0]):
                for meaning in meanings:
                    found.setdefault(meaning, {})[span] = meanings
            self._readings[kind] = found
        return self._readings[kind]

    def certain_places(self, kind: str, value: Reading) -> list[Span]:
        """The places that can only mean this value. It is an error if it stands only in ambiguous ones."""
        places = self.readings(kind).get(value, {})
        if (certain := [span for span, meanings in places.items() if len(meanings) == 1]) or not places:
            return certain
        (start, end), meanings = next(iter(places.items()))
        raise ValueError(
            f"{self.text[start:end]!r} at offset {start} is ambiguous: it may mean "
            f"{' or '.join(map(str, meanings))}; to get it as it is written, quote it as a str"
        )

    def _read(self, kind: str) -> Iterable[tuple[Span, tuple[Reading, ...]]]:
        if self._whole is None:
            return _READERS[kind](self.text)
        whole, offset = self._whole
        return {
            (start - offset, end - offset): meanings
            for places in whole.readings(kind).values()
            for (start, end), meanings in places.items()
            if offset <= start and end - offset <= len(self.text)
        }.items()


def reading_of(kind: str, data: object) -> Reading | None:
    """A JSON number or string as a value of one of the `READ_KINDS`; None if it is not one."""
    parse: Any = {"date": date, "time": time, "date-time": datetime}.get(kind)
    try:
        value: Reading = parse.fromisoformat(str(data)) if parse else Decimal(str(data))
    except (ValueError, ArithmeticError):
        return None
    return None if isinstance(value, Decimal) and not value.is_finite() else value


def spelling_of(value: Reading) -> str:
    """As JSON has it, without quotation marks."""
    return f"{value:f}" if isinstance(value, Decimal) else value.isoformat()
