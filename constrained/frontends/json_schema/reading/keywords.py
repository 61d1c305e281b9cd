"""One schema object's keywords, each checked for its type as it is read."""

from __future__ import annotations

import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from itertools import repeat
from typing import Any, TypeVar

from constrained.frontends.decimals import Number
from constrained.frontends.json_schema.algebra.formulas import TRUE, Formula
from constrained.frontends.json_schema.faults import Fault
from constrained.frontends.json_schema.reading.references import Scope

_Value = TypeVar("_Value")
_KINDS: dict[type, str] = {str: "a string", bool: "true or false", dict: "an object", list: "an array"}
_LARGEST_EXPONENT = 400
ARRAY = (list, tuple)
"""For `isinstance`, where `list | tuple` would build a new union at each call."""


class Keywords:
    __slots__ = ("_subschema", "contents", "given", "scope")

    def __init__(
        self,
        contents: dict[str, Any],
        given: dict[str, Any],
        scope: Scope,
        subschema: Callable[[Any, Scope], Formula | None],
    ) -> None:
        self.contents = contents
        self.given = given
        """The keywords in force: in early drafts, `$ref` hides its siblings."""
        self.scope = scope
        self._subschema = subschema

    def with_only(self, given: dict[str, Any]) -> Keywords:
        return Keywords(self.contents, given, self.scope, self._subschema)

    def fault(self, reason: str, *steps: str | int) -> Fault:
        return Fault(reason, self.contents, *steps)

    def get(self, keyword: str, kind: type[_Value], default: _Value) -> _Value:
        value = self.given.get(keyword, default)
        if kind is list and isinstance(value, tuple):
            value = list(value)
        if not isinstance(value, kind):
            raise self.fault(f"{keyword} must be {_KINDS[kind]}, not {shown(value)}", keyword)
        return value

    def number(self, keyword: str) -> Number | None:
        if keyword not in self.given:
            return None
        number = exact(self.given[keyword])
        if number is None:
            raise self.fault(f"{keyword} must be a finite number, not {shown(self.given[keyword])}", keyword)
        return number

    def count(self, keyword: str) -> int | None:
        if keyword not in self.given:
            return None
        number = self.number(keyword)
        if number is not None and (number < 0 or not isinstance(number, int)):
            raise self.fault(f"{keyword} must be a whole number from 0 up", keyword)
        return number

    def names(self, value: object, *steps: str) -> tuple[str, ...]:
        if not isinstance(value, ARRAY) or not all(map(isinstance, value, repeat(str))):
            raise self.fault(f"{steps[0]} must list the names of properties, not {shown(value)}", *steps)
        return tuple(dict.fromkeys(value))

    def schema(self, keyword: str) -> Formula:
        return self.formula(self.given[keyword], keyword) if keyword in self.given else TRUE

    def schemas(self, keyword: str) -> list[Formula]:
        if keyword not in self.given:
            return []
        return [self.formula(part, keyword, at) for at, part in enumerate(self.get(keyword, list, []))]

    def members(self, keyword: str) -> dict[str, Any]:
        members = self.get(keyword, dict, {})
        for name in members:
            if not isinstance(name, str):
                raise self.fault(f"the key {name!r} must be a string", keyword)
        return members

    def schemas_by_name(self, keyword: str) -> dict[str, Formula]:
        formulas = {}
        for name, part in self.members(keyword).items():
            if (formula := self._subschema(part, self.scope)) is None:
                raise self._not_a_schema(part, keyword, name)
            formulas[name] = formula
        return formulas

    def formula(self, contents: object, *steps: str | int) -> Formula:
        formula = self._subschema(contents, self.scope)
        if formula is None:
            raise self._not_a_schema(contents, *steps)
        return formula

    def _not_a_schema(self, contents: object, *steps: str | int) -> Fault:
        return self.fault(f"a schema is an object or a boolean, not {shown(contents)}", *steps)


def exact(value: object) -> Number | None:
    """A JSON number as it was written: 0.1 is a tenth. None for anything else."""
    if isinstance(value, int):
        return None if isinstance(value, bool) or _is_huge(value) else int(value)
    if isinstance(value, float) and math.isfinite(value):
        value = Decimal(repr(float(value)))
    if not (isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) < _LARGEST_EXPONENT):
        return None
    numerator, denominator = value.as_integer_ratio()
    return numerator if denominator == 1 else Fraction(numerator, denominator)


def shown(value: object) -> str:
    if isinstance(value, dict | list):
        return _KINDS[dict if isinstance(value, dict) else list]
    text = "a huge number" if isinstance(value, int) and _is_huge(value) else repr(value)
    return text if len(text) < 60 else f"{text[:60]}..."


def _is_huge(number: int) -> bool:
    return number.bit_length() > 3.3 * _LARGEST_EXPONENT
