"""Candidates on an accelerator: a whole batch at its full width, in torch.

Nothing here makes the host wait, until the draw brings back each row's token and probability in one
copy. So a faulty row cannot raise when it is found: it is marked, and made harmless until then.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any, Self

import array_api_compat.torch
import numpy as np
import torch
from numpy.typing import NDArray

from constrained.masking import apply_bitmask
from constrained.masking.upload import upload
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

_FAULTS = (None, NAN_LOGITS, NO_LIVE_TOKEN, NAN_FROM_STAGE)
_SLACK = 1e-5  # kSlack in native/logits/candidates.cpp.
_LARGEST = torch.finfo(torch.float32).max


class DeviceCandidates(Candidates):
    xp = array_api_compat.torch

    def __init__(self, logits: torch.Tensor, bitmask: NDArray[np.int32] | None, rows: Sequence[Row]) -> None:
        self.rows = rows
        self.width = logits.shape[1]
        logits = logits.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
        if bitmask is not None:
            apply_bitmask(logits, bitmask)
        peak = logits.amax(1, keepdim=True)
        # One tensor for all copies, so that a fault in any branch of the chain is reported.
        self._faults = torch.zeros_like(peak, dtype=torch.int64)
        self._mark(peak.isnan(), NAN_LOGITS)
        self._mark(peak.isneginf(), NO_LIVE_TOKEN)
        logits = logits.masked_fill(peak.isposinf() & ~logits.isposinf(), -torch.inf)
        self._logits = logits.masked_fill(logits.isposinf() | (self._faults > 0), 0)
        self._sum_type = torch.float32 if logits.device.type == "mps" else torch.float64

    @property
    def logits(self) -> Array:
        return self._logits

    @property
    def ids(self) -> Array:
        return torch.arange(self.width, device=self._logits.device).expand_as(self._logits)

    @property
    def peak(self) -> Array:
        return self._logits.amax(1, keepdim=True)

    @property
    def probabilities(self) -> Array:
        return self._logits.softmax(1)

    def rescore(self, logits: Array) -> None:
        logits = logits.float().clamp(max=_LARGEST).masked_fill(~self.alive, -torch.inf)
        peak = logits.amax(1, keepdim=True)
        self._mark(peak.isnan(), NAN_FROM_STAGE)
        self._logits = torch.where(peak.isfinite(), logits, self._logits)

    def adjust(self, find: Callable[[Row], Amounts], change: Callable[[Array, Array], Array]) -> None:
        places, amounts = [], []
        for number, row in enumerate(self.rows):
            tokens, values = find(row)
            inside = (tokens >= 0) & (tokens < self.width)
            places.append(tokens[inside] + number * self.width)
            amounts.append(values[inside])
        if any(map(len, places)):
            where = self.from_host(np.concatenate(places))
            flat = self._logits.flatten()
            changed = change(flat.gather(0, where), self.from_host(np.concatenate(amounts, dtype=np.float32)))
            self.rescore(flat.scatter(0, where, changed).view_as(self._logits))

    def keep(self, condition: Array) -> None:
        kept = condition & self.alive
        likeliest = self.ids == self._logits.argmax(1, keepdim=True)
        self._logits = self._logits.masked_fill(
            ~torch.where(kept.any(1, keepdim=True), kept, likeliest), -torch.inf
        )

    def keep_top(self, count: int | Array) -> None:
        if not isinstance(count, torch.Tensor):
            last = self._logits.topk(min(max(count, 1), self.width), sorted=False).values.amin(
                1, keepdim=True
            )
        else:
            ranks = count.long().clamp(1, self.width) - 1
            last = self._logits.sort(descending=True).values.gather(1, ranks)
        above, tied = self._logits > last, self._logits == last
        self.keep(above | (tied & (tied.cumsum(1) <= count - above.sum(1, keepdim=True))))

    def keep_mass(self, mass: float, keys: Array | None = None) -> None:
        order = self._descending(self._logits if keys is None else keys.masked_fill(~self.alive, -torch.inf))
        p = self.probabilities.gather(1, order).to(self._sum_type)
        sums = p.cumsum(1)
        before = sums - p
        needed = (before == 0) | (before + _SLACK * p < mass * sums[:, -1:])
        needed = (~needed).cumsum(1) == 0
        self.keep(torch.empty_like(needed).scatter_(1, order, needed))

    def from_host(self, array: NDArray[Any]) -> Array:
        return upload(array, self._logits.device)

    def copy(self) -> Self:
        return copy.copy(self)  # No change writes to the logits in place.

    def _group_sums(self, groups: Array, values: Array, group_count: int) -> Array:
        return values.new_zeros((len(values), group_count)).scatter_add_(1, groups, values)

    def _group_peaks(self, groups: Array, values: Array, group_count: int) -> Array:
        return values.new_full((len(values), group_count), -torch.inf).scatter_reduce_(
            1, groups, values, "amax"
        )

    def _spread(self) -> Array:
        return self.probabilities

    def _restart(self, logits: Array) -> None:
        self._logits = logits

    def _draw(self, points: Sequence[float], likeliest_first: bool) -> list[tuple[int, float]]:
        probabilities = self.probabilities.to(self._sum_type)
        order = self._descending(self._logits) if likeliest_first else self.ids
        p = probabilities.gather(1, order)
        sums = p.cumsum(1)
        exact = np.float64 if self._sum_type is torch.float64 else np.float32
        targets = self.from_host(np.array(points, exact)[:, None]) * sums[:, -1:]
        # A parallel sum may rise where a probability is 0, so such tokens are ruled out explicitly.
        passed = (sums > targets) & (p > 0)
        first = torch.where(passed.any(1), passed.byte().argmax(1), p.argmax(1))[:, None]
        answers = torch.cat([self._faults, order.gather(1, first), p.gather(1, first)], 1).tolist()
        _raise_first([fault for fault, _, _ in answers])
        return [(int(token), probability) for _, token, probability in answers]

    def _check(self) -> None:
        _raise_first(self._faults.flatten().tolist())

    def _mark(self, rows: torch.Tensor, fault: str) -> None:
        self._faults.masked_fill_(rows & (self._faults == 0), _FAULTS.index(fault))

    @staticmethod
    def _descending(keys: torch.Tensor) -> torch.Tensor:
        return keys.argsort(dim=1, descending=True, stable=True)


def _raise_first(faults: Sequence[float]) -> None:
    for position, fault in enumerate(faults):
        if reason := _FAULTS[int(fault)]:
            raise RowFailure(reason, position)
