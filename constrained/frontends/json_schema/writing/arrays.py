"""An array's shape as a grammar: a list of items, or an automaton where `contains` has to count."""

from __future__ import annotations

from typing import TYPE_CHECKING

from constrained.frontends.json_schema.algebra.arrays import ArrayShape, Contains
from constrained.frontends.json_schema.algebra.counts import exceeds
from constrained.frontends.json_schema.writing.unique_items import distinct_items
from constrained.grammar.nodes import EMPTY, NOTHING, Node, Rule, choice, optional, repeat, sequence

if TYPE_CHECKING:
    from constrained.frontends.json_schema.writing.writer import Writer

_State = tuple[int, tuple[int, ...]]
"""How many items there are so far, and how many of them each `contains` has found."""


def array_node(writer: Writer, shape: ArrayShape) -> Node:
    if exceeds(shape.least, shape.most):
        return NOTHING
    if shape.unique and not exceeds(2, shape.most):
        inside = distinct_items(writer, shape, listed_items)
    else:
        inside = listed_items(writer, shape)
    return sequence(writer.punctuation.open_array, inside, writer.punctuation.close_array)


def listed_items(writer: Writer, shape: ArrayShape) -> Node:
    """The items and the commas between them, with no check for duplicates."""
    return _counted_items(writer, shape) if shape.contains else _items_from(writer, shape, 0)


def _items_from(writer: Writer, shape: ArrayShape, start: int) -> Node:
    comma, least, most = writer.punctuation.comma, shape.least, shape.most
    listed = max(len(shape.prefix), start, 1)
    if exceeds(least, most):
        return NOTHING
    rest: Node = EMPTY
    if most is not None and most <= listed:
        listed = most
    else:
        item = sequence(comma, writer.item(shape.rest))
        rest = repeat(item, max(least - listed, 0), None if most is None else most - listed)
    writer.algebra.work.spend(listed - start)
    for index in reversed(range(start, listed)):
        rest = sequence(comma if index else EMPTY, writer.item(shape.item(index)), rest)
        rest = rest if index < least else optional(rest)
    return rest


def _counted_items(writer: Writer, shape: ArrayShape) -> Node:
    # Past this index, and without an upper bound, all positions are alike.
    uniform_from = max(len(shape.prefix), shape.least, 1, *(wanted.start for wanted in shape.contains))
    rules: dict[_State, Rule] = {}
    pending: list[_State] = []

    def rule_for(index: int, counts: tuple[int, ...]) -> Rule:
        state = (min(index, uniform_from) if shape.most is None else index, counts)
        if state not in rules:
            rules[state] = Rule("items", NOTHING)
            pending.append(state)
        return rules[state]

    start = rule_for(0, (0,) * len(shape.contains))
    while pending:
        writer.algebra.work.spend(4)
        index, counts = state = pending.pop()
        tallies = list(zip(shape.contains, counts, strict=True))
        if not any(_still_counts(*tally) for tally in tallies):
            rules[state].body = _items_from(writer, shape, index)
            continue
        ways: list[Node] = (
            [EMPTY]
            if index >= shape.least and all(count >= wanted.least for wanted, count in tallies)
            else []
        )
        if not exceeds(index + 1, shape.most):
            active = [
                wanted for wanted, count in tallies if wanted.start <= index and _still_counts(wanted, count)
            ]
            conditions = dict.fromkeys(wanted.item for wanted in active)
            for piece, held in writer.algebra.partition(shape.item(index), conditions) or ():
                after = tuple(count + (wanted in active and wanted.item in held) for wanted, count in tallies)
                if not any(map(exceeds, after, (wanted.most for wanted in shape.contains))):
                    comma = writer.punctuation.comma if index else EMPTY
                    ways.append(sequence(comma, writer.item(piece), rule_for(index + 1, after)))
        rules[state].body = choice(ways)
    return start


def _still_counts(wanted: Contains, count: int) -> bool:
    return count < wanted.least or wanted.most is not None
