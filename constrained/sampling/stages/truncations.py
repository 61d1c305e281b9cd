"""Stages that remove tokens and leave the logits of the rest as they are."""

# ruff: noqa: RUF009 (`setting` makes a dataclass field)

import math
from dataclasses import dataclass

import numpy as np

from constrained.sampling.candidates import Array, Candidates, Row
from constrained.sampling.settings import fraction, integer, is_integer, number, or_off, setting, switch
from constrained.sampling.stages.stage import Stage
from constrained.sampling.tokens import TokensOrTexts, flag_tokens, read_tokens_or_texts

# A probability that equals a threshold on paper may fall this much short of it in float32.
_ROUNDING = 1e-6


def _reaching(probabilities: Array, threshold: Array) -> Array:
    return probabilities >= threshold * (1 - _ROUNDING)


def _highest(values: Array, candidates: Candidates) -> Array:
    return candidates.xp.max(values, axis=1, keepdims=True)


def _sorted_probabilities(candidates: Candidates) -> Array:
    return -candidates.xp.sort(-candidates.probabilities, axis=1, stable=False)


@dataclass(frozen=True)
class TopNSigma(Stage):
    """Keeps the logits within n standard deviations of the largest."""

    top_n_sigma: float = setting(0.0, or_off(number(0)))

    @property
    def chance(self) -> float:
        return self.top_n_sigma > 0

    def apply(self, candidates: Candidates) -> None:
        xp, alive, count = candidates.xp, candidates.alive, candidates.count
        gaps = candidates.peak - candidates.logits
        mean = candidates.total(xp.where(alive, gaps / count, 0.0))
        deviation = xp.sqrt(candidates.total(xp.where(alive, gaps - mean, 0.0) ** 2) / count)
        candidates.keep(gaps <= self.top_n_sigma * deviation * (1 + _ROUNDING))


@dataclass(frozen=True)
class TopK(Stage):
    """Keeps exactly the k likeliest tokens."""

    top_k: int = setting(0, or_off(integer()))

    @property
    def chance(self) -> float:
        return self.top_k > 0

    def apply(self, candidates: Candidates) -> None:
        candidates.keep_top(self.top_k)


@dataclass(frozen=True)
class TopP(Stage):
    """Keeps the likeliest tokens, up to and including the one that takes their sum to `top_p`."""

    top_p: float = setting(1.0, fraction)
    top_p_keeps_ties: bool = setting(False, switch)

    @property
    def chance(self) -> float:
        return 0 < self.top_p < 1

    def apply(self, candidates: Candidates) -> None:
        if not self.top_p_keeps_ties:
            return candidates.keep_mass(self.top_p)
        xp, nucleus = candidates.xp, candidates.copy()
        nucleus.keep_mass(self.top_p)
        last = xp.min(xp.where(nucleus.alive, nucleus.logits, math.inf), axis=1, keepdims=True)
        return candidates.keep(candidates.logits >= last)


@dataclass(frozen=True)
class TopA(Stage):
    """Keeps `p >= top_a * max(p) ** 2`."""

    top_a: float = setting(0.0, number(0))

    @property
    def chance(self) -> float:
        return self.top_a > 0

    def apply(self, candidates: Candidates) -> None:
        p = candidates.probabilities
        candidates.keep(_reaching(p, self.top_a * _highest(p, candidates) ** 2))


@dataclass(frozen=True)
class MinP(Stage):
    """Keeps `p >= min_p * max(p)`."""

    min_p: float = setting(0.0, fraction)

    @property
    def chance(self) -> float:
        return self.min_p > 0

    def apply(self, candidates: Candidates) -> None:
        candidates.keep(candidates.logits >= candidates.peak + (math.log(self.min_p) - _ROUNDING))


@dataclass(frozen=True)
class TailFree(Stage):
    """Tail-free sampling: cuts where the sorted probabilities' second differences reach a share `tfs`."""

    tfs: float = setting(1.0, fraction)

    @property
    def chance(self) -> float:
        return 0 < self.tfs < 1

    def apply(self, candidates: Candidates) -> None:
        xp, count, p = candidates.xp, candidates.count, _sorted_probabilities(candidates)
        if p.shape[1] < 3:
            return
        among_live = xp.cumulative_sum(xp.ones_like(p[:, 2:]), axis=1) <= count - 2
        bends = xp.where(among_live, xp.abs(p[:, 2:] - 2 * p[:, 1:-1] + p[:, :-2]), 0.0)
        sums = xp.cumulative_sum(bends, axis=1)
        kept = 1 + candidates.total(xp.astype(sums <= self.tfs * sums[:, -1:], xp.float32))
        straight = _highest(bends, candidates) <= _ROUNDING * p[:, :1]
        candidates.keep_top(xp.where(straight, count, kept))


@dataclass(frozen=True)
class Typical(Stage):
    """Keeps the tokens whose surprisal is nearest to the entropy, up to a total probability of `typical`."""

    typical: float = setting(1.0, fraction)

    @property
    def chance(self) -> float:
        return 0 < self.typical < 1

    def apply(self, candidates: Candidates) -> None:
        candidates.keep_mass(self.typical, -abs(candidates.log_probabilities + candidates.entropy))


@dataclass(frozen=True)
class Epsilon(Stage):
    """Keeps `p >= epsilon`."""

    epsilon: float = setting(0.0, fraction)

    @property
    def chance(self) -> float:
        return self.epsilon > 0

    def apply(self, candidates: Candidates) -> None:
        candidates.keep(_reaching(candidates.probabilities, self.epsilon))


@dataclass(frozen=True)
class Eta(Stage):
    """Keeps `p >= min(eta, sqrt(eta) * exp(-entropy))`."""

    eta: float = setting(0.0, fraction)

    @property
    def chance(self) -> float:
        return self.eta > 0

    def apply(self, candidates: Candidates) -> None:
        xp = candidates.xp
        scaled = math.sqrt(self.eta) * xp.exp(-candidates.entropy)
        candidates.keep(_reaching(candidates.probabilities, xp.where(scaled < self.eta, scaled, self.eta)))


@dataclass(frozen=True)
class TopH(Stage):
    """Of the 100 likeliest tokens, keeps the first ones, up to a share `top_h` of their entropy."""

    top_h: float = setting(0.0, fraction)

    @property
    def chance(self) -> float:
        return self.top_h > 0

    def apply(self, candidates: Candidates) -> None:
        candidates.keep_top(100)
        xp, p = candidates.xp, _sorted_probabilities(candidates)
        sums = xp.cumulative_sum(xp.where(p > 0, -p * xp.log(p), 0.0), axis=1)
        candidates.keep_top(candidates.total(xp.astype(sums <= self.top_h * sums[:, -1:], xp.float32)))


def _read_mirostat(value: object) -> bool:
    """llama.cpp and Ollama give the version, or 0 for none."""
    if not is_integer(value):
        return switch(value)
    if value not in (0, 2):
        raise ValueError(f"must be True, False, 0 or 2, since only version 2 is built, not {value!r}")
    return value == 2


@dataclass(frozen=True)
class Mirostat(Stage):
    """Mirostat 2: keeps `p >= 2 ** -mu`, and steers mu so that the mean surprisal is tau bits."""

    mirostat: bool = setting(True, _read_mirostat)
    mirostat_tau: float = setting(5.0, number(0))
    mirostat_eta: float = setting(0.1, number(0))

    @property
    def chance(self) -> float:
        return self.mirostat and self.mirostat_tau > 0

    def apply(self, candidates: Candidates) -> None:
        thresholds = np.array([[2 ** -max(self._mu(row), 0)] for row in candidates.rows], np.float32)
        candidates.keep(_reaching(candidates.probabilities, candidates.from_host(thresholds)))

    def observe(self, row: Row, token: int, probability: float) -> None:
        error = self.mirostat_tau + math.log2(probability)
        row.memory["mirostat_mu"] = self._mu(row) + self.mirostat_eta * error

    def _mu(self, row: Row) -> float:
        return float(row.memory.get("mirostat_mu", 2 * self.mirostat_tau))


@dataclass(frozen=True)
class Xtc(Stage):
    """Excludes the top choices, at some steps: all tokens that reach a threshold but the least likely."""

    xtc_probability: float = setting(0.0, fraction)
    xtc_threshold: float = setting(0.1, fraction)
    xtc_spared: TokensOrTexts = setting((), read_tokens_or_texts)

    @property
    def chance(self) -> float:
        return self.xtc_probability

    def apply(self, candidates: Candidates) -> None:
        xp, ids, logits = candidates.xp, candidates.ids, candidates.logits
        top = _reaching(candidates.probabilities, self.xtc_threshold) & candidates.alive
        least = xp.min(xp.where(top, logits, math.inf), axis=1, keepdims=True)
        survivor = _highest(xp.where(top & (logits == least), ids, -1), candidates)
        spared = np.stack([self._spared(row, candidates.width) for row in candidates.rows])
        candidates.keep(
            ~top | (ids == survivor) | xp.take_along_axis(candidates.from_host(spared), ids, axis=1)
        )

    def _spared(self, row: Row, width: int) -> Array:
        newlines = () if row.vocabulary is None else ("\n",)
        return flag_tokens([*self.xtc_spared, *row.end_tokens, *newlines], width, row.vocabulary)
