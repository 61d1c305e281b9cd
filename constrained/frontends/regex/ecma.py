"""JSON Schema's dialect: ECMA-262 by code points, as lenient as its Annex B.

Real schemas also hold spellings from Python, Rust and PCRE, such as `\\A`, `{,3}` and `[[:digit:]]`. Strict
ECMA-262 refuses them, and Annex B would read most as plain text. They mean what their authors meant by them.
"""

import re
import unicodedata

from constrained.errors import GrammarError, LimitError
from constrained.frontends.regex import assertions, classes
from constrained.frontends.regex.parser import BACK_REFERENCE, CONTROL_ESCAPES, Last, RegexParser
from constrained.frontends.regex.rust import RustParser
from constrained.grammar import charsets
from constrained.grammar.deadline import Deadline
from constrained.grammar.nodes import ANY_CHAR, EMPTY, Node, Ranges, Repeat, Text, choice, repeat, sequence
from constrained.limits import DEFAULT_LIMITS, Limits

_SPACE = charsets.spanning("\t\r", "\u2000\u200a", *" \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff")
_SHORTHANDS = {**classes.ASCII_SHORTHANDS, "s": _SPACE}
_PYTHON_SPACE = charsets.normalize(
    [*charsets.subtract(_SPACE, charsets.of("\ufeff")), (0x1C, 0x1F), (0x85, 0x85)]
)
"""Listed, since many patterns have `\\s`, and a scan of Unicode would slow their first compilation."""
_VERTICAL = charsets.spanning("\n\r", *"\x85\u2028\u2029")
_HORIZONTAL = charsets.spanning("\u2000\u200a", *"\t \xa0\u1680\u180e\u202f\u205f\u3000")
_PCRE_CLASSES = {
    "h": _HORIZONTAL,
    "H": charsets.negate(_HORIZONTAL),
    "V": charsets.negate(_VERTICAL),
    "N": charsets.negate(charsets.of("\n")),
}
_LINE_BREAK = choice([Text("\r\n"), charsets.to_node(_VERTICAL)])

_DOT = charsets.negate(charsets.of("\n\r\u2028\u2029"))
_ANCHORS = {"A": assertions.TEXT_START, "G": assertions.TEXT_START, "z": assertions.TEXT_END, "K": EMPTY}
_ESCAPES = {**CONTROL_ESCAPES, "b": 0x08}
_FOREIGN_ESCAPES = {"a": 0x07, "e": 0x1B}
_OCTAL = re.compile(r"[0-3][0-7]{0,2}|[4-7][0-7]?")
_BRACED_OCTAL = re.compile(r"\{([0-7]{1,6})\}")
_CHARACTER_NAME = re.compile(r"\{([A-Za-z][^}]*)\}")
_CONTROL_LETTER = re.compile(r"[A-Za-z]")
_CONTROL_LETTER_IN_CLASS = re.compile(r"[A-Za-z0-9_]")
_LOW_SURROGATE = re.compile(r"\\u([dD][c-fC-F][0-9a-fA-F]{2})")
_REFERENCE = re.compile(r"\\(?:[1-9]|k[<{']|g[<{'0-9-])")
_OWN_COUNTS = re.compile(r"\{[0-9]+(?:,[0-9]*)?\}")
_QUOTED = re.compile(r"Q(.*?)(?:\\E|\Z)", re.DOTALL)
_COMMENT = re.compile(r"\?#[^)]*\)")
_FOREIGN_GROUP = re.compile(r"\(\?(?:P<\w*>|[a-zA-Z-]+\))")
_WORD_EDGE = re.compile(r"\{(start|end)\}")
_PLAIN_MEMBERS = r"(?:[^\\\[\]]|\\.)*"
_BRACKET_FIRST = re.compile(rf"\^?\]{_PLAIN_MEMBERS}\]", re.DOTALL)
_SET_OPERATION = re.compile(rf"{_PLAIN_MEMBERS}(?<=&&|--)\[", re.DOTALL)


class EcmaParser(RegexParser):
    known_flags = "aimsuxU"
    counts = re.compile(r" *(?=[0-9,])([0-9]*) *(?:(,) *(?:([0-9]+) *)?)?\}")

    def __init__(self, pattern: str, limits: Limits) -> None:
        super().__init__(pattern, limits)
        self.foreign: dict[str, None] = {}
        """The spellings that were read as in another dialect."""

    def note_foreign(self, start: int) -> None:
        self.foreign[self.text[start : self.at]] = None

    def has_unicode_shorthands(self) -> bool:
        return "u" in self.flags

    def shorthand(self, letter: str) -> Ranges:
        if "a" in self.flags:
            return classes.ASCII_SHORTHANDS[letter]
        if self.has_unicode_shorthands():
            return _PYTHON_SPACE if letter == "s" else classes.python_shorthand(letter)
        return self.cased(_SHORTHANDS[letter])

    def dot(self) -> Ranges:
        return _DOT

    def text_end(self) -> Node:
        return assertions.TEXT_END

    # Escapes.

    def read_escape(self, start: int) -> None:
        if quoted := self.take(_QUOTED):
            for character in quoted[1]:
                self.add_literal(ord(character))
        elif self.accept("R"):
            self.add(_LINE_BREAK)
        else:
            super().read_escape(start)
            return
        self.note_foreign(start)

    def escaped_anchor(self, letter: str) -> Node | None:
        start = self.at - 2
        if letter == "b" and (edge := self.take(_WORD_EDGE)):
            side = assertions.before if edge[1] == "start" else assertions.after
            anchor: Node | None = sequence(self.word_anchor(letter), side(self.shorthand("w")))
        elif letter in "bB":
            return self.word_anchor(letter)
        else:
            anchor = self.text_end() if letter == "Z" else _ANCHORS.get(letter)
        if anchor:
            self.note_foreign(start)
        return anchor

    def escaped_class(self, letter: str, start: int) -> Ranges | None:
        if letter in _PCRE_CLASSES and not (letter == "N" and _CHARACTER_NAME.match(self.text, self.at)):
            self.note_foreign(start)
            return _PCRE_CLASSES[letter]
        if letter not in "pP" or self.text.startswith("{", self.at):
            return super().escaped_class(letter, start)
        if not self.text.startswith(tuple("CLMNPSZ"), self.at):
            return None
        ranges = super().escaped_class(letter, start)
        self.note_foreign(start)
        return ranges

    def escaped_character(self, letter: str, start: int, *, in_class: bool) -> int:
        if not in_class and _REFERENCE.match(self.text, start):
            raise self.error(BACK_REFERENCE, start)
        if letter in "XC":
            raise self.error(rf"PCRE's \{letter} is not supported", start)
        if letter == "x" and (code := self.take_hex(2)) is not None:
            return code
        if letter == "u" and (code := self.take_hex(4, braces=True)) is not None:
            if 0xD800 <= code < 0xDC00 and (low := self.take(_LOW_SURROGATE)):
                return 0x10000 + (code - 0xD800 << 10) + int(low[1], 16) - 0xDC00
            return code
        if (code := self.foreign_character(letter, start)) is not None:
            self.note_foreign(start)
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

    def foreign_character(self, letter: str, start: int) -> int | None:
        if letter in "xU":
            return self.take_hex(8, braces=True)
        if letter == "o" and (octal := self.take(_BRACED_OCTAL)):
            return int(octal[1], 8)
        if letter == "N" and (name := self.take(_CHARACTER_NAME)):
            try:
                return ord(chr(int(name[1][2:], 16)) if name[1][:2] == "U+" else unicodedata.lookup(name[1]))
            except (KeyError, OverflowError, TypeError, ValueError):
                raise self.error(r"expected a character's name, such as \N{EM DASH}", start) from None
        return _FOREIGN_ESCAPES.get(letter)

    # Classes.

    def read_class(self, start: int) -> Ranges:
        if (
            _SET_OPERATION.match(self.text, self.at)
            and (ranges := self.read_set_operation(start)) is not None
        ):
            self.note_foreign(start)
            return ranges
        if _BRACKET_FIRST.match(self.text, self.at):  # As `[]` or `[^]`, it would leave a bracket unopened.
            ranges = super().read_class(start)
            self.note_foreign(start)
            return ranges
        if self.accept("]"):
            return ()
        return ANY_CHAR.ranges if self.accept("^]") else super().read_class(start)

    def read_set_operation(self, start: int) -> Ranges | None:
        """A class such as `[a-z&&[^aeiou]]`; None if it is not one in Rust's syntax."""
        rust = RustParser(self.text, self.limits)
        rust.at, rust.flags = self.at, self.flags | ({"u"} if self.has_unicode_shorthands() else set())
        try:
            ranges = rust.read_class(start)
        except GrammarError:
            return None
        self.at = rust.at
        return ranges

    def read_member(self, start: int) -> int | Ranges:
        offset = self.at
        if posix := self.take_posix_class():
            self.note_foreign(offset)
            return posix
        return super().read_member(start)

    def range_of_classes(self, low: int | Ranges, high: int | Ranges, offset: int) -> Ranges:
        members = [(ord("-"), ord("-"))]
        for end in (low, high):
            members += self.cased(charsets.normalize([(end, end)])) if isinstance(end, int) else end
        return charsets.normalize(members)

    # Quantifiers and groups.

    def read_brace(self, start: int) -> None:
        found = self.counts.match(self.text, self.at)
        if found and not _OWN_COUNTS.match(self.text, start):
            if self.last in (Last.NOTHING, Last.REPETITION):
                self.stray_brace(start)
                return
            self.foreign["{" + found[0]] = None
        super().read_brace(start)

    def quantify(self, least: int, most: int | None, start: int) -> None:
        """A possessive repetition of one character stops only at its most, or where it can't go on."""
        items = self.groups[-1].items
        last = items[-1] if self.last is Last.REPETITION and self.text[start] == "+" else None
        if not (isinstance(last, Repeat) and (ranges := charsets.from_node(last.body))):
            super().quantify(least, most, start)
            return
        ways = [sequence(last, assertions.not_before(ranges))]
        items[-1] = choice(ways if last.most is None else [*ways, repeat(last.body, last.most, last.most)])
        self.note_foreign(start - 1)

    def open_group(self, start: int) -> None:
        if self.take(_COMMENT):
            self.note_foreign(start)
            return
        super().open_group(start)
        if _FOREIGN_GROUP.match(self.text, start):
            self.note_foreign(start)


def foreign_spellings(pattern: str) -> list[str]:
    """The parts of a pattern that are read as in another dialect; none if it can't be read."""
    parser = EcmaParser(pattern, DEFAULT_LIMITS)
    try:
        with Deadline(DEFAULT_LIMITS.compile_seconds):
            parser.parse()
    except (GrammarError, LimitError):
        return []
    return list(parser.foreign)
