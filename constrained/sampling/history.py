"""A row's tokens, read only as far as its stages need, so that a step does not grow with the text.

A stage with a range reads the newest tokens. One without reads an index (native/logits/history.hpp) that
takes in each token once. A caller may pass any history at any step, as after a rollback, so the index is
first compared with it. The generation loop only appends, and skips that comparison.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from constrained import _logits
from constrained.masking.apply import on_host

_RECHECKED_TOKENS = 16
"""How many of a list's newest tokens are checked at every step, since a rollback may have replaced them."""


class _Index:
    """The index of the last history that was read."""

    def __init__(self) -> None:
        self._native = _logits.History()
        self._listed: list[Any] = []
        """The tokens again, if they came as a list: comparing lists is far cheaper than converting one."""

    def copy(self) -> _Index:
        twin = _Index()
        twin._native, twin._listed = self._native.copy(), self._listed.copy()
        return twin

    def of(self, tokens: Any) -> _logits.History:
        """The index, brought in line with a list or an array."""
        listed, self._listed = self._listed, []  # An error on the way must not leave the two out of step.
        if not isinstance(tokens, list):
            self._native.assign(0, _token_ids(tokens))
            return self._native
        # Python can't say where two lists differ. So assume that they share all of the shorter one, and
        # while that is wrong, replace 16 more tokens from the end, then 256, and so on.
        same, step_back = min(len(listed), len(tokens)), 16
        listed[same:] = tokens[same:]
        while same and listed != tokens:
            same, step_back = max(same - step_back, 0), step_back * 16
            listed[same:] = tokens[same:]
        self._native.assign(same, _token_ids(tokens[same:]))
        self._listed = listed
        return self._native


class HistoryCache:
    """What a row keeps of its history from one step to the next. A pickle holds none of it."""

    def __init__(self) -> None:
        self.checked_length = 0
        """The length of the last list that was checked to hold token ids."""
        self.idle: list[_Index] = []
        """The index, unless a step has taken it out. `pop` is atomic, so threads never share one."""

    def __reduce__(self) -> tuple[Any, ...]:
        return HistoryCache, ()

    def copy(self) -> HistoryCache:
        twin = HistoryCache()
        twin.checked_length, twin.idle = self.checked_length, [index.copy() for index in self.idle]
        return twin


class GrowingHistory(list[int]):
    """A history whose owner only appends to it, once it has been read. It carries its own index."""

    def __init__(self, tokens: list[int]) -> None:
        super().__init__(tokens)
        self._native = _logits.History()

    def indexed(self) -> _logits.History:
        self._native.assign(self._native.size, _token_ids(self[self._native.size :]))
        return self._native


class StepHistory:
    """One row's `history` argument, for one step."""

    __slots__ = ("_borrowed", "_cache", "_native", "_tokens", "_whole", "length")

    def __init__(self, tokens: Any, cache: HistoryCache) -> None:
        if not isinstance(tokens, (list, tuple)):
            tokens = _checked(on_host(tokens))
        elif tokens and not isinstance(tokens, GrowingHistory):
            # A token that was replaced further back is checked if a stage reads it.
            _token_ids(tokens[min(cache.checked_length, max(len(tokens) - _RECHECKED_TOKENS, 0)) :])
            cache.checked_length = len(tokens)
        self.length = len(tokens)
        self._tokens, self._cache = tokens, cache
        self._borrowed: _Index | None = None
        self._native: _logits.History | None = None
        self._whole: NDArray[np.int64] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return StepHistory, (self.whole(), HistoryCache())

    def newest(self, count: int) -> NDArray[np.int64]:
        return _token_ids(self._tokens[max(self.length - count, 0) :])

    def whole(self) -> NDArray[np.int64]:
        """A stage may keep its `Row` and ask after the step, when the caller's list has grown."""
        if self._whole is None:
            is_list = isinstance(self._tokens, list)
            self._whole = _token_ids(self.indexed().tokens()[: self.length] if is_list else self._tokens)
        return self._whole

    def indexed(self) -> _logits.History:
        if self._native is None:
            if isinstance(self._tokens, GrowingHistory):
                self._native = self._tokens.indexed()
            else:
                try:
                    self._borrowed = self._cache.idle.pop()
                except IndexError:
                    self._borrowed = _Index()
                self._native = self._borrowed.of(self._tokens)
        return self._native

    def release(self) -> None:
        """End the step, and leave the index for the next."""
        if self._borrowed is not None:
            self._cache.idle[:] = [self._borrowed]
        self._borrowed = self._native = None


def _token_ids(tokens: Any) -> NDArray[np.int64]:
    return np.ascontiguousarray(_checked(np.asarray(tokens)), np.int64)


def _checked(tokens: NDArray[Any]) -> NDArray[Any]:
    if tokens.ndim != 1 or (tokens.dtype.kind not in "iu" and len(tokens)):
        raise ValueError(
            f"a row's history must be a list of token ids, not {tokens.dtype} {list(tokens.shape)}"
        )
    return tokens
