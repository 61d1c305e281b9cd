"""Sets of numbers: unions of spans, in exact arithmetic."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

Number = int | Fraction
Bound = tuple[Number | float, int]
"""A number and a nudge: 1 is just above it, -1 just below. The only floats are the infinities."""

LOWEST: Bound = (-math.inf, 0)
HIGHEST: Bound = (math.inf, 0)
LARGEST_MODULUS = 2**60 - 1
"""The engine keeps a remainder in one machine word."""


class Span(NamedTuple):
    """The numbers between two bounds that are multiples of `step`, and of none of the `non_steps`."""

    low: Bound = LOWEST
    high: Bound = HIGHEST
    step: Number | None = None
    non_steps: frozenset[Number] = frozenset()
    is_integer_type: bool = False
    """Such numbers are written without a fraction. Their step is whole."""

    def is_empty(self) -> bool:
        if self.low > self.high:
            return True
        if self.low == self.high:
            only = self.low[0]
            return bool(self.step and only % self.step) or any(only % step == 0 for step in self.non_steps)
        return self.step is not None and any(self.step % step == 0 for step in self.non_steps)


Numbers = tuple[Span, ...]
ALL_NUMBERS: Numbers = (Span(),)
INTEGERS: Numbers = (Span(step=1, is_integer_type=True),)


def point(number: Number) -> Span:
    return Span((number, 0), (number, 0))


def places_of(number: Number) -> int:
    """How many digits a decimal has after its point."""
    places = 0
    while 10**places % number.denominator:
        places += 1
    return places


def intersect(ones: Numbers, others: Numbers) -> Iterator[Span]:
    """A sweep, as long lists of constants would make too many pairs."""
    begun: tuple[list[Span], list[Span]] = ([], [])
    sided = [(span, 0) for span in ones] + [(span, 1) for span in others]
    for span, side in sorted(sided, key=lambda each: each[0].low):
        facing = begun[1 - side]
        facing[:] = [other for other in facing if other.high >= span.low]
        yield from (shared for other in facing if not (shared := _overlap(span, other)).is_empty())
        begun[side].append(span)


def complement(spans: Numbers) -> Numbers:
    """The spans are those of one schema's own keywords: disjoint, and without `non_steps`."""
    outside = [Span(span.low, span.high, None, frozenset([span.step])) for span in spans if span.step]
    low = LOWEST
    for span in sorted(spans, key=lambda span: span.low):
        if span.low != LOWEST:
            outside.append(Span(low, (span.low[0], span.low[1] - 1)))
        low = (span.high[0], span.high[1] + 1)
    outside.append(Span(low))
    return tuple(span for span in outside if not span.is_empty())


def common_multiple(steps: Iterable[Number | None]) -> Number | None:
    given = [step for step in steps if step is not None]
    if len(given) < 2:
        return given[0] if given else None
    numerator = math.lcm(*(step.numerator for step in given))
    denominator = math.gcd(*(step.denominator for step in given))
    return numerator if denominator == 1 else Fraction(numerator, denominator)


def _overlap(one: Span, other: Span) -> Span:
    return Span(
        max(one.low, other.low),
        min(one.high, other.high),
        common_multiple((one.step, other.step)),
        one.non_steps | other.non_steps,
        one.is_integer_type or other.is_integer_type,
    )
