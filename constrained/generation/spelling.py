"""Look tokens up by their bytes, and move between token ids and bitmasks."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from constrained.formatter import Formatter
from constrained.vocabulary import Vocabulary


class Spellings:
    """A vocabulary's tokens in the order of their bytes. `spellings_of` keeps one per vocabulary."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._sorted = sorted((data, token) for token, data in vocabulary.tokens.items())
        self.lengths = np.zeros(vocabulary.size, dtype=np.int32)
        self.lengths[list(vocabulary.tokens)] = [len(data) for data in vocabulary.tokens.values()]
        self._longest = int(self.lengths.max())

    def extending(self, prefix: bytes) -> Iterator[tuple[bytes, int]]:
        """The bytes and id of each token that begins with `prefix`, the shortest first."""
        for place in range(bisect_left(self._sorted, (prefix,)), len(self._sorted)):
            if not self._sorted[place][0].startswith(prefix):
                return
            yield self._sorted[place]

    def beginning(self, text: bytes) -> Iterator[tuple[bytes, int]]:
        """The bytes and id of each token with which `text` begins."""
        for length in range(1, min(len(text), self._longest) + 1):
            for data, token in self.extending(text[:length]):
                if len(data) > length:
                    break
                yield data, token


_SPELLINGS: WeakKeyDictionary[Vocabulary, Spellings] = WeakKeyDictionary()


def spellings_of(vocabulary: Vocabulary) -> Spellings:
    if vocabulary not in _SPELLINGS:
        _SPELLINGS[vocabulary] = Spellings(vocabulary)
    return _SPELLINGS[vocabulary]


def last_bytes(vocabulary: Vocabulary, tokens: Sequence[int], count: int) -> bytes:
    """The bytes of the last `count` tokens, back to any special token among them."""
    data = b""
    for token in tokens[-count:]:
        data = data + vocabulary.tokens[token] if token in vocabulary.tokens else b""
    return data


def to_bitmask(allowed: NDArray[np.bool_]) -> NDArray[np.int32]:
    packed = np.packbits(allowed, bitorder="little")
    return np.pad(packed, (0, -len(packed) % 4)).view("<i4").astype(np.int32, copy=False)


def allowed_by(formatter: Formatter) -> NDArray[np.bool_]:
    """For each token, whether the formatter allows it now."""
    size = formatter.vocabulary.size
    words = np.empty((size + 31) // 32, dtype=np.int32)
    formatter.fill_bitmask(words)
    bits = np.unpackbits(words.astype("<i4", copy=False).view(np.uint8), count=size, bitorder="little")
    return bits.view(np.bool_)
