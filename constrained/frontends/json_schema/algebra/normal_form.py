"""Evaluates formulas to their normal form, `Values`, and tests them for emptiness.

A normal form goes one level deep: the items and members in it are formulas again, so recursion costs
nothing until it is followed. Negation is pushed down to one schema's own keywords before anything is
narrowed, since the complement of a narrowed set would hold invalid values.

A probe is an emptiness test of bounded depth. It is sound but not complete: True proves a set empty, and
False means only that no proof was found.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from functools import partial, reduce

from constrained.errors import LimitError
from constrained.frontends.json_schema.algebra.arrays import ALL_ARRAYS, ArrayShape
from constrained.frontends.json_schema.algebra.formulas import (
    FALSE,
    TRUE,
    AllOf,
    AnyOf,
    Approximation,
    Formula,
    Not,
    OneOf,
    Subschema,
    all_of,
    negate,
)
from constrained.frontends.json_schema.algebra.numbers import ALL_NUMBERS
from constrained.frontends.json_schema.algebra.objects import ALL_OBJECTS, ObjectShape
from constrained.frontends.json_schema.algebra.operations import SetOperations, Shape
from constrained.frontends.json_schema.algebra.strings import ALL_STRINGS, NO_STRINGS
from constrained.frontends.json_schema.algebra.values import ALL_VALUES, NO_VALUES, Values
from constrained.frontends.json_schema.faults import Fault
from constrained.frontends.json_schema.work import WorkCounter
from constrained.grammar.deadline import check_deadline

_PROBE_DEPTH = 3
"""How many levels of items and members a probe descends."""
_MOST_PROBES = 10
"""How deep probes may nest: a probe needs normal forms, and computing those starts further probes."""
_CONSTANTS = {TRUE: ALL_VALUES, FALSE: NO_VALUES}


class _ProbeCycle(Exception):
    """A probe needs the normal form whose computation started that probe."""


class Algebra:
    """Computes and memoizes normal forms.

    Some sets, such as those of `format`, are not known exactly. A normal form then holds only valid values
    (an inner approximation) or, with `is_outer`, at least all the valid ones (an outer approximation).
    """

    def __init__(self, work: WorkCounter, is_outer: bool = False) -> None:
        self.work = work
        self._is_outer = is_outer
        self._known: dict[Formula, Values] = dict(_CONSTANTS)
        self._emptiness: dict[tuple[Formula, int], bool] = {}
        self._outer: Algebra | None = None
        algebra = weakref.proxy(self)  # A reference cycle would keep every normal form until a collection.
        self._sets = SetOperations(work, is_outer, lambda shape: algebra._is_empty_shape(shape))
        self._open: dict[Formula, int] = {}
        """The formulas being evaluated, each with the nesting depth of probes at its start."""
        self._probes = 0
        self._open_before_probe = 0

    def values(self, formula: Formula) -> Values:
        own = formula.definition() if type(formula) is Subschema else formula
        if type(own) is Values:
            return own
        known = self._known.get(formula)
        if known is None:
            known = self._known[formula] = self._compute(formula)
        return known

    def is_empty(self, formula: Formula, depth: int = _PROBE_DEPTH) -> bool:
        """A probe: True only if the set is provably empty."""
        if formula is FALSE or formula is TRUE or not depth or self._probes > _MOST_PROBES:
            return formula is FALSE
        known = self._emptiness.get((formula, depth))
        if known is None:
            saved, self._open_before_probe = self._open_before_probe, len(self._open)
            self._probes += 1
            try:
                known = self._emptiness[formula, depth] = self._are_empty_values(self.values(formula), depth)
            except _ProbeCycle:
                return False
            finally:
                self._probes -= 1
                self._open_before_probe = saved
        return known

    def holds(self, formula: Formula, text: str) -> bool:
        """Whether the string `text` is in the set."""
        found = self.values(formula).strings
        return text in found.texts or self._sets.matches(found.language, text)

    def partition(
        self, whole: Formula, conditions: Iterable[Formula], most: int | None = None
    ) -> list[tuple[Formula, frozenset[Formula]]] | None:
        """Split a set by each condition. Each piece comes with those that hold in it; None if over `most`."""
        pieces = [(whole, frozenset[Formula]())]
        for condition in conditions:
            self.work.spend(len(pieces))
            finer = []
            for piece, held in pieces:
                for side, now_held in ((condition, held | {condition}), (negate(condition), held)):
                    part = all_of(piece, side)
                    if part not in self._known:  # Reuses the piece's normal form.
                        self._known[part] = self._sets.intersect(self.values(piece), self.values(side))
                    if not self.is_empty(part):
                        finer.append((part, now_held))
            pieces = finer
            if most is not None and len(pieces) > most:
                return None
        return pieces

    def are_disjoint(self, one: Shape, other: Shape) -> bool:
        """True only if the shapes provably have no value in common."""
        self.work.spend()
        return self._is_empty_shape(one.meet(other))

    @property
    def outer(self) -> Algebra:
        """The algebra of outer approximations, in which emptiness proves that no valid value exists."""
        if self._outer is None and not self._is_outer:
            self._outer = Algebra(self.work, is_outer=True)
        return self._outer or self

    def _compute(self, formula: Formula) -> Values:
        self.work.spend()
        match formula:
            case Subschema():
                return self._enter(formula, formula, formula.definition())
            case AllOf():
                return reduce(self._sets.intersect, map(self.values, formula.parts))
            case AnyOf():
                return self._sets.unite([self.values(part) for part in formula.parts])
            case OneOf():
                return self._exactly_one(formula.parts)
            case Approximation():
                return self.values(formula.outer if self._is_outer else formula.inner)
            case Not(Subschema() as body):
                return self._enter(formula, body, negate(body.definition()))
            case Not(OneOf() as body):
                return self._none_or_several(body.parts)
            case Not(Values() as body):
                return self._sets.complement(body)
        raise AssertionError(formula)

    def _enter(self, formula: Formula, subschema: Subschema, definition: Formula) -> Values:
        if type(definition) is Values:
            return definition
        if formula in self._open:
            if self._open[formula] < self._probes:
                raise _ProbeCycle
            raise Fault("the schema refers to itself without going into a member or item", subschema.contents)
        if len(self._open) - self._open_before_probe >= self.work.limits.nesting:
            raise LimitError("the schema's combinators and references nest too deeply", limit="nesting")
        self._open[formula] = self._probes
        try:
            return self.values(definition)
        finally:
            del self._open[formula]

    def _exactly_one(self, parts: tuple[Formula, ...]) -> Values:
        branches = [self.values(part) for part in parts]
        if not self._is_outer:
            for first, second, shared in self._overlaps(parts):
                branches[first] = self._without(branches[first], parts[second], shared)
                branches[second] = self._without(branches[second], parts[first], shared)
        return self._sets.unite(branches)

    def _none_or_several(self, parts: tuple[Formula, ...]) -> Values:
        if self._is_outer:
            return ALL_VALUES
        several = [all_of(parts[first], parts[second]) for first, second, _ in self._overlaps(parts)]
        return self._sets.unite([self.values(each) for each in (all_of(*map(negate, parts)), *several)])

    def _overlaps(self, parts: tuple[Formula, ...]) -> list[tuple[int, int, Values]]:
        """Each pair of parts that may have values in common, and at least those values."""
        outer = self.outer
        sets = [outer.values(part) for part in parts]
        found = []
        listed_so_far: set[object] | None = set()
        for second, later in enumerate(sets):
            # Long lists of titled constants are common, and need no pairwise comparison.
            listed = later.listed_scalars()
            if listed_so_far is not None and listed is not None and listed_so_far.isdisjoint(listed):
                listed_so_far.update(listed)
                continue
            listed_so_far = None
            for first, earlier in enumerate(sets[:second]):
                check_deadline()
                shared = outer._sets.pruned(outer._sets.intersect(earlier, later))
                if shared is not NO_VALUES:
                    found.append((first, second, shared))
        return found

    def _without(self, kept: Values, removed: Formula, shared: Values) -> Values:
        """`kept` minus `removed`. A JSON type that is absent from their overlap, `shared`, stays whole."""
        outside = self.values(negate(removed))
        allowed = Values(
            outside.literals,
            outside.numbers if shared.numbers else ALL_NUMBERS,
            outside.strings if shared.strings is not NO_STRINGS else ALL_STRINGS,
            outside.arrays if shared.arrays else ALL_ARRAYS,
            outside.objects if shared.objects else ALL_OBJECTS,
        )
        return self._sets.intersect(kept, allowed)

    def _are_empty_values(self, values: Values, depth: int) -> bool:
        if values.literals or values.numbers or not self._sets.has_no_strings(values.strings):
            return False
        shapes: tuple[ArrayShape | ObjectShape, ...] = (*values.arrays, *values.objects)
        return all(self._is_empty_shape(shape, depth) for shape in shapes)

    def _is_empty_shape(self, shape: ArrayShape | ObjectShape, depth: int = _PROBE_DEPTH) -> bool:
        is_empty = partial(self.is_empty, depth=depth - 1)
        if isinstance(shape, ArrayShape):
            return shape.is_empty(is_empty)
        self._probes += 1  # A rule's keys are a formula too, which may be under evaluation.
        try:
            return shape.is_empty(is_empty, self.holds)
        except _ProbeCycle:
            return False
        finally:
            self._probes -= 1
