"""Literal text, tokens and free text, for one vocabulary.

XGrammar reads a special token as the text of its name. Here that name stands for the token and for the text,
and a token that has bytes stands for those bytes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from constrained.frontends.markup import Markup, text_without
from constrained.frontends.structural_tags.spec import Field
from constrained.grammar import nodes
from constrained.grammar.nodes import (
    ANY_CHAR,
    ANY_TEXT,
    Intersection,
    Node,
    Sequence,
    Shortest,
    Terminal,
    Text,
    Token,
)
from constrained.vocabulary import Vocabulary
from constrained.vocabulary.queries import token_of

Marker = str | int
"""A text, or the id of a special token."""


class Branch(NamedTuple):
    """What follows a trigger in free text."""

    trigger: Marker
    begin: Marker
    """It starts with the trigger."""
    rest: Node


class Markers:
    def __init__(self, vocabulary: Vocabulary | None) -> None:
        self._vocabulary = vocabulary
        self._markup = Markup.of(vocabulary).with_end_tokens
        self._free_texts: set[Node] = set()

    def token(self, field: Field) -> Marker:
        """The token that a name or an id stands for."""
        token = field.text() if isinstance(field.value, str) else field.count()
        vocabulary = self._vocabulary
        if vocabulary is None:
            raise field.error(f"the token {token!r} has a meaning only in a format that is built")
        if isinstance(token, str):
            if token not in vocabulary.special_tokens and token_of(vocabulary, token.encode()) is None:
                raise field.error(f"the vocabulary has no token named {token!r}")
            return vocabulary.special_tokens.get(token, token)
        if token >= vocabulary.size:
            raise field.error(f"token {token} is outside the vocabulary, whose size is {vocabulary.size}")
        try:
            return vocabulary.tokens[token].decode() if token in vocabulary.tokens else token
        except UnicodeDecodeError:
            raise field.error(f"token {token} is not special, and is only a part of a character") from None

    def node(self, marker: Marker) -> Node:
        return self._markup.node(marker) if isinstance(marker, str) else Token(marker)

    def free_text(self, excluded: Iterable[Marker], most: int | None = None, least: int = 0) -> Node:
        """It never holds a special token, so only texts need to be kept out."""
        text = _clean(excluded)
        if least or most is not None:
            text = Intersection((text, nodes.repeat(ANY_CHAR, least, most)))
        node = Terminal(text)
        self._free_texts.add(node)
        return node

    def followed_by(self, node: Node, marker: Marker) -> Node:
        """If the node ends in free text, the marker joins its terminal, which is faster."""
        *first, last = node.parts if isinstance(node, Sequence) else [node]
        if isinstance(marker, str) and isinstance(last, Terminal) and last in self._free_texts:
            return nodes.sequence(*first, self._markup.after(last.body, marker))
        return nodes.sequence(*first, last, self.node(marker))

    def dispatch(self, branches: list[Branch], excluded: list[Marker], *, loops: bool) -> Node:
        """Free text, in which the first trigger must go on as one of its branches."""
        triggers = list(dict.fromkeys(branch.trigger for branch in branches))
        by_text, by_token = defaultdict(list), defaultdict(list)
        for trigger, begin, rest in branches:
            if isinstance(trigger, int) or isinstance(begin, int):
                by_token["", int(trigger)].append(rest)
                continue
            by_text[trigger].append(nodes.sequence(self.node(begin[len(trigger) :]), rest))
            plain, *marked = self._markup.split(begin)
            if marked and len(plain) < len(trigger):
                token, after = self._markup.tokens[marked[0]], self.node("".join(marked[1:]))
                by_token[plain, token].append(nodes.sequence(after, rest))
        clean = _clean([*excluded, *triggers])
        first: Node = Shortest(nodes.sequence(clean, nodes.choice(map(Text, by_text))))
        ways = []
        for text, rests in by_text.items():
            lead = first if len(by_text) == 1 else Intersection((first, nodes.sequence(ANY_TEXT, Text(text))))
            ways.append(nodes.sequence(Terminal(lead), nodes.choice(rests)))
        for (text, token), rests in by_token.items():
            lead = nodes.sequence(clean, self.node(text))
            ways.append(nodes.sequence(Terminal(lead), Token(token), nodes.choice(rests)))
        last = self.free_text([*excluded, *triggers])
        if loops:
            return nodes.sequence(nodes.repeat(nodes.choice(ways), 0, None), last)
        return nodes.choice([*ways, last])


def _clean(excluded: Iterable[Marker]) -> Node:
    return text_without(dict.fromkeys(marker for marker in excluded if isinstance(marker, str) and marker))
