"""Pack and unpack bitmasks: rows of int32 words in which token `t` is bit `t % 32` of word `t // 32`."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def word_count(size: int) -> int:
    """How many words a bitmask of `size` tokens has."""
    return (size + 31) // 32


def zeros(size: int) -> NDArray[np.int32]:
    """A bitmask of `size` tokens that allows none."""
    return np.zeros(word_count(size), np.int32)


def as_array(bitmask: Any) -> NDArray[Any]:
    """A NumPy view of the array, tensor or buffer that a caller gave to be filled."""
    try:
        return np.asarray(bitmask if hasattr(bitmask, "__array__") else memoryview(bitmask))
    except (TypeError, RuntimeError):
        raise TypeError("the bitmask must be a writable int32 array on the CPU") from None


def pack(allowed: NDArray[np.bool_]) -> NDArray[np.int32]:
    """The bitmask of one flag per token. The spare bits of the last word are 0."""
    words = np.zeros(word_count(len(allowed)), "<i4")
    packed = np.packbits(allowed, bitorder="little")
    words.view(np.uint8)[: len(packed)] = packed
    return words.astype(np.int32, copy=False)


def unpack(bitmask: NDArray[np.int32], size: int | None = None) -> NDArray[np.bool_]:
    """One flag for each of `size` tokens, or for each bit. Tokens past the bitmask's end are forbidden."""
    data = np.ascontiguousarray(bitmask, "<i4").view(np.uint8)
    return np.unpackbits(data, count=size, bitorder="little").view(np.bool_)


def allowed_tokens(bitmask: NDArray[np.int32]) -> list[int]:
    """The ids of the tokens that the bitmask allows, ascending."""
    tokens: list[int] = np.flatnonzero(unpack(bitmask)).tolist()
    return tokens


def allows(bitmask: NDArray[np.int32], token: int) -> bool:
    """Whether the bitmask allows a token. An id out of its range is forbidden."""
    return 0 <= token < 32 * len(bitmask) and bool(bitmask.item(token >> 5) >> (token & 31) & 1)


def set_allowed(bitmask: NDArray[np.int32], token: int, is_allowed: bool) -> None:
    """Set or clear a token's bit."""
    words, bit = bitmask.view(np.uint32), 1 << (token & 31)
    words[token >> 5] = words.item(token >> 5) & ~bit | bit * is_allowed
