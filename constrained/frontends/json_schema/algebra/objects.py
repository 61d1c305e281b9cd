"""Sets of objects: unions of shapes, whose values are formulas.

A shape is a conjunction: constraints on all members, and clauses. As in conjunctive normal form, a clause
is a disjunction, such as "`a` is absent or `b` is present". So the complement of a shape without clauses is
one clause, and twenty dependencies are twenty clauses, where a union of shapes would need 2**20.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from constrained.frontends.json_schema.algebra.counts import exceeds, tighter
from constrained.frontends.json_schema.algebra.formulas import FALSE, TRUE, Formula, all_of, any_of, negate

Holds = Callable[[Formula, str], bool]
"""Whether a formula holds for a string."""

_Item = TypeVar("_Item")
_MOST_MERGED_CLAUSES = 64


class Keys(NamedTuple):
    """The keys for which `inside` holds and none of `outside` does, except the `names`."""

    inside: Formula = TRUE
    outside: tuple[Formula, ...] = ()
    names: frozenset[str] = frozenset()

    # Where a format is approximated, `include` and `exclude` can both be false for one key.

    def include(self, key: str, holds: Holds) -> bool:
        if key in self.names or not holds(self.inside, key):
            return False
        return all(holds(negate(other), key) for other in self.outside)

    def exclude(self, key: str, holds: Holds) -> bool:
        if key in self.names or any(holds(other, key) for other in self.outside):
            return True
        return self.inside is not TRUE and holds(negate(self.inside), key)


class KeyRule(NamedTuple):
    keys: Keys
    value: Formula


@dataclass(slots=True, eq=False)
class Clause:
    """A key is `absent`, or is `present` with such a value, or `some` key and its value fit a rule."""

    absent: frozenset[str] = frozenset()
    present: Mapping[str, Formula] = field(default_factory=dict)
    some: tuple[KeyRule, ...] = ()

    def either(self, other: Clause) -> Clause:
        present = {**self.present, **other.present}
        for key in self.present.keys() & other.present.keys():
            present[key] = any_of(self.present[key], other.present[key])
        return Clause(self.absent | other.absent, present, self.some + other.some)

    def is_always_true(self) -> bool:
        return any(self.present.get(key) is TRUE for key in self.absent)


@dataclass(slots=True, eq=False)
class ObjectShape:
    properties: Mapping[str, Formula] = field(default_factory=dict)
    order: tuple[str, ...] = ()
    """The properties that a schema lists, and so puts in an order."""
    required: tuple[str, ...] = ()
    rules: tuple[KeyRule, ...] = ()
    least: int = 0
    most: int | None = None
    clauses: tuple[Clause, ...] = ()

    def size(self) -> int:
        return len(self.properties) + len(self.clauses)

    def value(self, key: str, holds: Holds) -> Formula:
        value = self.properties.get(key, TRUE)
        for keys, ruled in self.rules:
            if not keys.exclude(key, holds):
                value = all_of(value, ruled)
        return value

    def meet(self, other: ObjectShape) -> ObjectShape:
        properties = {**self.properties, **other.properties}
        for key in self.properties.keys() & other.properties.keys():
            properties[key] = all_of(self.properties[key], other.properties[key])
        return ObjectShape(
            properties,
            _joined(self.order, other.order),
            _joined(self.required, other.required),
            _joined(self.rules, other.rules),
            max(self.least, other.least),
            tighter(self.most, other.most),
            _joined(self.clauses, other.clauses),
        )

    def violations(self) -> list[ObjectShape]:
        """The complement, as a union of shapes. This shape must have no clauses."""
        clause = Clause(
            frozenset(self.required),
            {key: negate(value) for key, value in self.properties.items() if value is not TRUE},
            tuple(KeyRule(keys, negate(value)) for keys, value in self.rules),
        )
        found = [_shape_of([clause])] if clause.absent or clause.present or clause.some else []
        if self.least:
            found.append(ObjectShape(most=self.least - 1))
        if self.most is not None:
            found.append(ObjectShape(least=self.most + 1))
        return found

    def is_empty(self, is_empty: Callable[[Formula], bool], holds: Holds) -> bool:
        """True only if the shape is provably empty."""
        if exceeds(max(self.least, len(self.required)), self.most):
            return True
        if any(is_empty(self.value(key, holds)) for key in self.required):
            return True
        return any(
            not clause.some
            and clause.absent.issubset(self.required)
            and all(is_empty(all_of(self.value(key, holds), value)) for key, value in clause.present.items())
            for clause in self.clauses
        )

    def as_clauses(self) -> list[Clause] | None:
        if self.rules or self.least or self.most is not None:
            return None
        clauses = [Clause(present={key: self.properties.get(key, TRUE)}) for key in self.required]
        for key, value in self.properties.items():
            if value is not TRUE and key not in self.required:
                clauses.append(Clause(frozenset([key]), {} if value is FALSE else {key: value}))
        return [*clauses, *self.clauses]


ALL_OBJECTS = (ObjectShape(),)


def merged(shapes: tuple[ObjectShape, ...]) -> tuple[ObjectShape, ...]:
    """The same union as one shape, if that takes few clauses."""
    if len(shapes) < 2:
        return shapes
    clauses = [Clause()]
    for shape in shapes:
        own = shape.as_clauses()
        if own is None or len(clauses) * len(own) > max(_MOST_MERGED_CLAUSES, len(clauses) + len(own)):
            return shapes
        pairs = (one.either(other) for one in clauses for other in own)
        clauses = [clause for clause in pairs if not clause.is_always_true()]
    return (_shape_of(clauses, (key for shape in shapes for key in (*shape.properties, *shape.required))),)


def _shape_of(clauses: list[Clause], names: Iterable[str] = ()) -> ObjectShape:
    """The shape that meets all the clauses. A clause about a single key becomes a property."""
    properties = dict.fromkeys(names, TRUE)
    required: dict[str, None] = {}
    kept = []
    for clause in clauses:
        keys = clause.absent.union(clause.present)
        if clause.some or len(keys) != 1:
            kept.append(clause)
            continue
        (key,) = keys
        properties[key] = all_of(properties.get(key, TRUE), clause.present.get(key, FALSE))
        if not clause.absent:
            required[key] = None
    return ObjectShape(properties, required=tuple(required), clauses=tuple(kept))


def _joined(one: tuple[_Item, ...], other: tuple[_Item, ...]) -> tuple[_Item, ...]:
    return tuple(dict.fromkeys(one + other)) if one and other else one or other
