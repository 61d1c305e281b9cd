"""JSON numerals for a set of numbers: signs, exponents, and the range and precision of doubles."""

import math
import sys
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from constrained.frontends.decimals import DIGIT, POINT, Number, decimals, places_of, written
from constrained.frontends.json_schema.algebra.numbers import Bound, Interval, Numbers
from constrained.frontends.json_schema.writing.spelling import one_terminal
from constrained.grammar.deadline import check_deadline
from constrained.grammar.node_cache import NodeCache
from constrained.grammar.nodes import (
    ANY_CHAR,
    NOTHING,
    Chars,
    Complement,
    Intersection,
    Node,
    Repeat,
    Text,
    choice,
    optional,
    sequence,
)

MOST_DIGITS = 64
"""On either side of the point, unless the bounds need more."""
_MOST_DIGITS_OF_MULTIPLES = 20
_FITS_A_DOUBLE = Repeat(ANY_CHAR, 0, 16)
_LARGEST = int(Decimal(repr(sys.float_info.max)))
_SMALLEST_EXPONENT = -307

_MINUS = Text("-")
_E = Chars(((69, 69), (101, 101)))
_NONZERO = Chars(((49, 57),))
_WHOLE = choice([Text("0"), sequence(_NONZERO, Repeat(DIGIT, 0, MOST_DIGITS - 1))])
_FRACTION = optional(sequence(POINT, Repeat(DIGIT, 1, MOST_DIGITS)))
_SHORT_EXPONENT = optional(sequence(_E, optional(Chars(((43, 43), (45, 45)))), Repeat(DIGIT, 1, 2)))

# One spelling for each value, and none so long that two could be the same double.
_ENDS_IN_NONZERO = sequence(_WHOLE, POINT, Repeat(DIGIT, 0, None), _NONZERO)
_SHORT_DECIMAL = Intersection((_ENDS_IN_NONZERO, _FITS_A_DOUBLE))
_POSITIVE_WHOLE = sequence(_NONZERO, Repeat(DIGIT, 0, None))
_CANONICAL = choice([Text("0"), sequence(optional(_MINUS), choice([_POSITIVE_WHOLE, _SHORT_DECIMAL]))])


_cache = NodeCache(capacity=10_000)
_SIZE_OF_A_RANGE = 50


def numerals(intervals: Numbers) -> Node:
    if known := _cache.get(intervals):
        return known
    node = one_terminal(
        _point(interval) if interval.low == interval.high else _interval(interval) for interval in intervals
    )
    _cache.keep(
        intervals,
        node,
        sum(1 if interval.low == interval.high else _SIZE_OF_A_RANGE for interval in intervals),
    )
    return node


def canonical_numerals(intervals: Numbers) -> Node:
    """Numerals that are equal as numbers only if they are equal as texts."""
    return Intersection((numerals(intervals), _CANONICAL)) if intervals else NOTHING


def _point(interval: Interval) -> Node:
    check_deadline()
    value = interval.low[0]
    assert not isinstance(value, float)
    magnitude = max(value, -value)
    if magnitude > _LARGEST:
        return NOTHING
    spellings = {f"{'-' * (value < 0)}{written(magnitude)}": None}
    if not interval.is_integer_type and _as_written(float(value)) == value:
        spellings[repr(float(value))] = None
    return choice(map(Text, spellings))


def _interval(interval: Interval) -> Node:
    check_deadline()
    low, high = _closed(interval, interval.low, 1), _closed(interval, interval.high, -1)
    if low > high:
        return NOTHING
    positive = _magnitudes(interval, max(low, 0), high) if high >= 0 else NOTHING
    negative = _magnitudes(interval, max(-high, int(interval.is_integer_type)), -low) if low < 0 else NOTHING
    return choice([positive, sequence(_MINUS, negative)])


def _closed(interval: Interval, bound: Bound, inwards: int) -> Number:
    """The inclusive bound within which a number meets this one, even once it is rounded to a double."""
    value, offset = bound
    if isinstance(value, float) or not -_LARGEST <= value <= _LARGEST:
        return _LARGEST + (inwards > 0) if value > 0 else -_LARGEST - (inwards < 0)  # Beyond all doubles.
    if interval.is_integer_type:
        nearest = inwards * math.ceil(value * inwards)
        return nearest + inwards if offset and nearest == value else nearest
    double = float(value)
    while math.isfinite(double):
        # Readers compare a large double with a whole bound by its exact value, not by how it is written.
        readings: list[Number] = [_as_written(double)]
        if abs(double) > 2**53:
            readings.append(int(double))
        if all((reading - value) * inwards > 0 or (reading == value and not offset) for reading in readings):
            return readings[0]
        double = math.nextafter(double, inwards * math.inf)
    return inwards * (_LARGEST + 1)


def _as_written(double: float) -> Fraction:
    return Fraction(Decimal(repr(double)))


def _magnitudes(interval: Interval, low: Number, high: Number) -> Node:
    step = interval.step
    if low == 0 and high == _LARGEST and step is None and not interval.excluded_steps:
        return choice([sequence(_WHOLE, _FRACTION, _SHORT_EXPONENT), _scientific(low, high)])
    places = 0 if interval.is_integer_type else max(MOST_DIGITS, places_of(step or 0))
    digits = MOST_DIGITS if step in (None, 1) else _MOST_DIGITS_OF_MULTIPLES
    if high == _LARGEST or not interval.is_integer_type:
        high_in_full = min(
            high, 10 ** max(digits, len(str(int(low + (step or 0)))) + 1) - Fraction(1, 10**places)
        )
    else:
        high_in_full = high
    grid = 10**places
    in_full = decimals(
        Fraction(math.ceil(low * grid), grid), Fraction(math.floor(high_in_full * grid), grid), places, step
    )
    if interval.excluded_steps:
        multiples = map(_short_multiples, interval.excluded_steps)
        return Intersection((in_full, _FITS_A_DOUBLE, Complement(choice(multiples))))
    return in_full if step else choice([in_full, _scientific(low, high)])


@lru_cache(maxsize=8)
def _short_multiples(step: Number) -> Node:
    return decimals(0, 10**16 - 1, max(16, places_of(step)), step)


@lru_cache(maxsize=64)
def _scientific(low: Number, high: Number) -> Node:
    """With one nonzero digit before the point: only the first and last exponent then limit the digits."""
    low = max(low, Fraction(10) ** _SMALLEST_EXPONENT)
    if low > high:
        return NOTHING
    first, last = _exponent(low), _exponent(high)
    least, most = low / Fraction(10) ** first, high / Fraction(10) ** last
    below_ten = 10 - Fraction(1, 10**MOST_DIGITS)
    if first == last:
        pieces = [(least, most, first, last)]
    elif least == 1:
        pieces = [(least, below_ten, first, last - 1), (Fraction(1), most, last, last)]
    else:
        pieces = [(least, below_ten, first, first), (Fraction(1), below_ten, first + 1, last - 1)]
        pieces.append((Fraction(1), most, last, last))
    return choice(
        sequence(decimals(start, end, MOST_DIGITS), _E, _exponents(lowest, highest))
        for start, end, lowest, highest in pieces
    )


def _exponent(number: Number) -> int:
    guess = len(str(number.numerator)) - len(str(number.denominator))
    return guess if number >= Fraction(10) ** guess else guess - 1


@lru_cache(maxsize=256)
def _exponents(lowest: int, highest: int) -> Node:
    zero = optional(Text("0"))
    positive = sequence(optional(Text("+")), zero, decimals(max(lowest, 0), highest, 0))
    return choice([positive, sequence(_MINUS, zero, decimals(max(-highest, 1), -lowest, 0))])
