"""Left and right recursion are repetition: `A = A x | y A | z` is `y* z x*` (Arden's lemma)."""

from constrained.grammar.nodes import (
    EMPTY,
    NOTHING,
    Choice,
    Node,
    Repeat,
    Rule,
    Sequence,
    choice,
    repeat,
    sequence,
)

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
