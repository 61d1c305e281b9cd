"""Other ways to write repetition.

Left and right recursion are loops: `A = A x | y A | z` is `y* z x*` (Arden's lemma). A count is a sum of
powers of two.
"""

from constrained.grammar.nodes import (
    EMPTY,
    NOTHING,
    Choice,
    Node,
    Repeat,
    Rule,
    Sequence,
    choice,
    optional,
    repeat,
    sequence,
)

_MAX_WRITTEN_COUNT = 4
_REACH = 6
"""How far below a rule to look for a recursive use."""


def body_with_loops(rule: Rule) -> Node:
    """A body for the same language, in which direct left and right recursion are repetition."""
    suffix, rest = _split(rule.body, rule, 0, _REACH)
    prefix, core = _split(rest, rule, -1, _REACH)
    return sequence(repeat(prefix, 0, None), core, repeat(suffix, 0, None))


def _split(node: Node, rule: Rule, edge: int, reach: int) -> tuple[Node, Node]:
    """Write the node as `rule beside | other` (edge 0) or `beside rule | other` (edge -1).

    Returns `(beside, other)`.
    """
    if node is rule:
        return EMPTY, NOTHING
    if not reach:
        return NOTHING, node
    if isinstance(node, Choice):
        halves = [_split(part, rule, edge, reach - 1) for part in node.parts]
        beside = choice([half[0] for half in halves])
        return beside, node if beside is NOTHING else choice([half[1] for half in halves])
    if isinstance(node, Repeat) and node.most == 1:
        beside, other = _split(node.body, rule, edge, reach - 1)
        return beside, node if beside is NOTHING else repeat(other, node.least, 1)
    if isinstance(node, Sequence) and node.parts:
        beside, other = _split(node.parts[edge], rule, edge, reach - 1)
        if beside is not NOTHING and edge:
            return sequence(*node.parts[:-1], beside), sequence(*node.parts[:-1], other)
        if beside is not NOTHING:
            return sequence(beside, *node.parts[1:]), sequence(other, *node.parts[1:])
    return NOTHING, node


def without_counts(body: Node, least: int, most: int | None) -> Node:
    """A repetition without counts, in about as many rules as the counts have binary digits."""
    if least <= 1 and most in (None, 0, 1):
        return repeat(body, least, most)
    powers = [body]  # The body 1, 2, 4, ... times.
    while 2 ** len(powers) <= (most or least):
        powers.append(sequence(powers[-1], powers[-1]))
    if least <= _MAX_WRITTEN_COUNT:
        needed = [body] * least
    else:
        needed = [power for bit, power in enumerate(powers) if least >> bit & 1]
    if most is None:
        return sequence(*needed, repeat(body, 0, None))
    if most - least <= _MAX_WRITTEN_COUNT:
        nested: Node = EMPTY
        for _ in range(most - least):
            nested = optional(sequence(body, nested))
        return sequence(*needed, nested)
    # Larger blocks come first, so a text falls into blocks in one way only.
    below: list[Node] = [EMPTY]  # Fewer than 1, 2, 4, ... times.
    for power in powers:
        below.append(_either(below[-1], sequence(power, below[-1])))
    spare: Node = EMPTY
    for bit, power in enumerate(powers):
        if most - least >> bit & 1:
            spare = _either(below[bit], sequence(power, spare))
    return sequence(*needed, spare)


def _either(few: Node, many: Node) -> Node:
    return optional(many) if few is EMPTY else choice([few, many])
