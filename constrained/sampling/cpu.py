"""Candidates on the CPU: one row, kept by native code that selects without sorting."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import array_api_compat.numpy
import numpy as np
from numpy.typing import NDArray

from constrained import _logits
from constrained.sampling.candidates import (
    NAN_FROM_STAGE,
    NAN_LOGITS,
    NO_LIVE_TOKEN,
    Amounts,
    Array,
    Candidates,
    Row,
    RowFailure,
)


class CpuCandidates(Candidates):
    xp = array_api_compat.numpy

    def __init__(self, logits: NDArray[np.float32], bitmask: NDArray[np.int32] | None, row: Row) -> None:
        self.rows = (row,)
        self.width = len(logits)
        self._live = _logits.Candidates(logits, bitmask)
        if not math.isfinite(peak := self._live.peak):
            raise RowFailure(NAN_LOGITS if math.isnan(peak) else NO_LIVE_TOKEN)

    @property
    def logits(self) -> Array:
        return self._live.logits

    @property
    def ids(self) -> Array:
        ids = np.empty((1, self._live.size), np.int64)
        self._live.write_ids(ids)
        return ids

    @property
    def peak(self) -> Array:
        return np.array([[self._live.peak]], np.float32)

    @property
    def probabilities(self) -> Array:
        probabilities = np.empty((1, self._live.size), np.float32)
        self._live.write_probabilities(probabilities)
        return probabilities

    def rescore(self, logits: Array) -> None:
        self._live.rescore(_floats(logits))
        self._check()

    def adjust(self, find: Callable[[Row], Amounts], change: Callable[[Array, Array], Array]) -> None:
        tokens, amounts = find(self.rows[0])
        if len(tokens):
            logits = change(self._live.logits_of(tokens), _floats(amounts))
            self._live.rescore_tokens(tokens, _floats(logits))
            self._check()

    def keep(self, condition: Array) -> None:
        self._live.keep(np.ascontiguousarray(condition, np.bool_))

    def keep_top(self, count: int | Array) -> None:
        self._live.keep_top(max(1, count if isinstance(count, int) else int(count.item())))

    def keep_mass(self, mass: float, keys: Array | None = None) -> None:
        self._live.keep_mass(mass, None if keys is None else _floats(keys))

    def from_host(self, array: NDArray[Any]) -> Array:
        return array

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._live = self._live.copy()
        return twin

    def _group_sums(self, groups: Array, values: Array, group_count: int) -> Array:
        return np.bincount(groups[0], values[0], group_count).astype(np.float32)[None]

    def _group_peaks(self, groups: Array, values: Array, group_count: int) -> Array:
        peaks = np.full(group_count, -np.inf, np.float32)
        np.maximum.at(peaks, groups[0], values[0])
        return peaks[None]

    def _spread(self) -> Array:
        if self._live.size == self.width:
            return self.probabilities
        spread = np.zeros((1, self.width), np.float32)
        spread[0, self.ids] = self.probabilities
        return spread

    def _restart(self, logits: Array) -> None:
        self._live = _logits.Candidates(_floats(logits), None)

    def _draw(self, points: Sequence[float], likeliest_first: bool) -> list[tuple[int, float]]:
        return [self._live.draw(points[0], likeliest_first)]

    def _check(self) -> None:
        if math.isnan(self._live.peak):
            raise RowFailure(NAN_FROM_STAGE)


def _floats(values: Array) -> NDArray[np.float32]:
    return np.ascontiguousarray(values, np.float32)
