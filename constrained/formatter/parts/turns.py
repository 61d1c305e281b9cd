"""The markup of a model's turn as grammar: its reasoning block, the header of its text, and its end."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from constrained.chat import ChatTemplate
from constrained.chat.comparing import MARKER, through_first_marker
from constrained.chat.turns import Turn
from constrained.formatter.captures.reader import Child
from constrained.formatter.parts.compound import Compound, check_count
from constrained.formatter.parts.markers import GAP, Prose
from constrained.formatter.parts.part import LinkContext, fresh_nonterminal
from constrained.frontends.markup import Markup, text_without
from constrained.grammar import nodes
from constrained.grammar.nodes import ANY_CHAR, EMPTY, Node, Terminal


class Thought(Prose):
    """The text of a reasoning block."""


class Answer(Prose):
    """The answer's text, and its value."""

    _is_leaf = False

    def _combined(self, text: str, inner: list[Child]) -> Any:
        return text.strip(), inner[0].value()


def free_text(excluded: Iterable[str], most: int | None) -> Node:
    """A regular node for up to `most` characters, and the whitespace that may precede a marker."""
    clean = text_without(excluded)
    if most is None:
        return clean
    return nodes.Intersection((clean, nodes.sequence(nodes.repeat(ANY_CHAR, 0, most), GAP.body)))


class TurnGrammar:
    def __init__(self, turn: Turn, context: LinkContext) -> None:
        self._turn = turn
        self.markup = Markup.of(context.vocabulary)
        self.header = self.markup.node(turn.text_start.lstrip("\n"))

    def reasoning(self, most: int | None, excluded: Iterable[str] = ()) -> Node:
        """The block, or what the template writes in the place of an empty one."""
        if self._turn.reasoning is None:
            return EMPTY
        start, end = self._turn.reasoning
        skipped = self.markup.node(self._turn.no_reasoning.strip("\n"))
        if most == 0 and skipped is EMPTY:
            return EMPTY
        text = free_text([through_first_marker(end.strip()), *excluded], most)
        block = nodes.sequence(
            self.markup.node(start.strip("\n")), self.text_through(text, end.rstrip(), Thought)
        )
        return nodes.sequence(GAP if start.startswith("\n") else EMPTY, nodes.choice([block, skipped]))

    def optional_reasoning(
        self, most: int | None, excluded: Iterable[str], *, must_close: bool = False
    ) -> Node:
        """Templates write past turns without the block, even where the prompt opens one.

        With `must_close`, such a block is not optional, or the model could reason on as if in free text.
        """
        block = self.reasoning(most, excluded)
        is_open = self._turn.reasoning is not None and not self._turn.reasoning.start.strip()
        return block if block is EMPTY or (is_open and must_close) else nodes.optional(block)

    @property
    def reasoning_markers(self) -> list[str]:
        """What free text must not hold, so that it can't be taken for reasoning or the other way round."""
        if self._turn.reasoning is None:
            return []
        start, end = (marker.strip() for marker in self._turn.reasoning)
        marker = start or through_first_marker(end)
        return [] if marker in self._turn.text_end else [marker]

    def text_through(self, text: Node, marker: str, label: type[Prose] = Prose) -> Node:
        """Free text and a marker. The text's value has neither that nor the newlines that belong to it."""
        bare = marker.lstrip("\n")
        node = self.markup.after(text, bare)
        return label.around(node, [marker, bare], self.markup.names)

    def last_text(self, text: Node) -> Node:
        """Free text that ends the turn."""
        whole_end = self._before_end_token(self._turn.text_end).lstrip()
        end = whole_end.rstrip()
        spelled = [whole_end, end, *(end[: marker.end()] for marker in MARKER.finditer(end))]
        node: Node = Terminal(text)
        plain, *tokens = self.markup.split(end)
        if tokens and not plain:  # The other spelling of the first marker is free text already.
            ending = nodes.sequence(
                nodes.Token(self.markup.tokens[tokens[0]]), self.ending("".join(tokens[1:]))
            )
            node = nodes.sequence(node, nodes.optional(ending))
        return Prose.around(node, spelled, self.markup.names)

    def closing(self, text: str, turn_end: str) -> Node:
        """Text that must be written, unless an end token cuts it short, and then the end of the turn."""
        needed = self._before_end_token(text)
        return nodes.sequence(self.markup.node(needed), self.ending(turn_end) if needed == text else EMPTY)

    def ending(self, text: str) -> Node:
        """The end of a turn. The model may stop after any marker, since any may be its end token."""
        text = self._before_end_token(text)
        cuts = [0, *(marker.end() for marker in MARKER.finditer(text)), len(text)]
        rest: Node = EMPTY
        for start, end in reversed(list(pairwise(cuts))):
            if start < end:
                rest = nodes.optional(nodes.sequence(self.markup.node(text[start:end]), rest))
        return rest

    def _before_end_token(self, text: str) -> str:
        for name in self.markup.end_names:
            text = text.partition(name)[0]
        return text


class TemplatedReasoning(Compound):
    """A template's reasoning block, and the header of the text after it. Its value is the reasoning."""

    def __init__(self, template: ChatTemplate, max_length: int | None, capture_name: str | None) -> None:
        super().__init__(fresh_nonterminal("reasoning"), capture_name)
        check_count("max_length", max_length)
        self._turn, self._max_length = template.turn, max_length

    def _link(self, context: LinkContext) -> Node:
        turn = TurnGrammar(self._turn, context)
        block = turn.reasoning(self._max_length)
        return nodes.sequence(block, EMPTY if block is EMPTY else GAP, turn.header)

    def _combined(self, text: str, inner: list[Child]) -> str:
        return "".join(child.value() for child in inner).strip()
