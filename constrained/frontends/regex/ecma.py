"""JSON Schema's dialect: ECMA-262 by code points, as lenient as its Annex B.

Real schemas also hold `\\A`, `\\Z`, `\\z`, `(?i)` and `(?P<name>...)`. These mean what their authors
meant by them.
"""

import re

from constrained.frontends.regex import assertions, classes
from constrained.frontends.regex.parser import BACK_REFERENCE, CONTROL_ESCAPES, RegexParser
from constrained.grammar import charsets
from constrained.grammar.nodes import ANY_CHAR, Node, Ranges

_SPACE = charsets.spanning("\t\r", "\u2000\u200a", *" \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff")
_SHORTHANDS = {**classes.ASCII_SHORTHANDS, "s": _SPACE}

_DOT = charsets.negate(charsets.of("\n\r\u2028\u2029"))
_ANCHORS = {"A": assertions.TEXT_START, "Z": assertions.TEXT_END, "z": assertions.TEXT_END}
_ESCAPES = {**CONTROL_ESCAPES, "b": 0x08}
_OCTAL = re.compile(r"[0-3][0-7]{0,2}|[4-7][0-7]?")
_CONTROL_LETTER = re.compile(r"[A-Za-z]")
_CONTROL_LETTER_IN_CLASS = re.compile(r"[A-Za-z0-9_]")
_LOW_SURROGATE = re.compile(r"\\u([dD][c-fC-F][0-9a-fA-F]{2})")


class EcmaParser(RegexParser):
    known_flags = "ims"
    counts = re.compile(r"([0-9]+)(?:(,)([0-9]*))?\}")

    def shorthand(self, letter: str) -> Ranges:
        return self.cased(_SHORTHANDS[letter])

    def dot(self) -> Ranges:
        return _DOT

    def escaped_anchor(self, letter: str) -> Node | None:
        return self.word_anchor(letter) if letter in "bB" else _ANCHORS.get(letter)

    def escaped_class(self, letter: str, start: int) -> Ranges | None:
        if letter in "pP" and not self.text.startswith("{", self.at):
            return None
        return super().escaped_class(letter, start)

    def escaped_character(self, letter: str, start: int, *, in_class: bool) -> int:
        if not in_class and (letter in "123456789" or self.text.startswith(r"\k<", start)):
            raise self.error(BACK_REFERENCE, start)
        if letter == "x" and (code := self.take_hex(2)) is not None:
            return code
        if letter == "u" and (code := self.take_hex(4, braces=True)) is not None:
            if 0xD800 <= code < 0xDC00 and (low := self.take(_LOW_SURROGATE)):
                return 0x10000 + (code - 0xD800 << 10) + int(low[1], 16) - 0xDC00
            return code
        if letter == "c":
            if control := self.take(_CONTROL_LETTER_IN_CLASS if in_class else _CONTROL_LETTER):
                return ord(control[0]) % 32
            self.at -= 1
            return ord("\\")
        if octal := _OCTAL.match(self.text, start + 1):
            self.at = octal.end()
            return int(octal[0], 8)
        return _ESCAPES.get(letter, ord(letter))

    def read_class(self, start: int) -> Ranges:
        if self.accept("]"):
            return ()
        return ANY_CHAR.ranges if self.accept("^]") else super().read_class(start)

    def range_of_classes(self, low: int | Ranges, high: int | Ranges, offset: int) -> Ranges:
        members = [(ord("-"), ord("-"))]
        for end in (low, high):
            members += self.cased(charsets.normalize([(end, end)])) if isinstance(end, int) else end
        return charsets.normalize(members)
