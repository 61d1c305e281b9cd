"""Intersection, union and complement of sets in normal form, one JSON type at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from itertools import chain
from typing import TypeVar

from constrained.frontends.json_schema.algebra import numbers, objects, strings
from constrained.frontends.json_schema.algebra.arrays import ALL_ARRAYS, ArrayShape
from constrained.frontends.json_schema.algebra.numbers import ALL_NUMBERS
from constrained.frontends.json_schema.algebra.objects import ALL_OBJECTS, ObjectShape
from constrained.frontends.json_schema.algebra.strings import ALL_STRINGS, NO_STRINGS, Strings
from constrained.frontends.json_schema.algebra.values import ALL_LITERALS, ALL_VALUES, NO_VALUES, Values
from constrained.frontends.json_schema.work import WorkCounter
from constrained.grammar import queries
from constrained.grammar.nodes import ANY_TEXT, NOTHING, Intersection, Node, Terminal

_Part = TypeVar("_Part")
Shape = TypeVar("Shape", ArrayShape, ObjectShape)

_FEW_SHAPES = 32


class SetOperations:
    """`is_empty_shape` drops shapes from a result, since the intersection of unions multiplies them."""

    def __init__(
        self, work: WorkCounter, is_outer: bool, is_empty_shape: Callable[[ArrayShape | ObjectShape], bool]
    ) -> None:
        self.work = work
        self._is_outer = is_outer
        self._is_empty_shape = is_empty_shape
        self._recognizers: dict[Node, queries.Recognizer] = {}

    def intersect(self, one: Values, other: Values) -> Values:
        if one is ALL_VALUES or other is ALL_VALUES or one is other:
            return other if one is ALL_VALUES else one
        self.work.spend()
        return Values(
            one.literals and other.literals and one.literals & other.literals,  # No new set for none.
            _meet(one.numbers, other.numbers, ALL_NUMBERS, (), self._meet_numbers),
            _meet(one.strings, other.strings, ALL_STRINGS, NO_STRINGS, self._meet_strings),
            _meet(one.arrays, other.arrays, ALL_ARRAYS, (), self._meet_shapes),
            _meet(one.objects, other.objects, ALL_OBJECTS, (), self._meet_objects),
        )

    def _meet_numbers(self, ones: numbers.Numbers, others: numbers.Numbers) -> numbers.Numbers:
        self.work.spend((len(ones) + len(others)) // 4)
        intervals: dict[numbers.Interval, None] = {}
        for interval in numbers.intersect(ones, others):
            self.work.spend()
            intervals[interval] = None
        return tuple(intervals)

    def _meet_strings(self, one: Strings, other: Strings) -> Strings:
        self.work.spend(len(one.texts) // 32)
        return strings.intersect(one, other, self.matches)

    def _meet_objects(
        self, ones: tuple[ObjectShape, ...], others: tuple[ObjectShape, ...]
    ) -> tuple[ObjectShape, ...]:
        # Clauses can hide that two sets are disjoint, which is what an outer approximation must show.
        if not self._is_outer or len(ones) * len(others) > _FEW_SHAPES:
            ones, others = objects.merged(ones), objects.merged(others)
        return self._meet_shapes(ones, others)

    def _meet_shapes(self, ones: tuple[Shape, ...], others: tuple[Shape, ...]) -> tuple[Shape, ...]:
        shapes = []
        for one in ones:
            for other in others:
                self.work.spend(1 + (one.size() + other.size()) // 16)
                shapes.append(one if one is other else one.meet(other))
        if len(shapes) == 1:
            return tuple(shapes)
        return tuple(shape for shape in shapes if not self._is_empty_shape(shape))

    def unite(self, sets: list[Values]) -> Values:
        return Values(
            frozenset().union(*[each.literals for each in sets]),
            _join([each.numbers for each in sets], ALL_NUMBERS),
            strings.unite([each.strings for each in sets]),
            _join([each.arrays for each in sets], ALL_ARRAYS),
            _join([each.objects for each in sets], ALL_OBJECTS),
        )

    def complement(self, own: Values) -> Values:
        """Only for the set that one schema's own keywords allow, whose shapes have no clauses."""
        arrays = (tuple(shape.violations(with_duplicates=self._is_outer)) for shape in own.arrays)
        objects = (tuple(shape.violations()) for shape in own.objects)
        return Values(
            ALL_LITERALS - own.literals,
            numbers.complement(own.numbers) if own.numbers else ALL_NUMBERS,
            strings.complement(own.strings),
            reduce(self._meet_shapes, arrays) if own.arrays else ALL_ARRAYS,
            reduce(self._meet_objects, objects) if own.objects else ALL_OBJECTS,
        )

    def pruned(self, values: Values) -> Values:
        """The set without its provably empty parts; `NO_VALUES` if nothing is left."""
        kept = replace(
            values,
            strings=NO_STRINGS if self.has_no_strings(values.strings) else values.strings,
            arrays=tuple(shape for shape in values.arrays if not self._is_empty_shape(shape)),
            objects=tuple(shape for shape in values.objects if not self._is_empty_shape(shape)),
        )
        is_left = (
            kept.literals or kept.numbers or kept.strings is not NO_STRINGS or kept.arrays or kept.objects
        )
        return kept if is_left else NO_VALUES

    def has_no_strings(self, found: Strings) -> bool:
        if found.texts or not isinstance(found.language, Intersection):
            return found is NO_STRINGS
        self.work.spend(10)
        return queries.is_empty(found.language, self.work.limits)

    def matches(self, language: Node, text: str) -> bool:
        if language is ANY_TEXT or language is NOTHING:
            return language is ANY_TEXT
        if language not in self._recognizers:
            self._recognizers[language] = queries.Recognizer(Terminal(language), self.work.limits)
        return self._recognizers[language].matches(text)


def _meet(
    one: _Part, other: _Part, full: _Part, empty: _Part, meet: Callable[[_Part, _Part], _Part]
) -> _Part:
    """The intersection of two parts of one JSON type. `meet` is called unless the result is trivial."""
    if one is empty or other is full or one is other:
        return one
    return other if other is empty or one is full else meet(one, other)


def _join(unions: list[tuple[_Part, ...]], full: tuple[_Part, ...]) -> tuple[_Part, ...]:
    return full if full in unions else tuple(dict.fromkeys(chain.from_iterable(unions)))
