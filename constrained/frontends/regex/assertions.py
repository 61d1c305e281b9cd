"""Anchors and lookaround, and their removal from the edges of a pattern.

Assertions are the engine's slow path, and most patterns have them only at their edges. There they are
redundant (`^a` in a full match), or they replace the padding of a search: `ANY_TEXT Behind(x)` is just `x`.
The functions that take an `edge` handle the left and the right one symmetrically.
"""

from functools import cache
from typing import Literal

from constrained.grammar import charsets
from constrained.grammar.deadline import check_deadline
from constrained.grammar.nodes import (
    ANY_TEXT,
    EMPTY,
    NOTHING,
    Ahead,
    Behind,
    Choice,
    Complement,
    Node,
    Ranges,
    Repeat,
    Sequence,
    Text,
    choice,
    optional,
    repeat,
    sequence,
)

# The index of the part that lies at an edge.
_Edge = Literal[0, -1]
_LEFT: _Edge = 0
_RIGHT: _Edge = -1

_MOST_DEPTH = 40
"""How many levels down an edge is simplified. What lies deeper stays as it is, and is still exact."""

TEXT_START = Behind(EMPTY)
TEXT_END = Ahead(EMPTY)
LAST_LINE_END = Ahead(optional(Text("\n")))


def after(ranges: Ranges) -> Node:
    return Behind(sequence(ANY_TEXT, charsets.to_node(ranges)))


def before(ranges: Ranges) -> Node:
    return Ahead(sequence(charsets.to_node(ranges), ANY_TEXT))


def not_after(ranges: Ranges) -> Node:
    return Behind(optional(sequence(ANY_TEXT, charsets.to_node(charsets.negate(ranges)))))


def not_before(ranges: Ranges) -> Node:
    return Ahead(optional(sequence(charsets.to_node(charsets.negate(ranges)), ANY_TEXT)))


def word_start(word: Ranges) -> Node:
    return sequence(not_after(word), before(word))


def word_end(word: Ranges) -> Node:
    return sequence(after(word), not_before(word))


@cache  # Words have one of a few sets of characters, with hundreds of ranges.
def boundary(word: Ranges) -> Node:
    return choice([word_start(word), word_end(word)])


@cache
def non_boundary(word: Ranges) -> Node:
    return choice([sequence(after(word), before(word)), sequence(not_after(word), not_before(word))])


def lookahead(body: Node, *, negated: bool) -> Node:
    if negated and (ranges := charsets.from_node(body)):
        return not_before(ranges)
    rest = _padded(body, _RIGHT)
    return Ahead(Complement(rest) if negated else rest)


def lookbehind(body: Node, *, negated: bool) -> Node:
    """For a body that holds no `Ahead`."""
    if negated and (ranges := charsets.from_node(body)):
        return not_after(ranges)
    so_far = _padded(body, _LEFT)
    return Behind(Complement(so_far) if negated else so_far)


def whole_match(body: Node) -> Node:
    return _at_boundary(_at_boundary(body, _LEFT, _MOST_DEPTH), _RIGHT, _MOST_DEPTH)


def any_match(body: Node) -> Node:
    """The texts that contain a match."""
    anchored, unanchored = _split_by_anchoring(body, _LEFT, _MOST_DEPTH)
    unanchored = _padded(unanchored, _RIGHT)
    if unanchored is ANY_TEXT:
        return ANY_TEXT
    return choice([_padded(anchored, _RIGHT), sequence(ANY_TEXT, unanchored)])


def _padded(node: Node, edge: _Edge) -> Node:
    """The node with any text beyond one edge."""
    anchored, unanchored = _split_by_anchoring(node, edge, _MOST_DEPTH)
    return choice([anchored, _join(ANY_TEXT, (unanchored,), edge)])


def _at_boundary(node: Node, edge: _Edge, depth: int) -> Node:
    """The node, given that the text ends at this edge of it."""
    if not depth:
        return node
    check_deadline()
    if isinstance(node, Ahead if edge else Behind):
        body = node.body
        holds = body is EMPTY or (isinstance(body, Repeat) and not body.least)
        return EMPTY if holds else node
    if isinstance(node, Sequence):
        outer = _at_boundary(node.parts[edge], edge, depth - 1)
        if outer is EMPTY:
            return _at_boundary(sequence(*_inner(node, edge)), edge, depth - 1)
        return node if outer is node.parts[edge] else _join(outer, _inner(node, edge), edge)
    if isinstance(node, Choice):
        return choice([_at_boundary(part, edge, depth - 1) for part in node.parts])
    if isinstance(node, Repeat) and node.most == 1:
        return repeat(_at_boundary(node.body, edge, depth - 1), node.least, 1)
    return node


def _split_by_anchoring(node: Node, edge: _Edge, depth: int) -> tuple[Node, Node]:
    """Splits a node that is to be padded with `ANY_TEXT` at this edge into `anchored` and `unanchored`.

    Only the second still needs the padding: at the left edge, `^a|b` gives `a` and `b`.
    """
    if not depth:
        return NOTHING, node
    check_deadline()
    if isinstance(node, Ahead if edge else Behind):
        return node.body, NOTHING
    if isinstance(node, Sequence):
        anchored, unanchored = _split_by_anchoring(node.parts[edge], edge, depth - 1)
        inner = _inner(node, edge)
        if unanchored is EMPTY:
            return _split_by_anchoring(sequence(*inner), edge, depth - 1)
        if anchored is EMPTY:
            return _at_boundary(sequence(*inner), edge, depth - 1), _join(unanchored, inner, edge)
        return _join(anchored, inner, edge), _join(unanchored, inner, edge)
    if isinstance(node, Choice):
        halves = [_split_by_anchoring(part, edge, depth - 1) for part in node.parts]
        return choice([half[0] for half in halves]), choice([half[1] for half in halves])
    if isinstance(node, Repeat):
        # The padding absorbs the repetitions beyond the least, so the engine needs no counter.
        if node.least == 1:
            return _split_by_anchoring(node.body, edge, depth - 1)
        return NOTHING, repeat(node.body, node.least, node.least)
    return NOTHING, node


def _inner(node: Sequence, edge: _Edge) -> tuple[Node, ...]:
    return node.parts[:-1] if edge else node.parts[1:]


def _join(outer: Node, inner: tuple[Node, ...], edge: _Edge) -> Node:
    return sequence(*inner, outer) if edge else sequence(outer, *inner)
