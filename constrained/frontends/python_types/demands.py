"""Pushes demands, the requirements that are stated outside a value's own core schema, down into it.

A constraint that follows a validator, or sits on a union, reaches pydantic as a Python function
around the schema. A dict or a set makes demands of its keys or items too. All of them are written
into copies of the innermost schemas, where the code for each kind of value finds them.
"""

import math
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

from constrained.errors import SchemaError
from constrained.frontends.decimals import common_multiple
from constrained.frontends.python_types.marks import Core, NoJsonForm

KEY = "constrained_key"
"""The value is an object's key, so it is written as a string."""
HASHABLE = "constrained_hashable"
DISTINCT = "constrained_distinct"
"""Different JSON values must give different Python values."""
_CONVERTED = "constrained_converted"
"""A user's validator comes between the value and its constraints, and may change its type."""

BOUNDS = ("ge", "gt", "le", "lt")
_LOWER = ("ge", "gt", "min_length")
_UPPER = ("le", "lt", "max_length", "max_digits", "decimal_places")
CONSTRAINTS = (*_LOWER, *_UPPER, "multiple_of")
_ORDERED = {"int", "float", "decimal", "fraction", "date", "time", "datetime", "timedelta"}
_UNORDERED = {"str", "bytes", "uuid", "url", "complex", "list", "tuple", "deque", "set", "frozenset", "dict"}

_INNER = ("schema", "json_schema", "lax_schema", "strict_schema", "json_schema_input_schema")
_FUNCTIONS = {"function-after", "function-before", "function-wrap", "function-plain"}
_WRAPPERS = _FUNCTIONS | {
    "custom-error",
    "default",
    "json-or-python",
    "lax-or-strict",
    "missing-sentinel",
    "nullable",
}


def wrapped_constraints(core: Core) -> dict[str, Any]:
    """The constraints that a schema checks, if it is one of the functions that pydantic wraps around."""
    function = core["function"]["function"] if core["type"] == "function-after" else None
    if isinstance(function, partial) and getattr(function.func, "__module__", "").startswith("pydantic."):
        return {name: value for name, value in function.keywords.items() if name in CONSTRAINTS}
    return {}


def require_enforceable(core: Core) -> None:
    """pydantic takes any constraint on any type, but masks know bounds only of numbers and times."""
    # An IP address type supplies its own JSON Schema, so a demand on it would be ignored.
    for name, bound in wrapped_constraints(core).items():
        if type(bound).__module__ == "ipaddress":
            raise NoJsonForm(f"{name}={bound!r} cannot be enforced on an address")
    kind = core["type"]
    if core.get(_CONVERTED) or not (kind in _ORDERED or kind in _UNORDERED):
        return
    for name in ("min_length", "max_length") if kind in _ORDERED else (*BOUNDS, "multiple_of"):
        if name in core:
            raise NoJsonForm(f"{name}={core[name]!r} cannot be enforced on this {kind}")


def demand(core: Core, demands: Core, definitions: dict[str, Core]) -> dict[str, Any]:
    """A copy of a core schema that also meets the demands. It may add to the definitions."""

    def down(inner: Core, demands: Core = demands) -> dict[str, Any]:
        return demand(inner, demands, definitions)

    kind = core["type"]
    # Other places refer to the original, so the copy drops its `ref`.
    copy = {name: value for name, value in core.items() if name != "ref"}
    if kind == "definition-ref" and (name := core["schema_ref"]) in definitions:
        # A definition of its own, so that recursion comes back to it. pydantic shows nothing after the colon.
        copy["schema_ref"] = variant = f"{name}-{repr(sorted(demands.items())).encode().hex()}"
        if variant not in definitions:
            definitions[variant] = definitions[name]  # A placeholder that ends the recursion.
            definitions[variant] = down(definitions[name]) | {"ref": variant}
        return copy
    if kind in _FUNCTIONS:  # A function may well turn a list into a tuple.
        demands = {name: value for name, value in demands.items() if name != HASHABLE}
        if kind != "function-before" and _is_user_code(core["function"]["function"]):
            demands[_CONVERTED] = True
    if kind in _WRAPPERS or core.get("root_model"):
        copy |= {name: down(core[name], demands) for name in _INNER if name in core}
    elif kind == "union":
        copy["choices"] = [down(each[0] if isinstance(each, tuple) else each) for each in core["choices"]]
        copy[HASHABLE] = core.get(HASHABLE) or demands.get(HASHABLE)
    elif kind == "tagged-union":
        copy["choices"] = {tag: down(each) for tag, each in core["choices"].items()}
    elif kind == "chain":
        copy["steps"] = [down(core["steps"][0]), *core["steps"][1:]]
    else:
        copy |= {name: _tighter(name, core.get(name), value) for name, value in demands.items()}
    return copy


def integer_bounds(
    core: Core, position: Callable[[Any], Fraction | int], first: int, last: int
) -> tuple[int, int]:
    """A schema's bounds as inclusive integers within `first` to `last`.

    `position` gives a bound in the type's smallest unit: days, microseconds or the last decimal place.
    """
    if "ge" in core:
        first = max(first, math.ceil(position(core["ge"])))
    if "gt" in core:
        first = max(first, math.floor(position(core["gt"])) + 1)
    if "le" in core:
        last = min(last, math.floor(position(core["le"])))
    if "lt" in core:
        last = min(last, math.ceil(position(core["lt"])) - 1)
    return first, last


def exact(number: Any) -> Fraction:
    """A number as it was written: 0.1 is a tenth."""
    return Fraction(repr(number) if isinstance(number, float) else number)


def _is_user_code(function: Any) -> bool:
    module = getattr(getattr(function, "func", function), "__module__", None) or ""
    return module.partition(".")[0] != "pydantic"


def _tighter(name: str, old: Any, new: Any) -> Any:
    if old is None or old == new:
        return new
    try:
        if name != "multiple_of":
            return max(old, new) if name in _LOWER else min(old, new)
        common = common_multiple(exact(old), exact(new))
    except TypeError:
        raise SchemaError(f"{name}={old!r} and {name}={new!r} cannot be combined") from None
    return Decimal(common.numerator) / common.denominator
