"""A string that knows where in a source it stands."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

from constrained.grounding.words import Span, is_whole


class Quote(str):
    """A verbatim part of a source: `source[quote.start : quote.end] == quote`. It is a `str` otherwise."""

    __slots__ = ("_start",)
    _start: int

    def __new__(cls, text: str, start: int) -> Self:
        quote = super().__new__(cls, text)
        quote._start = start
        return quote

    @property
    def start(self) -> int:
        """The index of the first character in the source."""
        return self._start

    @property
    def end(self) -> int:
        """The index after the last character."""
        return self._start + len(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self._start)


class Quoter:
    """Makes quotes of one source. Equal strings get successive places, as far as the source has them."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._is_taken = bytearray(len(source))
        self._unseen: dict[str, Iterator[Span]] = {}

    def __call__(self, value: Any) -> Any:
        """A string of the source as a `Quote`; any other value as it is."""
        quote = located(value, self._source)
        if isinstance(quote, Quote):
            for start, end in self._unseen.setdefault(quote, _whole_places(quote, self._source)):
                if 1 not in self._is_taken[start:end]:
                    self._is_taken[start:end] = b"\1" * (end - start)
                    return Quote(quote, start)
        return quote


def located(value: Any, source: str) -> Any:
    """A string of the source as a `Quote`; any other value as it is.

    The first place that cuts no word is preferred: in "A123, 12 boxes", "12" is the second one.
    """
    if type(value) not in (str, Quote) or (first := source.find(value)) < 0:
        return value
    return Quote(value, next(_whole_places(value, source), (first,))[0])


def _whole_places(string: str, source: str) -> Iterator[Span]:
    start = source.find(string) if string else -1
    while start >= 0:
        if is_whole(source, (start, start + len(string))):
            yield start, start + len(string)
        start = source.find(string, start + 1)
