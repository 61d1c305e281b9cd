"""The mask after some tokens, for stepping through a draft by hand."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from constrained.authoring.drafts import DraftDocument
from constrained.authoring.tokenizer_files import BYTES, load_tokenizer
from constrained.errors import ConstrainedError
from constrained.formatter import Formatter
from constrained.vocabulary import Vocabulary
from constrained.vocabulary.queries import prefix_tokens

_MOST_FORBIDDEN = 40
_LONGEST_PIECE = 256
_TOKEN_NAME = re.compile(r"<\[([0-9]{1,9})\]>|<[^<>\n]+>")


class ShownToken(NamedTuple):
    id: int
    text: str
    kind: str
    """`text`, `bytes` for a part of a character (shown as escapes), `special` or `end`."""


class Mask(NamedTuple):
    path: list[ShownToken]
    fits: int
    """How many tokens of the path the format allows."""
    position: int
    """How many tokens of the path come before this mask."""
    allowed_count: int
    total: int
    can_stop: bool
    has_ended: bool
    forced: list[ShownToken]
    forced_text: str
    found_count: int
    allowed: list[ShownToken]
    """The first of the `found_count` allowed tokens that hold the text searched for."""
    forbidden: list[ShownToken]
    """Some other tokens that hold it."""


class Tokenizer:
    """A vocabulary, and its tokenizer's way of splitting a text."""

    def __init__(self, vocabulary: Vocabulary, encode: Callable[[str], Sequence[int]]) -> None:
        self.vocabulary = vocabulary
        self._encode = encode

    def read(self, text: str, formatter: Formatter) -> list[int]:
        """A text's tokens. `<think>` or `<[1000]>` stands for one token where the format allows that one."""
        tokens: list[int] = []
        at = 0
        for name in _TOKEN_NAME.finditer(text):
            token = int(name[1]) if name[1] else self.vocabulary.special_tokens.get(name[0])
            if token is not None:
                longer = [*tokens, *self.split(text[at : name.start()].encode()), token]
                if formatter.check_draft(longer) == len(longer):
                    tokens, at = longer, name.end()
        return tokens + self.split(text[at:].encode())

    def split(self, data: bytes) -> list[int]:
        """Ordinary tokens that spell exactly these bytes, as far as the vocabulary can."""
        ordinary = self.vocabulary.tokens
        tokens = [token for token in self._encode(data.decode(errors="ignore")) if token in ordinary]
        if b"".join(ordinary[token] for token in tokens) == data:
            return tokens
        # The tokenizer added a space or normalized the text. Take the longest token at each place.
        tokens, at = [], 0
        while prefixes := prefix_tokens(self.vocabulary, data[at : at + _LONGEST_PIECE]):
            token, length = prefixes[-1]
            tokens.append(token)
            at += length
        return tokens

    @cached_property
    def spellings(self) -> dict[int, bytes]:
        """The ordinary tokens by id, which is roughly by frequency, but with the unprintable ones last.

        The special tokens follow, spelled by their names.
        """
        ordinary = sorted(
            self.vocabulary.tokens.items(),
            key=lambda item: (not item[1].decode(errors="surrogateescape").isprintable(), item[0]),
        )
        special = {token: name.encode() for name, token in self.vocabulary.special_tokens.items()}
        return dict(ordinary) | {
            token: name for token, name in special.items() if token not in self.vocabulary.tokens
        }


@lru_cache(maxsize=1)
def tokenizer_named(name: str | None) -> Tokenizer:
    """For None, a vocabulary of single bytes."""
    if name is None:
        return Tokenizer(BYTES, str.encode)
    try:
        return Tokenizer(*load_tokenizer(name))
    except Exception as error:  # The tokenizers package raises nothing narrower.
        raise ConstrainedError(f"the tokenizer {name} can't be loaded: {error}") from None


def prepare(name: str) -> None:
    """Loads a tokenizer ahead of the first mask, since a download may outlast a mask's time limit."""
    tokenizer_named(name)


def shown_token(vocabulary: Vocabulary, token: int) -> ShownToken:
    if (data := vocabulary.tokens.get(token)) is not None:
        text = data.decode(errors="backslashreplace")
        return ShownToken(token, text, "text" if text.encode() == data else "bytes")
    name = next((name for name, each in vocabulary.special_tokens.items() if each == token), None)
    if token in vocabulary.eos_token_ids:
        return ShownToken(token, name or "end", "end")
    return ShownToken(token, name or f"<[{token}]>", "special")


def mask_at(
    document: DraftDocument,
    name: str | None,
    path: Sequence[int] | str,
    position: int,
    search: str,
    limit: int,
) -> Mask:
    """The mask after `position` tokens of a path, or before its first forbidden one. A text is tokenized."""
    tokenizer = tokenizer_named(name)
    vocabulary = tokenizer.vocabulary
    formatter = document.builder().build(vocabulary)
    tokens = tokenizer.read(path, formatter) if isinstance(path, str) else path
    fits = formatter.check_draft(tokens)
    taken = tokens[: min(position, fits)]
    for token in taken:
        formatter.accept_token(token)
    allowed = set(formatter.get_allowed_tokens_since_last_computation())

    wanted = search.encode()
    if wanted:
        holding = [token for token, data in tokenizer.spellings.items() if wanted in data]
        holding.sort(key=lambda token: len(tokenizer.spellings[token]))
        found = [token for token in holding if token in allowed]
        forbidden = [token for token in holding if token not in allowed]
    else:
        found, forbidden = _listing(tokenizer, allowed, tokens[len(taken) : len(taken) + 1], limit), []
    forced = formatter.forced_bytes()

    def shown(tokens: Sequence[int]) -> list[ShownToken]:
        return [shown_token(vocabulary, token) for token in tokens]

    return Mask(
        path=shown(tokens),
        fits=fits,
        position=len(taken),
        allowed_count=len(allowed),
        total=vocabulary.size,
        can_stop=formatter.can_stop(),
        has_ended=bool(taken) and taken[-1] in vocabulary.eos_token_ids,
        forced=shown(tokenizer.split(forced)),
        forced_text=forced.decode(errors="backslashreplace"),
        found_count=len(found),
        allowed=shown(found[:limit]),
        forbidden=shown(forbidden[:_MOST_FORBIDDEN]),
    )


def _listing(tokenizer: Tokenizer, allowed: set[int], following: Sequence[int], limit: int) -> list[int]:
    """Special tokens come first. A short list has the longest tokens next; a long one, the commonest."""
    ordinary = tokenizer.vocabulary.tokens
    special = sorted(token for token in allowed if token not in ordinary)
    others = [token for token in tokenizer.spellings if token in allowed and token in ordinary]
    if len(allowed) <= limit:
        return special + sorted(others, key=lambda token: -len(ordinary[token]))
    # The path's own next token should not be lost among them.
    return sorted(special + others, key=lambda token: token not in following)
