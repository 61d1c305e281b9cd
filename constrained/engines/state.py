"""The interface that the states of every engine have."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from numpy.typing import NDArray


class State(Protocol):
    """A point in the output, from which a sentence can always still be reached. It never changes."""

    @property
    def can_stop(self) -> bool:
        """Whether the output so far is a whole sentence."""

    @property
    def can_continue(self) -> bool:
        """Whether anything but an end token may follow."""

    def after_token(self, token: int, /) -> State | None:
        """The state after a token, or None if it is not allowed, or not in the vocabulary.

        An end token leads to `stopped()`.
        """

    def after_bytes(self, data: bytes, /) -> State | None:
        """The state after these bytes, or None if they are not allowed."""

    def stopped(self, eagerly: bool = False) -> State:
        """The state in which the output is whole and only end tokens are allowed.

        `eagerly` says that the model never saw this state's mask.
        """

    def fill_bitmask(self, row: NDArray[np.int32], /) -> bool:
        """Write the allowed tokens to a row, and say whether there are any.

        The row is a writable, contiguous int32 buffer (one dimension, or `[1, words]`) with a bit
        for each token, or wider; anything else raises TypeError or ValueError.
        """

    def next_bytes(self) -> bytes:
        """Each byte that may come next, ascending."""

    def forced_bytes(self) -> bytes:
        """The bytes with which every continuation begins; none where the output may stop."""
