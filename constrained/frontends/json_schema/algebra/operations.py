"""Intersection, union and complement of sets of JSON values.

A formula's normal form goes one level deep: the items and members in it are formulas again, so recursion
costs nothing until it is followed. Negation is pushed down to one schema's own keywords before anything
is narrowed or spelled, since the complement of a narrowed set would be too wide.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import chain
from typing import TypeVar

from constrained.errors import LimitError
from constrained.frontends.json_schema.algebra import numbers, objects, strings
from constrained.frontends.json_schema.algebra.arrays import ALL_ARRAYS, ArrayShape
from constrained.frontends.json_schema.algebra.formulas import (
    FALSE,
    TRUE,
    AllOf,
    AnyOf,
    Between,
    Formula,
    Not,
    OneOf,
    Subschema,
    all_of,
    negate,
)
from constrained.frontends.json_schema.algebra.numbers import ALL_NUMBERS
from constrained.frontends.json_schema.algebra.objects import ALL_OBJECTS, ObjectShape
from constrained.frontends.json_schema.algebra.strings import ALL_STRINGS, NO_STRINGS, Strings
from constrained.frontends.json_schema.algebra.values import ALL_VALUES, ALL_WORDS, NO_VALUES, Values
from constrained.frontends.json_schema.budget import Budget
from constrained.frontends.json_schema.faults import Fault
from constrained.grammar import queries
from constrained.grammar.deadline import check_deadline
from constrained.grammar.nodes import ANY_TEXT, NOTHING, Intersection, Node, Terminal

_Part = TypeVar("_Part")
_Shape = TypeVar("_Shape", ArrayShape, ObjectShape)

_FEW_SHAPES = 32
_PROBE_DEPTH = 3
"""How many levels of members are looked into, to find a set empty."""
_MOST_PROBES = 10
"""A probe needs normal forms, and those start probes of their own."""


class _StillOpen(Exception):
    """A probe has come back to a formula whose values it was started to help find."""


class Algebra:
    """Finds normal forms. They hold only valid values or, if `generous`, at least all the valid ones."""

    def __init__(self, budget: Budget, generous: bool = False) -> None:
        self.budget = budget
        self._generous = generous
        self._known: dict[Formula, Values] = {TRUE: ALL_VALUES, FALSE: NO_VALUES}
        self._emptiness: dict[tuple[Formula, int], bool] = {}
        self._recognizers: dict[Node, queries.Recognizer] = {}
        self._open: dict[Formula, int] = {}  # with the number of probes under way when each was opened
        self._probes = 0
        self._open_before_probe = 0

    def values(self, formula: Formula) -> Values:
        if type(formula) is Values:
            return formula
        known = self._known.get(formula)
        if known is None:
            known = self._known[formula] = self._compute(formula)
        return known

    def is_empty(self, formula: Formula, depth: int = _PROBE_DEPTH) -> bool:
        """True only where that is plain to see."""
        if formula is FALSE or formula is TRUE or not depth or self._probes > _MOST_PROBES:
            return formula is FALSE
        known = self._emptiness.get((formula, depth))
        if known is None:
            outer, self._open_before_probe = self._open_before_probe, len(self._open)
            self._probes += 1
            try:
                known = self._emptiness[formula, depth] = self._holds_nothing(self.values(formula), depth)
            except _StillOpen:
                return False
            finally:
                self._probes -= 1
                self._open_before_probe = outer
        return known

    def holds(self, formula: Formula, text: str) -> bool:
        found = self.values(formula).strings
        return text in found.texts or self._matches(found.language, text)

    def cases(
        self, whole: Formula, conditions: Iterable[Formula], most: int | None = None
    ) -> list[tuple[Formula, frozenset[Formula]]] | None:
        """Cut a set into pieces, each with the conditions that hold in it; None if there are too many."""
        pieces = [(whole, frozenset[Formula]())]
        for condition in conditions:
            self.budget.spend(len(pieces))
            finer = []
            for piece, held in pieces:
                for side, now_held in ((condition, held | {condition}), (negate(condition), held)):
                    part = all_of(piece, side)
                    if part not in self._known:  # One step from the piece, not many from its parts.
                        self._known[part] = self._intersect(self.values(piece), self.values(side))
                    if not self.is_empty(part):
                        finer.append((part, now_held))
            pieces = finer
            if most is not None and len(pieces) > most:
                return None
        return pieces

    def are_disjoint(self, one: _Shape, other: _Shape) -> bool:
        """True only where that is plain to see."""
        self.budget.spend()
        return self._is_empty_shape(one.meet(other), _PROBE_DEPTH)

    @cached_property
    def generous(self) -> Algebra:
        return self if self._generous else Algebra(self.budget, generous=True)

    def _compute(self, formula: Formula) -> Values:
        self.budget.spend()
        match formula:
            case Subschema():
                return self._enter(formula, formula, formula.definition())
            case AllOf():
                return reduce(self._intersect, map(self.values, formula.parts))
            case AnyOf():
                return self._unite([self.values(part) for part in formula.parts])
            case OneOf():
                return self._exactly_one(formula.parts)
            case Between():
                return self.values(formula.outer if self._generous else formula.inner)
            case Not(Subschema() as body):
                return self._enter(formula, body, negate(body.definition()))
            case Not(OneOf() as body):
                return self._none_or_several(body.parts)
            case Not(Values() as body):
                return self._complement(body)
        raise AssertionError(formula)

    def _enter(self, formula: Formula, subschema: Subschema, definition: Formula) -> Values:
        if type(definition) is Values:
            return definition
        if formula in self._open:
            if self._open[formula] < self._probes:
                raise _StillOpen
            raise Fault("the schema refers to itself without going into a member or item", subschema.contents)
        if len(self._open) - self._open_before_probe >= self.budget.limits.nesting:
            raise LimitError("the schema's combinators and references nest too deeply", limit="nesting")
        self._open[formula] = self._probes
        try:
            return self.values(definition)
        finally:
            del self._open[formula]

    def _intersect(self, one: Values, other: Values) -> Values:
        if one is ALL_VALUES or other is ALL_VALUES or one is other:
            return other if one is ALL_VALUES else one
        self.budget.spend()
        return Values(
            one.words & other.words,
            _meet(one.numbers, other.numbers, ALL_NUMBERS, (), self._meet_numbers),
            _meet(one.strings, other.strings, ALL_STRINGS, NO_STRINGS, self._meet_strings),
            _meet(one.arrays, other.arrays, ALL_ARRAYS, (), self._meet_shapes),
            _meet(one.objects, other.objects, ALL_OBJECTS, (), self._meet_objects),
        )

    def _meet_numbers(self, ones: numbers.Numbers, others: numbers.Numbers) -> numbers.Numbers:
        self.budget.spend((len(ones) + len(others)) // 4)
        spans: dict[numbers.Span, None] = {}
        for span in numbers.intersect(ones, others):
            self.budget.spend()
            spans[span] = None
        return tuple(spans)

    def _meet_strings(self, one: Strings, other: Strings) -> Strings:
        self.budget.spend(len(one.texts) // 32)
        return strings.intersect(one, other, self._matches)

    def _meet_objects(
        self, ones: tuple[ObjectShape, ...], others: tuple[ObjectShape, ...]
    ) -> tuple[ObjectShape, ...]:
        # Clauses can hide that two sets are disjoint, which is what a generous algebra is asked.
        if not self._generous or len(ones) * len(others) > _FEW_SHAPES:
            ones, others = objects.merged(ones), objects.merged(others)
        return self._meet_shapes(ones, others)

    def _meet_shapes(self, ones: tuple[_Shape, ...], others: tuple[_Shape, ...]) -> tuple[_Shape, ...]:
        shapes = []
        for one in ones:
            for other in others:
                self.budget.spend(1 + (one.size() + other.size()) // 16)
                shapes.append(one if one is other else one.meet(other))
        if len(shapes) == 1:
            return tuple(shapes)
        return tuple(shape for shape in shapes if not self._is_empty_shape(shape, _PROBE_DEPTH))

    def _unite(self, sets: list[Values]) -> Values:
        return Values(
            frozenset().union(*[each.words for each in sets]),
            _join([each.numbers for each in sets], ALL_NUMBERS),
            strings.unite([each.strings for each in sets]),
            _join([each.arrays for each in sets], ALL_ARRAYS),
            _join([each.objects for each in sets], ALL_OBJECTS),
        )

    def _complement(self, own: Values) -> Values:
        """Of what one schema's own keywords allow."""
        arrays = (tuple(shape.violations(with_duplicates=self._generous)) for shape in own.arrays)
        objects = (tuple(shape.violations()) for shape in own.objects)
        return Values(
            ALL_WORDS - own.words,
            numbers.complement(own.numbers) if own.numbers else ALL_NUMBERS,
            strings.complement(own.strings),
            reduce(self._meet_shapes, arrays) if own.arrays else ALL_ARRAYS,
            reduce(self._meet_objects, objects) if own.objects else ALL_OBJECTS,
        )

    def _exactly_one(self, parts: tuple[Formula, ...]) -> Values:
        branches = [self.values(part) for part in parts]
        if not self._generous:
            for first, second, shared in self._overlaps(parts):
                branches[first] = self._without(branches[first], parts[second], shared)
                branches[second] = self._without(branches[second], parts[first], shared)
        return self._unite(branches)

    def _none_or_several(self, parts: tuple[Formula, ...]) -> Values:
        if self._generous:
            return ALL_VALUES
        several = [all_of(parts[first], parts[second]) for first, second, _ in self._overlaps(parts)]
        return self._unite([self.values(each) for each in (all_of(*map(negate, parts)), *several)])

    def _overlaps(self, parts: tuple[Formula, ...]) -> list[tuple[int, int, Values]]:
        """Each pair of parts that may have values in common, and at least those values."""
        generous = self.generous
        sets = [generous.values(part) for part in parts]
        found = []
        listed_so_far: set[object] | None = set()
        for second, later in enumerate(sets):
            # Long lists of titled constants are common, and need no look at each pair.
            listed = later.listed_scalars()
            if listed_so_far is not None and listed is not None and listed_so_far.isdisjoint(listed):
                listed_so_far.update(listed)
                continue
            listed_so_far = None
            for first, earlier in enumerate(sets[:second]):
                check_deadline()
                shared = generous._pruned(generous._intersect(earlier, later))
                if shared is not NO_VALUES:
                    found.append((first, second, shared))
        return found

    def _without(self, kept: Values, removed: Formula, shared: Values) -> Values:
        """Types in which the two sets share nothing are spared the complement."""
        outside = self.values(negate(removed))
        spared = Values(
            outside.words,
            outside.numbers if shared.numbers else ALL_NUMBERS,
            outside.strings if shared.strings is not NO_STRINGS else ALL_STRINGS,
            outside.arrays if shared.arrays else ALL_ARRAYS,
            outside.objects if shared.objects else ALL_OBJECTS,
        )
        return self._intersect(kept, spared)

    def _pruned(self, values: Values) -> Values:
        kept = replace(
            values,
            strings=NO_STRINGS if self._has_no_strings(values.strings) else values.strings,
            arrays=tuple(shape for shape in values.arrays if not self._is_empty_shape(shape, _PROBE_DEPTH)),
            objects=tuple(shape for shape in values.objects if not self._is_empty_shape(shape, _PROBE_DEPTH)),
        )
        is_left = kept.words or kept.numbers or kept.strings is not NO_STRINGS or kept.arrays or kept.objects
        return kept if is_left else NO_VALUES

    def _holds_nothing(self, values: Values, depth: int) -> bool:
        if values.words or values.numbers or not self._has_no_strings(values.strings):
            return False
        shapes: tuple[ArrayShape | ObjectShape, ...] = (*values.arrays, *values.objects)
        return all(self._is_empty_shape(shape, depth) for shape in shapes)

    def _is_empty_shape(self, shape: ArrayShape | ObjectShape, depth: int) -> bool:
        is_empty = partial(self.is_empty, depth=depth - 1)
        if isinstance(shape, ArrayShape):
            return shape.is_empty(is_empty)
        self._probes += 1  # A rule's keys are a formula too, and may be one that is still open.
        try:
            return shape.is_empty(is_empty, self.holds)
        except _StillOpen:
            return False
        finally:
            self._probes -= 1

    def _has_no_strings(self, found: Strings) -> bool:
        if found.texts or not isinstance(found.language, Intersection):
            return found is NO_STRINGS
        self.budget.spend(10)
        return queries.is_empty(found.language, self.budget.limits)

    def _matches(self, language: Node, text: str) -> bool:
        if language is ANY_TEXT or language is NOTHING:
            return language is ANY_TEXT
        if language not in self._recognizers:
            self._recognizers[language] = queries.Recognizer(Terminal(language), self.budget.limits)
        return self._recognizers[language].matches(text)


def _meet(
    one: _Part, other: _Part, full: _Part, empty: _Part, meet: Callable[[_Part, _Part], _Part]
) -> _Part:
    if one is empty or other is full or one is other:
        return one
    return other if other is empty or one is full else meet(one, other)


def _join(unions: list[tuple[_Part, ...]], full: tuple[_Part, ...]) -> tuple[_Part, ...]:
    return full if full in unions else tuple(dict.fromkeys(chain.from_iterable(unions)))
