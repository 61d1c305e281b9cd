"""Between offsets in a text and the protocol's positions, whose columns count UTF-8, UTF-16 or UTF-32 units.

pygls has such a conversion, but it also ends lines at U+2028, a form feed and others, which editors don't.
"""

import re
from bisect import bisect_right

from lsprotocol import types

_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions:
    def __init__(self, source: str, encoding: str) -> None:
        self._codec, self._unit_size = _UNITS[encoding]
        self._bom_width = self._width("\ufeff") * source.startswith("\ufeff")
        self.text = plain_text(source)
        """The text in which offsets count."""
        self._line_starts = [0, *(found.end() for found in re.finditer("\n", self.text))]

    def position(self, offset: int) -> types.Position:
        line = bisect_right(self._line_starts, offset) - 1
        column = self._width(self.text[self._line_starts[line] : offset])
        return types.Position(line, column + self._bom_width * (line == 0))

    def range(self, start: int, end: int) -> types.Range:
        return types.Range(self.position(start), self.position(end))

    def offset(self, position: types.Position) -> int:
        """A position beyond its line stands for the line's end."""
        if position.line >= len(self._line_starts):
            return len(self.text)
        offset, units = self._line_starts[position.line], self._bom_width * (position.line == 0)
        while self.text[offset : offset + 1] not in ("", "\n") and units < position.character:
            units += self._width(self.text[offset])
            offset += 1
        return offset

    def _width(self, text: str) -> int:
        return len(text.encode(self._codec, "surrogatepass")) // self._unit_size


def plain_text(source: str) -> str:
    """An editor's text as the parsers would read it from a file."""
    return re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff"))
