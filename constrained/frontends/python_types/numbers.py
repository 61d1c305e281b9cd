"""Numbers: as JSON numbers and, for decimals, fractions and the keys of a dict, as strings."""

import math
from decimal import Decimal
from fractions import Fraction
from typing import Any

from constrained.errors import SchemaError
from constrained.frontends.decimals import scaled_decimals
from constrained.frontends.python_types.demands import BOUNDS, DISTINCT, KEY, exact, integer_bounds
from constrained.frontends.python_types.marks import (
    Core,
    JsonSchema,
    NoJsonForm,
    regex,
    string_in,
    without_trailing_zeros,
)
from constrained.grammar.nodes import Intersection, Node, Text, choice, sequence

_KEYWORDS = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
}
_LIMITS = (*_KEYWORDS, "max_digits", "decimal_places")
_MOST_DIGITS = 64
_DOUBLE_DIGITS = 15
"""A decimal of this many digits comes back the same from a double."""
_CONTEXT_DIGITS = 28
"""The precision of Python's `decimal`, in which pydantic divides by `multiple_of`."""
_LARGEST_INEXACT_MULTIPLE = 2_000_000
"""Up to here, a multiple's rounding error as a double is within the 1e-9 that pydantic tolerates."""
_LARGEST_DENOMINATOR = 16

_UNSIGNED = r"(?:0|[1-9]\d{0,63})(?:\.\d{1,64})?"
_SCIENTIFIC = rf"{_UNSIGNED}(?:[Ee][+-]?\d{{1,2}})?"


def integer(core: Core) -> JsonSchema:
    core = _checked(core)
    if core.get(KEY):
        step = exact(core.get("multiple_of", 1)).numerator
        return string_in(_digits(core, _MOST_DIGITS, 0, step), format="integer")
    return {"type": "integer", **_keywords(core)}


def real(core: Core) -> JsonSchema:
    core = _checked(core)
    if "multiple_of" in core:
        denominator = exact(core["multiple_of"]).denominator
        is_binary = denominator.bit_count() == 1
        largest = 2**53 // denominator if is_binary else _LARGEST_INEXACT_MULTIPLE
        core |= {"ge": max(core.get("ge", -largest), -largest), "le": min(core.get("le", largest), largest)}
    if core.get(KEY):
        return string_in(_decimals(core, _splits(_DOUBLE_DIGITS, _DOUBLE_DIGITS, _DOUBLE_DIGITS)))
    return {"type": "number", **_keywords(core)}


def decimal(core: Core) -> JsonSchema:
    core = _checked(core)
    if not any(name in core for name in (*_LIMITS, DISTINCT)):
        text = string_in(regex(f"-?{_SCIENTIFIC}"), format="decimal")
        return text if core.get(KEY) else {"anyOf": [{"type": "number"}, text]}
    total = core.get("max_digits", 2 * _MOST_DIGITS)
    places = min(core.get("decimal_places", total), total, _MOST_DIGITS)
    whole = min(total - places if {"max_digits", "decimal_places"} <= core.keys() else total, _MOST_DIGITS)
    if "multiple_of" in core:
        whole = min(whole, _CONTEXT_DIGITS - 1 - _places_of(core["multiple_of"]))
    text = string_in(_decimals(core, _splits(whole, places, total)), format="decimal")
    limits = [core[name] for name in _KEYWORDS if name in core]
    if core.get(KEY) or core.get(DISTINCT) or any(exact(float(each)) != exact(each) for each in limits):
        return text
    # pydantic reads a JSON number through a double, so only short ones keep their digits.
    number = {"type": "number", **_keywords(core)}
    if core.keys() & {"max_digits", "decimal_places", "multiple_of"}:
        if "multiple_of" in core:
            places = min(places, _places_of(core["multiple_of"]))
        splits = _splits(whole, places, min(total, _DOUBLE_DIGITS))
        number["anyOf"] = [_short_number(*split) for split in splits]
    return {"anyOf": [number, text]}


def fraction(core: Core) -> JsonSchema:
    core = _checked(core)
    if not any(name in core for name in (*_KEYWORDS, DISTINCT)):
        text = {"type": "string", "format": "fraction"}
        return text if core.get(KEY) else {"anyOf": [{"type": "number"}, text]}
    step = exact(core["multiple_of"]) if "multiple_of" in core else None
    spellings = [
        _digits(core, _DOUBLE_DIGITS, _DOUBLE_DIGITS, (step * 10**_DOUBLE_DIGITS).numerator if step else 1)
    ]
    denominators = {*range(2, _LARGEST_DENOMINATOR + 1), step.denominator if step else 2}
    for denominator in () if core.get(DISTINCT) else sorted(denominators):
        scaled = {name: exact(core[name]) * denominator for name in BOUNDS if name in core}
        numerator = _digits(scaled, _DOUBLE_DIGITS, 0, (step * denominator).numerator if step else 1)
        spellings.append(sequence(numerator, Text(f"/{denominator}")))
    return string_in(choice(spellings), format="fraction")


def complex_number(core: Core) -> JsonSchema:
    return string_in(regex(f"-?{_SCIENTIFIC}(?:(?:[+-]{_SCIENTIFIC})?j)?"), format="complex")


def byte_size() -> JsonSchema:
    amount = r"(?:0|[1-9]\d{0,17})(?:\.\d{1,18})?"
    unit = "(?:[KkMmGgTtPpEe]i?)?(?:[Bb]|bit)"
    return {"anyOf": [{"type": "integer", "minimum": 0}, string_in(regex(f"{amount}(?: ?{unit})?"))]}


def _checked(core: Core) -> dict[str, Any]:
    """The schema without the infinite bounds, which every number meets."""
    kept = dict(core)
    for name in _KEYWORDS.keys() & core.keys():
        limit = core[name]
        if isinstance(limit, str):
            limit = kept[name] = Decimal(limit)
        if not isinstance(limit, int | float | Decimal | Fraction):
            raise NoJsonForm(f"a number cannot meet {name}={limit!r}")
        if limit == (-math.inf if name in ("ge", "gt") else math.inf) and name in BOUNDS:
            del kept[name]
        elif limit != limit or abs(limit) == math.inf or (name == "multiple_of" and not limit):
            raise NoJsonForm(f"no number that JSON can write meets {name}={limit!r}")
        elif name == "multiple_of":
            kept[name] = abs(limit)
    return kept


def _keywords(core: Core) -> JsonSchema:
    return {keyword: _plain(core[name]) for name, keyword in _KEYWORDS.items() if name in core}


def _plain(number: Any) -> int | float:
    if isinstance(number, float):
        return number
    return int(number) if number == int(number) else float(number)


def _places_of(number: Any) -> int:
    denominator = exact(number).denominator
    for places in range(_CONTEXT_DIGITS):
        if 10**places % denominator == 0:
            return places
    raise SchemaError(f"multiple_of={number!r} has too many decimal places")


def _splits(whole: int, places: int, total: int) -> list[tuple[int, int]]:
    """The widest ways to share `total` digits between the two sides of the point."""
    whole, places = min(whole, total), min(places, total)
    if whole + places <= total:
        return [(whole, places)]
    return [(before, total - before) for before in range(total - places, whole + 1)]


def _decimals(core: Core, splits: list[tuple[int, int]]) -> Node:
    spellings = []
    for whole, places in splits:
        step = 1
        if "multiple_of" in core:
            # Room for a few zeros, as in 2.50, while the step stays a small number.
            places = min(places, _places_of(core["multiple_of"]) + 4)
            step = (exact(core["multiple_of"]) * 10**places).numerator
        language = _digits(core, whole, places, step)
        spellings.append(language if whole else _with_fraction(language))
    return choice(spellings)


def _digits(core: Core, whole: int, places: int, step: int) -> Node:
    largest = 10 ** (whole + places) - 1
    low, high = integer_bounds(core, lambda bound: exact(bound) * 10**places, -largest, largest)
    negative = sequence(Text("-"), scaled_decimals(max(-high, 1), -low, places, step))
    numerals = choice([scaled_decimals(low, high, places, step), negative])
    return without_trailing_zeros(numerals) if core.get(DISTINCT) else numerals


def _with_fraction(language: Node) -> Node:
    """pydantic counts a lone 0 as a whole digit, but not the 0 in 0.5."""
    return Intersection((language, regex(r"-?0\.\d+")))


def _short_number(whole: int, places: int) -> JsonSchema:
    schema: JsonSchema = {
        "exclusiveMinimum": -(10**whole),
        "exclusiveMaximum": 10**whole,
        "multipleOf": float(f"1e-{places}"),
    }
    return schema if whole else schema | {"not": {"const": 0}}
