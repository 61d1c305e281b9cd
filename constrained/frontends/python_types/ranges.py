"""Numbers and times between bounds, as regular languages.

Every value lies on a grid (days, microseconds, a last decimal place), so all bounds become whole and
inclusive, and one comparison does: `x <= b` is `not x >= b + 1`.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from constrained.frontends.python_types.marks import Core, all_of
from constrained.grammar.nodes import (
    ANY_TEXT,
    EMPTY,
    NOTHING,
    Chars,
    Complement,
    Multiple,
    Node,
    Text,
    choice,
    optional,
    repeat,
    sequence,
)

BOUNDS = ("ge", "gt", "le", "lt")
_DIGIT = Chars(((ord("0"), ord("9")),))
_NONZERO = Chars(((ord("1"), ord("9")),))


def on_grid(core: Core, position: Callable[[Any], Fraction | int], first: int, last: int) -> tuple[int, int]:
    """The least and the greatest point from `first` to `last` that meet a schema's bounds."""
    if "ge" in core:
        first = max(first, math.ceil(position(core["ge"])))
    if "gt" in core:
        first = max(first, math.floor(position(core["gt"])) + 1)
    if "le" in core:
        last = min(last, math.floor(position(core["le"])))
    if "lt" in core:
        last = min(last, math.ceil(position(core["lt"])) - 1)
    return first, last


def sorts_from(bound: str) -> Node:
    """The texts, with fields of the bound's widths, that sort no earlier. Missing digits count as 0."""
    bound = bound.rstrip("0.:T-")
    later = [
        sequence(Text(bound[:index]), Chars(((ord(digit) + 1, ord("9")),)))
        for index, digit in enumerate(bound)
        if "0" <= digit < "9"
    ]
    return sequence(choice([*later, Text(bound)]), ANY_TEXT)


def unsigned(low: int, high: int, places: int = 0, step: int = 1, *, shortest: bool = False) -> Node:
    """The multiples of `step` from `low` to `high`, all three in units of the last of `places` decimals.

    With `shortest`, no fraction ends in 0, so each number has one spelling.
    """
    low = max(low, 0)
    if low > high:
        return NOTHING
    width = len(str(high // 10**places))
    whole = choice([Text("0"), sequence(_NONZERO, repeat(_DIGIT, 0, width - 1))])
    fraction = sequence(Text("."), repeat(_DIGIT, 0, places - 1), _NONZERO if shortest else _DIGIT)
    parts = [sequence(whole, optional(fraction) if places else EMPTY)]
    if low:
        parts.append(_at_least(low, places))
    if high + 1 < 10 ** (width + places):
        parts.append(Complement(_at_least(high + 1, places)))
    if step > 1:
        parts.append(Multiple(step, 0, 1, width, places, places))
    return all_of(*parts)


def signed(low: int, high: int, places: int = 0, step: int = 1, *, shortest: bool = False) -> Node:
    """Like `unsigned`, with the negative numbers too."""
    negative = unsigned(max(-high, 1), -low, places, step, shortest=shortest)
    return choice([unsigned(low, high, places, step, shortest=shortest), sequence(Text("-"), negative)])


def _at_least(units: int, places: int) -> Node:
    whole, fraction = divmod(units, 10**places)
    width = len(str(whole))
    as_wide = sequence(repeat(_DIGIT, width, width), optional(sequence(Text("."), ANY_TEXT)))
    wider = sequence(repeat(_DIGIT, width + 1, width + 1), ANY_TEXT)
    return choice([wider, all_of(as_wide, sorts_from(f"{whole}.{fraction:0{places}}"))])
