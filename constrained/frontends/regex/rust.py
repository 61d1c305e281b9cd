"""The dialect of Rust's `regex` crate, which KBNF and pydantic use, with lookaround added."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from constrained.frontends.regex import assertions, classes
from constrained.frontends.regex.parser import BACK_REFERENCE, CONTROL_ESCAPES, HEX_WIDTHS, Last, RegexParser
from constrained.grammar import charsets
from constrained.grammar.deadline import check_deadline
from constrained.grammar.nodes import Node, Ranges, choice, sequence

_ESCAPES = {**CONTROL_ESCAPES, "a": 0x07}
_CR, _LF = charsets.of("\r"), charsets.of("\n")
_CRLF_DOT = charsets.negate(charsets.of("\r\n"))
_WORD_EDGE = re.compile(r"\{((?:start|end)(?:-half)?)\}")
_WORD_EDGES = {
    "<": assertions.word_start,
    ">": assertions.word_end,
    "start": assertions.word_start,
    "end": assertions.word_end,
    "start-half": assertions.not_after,
    "end-half": assertions.not_before,
}
_OPERATOR = re.compile(r"&&|--|~~")
_OPERATIONS: dict[str, Callable[[Ranges, Ranges], Ranges]] = {
    "&&": charsets.intersect,
    "--": charsets.subtract,
    "~~": lambda left, right: charsets.normalize(
        charsets.subtract(left, right) + charsets.subtract(right, left)
    ),
}


@dataclass(slots=True)
class _OpenClass:
    """An open class: what precedes its last operator, and the members after that."""

    offset: int
    negated: bool
    left: Ranges = ()
    operator: str = ""
    listed: list[tuple[int, int]] = field(default_factory=list)
    named: list[tuple[int, int]] = field(default_factory=list)


class RustParser(RegexParser):
    known_flags = "imsuxRU"
    counts = re.compile(r"\s*([0-9]+)\s*(?:(,)\s*(?:([0-9]+)\s*)?)?\}")
    default_flags = frozenset("u")
    stacked = 0

    def shorthand(self, letter: str) -> Ranges:
        return classes.unicode_shorthand(letter) if "u" in self.flags else classes.ASCII_SHORTHANDS[letter]

    def folding(self) -> classes.Folding:
        return "unicode" if "u" in self.flags else "ascii"

    def dot(self) -> Ranges:
        return _CRLF_DOT if "R" in self.flags else super().dot()

    def set_node(self, ranges: Ranges, start: int) -> Node:
        if "u" not in self.flags and ranges and ranges[-1][1] > 0x7F:
            raise self.error("without the flag u, a class must stay within ASCII", start)
        return charsets.to_node(ranges)

    def line_anchor(self, char: str) -> Node:
        anchor = super().line_anchor(char)
        if {"m", "R"} <= self.flags:
            return sequence(anchor, choice([assertions.not_after(_CR), assertions.not_before(_LF)]))
        return anchor

    def add_anchor(self, node: Node) -> None:
        self.add(node)

    def escaped_anchor(self, letter: str) -> Node | None:
        if letter == "b" and (edge := self.take(_WORD_EDGE)):
            letter = edge[1]
        if letter in _WORD_EDGES:
            return _WORD_EDGES[letter](self.shorthand("w"))
        if letter in "bB":
            return self.word_anchor(letter)
        return assertions.TEXT_START if letter == "A" else assertions.TEXT_END if letter == "z" else None

    def escaped_character(self, letter: str, start: int, *, in_class: bool) -> int:
        if letter in _ESCAPES:
            return _ESCAPES[letter]
        if letter in HEX_WIDTHS:
            code = self.take_hex(HEX_WIDTHS[letter], braces=True)
            if code is None:
                raise self.error(rf"\{letter} takes {HEX_WIDTHS[letter]} hex digits, or braces", start)
            if code in charsets.SURROGATES or (letter == "x" and code > 0x7F and "u" not in self.flags):
                raise self.error("this escape is only part of a character", start)
            return code
        if letter.isalnum():
            is_reference = letter in "123456789" and not in_class
            raise self.error(BACK_REFERENCE if is_reference else rf"unknown escape \{letter}", start)
        return ord(letter)

    def stray_brace(self, start: int) -> None:
        raise self.error(r"expected a count, such as {2,5}; for a brace, write \{", start)

    def stacked_quantifier(self, start: int) -> None:
        self.stacked += 1
        self.check_depth(len(self.groups) + self.stacked)

    def add(self, node: Node, kind: Last = Last.ATOM) -> None:
        if kind is not Last.REPETITION:
            self.stacked = 0
        super().add(node, kind)

    def read_class(self, start: int) -> Ranges:
        brackets = [self.open_bracket(start)]
        while True:
            check_deadline()
            bracket, offset = brackets[-1], self.skip_ignored()
            if posix := self.take_posix_class():
                bracket.named += posix
            elif self.accept("["):
                self.check_depth(len(self.groups) + len(brackets))
                brackets.append(self.open_bracket(offset))
            elif operator := self.take(_OPERATOR):
                brackets[-1] = _OpenClass(bracket.offset, bracket.negated, self.value(bracket), operator[0])
            elif self.accept("]"):
                ranges = charsets.negate(self.value(bracket)) if bracket.negated else self.value(bracket)
                brackets.pop()
                if not brackets:
                    return ranges
                brackets[-1].named[:] = charsets.normalize([*brackets[-1].named, *ranges])
            else:
                self.read_range(bracket.offset, bracket.listed, bracket.named)

    def open_bracket(self, offset: int) -> _OpenClass:
        self.skip_ignored()
        bracket = _OpenClass(offset, negated=self.accept("^"))
        self.skip_ignored()
        if self.accept("]"):
            bracket.listed += charsets.of("]")
        else:
            while self.accept("-"):
                bracket.listed += charsets.of("-")
        return bracket

    def value(self, bracket: _OpenClass) -> Ranges:
        members = charsets.normalize([*self.cased(charsets.normalize(bracket.listed)), *bracket.named])
        return _OPERATIONS[bracket.operator](bracket.left, members) if bracket.operator else members

    def accept_dash(self) -> bool:
        dash = self.skip_ignored()
        if self.accept("-") and not self.text.startswith(("-", "]"), self.skip_ignored()):
            return True
        self.at = dash
        return False
