"""Random texts for the lexemes of a derivation, with ignored text between them where that helps."""

from collections.abc import Callable
from functools import cache
from random import Random

from constrained.grammar import charsets
from constrained.grammar.nodes import (
    Chars,
    Complement,
    Gap,
    Intersection,
    Lexeme,
    Node,
    Sequence,
    Terminal,
    Text,
)
from constrained.grammar.queries import Recognizer, is_empty
from constrained.grammar.walk import without_assertions

Sampler = Callable[[Node, Node], Callable[[], str]]
"""From a regex, and a shape for the derivations of its texts, to a function that draws one."""

_NO_SPACE_AFTER = frozenset("([{.")
_NO_SPACE_BEFORE = frozenset(")]},;:.")
_MOST_CASES = 4
_TIGHT_SHARE = 0.97
"""Not all, since a grammar may need the space."""


class LexemeWriter:
    def __init__(self, rng: Random, sampler: Sampler) -> None:
        self._rng = rng
        self._sampler = sampler
        self._draw_of = cache(self._new_draw)
        self._takes_a_space = cache(_takes_a_space)
        self.restart()

    def restart(self) -> None:
        """At the start of a region, or after something that is not a lexeme."""
        self._gap, self._last = Gap(), ""

    def write(self, lexeme: Lexeme) -> str:
        """The next lexeme's text, after any ignored text."""
        text = self._text(lexeme)
        before = self._separator(text) if self._gap.ignored and self._last.strip() and text.strip() else ""
        self._gap, self._last = lexeme.gap or self._gap, text or self._last
        return before + text

    def _text(self, lexeme: Lexeme) -> str:
        return self._draw_of(lexeme.pattern, lexeme.excluded, lexeme.source)()

    def _new_draw(self, pattern: Node, excluded: Node, source: Node | None) -> Callable[[], str]:
        if isinstance(pattern, Text):
            return lambda: pattern.text
        shape = without_assertions(source or pattern)
        if word := _word_of_either_case(shape):
            return lambda: word
        regex = Terminal(Intersection((Terminal(pattern), Complement(Terminal(excluded)))))
        return self._sampler(shape if is_empty(regex) else regex, shape)  # It may need text around it.

    def _separator(self, following: str) -> str:
        last, first = self._last[-1], following[0]
        is_tight = last in _NO_SPACE_AFTER or first in _NO_SPACE_BEFORE
        is_risky = "." in (last, first) and (last == first or last.isdigit() or first.isdigit())
        if is_tight and not is_risky and self._rng.random() < _TIGHT_SHARE:
            return ""
        if self._takes_a_space(self._gap):
            return " "
        may_join = last.isalnum() == first.isalnum()
        return self._text(self._rng.choice(self._gap.ignored)) if may_join else ""


def _word_of_either_case(shape: Node) -> str | None:
    """In capitals, if the shape is a keyword such as `"select"i`."""
    letters = []
    for part in shape.parts if isinstance(shape, Sequence) else ():
        if isinstance(part, Text):
            letters.append(part.text)
        elif isinstance(part, Chars) and 1 < charsets.size(part.ranges) <= _MOST_CASES:
            capital = chr(part.ranges[0][0])
            if not (capital.isupper() and charsets.overlap(part.ranges, charsets.of(capital.lower()))):
                return None
            letters.append(capital)
        else:
            return None
    return "".join(letters)


def _takes_a_space(gap: Gap) -> bool:
    return any(Recognizer(Terminal(lexeme.pattern)).matches(" ") for lexeme in gap.ignored)
