"""Stages that reshape the whole distribution. Each leaves logits whose softmax is the new one."""

# ruff: noqa: RUF009 (`setting` makes a dataclass field)

import math
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from constrained.sampling.candidates import Array, Candidates
from constrained.sampling.errors import SettingError
from constrained.sampling.settings import LARGEST, as_plain, integer, number, setting, switch
from constrained.sampling.stages.stage import Stage

_COLDEST = 1 / LARGEST  # Below it a temperature counts as 0.
_BISECTIONS = 30  # Enough for every bit of a float32.


@dataclass(frozen=True)
class Temperature(Stage):
    """Divides the logits. 0 is greedy, and the lowest id wins a tie."""

    temperature: float = setting(1.0, number(0))

    @property
    def chance(self) -> float:
        return self.temperature != 1

    def apply(self, candidates: Candidates) -> None:
        if self.temperature < _COLDEST:
            candidates.keep_top(1)
        elif self.temperature < 1e-6:  # Measured from the peak, the largest logits cannot overflow.
            candidates.rescore((candidates.logits - candidates.peak) / self.temperature)
        else:
            candidates.rescore(candidates.logits / self.temperature)


@dataclass(frozen=True)
class DynamicTemperature(Stage):
    """A temperature between two bounds, which rises with the distribution's entropy."""

    dynamic_temperature: bool = setting(True, switch)
    temperature_low: float = setting(0.0, number(0))
    temperature_high: float = setting(2.0, number(0))
    temperature_exponent: float = setting(1.0, number(0))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.temperature_low > self.temperature_high:
            low, high = self.temperature_low, self.temperature_high
            raise SettingError(f"temperature_low ({low}) is above temperature_high ({high})")

    @property
    def chance(self) -> float:
        return self.dynamic_temperature

    def apply(self, candidates: Candidates) -> None:
        xp, count, entropy = candidates.xp, candidates.count, candidates.entropy
        evenness = xp.where(entropy < xp.log(count), abs(entropy) / xp.log(count), 1.0)
        span = self.temperature_high - self.temperature_low
        temperature = self.temperature_low + span * evenness**self.temperature_exponent
        greedy = temperature < _COLDEST
        candidates.keep_top(xp.where(greedy, 1.0, count))
        candidates.rescore((candidates.logits - candidates.peak) / xp.where(greedy, 1.0, temperature))


@dataclass(frozen=True)
class Smoothing(Stage):
    """Bends the logits into a parabola: near rivals of the likeliest token gain, and far ones lose."""

    smoothing: float = setting(0.0, number(0))

    @property
    def chance(self) -> float:
        return self.smoothing > 0

    def apply(self, candidates: Candidates) -> None:
        peak = candidates.peak
        candidates.rescore(peak - max(self.smoothing, _COLDEST) * (candidates.logits - peak) ** 2)


@dataclass(frozen=True)
class Entmax(Stage):
    """Replaces softmax with entmax. Alpha 1 is softmax; above that, unlikely tokens get exactly 0."""

    entmax_alpha: float = setting(1.0, number(1))

    @property
    def chance(self) -> float:
        return self.entmax_alpha > 1

    def apply(self, candidates: Candidates) -> None:
        xp, a = candidates.xp, self.entmax_alpha - 1
        candidates.keep(candidates.logits >= candidates.peak - 1 / a)
        gaps = a * (candidates.logits - candidates.peak)

        def log_probabilities(shift: Array) -> Array:  # log1p keeps an alpha near 1 exact.
            return xp.log1p(xp.where(gaps - shift > -1, gaps - shift, -1.0)) / a

        # The peak's probability is 1 at the low end, and 1 / count at the high end.
        low, high = xp.zeros_like(candidates.peak), -xp.expm1(-a * xp.log(candidates.count))
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            too_much = candidates.total(xp.exp(log_probabilities(middle))) >= 1
            low, high = xp.where(too_much, middle, low), xp.where(too_much, high, middle)
        # At a large alpha, a probability can jump from 0 between two neighbouring values of the shift.
        # Interpolating between the two bounds makes the probabilities sum to 1.
        over, under = xp.exp(log_probabilities(low)), xp.exp(log_probabilities(high))
        missing, leap = 1 - candidates.total(under), candidates.total(over - under)
        share = xp.where((missing > 0) & (leap > missing), missing / leap, 1.0)
        candidates.rescore(xp.log(under + share * (over - under)))


def _read_labels(value: Any) -> NDArray[np.int64]:
    if isinstance(value, str | os.PathLike):
        try:
            with open(value, "rb") as file:
                value = np.lib.format.read_array(file, allow_pickle=False)
        except (OSError, ValueError, EOFError) as error:
            raise ValueError(f"cannot be read from {os.fspath(value)} as a .npy file: {error}") from None
    labels = np.array(value if isinstance(value, np.ndarray) else as_plain(value))
    if labels.ndim != 1 or labels.dtype.kind not in "iu" or not len(labels):
        raise ValueError(
            f"must be an integer for each token, not {labels.dtype} of shape {list(labels.shape)}"
        )
    return labels.astype(np.int64)


@dataclass(frozen=True, eq=False)
class Clusters(Stage):
    """Draws one of the k heaviest clusters of tokens by its mass, then a token in it at `temperature2`."""

    cluster_labels: Any = setting(None, _read_labels)
    cluster_k: int = setting(0, integer())
    temperature2: float = setting(1.0, number(0))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cluster_labels is None and (self.cluster_k or self.temperature2 != 1):
            raise SettingError("cluster_k and temperature2 need cluster_labels")

    @property
    def chance(self) -> float:
        return self.cluster_labels is not None

    def apply(self, candidates: Candidates) -> None:
        numbers, count = self._numbering
        if len(numbers) != candidates.width:
            raise SettingError(f"cluster_labels has {len(numbers)} labels for {candidates.width} logits")
        xp, ids, logits = candidates.xp, candidates.ids, candidates.logits
        clusters = candidates.from_host(numbers)[ids]

        def by_token(by_cluster: Array) -> Array:
            return xp.take_along_axis(by_cluster, clusters, axis=1)

        def peaks(values: Array) -> Array:
            return by_token(candidates._group_peaks(clusters, values, count))

        masses = candidates._group_sums(clusters, candidates.probabilities, count)
        if self.cluster_k:
            ranks = xp.argsort(xp.argsort(-masses, axis=1, stable=True), axis=1)
            masses = xp.where(ranks < self.cluster_k, masses, 0.0)
        gaps = xp.where(candidates.alive, logits - peaks(logits), -math.inf)
        if self.temperature2 < _COLDEST:
            rivals = xp.where(gaps == 0, -xp.astype(ids, xp.float32), -math.inf)
            inside = xp.where(rivals == peaks(rivals), gaps, -math.inf)
        else:
            inside = gaps / self.temperature2
        totals = candidates._group_sums(clusters, xp.exp(inside), count)
        candidates.rescore(inside + by_token(xp.log(masses / totals)))

    @cached_property
    def _numbering(self) -> tuple[NDArray[np.int64], int]:
        """The labels renumbered from 0 without gaps, and how many there are."""
        distinct, numbers = np.unique(self.cluster_labels, return_inverse=True)
        return numbers.astype(np.int64), len(distinct)
