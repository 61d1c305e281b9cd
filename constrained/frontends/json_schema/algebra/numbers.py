"""Sets of numbers: unions of intervals, in exact arithmetic."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from constrained.frontends.decimals import Number, common_multiple

Bound = tuple[Number | float, int]
"""A number and an infinitesimal offset: `> 3` is (3, 1), and `< 3` is (3, -1). Only infinities are floats."""

LOWEST: Bound = (-math.inf, 0)
HIGHEST: Bound = (math.inf, 0)


class Interval(NamedTuple):
    """The numbers between two bounds that are multiples of `step`, and of none of the `excluded_steps`."""

    low: Bound = LOWEST
    high: Bound = HIGHEST
    step: Number | None = None
    excluded_steps: frozenset[Number] = frozenset()
    is_integer_type: bool = False
    """Such numbers are written without a fraction. Their step is whole."""

    def is_empty(self) -> bool:
        if self.low > self.high:
            return True
        if self.low == self.high:
            only = self.low[0]
            return bool(self.step and only % self.step) or any(
                only % step == 0 for step in self.excluded_steps
            )
        return self.step is not None and any(self.step % step == 0 for step in self.excluded_steps)


Numbers = tuple[Interval, ...]
ALL_NUMBERS: Numbers = (Interval(),)
INTEGERS: Numbers = (Interval(step=1, is_integer_type=True),)


def point(number: Number) -> Interval:
    return Interval((number, 0), (number, 0))


def intersect(ones: Numbers, others: Numbers) -> Iterator[Interval]:
    """A sweep over the lower bounds, since comparing all pairs is too slow for long lists of constants."""
    active: tuple[list[Interval], list[Interval]] = ([], [])
    sided = [(interval, 0) for interval in ones] + [(interval, 1) for interval in others]
    for interval, side in sorted(sided, key=lambda each: each[0].low):
        opposite = active[1 - side]
        opposite[:] = [other for other in opposite if other.high >= interval.low]
        yield from (shared for other in opposite if not (shared := _overlap(interval, other)).is_empty())
        active[side].append(interval)


def complement(intervals: Numbers) -> Numbers:
    """The intervals are those of one schema's own keywords: disjoint, and without `excluded_steps`."""
    outside = [
        Interval(interval.low, interval.high, None, frozenset([interval.step]))
        for interval in intervals
        if interval.step
    ]
    low = LOWEST
    for interval in sorted(intervals, key=lambda interval: interval.low):
        if interval.low != LOWEST:
            outside.append(Interval(low, (interval.low[0], interval.low[1] - 1)))
        low = (interval.high[0], interval.high[1] + 1)
    outside.append(Interval(low))
    return tuple(interval for interval in outside if not interval.is_empty())


def _overlap(one: Interval, other: Interval) -> Interval:
    return Interval(
        max(one.low, other.low),
        min(one.high, other.high),
        common_multiple(one.step, other.step) if one.step and other.step else one.step or other.step,
        one.excluded_steps | other.excluded_steps,
        one.is_integer_type or other.is_integer_type,
    )
