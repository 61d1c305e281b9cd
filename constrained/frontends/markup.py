"""Literal text in which the names of special tokens stand for those tokens too.

Chat templates and structural tags write `<|call|>` as text, whether or not the tokenizer has it as a special
token. So their grammars depend on the vocabulary, and this is the one place that knows how.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from weakref import WeakKeyDictionary

from constrained.grammar.nodes import (
    ANY_TEXT,
    EMPTY,
    NOTHING,
    Complement,
    Node,
    Terminal,
    Text,
    Token,
    choice,
    sequence,
)
from constrained.vocabulary import Vocabulary


class Markup:
    """Spells literal text for one vocabulary. An end token is only ever text, since it ends the output."""

    def __init__(self, special: Mapping[str, int], ends: Collection[int] = ()) -> None:
        self._special = special
        self.end_names = [name for name, token in special.items() if name and token in ends]
        self.tokens = {name: token for name, token in special.items() if name and token not in ends}
        self.names = {token: name for name, token in self.tokens.items()}
        longest_first = sorted(self.tokens, key=len, reverse=True)
        self._name = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")

    @staticmethod
    def of(vocabulary: Vocabulary | None) -> Markup:
        if vocabulary is None:
            return PLAIN
        if vocabulary not in _by_vocabulary:
            _by_vocabulary[vocabulary] = Markup(dict(vocabulary.special_tokens), vocabulary.eos_token_ids)
        return _by_vocabulary[vocabulary]

    @cached_property
    def with_end_tokens(self) -> Markup:
        """Spells end tokens as tokens too. No engine takes those, so the caller has to remove them."""
        return Markup(self._special)

    def split(self, text: str) -> list[str]:
        """Plain texts at the even indexes, and the names of special tokens between them."""
        return self._name.split(text)

    def has_tokens(self, text: str) -> bool:
        return self._name.search(text) is not None

    def node(self, text: str) -> Node:
        pieces = enumerate(self.split(text))
        return sequence(
            *(
                choice([Token(self.tokens[piece]), Text(piece)]) if index % 2 else Text(piece)
                for index, piece in pieces
                if piece
            )
        )

    def after(self, regular: Node, text: str) -> Node:
        """A regular node and then the text.

        Free text may end at any character, and the parser would run at each. So the text joins its terminal.
        """
        if regular is NOTHING:
            return NOTHING
        plain, *rest = self.split(text)
        head = sequence(regular, Text(plain) if plain else EMPTY)
        if not rest:
            return Terminal(head)
        name, tail = rest[0], self.node("".join(rest[1:]))
        ways = [sequence(Terminal(head), Token(self.tokens[name])), Terminal(sequence(head, Text(name)))]
        return sequence(choice(ways), tail)


def text_without(excluded: Iterable[str]) -> Node:
    """Any text in which none of these occurs."""
    found = choice(map(Text, excluded))
    return ANY_TEXT if found is NOTHING else Complement(sequence(ANY_TEXT, found, ANY_TEXT))


PLAIN = Markup({})
_by_vocabulary: WeakKeyDictionary[Vocabulary, Markup] = WeakKeyDictionary()
