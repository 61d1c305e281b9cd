"""A string that knows where in a source it stands."""

from __future__ import annotations

from typing import Any, Self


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


def located(value: Any, source: str) -> Any:
    """A string of the source as a `Quote`; any other value as it is.

    The first occurrence that splits no word is preferred: in "A123, 12 boxes", "12" is the second one.
    """
    if type(value) not in (str, Quote) or (first := source.find(value)) < 0:
        return value
    start = first
    while start >= 0 and (_cuts_a_word(source, start) or _cuts_a_word(source, start + len(value))):
        start = source.find(value, start + 1)
    return Quote(value, first if start < 0 else start)


def _cuts_a_word(source: str, index: int) -> bool:
    return 0 < index < len(source) and source[index - 1 : index + 1].isalnum()
