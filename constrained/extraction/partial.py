"""Read JSON that is still being written, each character once.

A snapshot copies only the lists and objects that are still open, one level deep. All that is finished is
shared with the snapshots after it, and the parser never changes it again.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

# A number is whole only once some other character follows it.
_TOKEN = re.compile(r'[\s,:]*+([\[\]{}"]|true|false|null|[-0-9][-+.0-9eE]*+(?=.))?', re.DOTALL)
# A string's characters, up to its closing quote or to an unfinished escape or surrogate pair.
_CHARACTERS = re.compile(r'(?:[^"\\]++|\\[^u]|\\u(?![dD][89abAB])\w{4}|\\u\w{4}\\u\w{4})*+')


def partial_values(pieces: Iterable[str]) -> Iterator[Any]:
    """Each new value that the text so far holds. A string grows; a number appears once it is whole."""
    parser, pieces = _Parser(), iter(pieces)
    latest = None
    for piece in pieces:
        try:
            parser.read(piece)
        except ValueError:  # As for an integer with too many digits. Reading the whole answer reports it.
            break
        if parser.has_changed:
            value = parser.snapshot()
            if not parser.has_repeated_key or value != latest:
                yield (latest := value)
    for _ in pieces:  # Their producer has to reach its end.
        pass


@dataclass(slots=True)
class _OpenContainer:
    items: Any
    """A list or a dict."""
    place: int | str | None = None
    """The index or key of the value being read. None between values."""


class _Parser:
    """Reads the beginning of valid JSON. The format has checked the syntax, so separators are skipped."""

    def __init__(self) -> None:
        from pydantic_core import from_json

        self.has_changed = False
        """Whether the last piece added to the value."""
        self.has_repeated_key = False
        """Whether it replaced a key's value, perhaps with an equal one."""
        self._decode = from_json
        self._open = [_OpenContainer([])]  # The outermost list holds the document.
        self._string: str | None = None
        self._unread = ""

    def read(self, piece: str) -> None:
        self.has_changed = self.has_repeated_key = False
        text, position = self._unread + piece, 0
        while True:
            match = (_TOKEN if self._string is None else _CHARACTERS).match(text, position)
            assert match is not None
            position = match.end()
            if self._string is None:
                if match[1] is None:
                    break
                self._take(match[1])
                continue
            if match[0]:
                self._string += self._decode(f'"{match[0]}"')
                if self._open[-1].place is not None:  # A value, not a key.
                    self._put(self._string)
            if not text.startswith('"', position):
                break
            position += 1
            self._end_string()
        self._unread = text[position:]

    def snapshot(self) -> Any:
        value = self._open[-1].items.copy()
        for container in reversed(self._open[:-1]):
            inner, value = value, container.items.copy()
            value[container.place] = inner
        return value[0]

    def _take(self, token: str) -> None:
        container = self._open[-1]
        if token == '"':
            self._string = ""
            if isinstance(container.items, list) or container.place is not None:
                self._begin_value("")
        elif token in ("[", "{"):
            self._open.append(_OpenContainer(self._begin_value([] if token == "[" else {})))
        elif token in ("]", "}"):
            self._open.pop()
            self._open[-1].place = None
        else:
            self._begin_value(self._decode(token))
            container.place = None

    def _begin_value(self, value: Any) -> Any:
        container = self._open[-1]
        if isinstance(container.items, list):
            container.place = len(container.items)
            container.items.append(None)
        elif container.place in container.items:
            self.has_repeated_key = True
        self._put(value)
        return value

    def _put(self, value: Any) -> None:
        container = self._open[-1]
        container.items[container.place] = value
        self.has_changed = True

    def _end_string(self) -> None:
        container = self._open[-1]
        container.place = self._string if container.place is None else None
        self._string = None
