"""Arrays with `uniqueItems`, as `Members`: the engine excludes each item that was already written."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING

from constrained.frontends.json_schema.algebra.arrays import ArrayShape, Contains
from constrained.frontends.json_schema.algebra.counts import tighter
from constrained.frontends.json_schema.algebra.formulas import FALSE, all_of, negate
from constrained.frontends.json_schema.writing.canonical import Canonical
from constrained.grammar.nodes import EMPTY, Extra, Members, Node, Option, Slot, Text, choice

if TYPE_CHECKING:
    from constrained.frontends.json_schema.writing.writer import Writer

_MOST_COMPARED = 100


def distinct_items(writer: Writer, shape: ArrayShape, plain: Callable[[Writer, ArrayShape], Node]) -> Node:
    """`plain` writes items without a check for duplicates, for shapes in which there can be none."""
    if shape.prefix and _all_differ(writer, shape):
        return plain(writer, shape)
    alike = _with_items_alike(shape)
    item = writer.algebra.values(alike.rest)
    is_exact = not (shape.prefix or item.arrays or item.objects) and alike.contains == shape.contains
    members = writer.distinct(alike)
    return members if is_exact else choice([members, plain(writer, replace(shape, most=1))])


def _all_differ(writer: Writer, shape: ArrayShape) -> bool:
    most = tighter(shape.most, len(shape.prefix) if shape.rest is FALSE else None)
    if most is None or most > _MOST_COMPARED:
        return False
    pairs = combinations(map(shape.item, range(most)), 2)
    return all(writer.algebra.outer.is_empty(all_of(*pair)) for pair in pairs)


def _with_items_alike(shape: ArrayShape) -> ArrayShape:
    """Narrowed: every item fits all the positions, and every `contains` that has counts."""
    least, most = shape.least, shape.most
    if shape.rest is FALSE:
        item, most = all_of(*shape.prefix), tighter(most, len(shape.prefix))
    else:
        item = all_of(*shape.prefix, shape.rest)
    somewhere = []
    for wanted in shape.contains:
        if wanted == Contains(wanted.item):
            somewhere.append(wanted)
        elif wanted.least == 0:
            item = all_of(item, negate(wanted.item))
        else:
            item = all_of(item, wanted.item)
            least, most = max(least, wanted.start + wanted.least), tighter(most, wanted.most)
    return ArrayShape((), item, least, most, tuple(somewhere), unique=True)


def distinct_json(writer: Writer, shape: ArrayShape) -> Node:
    canonical, clauses = Canonical(writer), [wanted.item for wanted in shape.contains]
    slots: list[Slot] = []
    extras: list[Extra] = []
    for piece, held in writer.algebra.partition(shape.rest, clauses) or ():
        options = (Option(EMPTY, tuple(number for number, each in enumerate(clauses) if each in held)),)
        values = writer.algebra.values(piece)
        slots += [Slot(Text(literal), options) for literal in sorted(values.literals)]
        kinds = canonical.numbers(values), canonical.strings(values), canonical.containers(values)
        extras += [Extra(node, options, size) for node, size in kinds if size]
    comma = writer.punctuation.comma
    return Members(tuple(slots), tuple(extras), comma, 0, shape.least, shape.most, len(clauses))
