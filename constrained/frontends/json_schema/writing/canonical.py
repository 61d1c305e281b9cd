"""Values as regular languages in which each value has one spelling, apart from whitespace and escapes.

The engine can compare such items by their texts, which is what `uniqueItems` needs. So here objects have
only the keys that they name, in order, and values that are not regular, such as deep nesting, are left out.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from constrained.frontends.json_schema.algebra.arrays import ArrayShape
from constrained.frontends.json_schema.algebra.counts import exceeds, tighter
from constrained.frontends.json_schema.algebra.formulas import Formula
from constrained.frontends.json_schema.algebra.objects import ObjectShape
from constrained.frontends.json_schema.algebra.values import ALL_VALUES, Values
from constrained.frontends.json_schema.writing.numerals import canonical_numerals
from constrained.frontends.json_schema.writing.spelling import can_be_written, listed_string, listed_strings
from constrained.grammar import nodes
from constrained.grammar.nodes import EMPTY, NOTHING, JsonString, Node, Text

if TYPE_CHECKING:
    from constrained.frontends.json_schema.writing.writer import Writer

_Shape = TypeVar("_Shape", ArrayShape, ObjectShape)

MOST_DISTINCT = 1_000_000
_MOST_LEVELS = 4
_MOST_PARTS = 100


class Counted(NamedTuple):
    node: Node
    size: int
    """A lower bound on the number of values that the node matches; 0 only if there are none."""


_NONE = Counted(NOTHING, 0)
_BLANK = Counted(EMPTY, 1)


class Canonical:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._known = writer.canonical_values

    def numbers(self, values: Values) -> Counted:
        node = canonical_numerals(values.numbers)
        return Counted(node, self._writer.capacity(node)) if values.numbers else _NONE

    def strings(self, values: Values) -> Counted:
        strings = self._writer.writable(values.strings)
        if strings.language is NOTHING:
            texts = list(filter(can_be_written, strings.texts))
            return Counted(listed_strings(texts), len(texts))
        language = strings.as_language()
        return Counted(JsonString(language), self._writer.capacity(language))

    def containers(self, values: Values, levels: int = _MOST_LEVELS) -> Counted:
        arrays = [self._array(shape, levels - 1) for shape in self._disjoint(values.arrays)]
        return _choice(arrays + [self._object(shape, levels - 1) for shape in self._disjoint(values.objects)])

    def _value(self, formula: Formula, levels: int) -> Counted:
        values = self._writer.algebra.values(formula)
        levels = min(levels, 1) if values is ALL_VALUES else levels
        if (values, levels) not in self._known:
            found = [Counted(Text(literal), 1) for literal in sorted(values.literals)]
            found += self.numbers(values), self.strings(values)
            self._known[values, levels] = _choice(
                [*found, self.containers(values, levels) if levels else _NONE]
            )
        return self._known[values, levels]

    def _disjoint(self, shapes: tuple[_Shape, ...]) -> list[_Shape]:
        """Keeps pairwise disjoint shapes, since a value that fits two could have two spellings."""
        kept: list[_Shape] = []
        for shape in shapes[:_MOST_PARTS]:
            if all(self._writer.algebra.outer.are_disjoint(shape, other) for other in kept):
                kept.append(shape)
        return kept

    def _array(self, shape: ArrayShape, levels: int) -> Counted:
        marks = self._writer.punctuation
        least, most = shape.least, tighter(shape.most, 1 if shape.unique else None)
        listed = max(len(shape.prefix), 1)
        if shape.contains or exceeds(least, most) or listed > _MOST_PARTS:
            return _NONE
        if most is not None and most <= listed:
            listed, rest = most, _BLANK
        else:
            item = _sequence(Counted(marks.comma, 1), self._value(shape.rest, levels))
            rest = _repeat(item, max(least - listed, 0), None if most is None else most - listed)
        for index in reversed(range(listed)):
            rest = _sequence(
                Counted(marks.comma, 1) if index else _BLANK, self._value(shape.item(index), levels), rest
            )
            rest = rest if index < least else _choice([_BLANK, rest])
        return _sequence(Counted(marks.open_array, 1), rest, Counted(marks.close_array, 1))

    def _object(self, shape: ObjectShape, levels: int) -> Counted:
        marks = self._writer.punctuation
        names = list(dict.fromkeys([*shape.order, *shape.properties, *shape.required]))
        if (
            shape.clauses
            or shape.least > len(shape.required)
            or exceeds(len(names), tighter(shape.most, _MOST_PARTS))
        ):
            return _NONE
        first = later = _BLANK  # The members from here on, with none before them and with some.
        for name in reversed(names):
            key = Counted(nodes.sequence(listed_string(name), marks.colon), int(can_be_written(name)))
            member = _sequence(key, self._value(shape.value(name, self._writer.algebra.holds), levels))
            first = _choice([_sequence(member, later), _NONE if name in shape.required else first])
            later = _sequence(
                _repeat(_sequence(Counted(marks.comma, 1), member), int(name in shape.required), 1), later
            )
        return _sequence(Counted(marks.open_object, 1), first, Counted(marks.close_object, 1))


def _sequence(*parts: Counted) -> Counted:
    size = 1
    for part in parts:
        size = min(size * part.size, MOST_DISTINCT)
    return Counted(nodes.sequence(*(part.node for part in parts)), size) if size else _NONE


def _choice(parts: Iterable[Counted]) -> Counted:
    kept = [part for part in parts if part.size]
    return Counted(
        nodes.choice(part.node for part in kept), min(sum(part.size for part in kept), MOST_DISTINCT)
    )


def _repeat(part: Counted, least: int, most: int | None) -> Counted:
    if not part.size:
        return _NONE if least else _BLANK
    enough = MOST_DISTINCT.bit_length()
    if most is None or (part.size > 1 and most > enough):
        size = MOST_DISTINCT
    else:
        size = (
            sum(part.size**count for count in range(least, most + 1)) if part.size > 1 else most - least + 1
        )
    return Counted(nodes.repeat(part.node, least, most), min(size, MOST_DISTINCT))
