"""A regular expression for the unsigned decimals between two bounds, or for the multiples among them.

It follows each bound digit by digit. Once a numeral has left both bounds behind, any digits will do, or,
for multiples, any that bring the remainder to zero; the engine works those out as it goes.
"""

from dataclasses import dataclass
from fractions import Fraction

from constrained.frontends.json_schema.algebra.numbers import LARGEST_MODULUS, Number, places_of
from constrained.frontends.json_schema.faults import Fault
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

DIGIT = Chars(((48, 57),))
POINT = Text(".")
_ZERO = Text("0")


def written(number: Number) -> str:
    """A decimal from 0 up, in full."""
    places = places_of(number)
    digits = str(int(number * 10**places)).rjust(places + 1, "0")
    return f"{digits[:-places]}.{digits[-places:]}" if places else digits


def decimals(low: Number, high: Number, places: int, step: Number | None = None) -> Node:
    """The numerals from `low` to `high` that have up to `places` digits after the point, as both do."""
    if low > high:
        return NOTHING
    scale = places_of(step) if step else 0
    modulus = int(step * 10**scale) if step else 0
    if modulus > LARGEST_MODULUS:
        raise Fault("the multipleOf keywords of one number together need more than 18 digits", None)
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


@dataclass
class _Numerals:
    places: int
    modulus: int
    """0 where any numeral will do."""
    scale: int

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
            rest = self._next(lows[:at], whole, sequence(Text(lows[at]), rest), may_end=needed <= at)
        return rest

    def branch(self, before: str, digits: range, least: int, most: int) -> Node:
        """One of these digits, and then `least` to `most` more before the point."""
        if not self.modulus:
            fraction = optional(sequence(POINT, repeat(DIGIT, 1, self.places))) if self.places else EMPTY
            return sequence(_one_of(digits), repeat(DIGIT, least, most), fraction)
        return choice(
            sequence(
                Text(str(digit)), self._multiple(f"{before}{digit}", least, most, self.scale, self.places)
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
            same = rest is None  # At the last digit that matters, the bound's own is as free as the others.
            others = range(digit + (not same), 10) if is_low else range(digit + same)
            ways = [
                self._free(bound[:at], others, whole),
                NOTHING if rest is None else sequence(Text(bound[at]), rest),
            ]
            rest = self._next(bound[:at], whole, choice(ways), may_end=not is_low)
        assert rest is not None
        return sequence(Text(bound[fork]), rest)

    def _next(self, before: str, whole: int, digit_and_rest: Node, may_end: bool) -> Node:
        """What follows the digits so far: the point if it is due, or the end if that is in order."""
        if len(before) == whole:
            digit_and_rest = sequence(POINT, digit_and_rest)
        ends = may_end and len(before) >= whole and self._is_multiple(before, whole)
        return optional(digit_and_rest) if ends else digit_and_rest

    def _free(self, before: str, digits: range, whole: int) -> Node:
        """One of these digits, and then any."""
        left = whole - len(before) - 1
        if not digits:
            return NOTHING
        if left >= 0:
            return self.branch(before, digits, left, left)
        if not self.modulus:
            return sequence(_one_of(digits), repeat(DIGIT, 0, self.places + left))
        return choice(
            sequence(Text(str(digit)), self._fraction(f"{before}{digit}", whole)) for digit in digits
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


def _one_of(digits: range) -> Node:
    return Chars(((48 + digits[0], 48 + digits[-1]),))
