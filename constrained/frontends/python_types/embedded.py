"""JSON inside a string, for `Json[T]`.

A string's value must be a regular language, so the grammar of the inner JSON is narrowed to one:
members come in their order, and recursion is unrolled a few times.
"""

from functools import cache

from constrained.errors import SchemaError
from constrained.grammar.nodes import (
    EMPTY,
    NOTHING,
    Choice,
    Extra,
    Members,
    Node,
    Repeat,
    Rule,
    Sealed,
    Sequence,
    Slot,
    Terminal,
    choice,
    optional,
    repeat,
    sequence,
)

_MOST_LEVELS = 4


def regular_part(grammar: Node) -> Node:
    """A terminal for some of the sentences of a compiled JSON Schema."""

    @cache
    def regular(node: Node, levels: int) -> Node:
        match node:
            case Rule():
                return regular(node.body, levels - 1) if levels else NOTHING
            case Sealed():
                return regular(node.body, levels)
            case Sequence():
                return sequence(*(regular(part, levels) for part in node.parts))
            case Choice():
                return choice(regular(part, levels) for part in node.parts)
            case Repeat():
                return repeat(regular(node.body, levels), node.least, node.most)
            case Members():
                return members(node, levels)
        return node

    def member(each: Slot | Extra, levels: int) -> Node:
        return sequence(each.key, choice(regular(option.body, levels) for option in each.options))

    def members(node: Members, levels: int) -> Node:
        if node.clauses or node.least or node.most is not None or any(each.capacity for each in node.extras):
            raise SchemaError("inside Json[...], sets, counts of keys and conditions cannot be enforced")
        extra = choice(member(each, levels) for each in node.extras)
        # The members from here on: after another one, and with none before them.
        later = repeat(sequence(node.separator, extra), 0, None)
        first = optional(sequence(extra, later))
        for slot in reversed(node.slots):
            own = member(slot, levels)
            first = choice([sequence(own, later), NOTHING if slot.required else first])
            later = sequence(
                choice([sequence(node.separator, own), NOTHING if slot.required else EMPTY]), later
            )
        return first

    return Terminal(regular(grammar, _MOST_LEVELS))
