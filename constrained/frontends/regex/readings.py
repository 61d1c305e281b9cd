"""Bounds on what a schema's pattern matches, whether a validator reads it as ECMA-262 or as Python does.

They differ on `\\d`, `\\w`, `\\s`, `\\b`, `.` and `$`. The lower bound takes for each of these what both
readings match, and the upper bound what either does. Inside a negative lookaround the two change places. So a
bound is one plain regex, which is much faster than the intersection of the two readings.
"""

import re
from collections.abc import Callable
from typing import ClassVar

from constrained.frontends.regex import assertions
from constrained.frontends.regex.ecma import EcmaParser
from constrained.frontends.regex.parser import RegexParser
from constrained.grammar import charsets
from constrained.grammar.nodes import Node, Ranges, choice, sequence

MAY_DIFFER = re.compile(r"[.$]|\\[dDwWsSbBZ]")
"""A pattern without a match of this has one reading."""

_SHORTHAND = re.compile(r"\\[dDwWsS]")
_NARROWER_IN_PYTHON = re.compile(r"\\[DWsS]|\[\^|--\[")


class LowerBound(EcmaParser):
    is_upper: ClassVar[bool] = False
    _as_python = _in_class = False

    def _widens(self) -> bool:
        return self.is_upper != sum(group.lookaround.endswith("!") for group in self.groups) % 2

    def has_unicode_shorthands(self) -> bool:
        return self._as_python or super().has_unicode_shorthands()

    def dot(self) -> Ranges:
        return RegexParser.dot(self) if self._widens() else super().dot()

    def text_end(self) -> Node:
        return assertions.LAST_LINE_END if self._widens() else assertions.TEXT_END

    def line_anchor(self, char: str) -> Node:
        if "m" not in self.flags:
            return assertions.TEXT_START if char == "^" else self.text_end()
        in_line = super().dot() if self._widens() else RegexParser.dot(self)
        return (assertions.not_after if char == "^" else assertions.not_before)(in_line)

    def word_anchor(self, letter: str) -> Node:
        words = [self.shorthand("w"), self._in_python(lambda: self.shorthand("w"))]
        word, no_gap = reversed(words) if self._widens() else words
        before = [assertions.before(word), assertions.not_before(no_gap)]
        after_word, after_gap = reversed(before) if letter == "b" else before
        return choice(
            [sequence(assertions.after(word), after_word), sequence(assertions.not_after(no_gap), after_gap)]
        )

    def escaped_class(self, letter: str, start: int) -> Ranges | None:
        read = super().escaped_class
        if self._in_class or letter not in "dDwWsS":
            return read(letter, start)
        return self._bound(lambda: read(letter, start) or (), start)

    def read_class(self, start: int) -> Ranges:
        read, self._in_class = super().read_class, True
        ranges = self._bound(lambda: read(start), start)
        self._in_class = False
        return ranges

    def _bound(self, read: Callable[[], Ranges], start: int) -> Ranges:
        at, ecma = self.at, read()
        text, widens = self.text[start : self.at], self._widens()
        # Unicode's classes are large, and most patterns can do without them.
        if not _SHORTHAND.search(text) or not (widens or _NARROWER_IN_PYTHON.search(text)):
            return ecma
        self.at = at
        python = self._in_python(read)
        return charsets.normalize([*ecma, *python]) if widens else charsets.intersect(ecma, python)

    def _in_python(self, read: Callable[[], Ranges]) -> Ranges:
        self._as_python = True
        ranges = read()
        self._as_python = False
        return ranges


class UpperBound(LowerBound):
    is_upper = True
