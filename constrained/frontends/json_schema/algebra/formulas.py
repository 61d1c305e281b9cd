"""Sets of JSON values as boolean formulas, which cost nothing until their values are asked for.

Combinations are equal if their parts are, so a recursive schema leads back to formulas already met.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any


class Formula:
    __slots__ = ()


class Subschema(Formula):
    """A part of a schema, which is read when it is first needed.

    `definition` is its formula, or a function that makes the formula from the contents and the context.
    """

    __slots__ = ("_context", "_definition", "contents")

    def __init__(
        self, contents: object, context: object, definition: Formula | Callable[[Any, Any], Formula]
    ) -> None:
        self.contents = contents
        self._context = context
        self._definition = definition

    def definition(self) -> Formula:
        if not isinstance(self._definition, Formula):
            self._definition = self._definition(self.contents, self._context)
        return self._definition

    def close(self) -> None:
        """Drop the definition, which may lead back here. The subschema can't be used afterwards."""
        del self._definition


class _Combination(Formula):
    __slots__ = ("_members", "parts")

    def __init__(self, parts: Iterable[Formula]) -> None:
        self.parts = tuple(parts)  # Their order decides that of an object's keys.
        self._members = frozenset(self.parts)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other._members == self._members

    def __hash__(self) -> int:
        return hash(self._members)


class AllOf(_Combination):
    __slots__ = ()


class AnyOf(_Combination):
    __slots__ = ()


@dataclass(slots=True, eq=False)
class OneOf(Formula):
    parts: tuple[Formula, ...]


@dataclass(slots=True, frozen=True)
class Not(Formula):
    body: Formula


@dataclass(slots=True, frozen=True)
class Approximation(Formula):
    """A set that is not known exactly. It contains `inner` and is contained in `outer`."""

    inner: Formula
    outer: Formula


TRUE: Formula = AllOf(())
FALSE: Formula = AnyOf(())


def all_of(*parts: Formula) -> Formula:
    return _combine(AllOf, parts, neutral=TRUE, absorbing=FALSE)


def any_of(*parts: Formula) -> Formula:
    return _combine(AnyOf, parts, neutral=FALSE, absorbing=TRUE)


def negate(formula: Formula) -> Formula:
    match formula:
        case Not():
            return formula.body
        case AllOf():
            return any_of(*map(negate, formula.parts))
        case AnyOf():
            return all_of(*map(negate, formula.parts))
        case Approximation():
            return Approximation(negate(formula.outer), negate(formula.inner))
    return Not(formula)


def conditional(condition: Formula, then: Formula, otherwise: Formula = TRUE) -> Formula:
    if then is TRUE and otherwise is TRUE:
        return TRUE
    return any_of(all_of(condition, then), all_of(negate(condition), otherwise))


def _combine(
    kind: type[_Combination], parts: tuple[Formula, ...], neutral: Formula, absorbing: Formula
) -> Formula:
    if len(parts) < 2:
        return parts[0] if parts else neutral
    flat: dict[Formula, None] = {}
    for part in parts:
        if part is absorbing:
            return absorbing
        if type(part) is not kind:
            flat[part] = None
        elif part is not neutral:
            flat |= dict.fromkeys(part.parts)
    if len(flat) < 2:
        return next(iter(flat), neutral)
    for part in flat:
        if type(part) is Not and part.body in flat:
            return absorbing
    return kind(flat)
