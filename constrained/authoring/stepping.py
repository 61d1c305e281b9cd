"""The mask after some tokens, for stepping through a draft by hand."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from constrained.authoring.drafts import DraftDocument
from constrained.authoring.tokenizer_files import BYTES, load_tokenizer, with_end_token
from constrained.errors import ConstrainedError
from constrained.vocabulary import Vocabulary

_MOST_FORBIDDEN = 40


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
    found_count: int
    allowed: list[ShownToken]
    """The first of the `found_count` allowed tokens that hold the text searched for."""
    forbidden: list[ShownToken]
    """Some other tokens that hold it."""


class Tokenizer:
    """A vocabulary, and its tokenizer's way of splitting a text."""

    def __init__(self, vocabulary: Vocabulary, host: Any = None) -> None:
        self.vocabulary = vocabulary
        self._host = host

    def split(self, data: bytes) -> list[int]:
        """Tokens that spell exactly these bytes, as far as the vocabulary can."""
        if self._host is not None:
            encoding = self._host.encode(data.decode(errors="ignore"))
            tokens = [
                token for token in getattr(encoding, "ids", encoding) if token in self.vocabulary.tokens
            ]
            if b"".join(self.vocabulary.tokens[token] for token in tokens) == data:
                return tokens
        # The tokenizer added a space or normalized the text. Take the longest token at each place.
        tokens, at, longest = [], 0, max(map(len, self._ids))
        while piece := next(
            (p for n in range(longest, 0, -1) if (p := data[at : at + n]) in self._ids), None
        ):
            tokens.append(self._ids[piece])
            at += len(piece)
        return tokens

    @cached_property
    def _ids(self) -> dict[bytes, int]:
        return {data: token for token, data in self.vocabulary.tokens.items()}

    @cached_property
    def readable_first(self) -> list[tuple[int, bytes]]:
        """The ordinary tokens by id, which is roughly by frequency, but with the unprintable ones last."""
        tokens = self.vocabulary.tokens.items()
        return sorted(
            tokens, key=lambda item: (not item[1].decode(errors="surrogateescape").isprintable(), item[0])
        )


@lru_cache(maxsize=1)
def tokenizer_named(name: str | None) -> Tokenizer:
    """For None, a vocabulary of single bytes."""
    if name is None:
        return Tokenizer(BYTES)
    try:
        host = load_tokenizer(name)
        return Tokenizer(with_end_token(Vocabulary.from_tokenizer(host)), host)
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
    tokens = tokenizer.split(path.encode()) if isinstance(path, str) else path
    formatter = document.builder().build(vocabulary)
    fits = formatter.check_draft(tokens)
    taken = tokens[: min(position, fits)]
    for token in taken:
        formatter.accept_token(token)
    allowed = set(formatter.get_allowed_tokens_since_last_computation())

    wanted = search.encode()
    holding = [(token, data) for token, data in tokenizer.readable_first if wanted in data]
    found = [token for token, _ in holding if token in allowed]
    if wanted:
        found.sort(key=lambda token: len(vocabulary.tokens[token]))
    elif len(found) <= limit:
        found.sort(key=lambda token: -len(vocabulary.tokens[token]))
    found = sorted(token for token in allowed if token not in vocabulary.tokens) * (not wanted) + found
    if len(found) > limit and not wanted:  # The path's own next token should not be lost among them.
        following = tokens[len(taken) : len(taken) + 1]
        found.sort(key=lambda token: token not in following)
    forbidden = sorted((len(data), token) for token, data in holding if wanted and token not in allowed)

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
        forced=shown(tokenizer.split(formatter.forced_bytes())),
        found_count=len(found),
        allowed=shown(found[:limit]),
        forbidden=shown([token for _, token in forbidden[:_MOST_FORBIDDEN]]),
    )
