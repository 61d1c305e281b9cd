"""Regular expressions for the unsigned decimal numerals in a range, or for the multiples among them.

The expression follows each bound digit by digit: 25 to 71 is `2[5-9] | [3-6][0-9] | 7[01]`. Once a numeral
differs from both bounds, any digits may follow or, for multiples, any that bring the remainder to zero.
That part is a `Multiple` node, whose states the engine builds on demand.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from constrained.errors import SchemaError
from constrained.grammar.nodes import (
    EMPTY,
    NOTHING,
    Chars,
    Multiple,
    Node,
    Text,
    choice,
    optional,
    repeat,
    sequence,
)

Number = int | Fraction

LARGEST_MODULUS = 2**60 - 1
"""The engine keeps a remainder in one machine word."""
DIGIT = Chars(((48, 57),))
POINT = Text(".")
_DIGITS = {digit: Text(digit) for digit in "0123456789"}
_ZERO = _DIGITS["0"]


def places_of(number: Number) -> int:
    """How many digits a decimal has after its point."""
    places = 0
    while 10**places % number.denominator:
        places += 1
    return places


def common_multiple(one: Number, other: Number) -> Number:
    """The least number that is a whole multiple of both."""
    least = Fraction(math.lcm(one.numerator, other.numerator), math.gcd(one.denominator, other.denominator))
    return least.numerator if least.denominator == 1 else least


def written(number: Number) -> str:
    """The numeral of a non-negative decimal, without an exponent."""
    places = places_of(number)
    digits = str(int(number * 10**places)).rjust(places + 1, "0")
    return f"{digits[:-places]}.{digits[-places:]}" if places else digits


def decimals(low: Number, high: Number, places: int, step: Number | None = None) -> Node:
    """The multiples of `step`, or all numerals, from `low` to `high` with up to `places` decimal places.

    The bounds are not negative, and neither they nor the step have more places than that.
    """
    if low > high:
        return NOTHING
    scale = places_of(step) if step else 0
    modulus = int(step * 10**scale) if step else 0
    if modulus > LARGEST_MODULUS:
        raise SchemaError("the multipleOf keywords of one number together need more than 18 digits")
    numerals = _Numerals(places, modulus if step != 1 or places else 0, scale)
    shortest, longest = len(str(int(low))), len(str(int(high)))
    if shortest == longest:
        return numerals.between(low, high, shortest)
    largest_short = 10**shortest - Fraction(1, 10**places)
    return choice(
        [
            numerals.between(low, largest_short, shortest),
            numerals.branch("", range(1, 10), shortest, longest - 2) if longest > shortest + 1 else NOTHING,
            numerals.between(10 ** (longest - 1), high, longest),
        ]
    )


def scaled_decimals(low: int, high: int, places: int = 0, step: int = 1) -> Node:
    """`decimals` in fixed point: the bounds and the step count units of the last decimal place."""
    unit = Fraction(1, 10**places)
    return decimals(max(low, 0) * unit, high * unit, places, step * unit if step > 1 else None)


@dataclass
class _Numerals:
    """Builds the parts of one range.

    In the methods, `before` holds the digits written so far, without the point, and `whole` is the number
    of digits before the point. `fork` is the index of the first digit in which the two bounds differ.
    """

    places: int
    modulus: int
    """The step times `10**scale`, or 0 if there is no step."""
    scale: int
    """The number of decimal places in the step."""

    def between(self, low: Number, high: Number, whole: int) -> Node:
        """Both bounds have `whole` digits before the point."""
        width = whole + self.places
        lows, highs = (str(int(bound * 10**self.places)).rjust(width, "0") for bound in (low, high))
        fork = next((at for at in range(width) if lows[at] != highs[at]), width - 1)
        needed = len(lows.rstrip("0"))
        first, last = int(lows[fork]), int(highs[fork])
        branches = []
        # A bound that goes on in zeros, or in nines, rules out nothing after this digit.
        if needed > fork + 1:
            branches.append(self._bound(lows, fork, needed, whole, is_low=True))
            first += 1
        if (end := len(highs.rstrip("9"))) > fork + 1:
            branches.append(self._bound(highs, fork, end, whole, is_low=False))
            last -= 1
        branches.append(self._free(lows[:fork], range(first, last + 1), whole))
        rest = self._next(lows[:fork], whole, choice(branches), may_end=needed <= fork)
        for at in reversed(range(fork)):
            rest = self._next(lows[:at], whole, sequence(_DIGITS[lows[at]], rest), may_end=needed <= at)
        return rest

    def branch(self, before: str, digits: range, least: int, most: int) -> Node:
        """One of these digits, and then `least` to `most` more before the point."""
        if not self.modulus:
            return _any_digits(digits, least, most, self.places)
        return choice(
            sequence(
                _DIGITS[str(digit)], self._multiple(f"{before}{digit}", least, most, self.scale, self.places)
            )
            for digit in digits
        )

    def _bound(self, bound: str, fork: int, end: int, whole: int, is_low: bool) -> Node:
        """The numerals that have the bound's digit at the fork, and stay on the right side of it."""
        rest: Node | None = None
        stop = end
        if (
            not is_low
            and end == len(bound)
            and (kept := max(len(bound.rstrip("0")), whole + 1, fork + 1)) < end
        ):
            rest, stop = self._zeros(bound[:kept], whole), kept
        for at in reversed(range(fork + 1, stop)):
            digit = int(bound[at])
            same = rest is None  # At the last digit that matters, any digits may follow an equal one too.
            others = range(digit + (not same), 10) if is_low else range(digit + same)
            ways = [
                self._free(bound[:at], others, whole),
                NOTHING if rest is None else sequence(_DIGITS[bound[at]], rest),
            ]
            rest = self._next(bound[:at], whole, choice(ways), may_end=not is_low)
        assert rest is not None
        return sequence(_DIGITS[bound[fork]], rest)

    def _next(self, before: str, whole: int, digit_and_rest: Node, may_end: bool) -> Node:
        """What follows the digits so far: a point if the whole part is complete, or nothing if `may_end`."""
        if len(before) == whole:
            digit_and_rest = sequence(POINT, digit_and_rest)
        ends = may_end and len(before) >= whole and self._is_multiple(before, whole)
        return optional(digit_and_rest) if ends else digit_and_rest

    def _free(self, before: str, digits: range, whole: int) -> Node:
        """One of these digits, and then any that the step allows."""
        left = whole - len(before) - 1
        if not digits:
            return NOTHING
        if left >= 0:
            return self.branch(before, digits, left, left)
        if not self.modulus:
            return _any_digits(digits, 0, self.places + left, 0)
        return choice(
            sequence(_DIGITS[str(digit)], self._fraction(f"{before}{digit}", whole)) for digit in digits
        )

    def _fraction(self, before: str, whole: int) -> Node:
        """The rest of a multiple whose point has been written."""
        open_places = whole + self.scale - len(before)
        if open_places <= 0:
            return self._zeros(before, whole)
        endings = [
            self._multiple(before, count, count, open_places - count, 0) for count in range(open_places + 1)
        ]
        endings[-1] = sequence(endings[-1], repeat(_ZERO, 0, self.places - self.scale))
        return choice(endings)

    def _zeros(self, before: str, whole: int) -> Node:
        return (
            repeat(_ZERO, 0, whole + self.places - len(before))
            if self._is_multiple(before, whole)
            else NOTHING
        )

    def _multiple(self, before: str, least: int, most: int, scale: int, places: int) -> Node:
        return Multiple(self.modulus, int(before) % self.modulus, least, most, scale, places)

    def _is_multiple(self, digits: str, whole: int) -> bool:
        return (
            not self.modulus
            or int(digits) * 10**self.scale % (self.modulus * 10 ** (len(digits) - whole)) == 0
        )


@lru_cache(maxsize=512)
def _any_digits(first: range, least: int, most: int, places: int) -> Node:
    """One of the `first` digits, `least` to `most` more, and any fraction. Most ranges share these tails."""
    fraction = optional(sequence(POINT, repeat(DIGIT, 1, places))) if places else EMPTY
    return sequence(Chars(((48 + first[0], 48 + first[-1]),)), repeat(DIGIT, least, most), fraction)
