"""Tokens that a format names, such as `<think>` or `<[1000-1005]>`. Their meaning depends on the vocabulary.

Engines match bytes, so an ordinary token stands for its text, however the model cuts that up.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from constrained.errors import GrammarError
from constrained.frontends.markup import text_without
from constrained.grammar.nodes import (
    ANY_CHAR,
    Intersection,
    Node,
    Terminal,
    Text,
    Token,
    choice,
    repeat,
    sequence,
)
from constrained.vocabulary import Vocabulary
from constrained.vocabulary.queries import token_of

_RANGE = re.compile(r" *([0-9]{1,10})(?: *- *([0-9]{1,10}))? *")


def token_node(token: str | int, vocabulary: Vocabulary) -> Text | Token:
    """For a token's name or id."""
    number = _id_of(token, vocabulary)
    if number in vocabulary.eos_token_ids:
        raise GrammarError(
            f"{token!r} is an end token, which is allowed wherever the format is whole; leave it out of "
            "the format, or out of the vocabulary's eos_token_ids"
        )
    if number not in vocabulary.tokens:
        return Token(number)
    try:
        return Text(vocabulary.tokens[number].decode())
    except UnicodeDecodeError:
        raise GrammarError(f"token {token} is not special, and is only a part of a character") from None


def _id_of(token: str | int, vocabulary: Vocabulary) -> int:
    if isinstance(token, int):
        if not 0 <= token < vocabulary.size:
            raise GrammarError(f"token {token} is outside the vocabulary, whose size is {vocabulary.size}")
        return token
    if token in vocabulary.special_tokens:
        return vocabulary.special_tokens[token]
    if (number := token_of(vocabulary, token.encode())) is not None:
        return number
    from difflib import get_close_matches

    similar = get_close_matches(token, vocabulary.special_tokens, n=1)
    hint = f"did you mean {similar[0]!r}?" if similar else "plain text needs no part, or goes in quotes"
    raise GrammarError(f"the vocabulary has no token named {token!r}; {hint}")


@dataclass
class TokenSet:
    """A name, or ranges of ids; or all the other tokens."""

    members: str | list[range]
    is_negated: bool
    counts: tuple[int, int | None] = (1, 1)
    """Those of a repetition of a negated set, which is free text and needs no list of tokens."""

    @classmethod
    def parse(cls, written: str) -> "TokenSet":
        """From `<name>`, `<[1,3-5]>`, `<[^1]>` or `<[*]>`, with or without a `!` before it."""
        name = written.removeprefix("!")
        is_negated = name != written
        if not (name.startswith("<[") and name.endswith("]>")):
            return cls(name, is_negated)
        if name == "<[*]>":
            return cls([], not is_negated)
        ranges = []
        for part in name[2:-2].removeprefix("^").split(","):
            found = _RANGE.fullmatch(part)
            if not found or not (ids := range(int(found[1]), int(found[2] or found[1]) + 1)):
                raise GrammarError("expected ids, as in <[1000]> or <[1000-1005,1010]>")
            ranges.append(ids)
        return cls(ranges, is_negated != name.startswith("<[^"))

    def node(self, vocabulary: Vocabulary) -> Node:
        if isinstance(self.members, str):
            ids = {_id_of(self.members, vocabulary)}
        else:
            ids = {
                token for each in self.members for token in range(each[0], _id_of(each[-1], vocabulary) + 1)
            }
        if not self.is_negated:
            if len(ids) > 1:
                return _one_of(sorted(ids), vocabulary)
            return token_node(self.members if isinstance(self.members, str) else min(ids), vocabulary)
        special = sorted(set(vocabulary.special_tokens.values()) - ids)
        if self.counts == (1, 1):
            return _one_of([*sorted(vocabulary.tokens.keys() - ids), *special], vocabulary)
        least, most = self.counts
        clean = text_without(_texts(ids, vocabulary))
        text = Terminal(Intersection((repeat(ANY_CHAR, least, most), clean)))
        if most is not None or least > 1:
            return text
        others = repeat(sequence(_one_of(special, vocabulary), Terminal(clean)), 1, None)
        return choice([text, sequence(Terminal(clean), others)])


def _one_of(ids: list[int], vocabulary: Vocabulary) -> Node:
    texts = [Text(text) for text in _texts(ids, vocabulary)]
    special = (
        Token(each) for each in ids if each not in vocabulary.tokens and each not in vocabulary.eos_token_ids
    )
    return choice([*[Terminal(choice(texts))] * bool(texts), *special])


def _texts(ids: Iterable[int], vocabulary: Vocabulary) -> list[str]:
    """Those of the ordinary tokens that hold whole characters."""
    texts = []
    for data in filter(None, map(vocabulary.tokens.get, ids)):
        with suppress(UnicodeDecodeError):
            texts.append(data.decode())
    return texts
