"""What all dialects of regex share: alternatives, groups, quantifiers and simple classes.

One pass builds the IR, with the open groups on a stack. A dialect is a subclass that supplies its
escapes, flags and anchors.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import ClassVar

from constrained.errors import GrammarError, LimitError
from constrained.frontends.regex import assertions, classes
from constrained.frontends.regex.lookbehind import exact_lookbehind
from constrained.frontends.source import Scanner
from constrained.grammar import charsets
from constrained.grammar.deadline import check_deadline
from constrained.grammar.nodes import (
    ANY_CHAR,
    MAX_COUNT,
    Chars,
    Node,
    Ranges,
    Text,
    choice,
    repeat,
    sequence,
)
from constrained.limits import Limits

CONTROL_ESCAPES = {"f": 0x0C, "n": 0x0A, "r": 0x0D, "t": 0x09, "v": 0x0B}
HEX_WIDTHS = {"x": 2, "u": 4, "U": 8}
BACK_REFERENCE = "a back-reference is not regular, so no mask can enforce it"

_PLAIN = re.compile(r"[^\\\[(){|.^$*+?#\s\ud800-\udfff]+")
_FLAGS = re.compile(r"([a-zA-Z]*)(?:-([a-zA-Z]+))?([:)])")
_LOOKAROUND = re.compile(r"<?[=!]")
_GROUP_NAME = re.compile(r"P?<([^>]*)>")
_PROPERTY = re.compile(r"\{([^}]*)\}|([A-Za-z])")
_POSIX_CLASS = re.compile(r"\[:(\^?)([a-z]+):\]")
_HEX_DIGITS = re.compile(r"[0-9a-fA-F]+")
_BRACED_HEX = re.compile(r"\{([0-9a-fA-F]+)\}")
_DOT = charsets.negate(charsets.of("\n"))
_MANY_RANGES = 100_000
_SHORT_QUANTIFIERS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_REFUSED_GROUPS = {
    "P=": BACK_REFERENCE,
    "(": "a conditional group is not supported; write out both alternatives",
    ">": "an atomic group is not supported; use (?:...)",
}


class Last(Enum):
    """What a quantifier would apply to."""

    NOTHING = auto()
    ATOM = auto()
    PLAIN_TEXT = auto()
    REPETITION = auto()


@dataclass(slots=True)
class Group:
    offset: int
    outer_flags: frozenset[str]
    lookaround: str = ""
    number: int = 0
    """Counts from 1 in groups that capture."""
    alternatives: list[Node] = field(default_factory=list)
    items: list[Node] = field(default_factory=list)

    def body(self) -> Node:
        return choice([*self.alternatives, sequence(*self.items)])


class RegexParser(Scanner, ABC):
    known_flags: ClassVar[str]
    counts: ClassVar[re.Pattern[str]]
    """A counted quantifier after its brace. The groups are the least, the comma and the most."""
    ignored: ClassVar[re.Pattern[str]] = re.compile(r"(?:\s|#.*)+")
    """What the flag `x` skips."""
    default_flags: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, pattern: str, limits: Limits) -> None:
        super().__init__(pattern)
        self.limits = limits
        self.flags = self.default_flags
        self.last = Last.NOTHING
        self.groups = [Group(0, self.flags)]
        self.group_count = 0
        self.size = len(pattern)
        """A measure of the result's memory: the characters, and the ranges of the classes."""
        self.lazy: set[Node] = set()

    def parse(self) -> Node:
        while self.skip_ignored() < len(self.text):
            if "i" not in self.flags and (plain := self.take(_PLAIN)):
                self.add(Text(plain[0]), Last.PLAIN_TEXT)
            else:
                self.read_item()
        if len(self.groups) > 1:
            raise self.error("this parenthesis is never closed", self.groups[-1].offset)
        return self.groups[0].body()

    def read_item(self) -> None:
        check_deadline()
        start = self.at
        char = self.text[start]
        self.at += 1
        if char == "[":
            self.add(self.set_node(self.read_class(start), start))
        elif char in _SHORT_QUANTIFIERS:
            self.quantify(*_SHORT_QUANTIFIERS[char], start)
        elif char == "{":
            self.read_brace(start)
        elif char == "\\":
            self.read_escape(start)
        elif char == "(":
            self.open_group(start)
        elif char == ")":
            self.close_group(start)
        elif char == "|":
            group = self.groups[-1]
            group.alternatives.append(sequence(*group.items))
            group.items, self.last = [], Last.NOTHING
        elif char in "^$":
            self.add_anchor(self.line_anchor(char))
        elif char == ".":
            self.add(self.set_node(ANY_CHAR.ranges if "s" in self.flags else self.dot(), start))
        else:
            self.add_literal(ord(char))

    # What dialects supply.

    @abstractmethod
    def escaped_anchor(self, letter: str) -> Node | None:
        """The assertion that a backslash and this letter stand for, if any."""

    @abstractmethod
    def escaped_character(self, letter: str, start: int, *, in_class: bool) -> int:
        """The code point of the escape that begins with this letter."""

    @abstractmethod
    def shorthand(self, letter: str) -> Ranges:
        """The class `\\d`, `\\s` or `\\w`."""

    def folding(self) -> classes.Folding:
        return "unicode"

    def dot(self) -> Ranges:
        return _DOT

    def line_anchor(self, char: str) -> Node:
        if "m" not in self.flags:
            return assertions.TEXT_START if char == "^" else assertions.TEXT_END
        return (assertions.not_after if char == "^" else assertions.not_before)(self.dot())

    def word_anchor(self, letter: str) -> Node:
        return (assertions.boundary if letter == "b" else assertions.non_boundary)(self.shorthand("w"))

    # Reading.

    def error(self, reason: str, offset: int) -> GrammarError:
        return GrammarError(reason, source=self.text, offset=offset)

    def next_char(self, reason: str, offset: int) -> str:
        if self.at == len(self.text):
            raise self.error(reason, offset)
        self.at += 1
        return self.text[self.at - 1]

    def skip_ignored(self) -> int:
        if "x" in self.flags:
            self.take(self.ignored)
        return self.at

    def check_depth(self, depth: int) -> None:
        if depth > self.limits.nesting:
            reason = f"the regex nests more than {self.limits.nesting} deep at character {self.at}"
            raise LimitError(reason, limit="nesting")

    # Atoms.

    def add(self, node: Node, kind: Last = Last.ATOM) -> None:
        self.groups[-1].items.append(node)
        self.size += len(node.ranges) if isinstance(node, Chars) else 0
        self.last = kind

    def add_anchor(self, node: Node) -> None:
        self.add(node, Last.NOTHING)

    def add_literal(self, code: int) -> None:
        self.add(charsets.to_node(self.cased(charsets.normalize([(code, code)]))))

    def set_node(self, ranges: Ranges, start: int) -> Node:
        """The node for the class that was just read, from `start` on."""
        return charsets.to_node(ranges)

    def cased(self, ranges: Ranges) -> Ranges:
        return classes.fold_case(ranges, self.folding()) if "i" in self.flags else ranges

    # Escapes.

    def read_escape(self, start: int) -> None:
        letter = self.next_char("the pattern ends in a backslash", start)
        if anchor := self.escaped_anchor(letter):
            self.add_anchor(anchor)
        elif (ranges := self.escaped_class(letter, start)) is not None:
            self.add(self.set_node(ranges, start))
        else:
            self.add_literal(self.escaped_character(letter, start, in_class=False))

    def escaped_class(self, letter: str, start: int) -> Ranges | None:
        if letter in "dswDSW":
            ranges = self.shorthand(letter.lower())
        elif letter in "pP":
            ranges = self.read_property(start)
        else:
            return None
        return charsets.negate(ranges) if letter.isupper() else ranges

    def read_property(self, start: int) -> Ranges:
        found = self.take(_PROPERTY)
        if not found:
            raise self.error(r"expected a property in braces, such as \p{Letter}", start)
        name = found[2] or found[1]
        ranges = classes.unicode_property(name.removeprefix("^").replace("!=", "=").strip())
        if ranges is None:
            raise self.error(f"unknown Unicode property {name!r}", start)
        ranges = self.cased(ranges)
        return charsets.negate(ranges) if name.startswith("^") != ("!=" in name) else ranges

    def take_hex(self, width: int, *, braces: bool = False) -> int | None:
        """A code point of `width` hex digits, or of any number of them in braces."""
        found = _HEX_DIGITS.match(self.text, self.at, self.at + width)
        if found and len(found[0]) == width:
            digits = found[0]
        elif braces and (found := _BRACED_HEX.match(self.text, self.at)):
            digits = found[1]
        else:
            return None
        if int(digits, 16) > charsets.LAST_CODE_POINT:
            raise self.error("this code point is above U+10FFFF", self.at - 2)
        self.at = found.end()
        return int(digits, 16)

    # Classes.

    def read_class(self, start: int) -> Ranges:
        negated = self.accept("^")
        first = self.at
        listed: list[tuple[int, int]] = []
        named: list[tuple[int, int]] = []
        while self.at == first or not self.accept("]"):
            self.read_range(start, listed, named)
        ranges = self.cased(charsets.normalize(listed))
        if named:
            ranges = charsets.normalize([*ranges, *named])
        return charsets.negate(ranges) if negated else ranges

    def read_range(self, start: int, listed: list[tuple[int, int]], named: list[tuple[int, int]]) -> None:
        """Adds a character or range to `listed`, or a named class, already case-folded, to `named`."""
        check_deadline()
        if len(named) > _MANY_RANGES:
            named[:] = charsets.normalize(named)
        offset = self.at
        low = self.read_member(start)
        if not self.accept_dash():
            if isinstance(low, int):
                listed.append((low, low))
            else:
                named += low
            return
        high = self.read_member(start)
        if not isinstance(low, int) or not isinstance(high, int):
            named += self.range_of_classes(low, high, offset)
        elif low > high:
            raise self.error("this range runs backwards", offset)
        else:
            listed.append((low, high))

    def accept_dash(self) -> bool:
        """Takes a dash that makes a range."""
        return not self.text.startswith("-]", self.at) and self.accept("-")

    def range_of_classes(self, low: int | Ranges, high: int | Ranges, offset: int) -> Ranges:
        raise self.error(r"a range must run between two characters; for a dash, write \-", offset)

    def read_member(self, start: int) -> int | Ranges:
        offset = self.at
        char = self.next_char("this bracket is never closed", start)
        if char != "\\":
            return ord(char)
        letter = self.next_char("the pattern ends in a backslash", offset)
        ranges = self.escaped_class(letter, offset)
        return self.escaped_character(letter, offset, in_class=True) if ranges is None else ranges

    def take_posix_class(self) -> Ranges | None:
        found = _POSIX_CLASS.match(self.text, self.at)
        if not found:
            return None
        if found[2] not in classes.POSIX:
            raise self.error(f"unknown POSIX class; there are {', '.join(classes.POSIX)}", self.at)
        self.at = found.end()
        ranges = self.cased(classes.POSIX[found[2]])
        return charsets.negate(ranges) if found[1] else ranges

    # Quantifiers.

    def read_brace(self, start: int) -> None:
        found = self.take(self.counts)
        if not found:
            self.stray_brace(start)
            return
        least = self.count(found[1] or "0", start)
        most = self.count(found[3], start) if found[3] else None if found[2] else least
        if most is not None and most < least:
            raise self.error("the least count is above the most", start)
        self.quantify(least, most, start)

    def stray_brace(self, start: int) -> None:
        self.add_literal(ord("{"))

    def count(self, digits: str, start: int) -> int:
        value = int(digits.lstrip("0")[:11] or "0")
        if value >= MAX_COUNT:
            raise self.error(f"a count must be below {MAX_COUNT}", start)
        return value

    def quantify(self, least: int, most: int | None, start: int) -> None:
        if self.last is Last.NOTHING:
            raise self.error("there is nothing to repeat", start)
        if self.last is Last.REPETITION:
            self.stacked_quantifier(start)
        items = self.groups[-1].items
        body = items.pop()
        if self.last is Last.PLAIN_TEXT and isinstance(body, Text) and len(body.text) > 1:
            items.append(Text(body.text[:-1]))
            body = Text(body.text[-1])
        self.add(self.repetition(body, least, most, lazy=self.accept("?")), Last.REPETITION)

    def repetition(self, body: Node, least: int, most: int | None, *, lazy: bool) -> Node:
        node = repeat(body, least, most)  # A lazy quantifier matches the same set of texts.
        if lazy and node is not body:
            self.lazy.add(node)
        return node

    def stacked_quantifier(self, start: int) -> None:
        if self.text[start] == "+":
            raise self.error("a possessive quantifier is not supported; drop this +", start)
        raise self.error("a repetition can be repeated only inside a group", start)

    # Groups.

    def open_group(self, start: int) -> None:
        group = Group(start, self.flags)
        if not self.accept("?"):
            self.number_group(group, None)
        elif found := self.take(_LOOKAROUND):
            group.lookaround = found[0]
        elif found := self.take(_GROUP_NAME):
            self.number_group(group, found[1])
        elif found := self.take(_FLAGS):
            self.set_flags(found[1], found[2] or "", start, scoped=found[3] == ":")
            if found[3] == ")":
                self.last = Last.NOTHING
                return
        else:
            reasons = (reason for mark, reason in _REFUSED_GROUPS.items() if self.accept(mark))
            raise self.error(next(reasons, "unknown kind of group"), start)
        self.check_depth(len(self.groups))
        self.groups.append(group)
        self.last = Last.NOTHING

    def number_group(self, group: Group, name: str | None) -> None:
        if name == "":
            raise self.error("this group's name is empty", group.offset)
        self.group_count += 1
        group.number = self.group_count

    def set_flags(self, on: str, off: str, start: int, *, scoped: bool) -> None:
        if not (on or off or scoped):
            raise self.error("unknown kind of group", start)
        for flag in on + off:
            if flag not in self.known_flags:
                raise self.error(f"unknown flag {flag!r}; there are {', '.join(self.known_flags)}", start)
            if flag in on and flag in off:
                raise self.error(f"the flag {flag!r} is turned both on and off", start)
        self.flags = self.flags.union(on).difference(off)

    def close_group(self, start: int) -> None:
        if len(self.groups) == 1:
            raise self.error("this parenthesis closes nothing", start)
        group = self.groups.pop()
        self.flags = group.outer_flags
        self.add(self.group_node(group))

    def group_node(self, group: Group) -> Node:
        if not group.lookaround:
            return group.body()
        negated = group.lookaround.endswith("!")
        if not group.lookaround.startswith("<"):
            return assertions.lookahead(group.body(), negated=negated)
        node = exact_lookbehind(group.body(), negated=negated)
        if node is None:
            reason = "a lookahead inside a lookbehind must come last, or look at just one character"
            raise self.error(reason, group.offset)
        return node
