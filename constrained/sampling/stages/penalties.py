"""Stages that change a few tokens' logits. Which tokens, and by how much, is worked out on the host."""

# ruff: noqa: RUF009 (`setting` makes a dataclass field)

import math
import operator
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from constrained.sampling.candidates import Amounts, Candidates, Row
from constrained.sampling.errors import SettingError
from constrained.sampling.settings import LARGEST, as_plain, fraction, integer, is_number, number, setting
from constrained.sampling.stages.repeats import repeat_lengths
from constrained.sampling.stages.stage import Stage
from constrained.sampling.tokens import (
    Tokens,
    TokensOrTexts,
    flag_tokens,
    read_ids,
    read_tokens,
    read_tokens_or_texts,
)


@dataclass(frozen=True)
class RepetitionPenalty(Stage):
    """Divides the positive logits of the history's tokens by a penalty, and multiplies the negative ones."""

    is_penalty = True
    repetition_penalty: float = setting(1.0, number(above=0))
    repetition_range: int = setting(-1, integer(-1))
    repetition_decay: int = setting(0, integer())
    repetition_slope: float | None = setting(None, number(above=0))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.repetition_decay and self.repetition_slope is not None:
            raise SettingError("repetition_decay and repetition_slope both fade the penalty; give only one")

    @property
    def chance(self) -> float:
        return self.repetition_penalty != 1

    def apply(self, candidates: Candidates) -> None:
        # A penalty above 1 lowers a logit of either sign, so this picks as `where` would, with no branch.
        pick = candidates.xp.fmin if self.repetition_penalty > 1 else candidates.xp.fmax
        candidates.adjust(self._penalties, lambda logits, r: pick(logits / r, logits * r))

    def _penalties(self, row: Row) -> Amounts:
        history = row._history
        full = history.length if self.repetition_range < 0 else self.repetition_range
        reach = full + self.repetition_decay
        if not self.repetition_decay and (self.repetition_slope is None or full == 1):
            is_ranged = reach < history.length
            tokens = _distinct(history.newest(reach)) if is_ranged else history.indexed().distinct()
            return tokens, np.full(len(tokens), self.repetition_penalty, np.float32)
        if reach < history.length:
            tokens, ages = np.unique(history.newest(reach)[::-1], return_index=True)
        else:
            tokens, ages, _ = history.indexed().uses(0, 1)
        return tokens, 1 + self._strengths(ages, full) * (self.repetition_penalty - 1)

    def _strengths(self, ages: NDArray[np.intp], full: int) -> NDArray[np.float64]:
        """How much of the penalty a token gets, by how many tokens have come since its latest use."""
        if self.repetition_slope is None:
            return np.minimum(1, 1 - (ages - full) / self.repetition_decay)
        x, s = 1 - 2 * ages / (full - 1), self.repetition_slope
        return (s * x / (1 - abs(x) + abs(x) * s) + 1) / 2


@dataclass(frozen=True)
class PresenceAndFrequency(Stage):
    """Subtracts `presence + count * frequency` for each generated token. Counts decay at every step."""

    is_penalty = True
    presence_penalty: float = setting(0.0, number())
    frequency_penalty: float = setting(0.0, number())
    penalty_decay: float = setting(1.0, fraction)
    uncounted_tokens: Tokens = setting((), read_tokens)

    @property
    def chance(self) -> float:
        return bool(self.presence_penalty or self.frequency_penalty)

    def apply(self, candidates: Candidates) -> None:
        uncounted = flag_tokens(self.uncounted_tokens, candidates.width)
        candidates.adjust(partial(self._penalties, uncounted), operator.sub)

    def _penalties(self, uncounted: NDArray[np.bool_], row: Row) -> Amounts:
        tokens, ages, counts = row._history.indexed().uses(row.prompt_length, self.penalty_decay)
        if self.penalty_decay != 1:
            counts *= self.penalty_decay**ages
        counts[uncounted.take(tokens, mode="clip")] = 0
        return tokens, self.presence_penalty + counts * self.frequency_penalty


@dataclass(frozen=True)
class Dry(Stage):
    """Penalizes a token that would extend a repeat, exponentially in the repeat's length."""

    is_penalty = True
    dry_multiplier: float = setting(0.0, number(0))
    dry_base: float = setting(1.75, number(1))
    dry_allowed_length: int = setting(2, integer(1))
    dry_breakers: TokensOrTexts = setting((), read_tokens_or_texts)
    dry_range: int = setting(-1, integer(-1))
    dry_max_length: int = setting(0, integer())

    @property
    def chance(self) -> float:
        return self.dry_multiplier > 0

    def apply(self, candidates: Candidates) -> None:
        candidates.adjust(partial(self._penalties, candidates.width), operator.sub)

    def _penalties(self, width: int, row: Row) -> Amounts:
        history, shortest = row._history, self.dry_allowed_length
        if 0 < self.dry_range < history.length:
            tokens, lengths = repeat_lengths(history.newest(self.dry_range), shortest)
        else:
            tokens, lengths = history.indexed().followers(shortest, self._longest)
        lengths = np.minimum(lengths, self._longest)
        if self.dry_breakers:  # No repeat contains a breaker, or is extended by one.
            breakers = flag_tokens(self.dry_breakers, width, row.vocabulary)
            breaks = _are_flagged(history.newest(lengths.max(initial=0))[::-1], breakers)
            if breaks.any():
                lengths = np.minimum(lengths, breaks.argmax())
            kept = (lengths >= shortest) & ~_are_flagged(tokens, breakers)
            tokens, lengths = tokens[kept], lengths[kept]
        return tokens, np.minimum(self.dry_multiplier * self.dry_base ** (lengths - shortest), LARGEST)

    @cached_property
    def _longest(self) -> int:
        """The length past which a repeat's penalty does not grow."""
        growth = 0
        if self.dry_base > 1:
            growth = (
                math.ceil((math.log(LARGEST) - math.log(self.dry_multiplier)) / math.log(self.dry_base)) + 1
            )
        longest = min(self.dry_allowed_length + growth, self.dry_max_length or sys.maxsize)
        return max(longest, self.dry_allowed_length)


@dataclass(frozen=True)
class NoRepeatNgram(Stage):
    """Removes the tokens that would repeat an n-gram, unless no others are alive."""

    is_penalty = True
    no_repeat_ngram: int = setting(0, integer())

    @property
    def chance(self) -> float:
        return self.no_repeat_ngram > 0

    def apply(self, candidates: Candidates) -> None:
        candidates.adjust(self._bans, operator.sub)

    def _bans(self, row: Row) -> Amounts:
        index, context = row._history.indexed(), self.no_repeat_ngram - 1
        tokens = index.followers(context, context)[0] if context else index.distinct()
        return tokens, np.full(len(tokens), np.inf)


def _read_biases(value: Any) -> dict[int, float]:
    value = {} if value is None else as_plain(value)
    if isinstance(value, list | tuple):
        value = {token: bias for token, bias in enumerate(value) if bias != 0}
    if not isinstance(value, Mapping):
        raise TypeError(f"must map token ids to numbers, or have a number for each token, not {value!r}")
    # JSON has only strings for keys, and no infinity.
    tokens = read_ids([int(key) if isinstance(key, str) and key.isdecimal() else key for key in value])
    biases = [-math.inf if bias == "-inf" else as_plain(bias) for bias in value.values()]
    for token, bias in zip(tokens, biases, strict=True):
        if not is_number(bias) or not bias <= LARGEST:
            raise ValueError(f"of token {token} must be a finite number or minus infinity, not {bias!r}")
    return dict(zip(tokens, map(float, biases), strict=True))


@dataclass(frozen=True)
class TokenBias(Stage):
    """Adds a number to the logits of some tokens. Minus infinity is a ban, applied with the masks."""

    is_penalty = True
    token_bias: Mapping[int, float] | Sequence[float] = setting((), _read_biases)

    @property
    def chance(self) -> float:
        return bool(self.token_bias)

    def apply(self, candidates: Candidates) -> None:
        if (highest := self._biases[0].max()) >= candidates.width:
            raise SettingError(
                f"token_bias holds token {highest}, but there are only {candidates.width} logits"
            )
        candidates.adjust(lambda _: self._biases, operator.add)

    @property
    def _banned(self) -> list[int]:
        tokens, biases = self._biases
        return list(map(int, tokens[biases == -np.inf]))

    @cached_property
    def _biases(self) -> Amounts:
        assert isinstance(self.token_bias, dict)
        return np.array(list(self.token_bias), np.int64), np.array(list(self.token_bias.values()))


def _are_flagged(tokens: NDArray[np.int64], flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return flags.take(tokens, mode="clip") & (tokens >= 0) & (tokens < len(flags))


def _distinct(tokens: NDArray[np.int64]) -> NDArray[np.int64]:
    """Several times as fast as `np.unique`, which hashes or sorts stably, and so without vectors."""
    ordered = np.sort(tokens)
    is_first = np.ones(len(ordered), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
    return ordered[is_first]
