"""Look tokens up by their bytes. Prefix queries walk the native trie that the masks are made from."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from constrained.vocabulary.vocabulary import Vocabulary


def tokens_starting_with(vocabulary: Vocabulary, prefix: bytes) -> list[int]:
    """The ordinary tokens whose bytes start with `prefix`, by ascending id."""
    return vocabulary._index.starting_with(prefix)


def prefix_tokens(vocabulary: Vocabulary, text: bytes) -> list[tuple[int, int]]:
    """The id and length of each ordinary token whose bytes are a prefix of `text`, the shortest first."""
    return vocabulary._index.prefixes_of(text)


def token_of(vocabulary: Vocabulary, data: bytes) -> int | None:
    """The ordinary token that has exactly these bytes, the lowest id if several do; None if none does."""
    prefixes = prefix_tokens(vocabulary, data)
    return min((token for token, length in prefixes if length == len(data)), default=None)


def longest_allowed(vocabulary: Vocabulary, bitmask: NDArray[np.int32]) -> int:
    """The length in bytes of the longest ordinary token that a bitmask allows; 0 if there is none."""
    return vocabulary._index.longest_allowed(bitmask)


def last_bytes(vocabulary: Vocabulary, tokens: Sequence[int], count: int) -> bytes:
    """The bytes of the last `count` tokens, back to any special token among them."""
    data = b""
    for token in tokens[-count:]:
        data = data + vocabulary.tokens[token] if token in vocabulary.tokens else b""
    return data
