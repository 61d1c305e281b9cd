"""Arrays with `uniqueItems`, as `Members`: the engine takes each item that it has seen out of the rest."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING

from constrained.frontends.json_schema.algebra.arrays import ArrayShape
from constrained.frontends.json_schema.algebra.counts import tighter
from constrained.frontends.json_schema.algebra.formulas import FALSE, Formula, all_of, negate
from constrained.frontends.json_schema.algebra.values import Values
from constrained.frontends.json_schema.writing.numerals import canonical_numerals
from constrained.frontends.json_schema.writing.spelling import can_be_written, listed_strings
from constrained.grammar.nodes import (
    EMPTY,
    NOTHING,
    Extra,
    JsonString,
    Members,
    Node,
    Option,
    Slot,
    Text,
    choice,
)

if TYPE_CHECKING:
    from constrained.frontends.json_schema.writing import Writer

_MOST_COMPARED = 100


def distinct_items(writer: Writer, shape: ArrayShape, plain: Callable[[Writer, ArrayShape], Node]) -> Node:
    """`plain` writes the items of a shape whose items can't be equal."""
    if shape.prefix and _all_differ(writer, shape):
        return plain(writer, shape)
    members = _members(writer, shape)
    is_exact = not shape.prefix and all(wanted[1:] == (1, None, 0) for wanted in shape.contains)
    return members if is_exact else choice([members, plain(writer, replace(shape, most=1))])


def _all_differ(writer: Writer, shape: ArrayShape) -> bool:
    most = tighter(shape.most, len(shape.prefix) if shape.rest is FALSE else None)
    return (
        most is not None
        and most <= _MOST_COMPARED
        and _are_disjoint(writer, list(map(shape.item, range(most))))
    )


def _members(writer: Writer, shape: ArrayShape) -> Node:
    """Narrowed: every item fits all the positions, and every `contains` that has counts."""
    least, most = shape.least, shape.most
    if shape.rest is FALSE:
        item, most = all_of(*shape.prefix), tighter(most, len(shape.prefix))
    else:
        item = all_of(*shape.prefix, shape.rest)
    clauses: list[Formula] = []
    for wanted in shape.contains:
        if wanted[1:] == (1, None, 0):
            clauses.append(wanted.item)
        elif wanted.least == 0:
            item = all_of(item, negate(wanted.item))
        else:
            item = all_of(item, wanted.item)
            least, most = max(least, wanted.start + wanted.least), tighter(most, wanted.most)

    slots: list[Slot] = []
    extras: list[Extra] = []
    for piece, held in writer.algebra.cases(item, clauses) or ():
        options = (Option(EMPTY, tuple(number for number, each in enumerate(clauses) if each in held)),)
        values = writer.algebra.values(piece)
        once = [*map(Text, sorted(values.words)), *_containers(writer, values)]
        slots += [Slot(node, options) for node in once]
        extras += [Extra(keys, options, capacity) for keys, capacity in _scalars(writer, values) if capacity]
    return Members(tuple(slots), tuple(extras), writer.punctuation.comma, 0, least, most, len(clauses))


def _scalars(writer: Writer, values: Values) -> list[tuple[Node, int]]:
    """The strings and the numbers, each with how many there are."""
    numerals = canonical_numerals(values.numbers)
    found = [(numerals, writer.capacity(numerals))] if values.numbers else []
    if values.strings.language is NOTHING:
        texts = list(filter(can_be_written, values.strings.texts))
        return [*found, (listed_strings(texts), len(texts))]
    language = values.strings.as_language()
    return [*found, (JsonString(language), writer.capacity(language))]


def _containers(writer: Writer, values: Values) -> list[Node]:
    """Narrowed: one array or object of each shape, or only one at all if the shapes overlap."""
    found: list[Node] = []
    for each, whole in (
        ([Values(arrays=(shape,)) for shape in values.arrays], Values(arrays=values.arrays)),
        ([Values(objects=(shape,)) for shape in values.objects], Values(objects=values.objects)),
    ):
        are_apart = len(each) <= _MOST_COMPARED and _are_disjoint(writer, [*each])
        found += map(writer.node, each if are_apart else [whole])
    return found


def _are_disjoint(writer: Writer, sets: list[Formula]) -> bool:
    return all(writer.algebra.generous.is_empty(all_of(*pair)) for pair in combinations(sets, 2))
