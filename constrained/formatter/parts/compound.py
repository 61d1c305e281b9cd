"""Parts that hold other parts: templates, choices, options and repetitions.

Such a part gets its grammar from the linker, which has made the nodes of the inner parts before it.
"""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from constrained.errors import GrammarError
from constrained.formatter.captures.reader import Child, value_of
from constrained.formatter.parts.extractor import Extractor
from constrained.formatter.parts.linker import link
from constrained.formatter.parts.part import LinkContext, Part, Piece, checked_text, fresh_nonterminal
from constrained.grammar import nodes
from constrained.grammar.nodes import EMPTY, MAX_COUNT, Node
from constrained.limits import Limits


class Compound(Part):
    """A part whose grammar depends on other parts, or on the vocabulary. A subclass defines `_link`."""

    _is_leaf = False
    _pieces: Sequence[Piece] = ()
    """The parts and texts directly inside this one."""

    @abstractmethod
    def _link(self, context: LinkContext) -> Node: ...

    def _compile(self, limits: Limits) -> Node:
        return link([self], {part.kbnf_reference: part for part in with_inner_parts(self)}, limits)

    def extract(self, input_str: str) -> tuple[str, Any] | None:
        if (found := super().extract(input_str)) is None:
            return None
        return found[0], value_of(self._grammar(), input_str[: len(input_str) - len(found[0])])


def with_inner_parts(part: Extractor) -> list[Extractor]:
    """The part and all the parts inside it, each once and after those that it holds."""
    found: dict[str, Extractor] = {}

    def visit(piece: Piece) -> None:
        if isinstance(piece, Extractor) and piece.kbnf_reference not in found:
            for inner in piece._pieces if isinstance(piece, Compound) else ():
                visit(inner)
            found[piece.kbnf_reference] = piece

    visit(part)
    return list(found.values())


def check_count(name: str, count: int | None, *, may_be_none: bool = True) -> None:
    if count is None and may_be_none:
        return
    if not isinstance(count, int) or isinstance(count, bool):
        raise TypeError(f"{name} must be an integer, not {count!r}")
    if not 0 <= count < MAX_COUNT // 2:
        raise GrammarError(f"{name} must be from 0 to {MAX_COUNT // 2 - 1}, not {count}")


def check_range(least_name: str, least: int, most_name: str, most: int | None) -> None:
    check_count(least_name, least, may_be_none=False)
    check_count(most_name, most)
    if most is not None and most < least:
        raise GrammarError(f"{most_name}={most} is less than {least_name}={least}")


class Template(Compound):
    """A sequence of texts and parts. With one part, its value is that part's; otherwise it is the text."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        super().__init__(fresh_nonterminal("template"))
        self._pieces = tuple(pieces)

    def _link(self, context: LinkContext) -> Node:
        return nodes.sequence(*map(context.node_of, self._pieces))

    def _combined(self, text: str, inner: list[Child]) -> Any:
        return inner[0].value() if len(inner) == 1 else text


class ChoiceExtractor(Compound):
    """One of several texts or parts, whose value becomes this one's."""

    _is_transparent = True

    def __init__(
        self, choices: Iterable[Extractor | str], capture_name: str | None, nonterminal: str
    ) -> None:
        super().__init__(nonterminal, capture_name)
        self._pieces = tuple(
            choice if isinstance(choice, Extractor) else checked_text(choice, "a choice that is not a part")
            for choice in choices
        )
        if not self._pieces:
            raise GrammarError("there is nothing to choose from")

    def _link(self, context: LinkContext) -> Node:
        return nodes.choice(map(context.node_of, self._pieces))

    def extract(self, input_str: str) -> tuple[str, Any] | None:
        """The result of the first choice that matches a prefix of the text."""
        for choice in self._pieces:
            if isinstance(choice, Extractor):
                if found := choice.extract(input_str):
                    return found
            elif input_str.startswith(choice):
                return input_str[len(choice) :], choice
        return None

    @property
    def kbnf_definition(self) -> str:
        """A KBNF rule with one alternative for each choice."""
        # Each of JSON's string escapes is one of KBNF's too.
        options = [
            json.dumps(choice, ensure_ascii=False) if isinstance(choice, str) else choice.kbnf_reference
            for choice in self._pieces
        ]
        return f"{self.nonterminal} ::= {' | '.join(options)};"


class OptionalPart(Compound):
    def __init__(self, body: Template, capture_name: str | None) -> None:
        super().__init__(fresh_nonterminal("optional"), capture_name)
        self._pieces = (body,)

    def _link(self, context: LinkContext) -> Node:
        return nodes.optional(context.node_of(self._pieces[0]))

    def _combined(self, text: str, inner: list[Child]) -> Any:
        return inner[0].value() if inner else None


class RepeatPart(Compound):
    def __init__(
        self, body: Template, separator: Template, least: int, most: int | None, capture_name: str | None
    ) -> None:
        super().__init__(fresh_nonterminal("repeat"), capture_name)
        check_range("min_count", least, "max_count", most)
        self._pieces = self._body, self._separator = body, separator
        self._least, self._most = least, most

    def _link(self, context: LinkContext) -> Node:
        body, least, most = context.node_of(self._body), self._least, self._most
        if most == 0:
            return EMPTY
        if not self._separator._pieces:
            return nodes.repeat(body, least, most)
        another = nodes.sequence(context.node_of(self._separator), body)
        some = nodes.sequence(body, nodes.repeat(another, max(least - 1, 0), most and most - 1))
        return some if least else nodes.optional(some)

    def _combined(self, text: str, inner: list[Child]) -> Any:
        return [child.value() for child in inner if child.part is self._body]

    def _repeated_names(self) -> list[str]:
        return [part.capture_name for part in with_inner_parts(self)[:-1] if part.capture_name]
