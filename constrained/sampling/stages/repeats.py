"""Finds the repeats that the next token could extend within a window, in time linear in the window.

Read backwards, a repeat is a match between the history and itself at an offset, and the Z algorithm
measures all of those at once. Only offsets at which the newest token recurs need a visit.
"""

import numpy as np
from numpy.typing import NDArray

from constrained.sampling.candidates import Amounts


def repeat_lengths(history: NDArray[np.int64], shortest: int) -> Amounts:
    """The tokens that have followed the history's last n >= `shortest` tokens, and the longest n of each."""
    longest: dict[int, int] = {}
    backwards = history[::-1]
    tokens = backwards.tolist()
    offsets = (np.flatnonzero(backwards[1:] == tokens[0]) + 1).tolist()
    for offset, length in _match_lengths(tokens, offsets).items():
        if length >= longest.get(follower := tokens[offset - 1], shortest):
            longest[follower] = length
    return np.array(list(longest), np.int64), np.array(list(longest.values()), np.int64)


def _match_lengths(tokens: list[int], offsets: list[int]) -> dict[int, int]:
    lengths: dict[int, int] = {}
    start = end = 0  # The Z-box: `tokens[start:end]` is a prefix of `tokens`, with the largest `end` yet.
    for offset in offsets:
        length = min(lengths[offset - start], end - offset) if offset < end else 0
        while offset + length < len(tokens) and tokens[length] == tokens[offset + length]:
            length += 1
        lengths[offset] = length
        if offset + length > end:
            start, end = offset, offset + length
    return lengths
