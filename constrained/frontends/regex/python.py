"""Python's dialect, as `re` reads it, with `\\p{..}` and POSIX classes added."""

import re
import sys
import unicodedata

from constrained.frontends.regex import assertions, classes
from constrained.frontends.regex.parser import BACK_REFERENCE, CONTROL_ESCAPES, HEX_WIDTHS, Group, RegexParser
from constrained.grammar import charsets
from constrained.grammar.nodes import ANY_CHAR, Node, Ranges, choice, sequence
from constrained.limits import Limits

_COMMENT = re.compile(r"\?#(?:[^\\)]|\\.)*(\)?)", re.DOTALL)
_CHARACTER_NAME = re.compile(r"\{([^}]+)\}")
_OCTAL = re.compile(r"0[0-7]{0,2}|[0-7]{3}")
_OCTAL_IN_CLASS = re.compile(r"[0-7]{1,3}")
_FOREIGN_TO_RE = re.compile(r"\\[pP]|.\[|--|&&|~~|\|\|", re.DOTALL)
"""In a class: what `re` does not know, or warns of."""
_ESCAPES = {**CONTROL_ESCAPES, "a": 0x07, "b": 0x08}


class PythonParser(RegexParser):
    known_flags = "aimsux"
    counts = re.compile(r"(?!\})([0-9]*)(?:(,)([0-9]*))?\}")
    ignored = re.compile(r"(?:[ \t-\r]|#(?:[^\\\n]|\\[\s\S])*)+")

    def __init__(self, pattern: str, limits: Limits) -> None:
        super().__init__(pattern, limits)
        self.group_names: dict[str, int] = {}
        self.rewrites: list[tuple[int, int, str]] = []

    def source_for_re(self, start: int, end: int) -> str:
        """A stretch of the pattern, with our additions spelled out in the syntax of `re`."""
        pieces = []
        for first, last, text in self.rewrites:
            if start <= first < end:
                pieces += [self.text[start:first], text]
                start = last
        return "".join(pieces) + self.text[start:end]

    def set_node(self, ranges: Ranges, start: int) -> Node:
        if _FOREIGN_TO_RE.search(self.text, start, self.at):
            members = "".join(rf"\U{first:08x}-\U{last:08x}" for first, last in ranges)
            self.rewrites.append((start, self.at, f"(?-i:[{members}])" if ranges else r"[^\s\S]"))
        return charsets.to_node(ranges)

    def shorthand(self, letter: str) -> Ranges:
        return classes.ASCII_SHORTHANDS[letter] if "a" in self.flags else classes.python_shorthand(letter)

    def folding(self) -> classes.Folding:
        return "ascii" if "a" in self.flags else "python"

    def line_anchor(self, char: str) -> Node:
        if char == "$" and "m" not in self.flags:
            return assertions.LAST_LINE_END
        return super().line_anchor(char)

    def escaped_anchor(self, letter: str) -> Node | None:
        if letter == "B" and sys.version_info < (3, 14):  # Before 3.14, it fails in an empty text.
            in_text = choice([assertions.after(ANY_CHAR.ranges), assertions.before(ANY_CHAR.ranges)])
            return sequence(self.word_anchor(letter), in_text)
        if letter in "bB":
            return self.word_anchor(letter)
        if letter == "z":
            self.rewrites.append((self.at - 2, self.at, r"\Z"))
        return assertions.TEXT_START if letter == "A" else assertions.TEXT_END if letter in "Zz" else None

    def escaped_character(self, letter: str, start: int, *, in_class: bool) -> int:
        if letter in _ESCAPES:
            return _ESCAPES[letter]
        if not (letter.isascii() and letter.isalnum()):
            return ord(letter)
        if letter in HEX_WIDTHS:
            code = self.take_hex(HEX_WIDTHS[letter])
            if code is None:
                raise self.error(rf"\{letter} takes {HEX_WIDTHS[letter]} hex digits", start)
            return code
        if letter == "N":
            return self.named_character(start)
        self.at -= 1
        if octal := self.take(_OCTAL_IN_CLASS if in_class else _OCTAL):
            if int(octal[0], 8) > 0xFF:
                raise self.error(r"an octal escape must be at most \377", start)
            return int(octal[0], 8)
        is_reference = letter.isdigit() and not in_class
        raise self.error(BACK_REFERENCE if is_reference else rf"unknown escape \{letter}", start)

    def named_character(self, start: int) -> int:
        found = self.take(_CHARACTER_NAME)
        try:
            return ord(unicodedata.lookup(found[1] if found else ""))
        except (KeyError, TypeError, UnicodeError):
            raise self.error(r"expected a character's name, such as \N{EM DASH}", start) from None

    def read_member(self, start: int) -> int | Ranges:
        return self.take_posix_class() or super().read_member(start)

    def open_group(self, start: int) -> None:
        if self.text.startswith("?<", self.at) and not self.text.startswith(("=", "!"), self.at + 2):
            raise self.error("a named group is written (?P<name>...)", start)
        if not (comment := self.take(_COMMENT)):
            super().open_group(start)
        elif not comment[1]:
            raise self.error("this comment is never closed", start)

    def number_group(self, group: Group, name: str | None) -> None:
        super().number_group(group, name)
        if name is None:
            return
        if not name.isidentifier():
            raise self.error(f"the group name {name!r} is not an identifier", group.offset)
        if self.group_names.setdefault(name, group.number) != group.number:
            raise self.error(f"the group name {name!r} is taken", group.offset)

    def set_flags(self, on: str, off: str, start: int, *, scoped: bool) -> None:
        top = self.groups[0]
        if not scoped and (off or len(self.groups) > 1 or top.items or top.alternatives):
            raise self.error("flags go at the very start, or on a group, as in (?i:...)", start)
        if scoped and ("a" in on or "u" in on):
            self.flags -= {"a", "u"}
        super().set_flags(on, off, start, scoped=scoped)
        if "a" in off or "u" in off or {"a", "u"} <= self.flags:
            raise self.error("choose one of the flags a and u; neither can be turned off", start)

    def group_node(self, group: Group) -> Node:
        if group.lookaround.startswith("<"):
            try:
                re.compile(self.source_for_re(group.offset, self.at), re.X if "x" in self.flags else 0)
            except (re.error, RecursionError):
                raise self.error("a lookbehind must be simple and of fixed width", group.offset) from None
        return super().group_node(group)
