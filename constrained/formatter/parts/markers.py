"""Special tokens, and free text that runs up to a marker.

A marker is matched on bytes, so it may be split across tokens, or share one with the text around it.
Vocabularies differ on whether a tag such as `</think>` is text or a special token, so a marker that
is the name of a special token stands for that token as well.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from constrained.errors import GrammarError
from constrained.formatter.parts.compound import Compound, check_count
from constrained.formatter.parts.extractor import Extractor
from constrained.formatter.parts.part import LinkContext, Part, checked_text, fresh_nonterminal
from constrained.frontends.markup import text_without
from constrained.frontends.tokens import token_node
from constrained.grammar import nodes
from constrained.grammar.nodes import ANY_CHAR, EMPTY, Capture, Node, Terminal, Text, Token
from constrained.limits import Limits

Marker = str | Extractor

_PLACEHOLDER = re.compile(r"\$\{__[a-z_]+_[0-9a-f]{16}\w*\}")

GAP = Terminal(nodes.Repeat(nodes.Chars(((9, 10), (13, 13), (32, 32))), 0, 4))
"""Up to four whitespace characters, since models put a newline or two around their tags."""


class TokenPart(Compound):
    _is_leaf = True

    def __init__(self, token: str | int, capture_name: str | None) -> None:
        super().__init__(fresh_nonterminal("token"), capture_name)
        if isinstance(token, bool) or not isinstance(token, str | Integral):
            raise TypeError(f"a token is given by its name or its id, not by a {type(token).__name__}")
        self._token = checked_text(token, "a token's name") if isinstance(token, str) else int(token)

    def _link(self, context: LinkContext) -> Text | Token:
        token, vocabulary = self._token, context.vocabulary
        if vocabulary is None:
            raise GrammarError(f"the token {token!r} has a meaning only in a format that is built")
        return token_node(token, vocabulary)

    def _value(self, text: str) -> Any:
        return self._token


class MarkerSpellings(NamedTuple):
    """All the ways to write some markers in one vocabulary."""

    texts: list[str]
    tokens: list[Token]

    def node(self) -> Node:
        """One of the markers, or nothing if there are none."""
        return nodes.choice([*map(Text, self.texts), *self.tokens]) if self.texts or self.tokens else EMPTY

    def text_without(self, most: int | None, excluded: Sequence[str] = ()) -> Node:
        """Up to `most` characters, with no marker and none of `excluded` among them."""
        bounded = nodes.repeat(ANY_CHAR, 0, most)
        if not (self.texts or excluded):
            return Terminal(bounded)
        clean = text_without([*self.texts, *excluded])
        return Terminal(clean if most is None else nodes.Intersection((bounded, clean)))

    def text_through(self, most: int | None, gap: Node = EMPTY, excluded: Sequence[str] = ()) -> Node:
        """Up to `most` characters and the gap, followed by the first marker."""
        alternatives: list[Node] = []
        if self.texts:
            text = self.text_without(most, excluded) if excluded else nodes.repeat(ANY_CHAR, 0, most)
            marked = nodes.sequence(text, gap, nodes.choice(map(Text, self.texts)))
            alternatives.append(Terminal(nodes.Shortest(marked)))
        if self.tokens:
            alternatives.append(
                nodes.sequence(self.text_without(most, excluded), gap, nodes.choice(self.tokens))
            )
        return nodes.choice(alternatives)


class Markers:
    """Texts and tokens, any one of which marks a place."""

    def __init__(self, markers: Marker | Iterable[Marker] | None, role: str) -> None:
        if not isinstance(markers, Iterable) or isinstance(markers, str | bytes):
            markers = () if markers is None else (markers,)
        self._markers = [_checked_marker(marker, role) for marker in markers]

    def __bool__(self) -> bool:
        return bool(self._markers)

    def spellings(self, context: LinkContext) -> MarkerSpellings:
        found, vocabulary = MarkerSpellings([], []), context.vocabulary
        for marker in self._markers:
            if isinstance(marker, TokenPart):
                node = marker._link(context)
                if isinstance(node, Text):
                    found.texts.append(node.text)
                else:
                    found.tokens.append(node)
                continue
            found.texts.append(marker)
            if vocabulary and marker in vocabulary.special_tokens:
                special = token_node(marker, vocabulary)
                found.tokens.extend([special] if isinstance(special, Token) else [])
        return found


def _checked_marker(marker: object, role: str) -> str | TokenPart:
    if isinstance(marker, TokenPart):
        if marker.capture_name:
            raise GrammarError(f"a token that serves as {role} cannot be captured")
        return marker
    if not isinstance(marker, str):
        raise TypeError(f"{role} must be a text or a part made by token(), not {type(marker).__name__}")
    if not marker:
        raise GrammarError(f"{role} cannot be empty")
    if _PLACEHOLDER.search(marker):
        raise GrammarError(f"{role} is plain text or a part, and cannot hold a placeholder")
    return checked_text(marker, role)


class Prose(Part):
    """Free text whose value leaves out the marker at its end. The markers depend on the vocabulary."""

    def __init__(self, node: Node, markers: Iterable[str], token_names: Mapping[int, str]) -> None:
        super().__init__(fresh_nonterminal("prose"))
        self._node = node
        self._markers = sorted(filter(None, markers), key=len, reverse=True)
        self._token_names = token_names

    @classmethod
    def around(
        cls, node: Node, markers: Iterable[str] = (), token_names: Mapping[int, str] | None = None
    ) -> Node:
        return Capture(node, cls(node, markers, token_names or {}))

    def _compile(self, limits: Limits) -> Node:
        return self._node

    def _value(self, text: str) -> Any:
        return next((text[: -len(marker)] for marker in self._markers if text.endswith(marker)), text)


class TextPart(Compound):
    _is_transparent = True

    def __init__(self, until: Markers, max_length: int | None, capture_name: str | None) -> None:
        super().__init__(fresh_nonterminal("text"), capture_name)
        check_count("max_length", max_length)
        self._until, self._max_length = until, max_length

    def _link(self, context: LinkContext) -> Node:
        until = self._until.spellings(context)
        if not self._until:
            return Prose.around(until.text_without(self._max_length))
        return Prose.around(until.text_through(self._max_length), until.texts)


class ReasoningPart(TextPart):
    def __init__(
        self, start: Markers, end: Markers, max_length: int | None, capture_name: str | None
    ) -> None:
        super().__init__(end, max_length, capture_name)
        if not end:
            raise GrammarError("reasoning needs a marker to end at")
        self._start = start

    def _link(self, context: LinkContext) -> Node:
        return nodes.sequence(self._start.spellings(context).node(), super()._link(context), GAP)
