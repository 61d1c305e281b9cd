"""Anchors and lookaround, and their removal from the edges of a pattern.

Assertions are the engine's slow path, and most patterns have them only at their edges. There they
are needless (`^a` in a full match), or they say what the surrounding text is: any text, then
`Behind(x)`, is just `x`. Each function here serves both edges, by mirroring.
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

_REACH = 40
"""How many levels down an edge is tidied. What lies deeper stays as it is, and is still exact."""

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
    return _closed(_closed(body, _LEFT, _REACH), _RIGHT, _REACH)


def any_match(body: Node) -> Node:
    """The texts that contain a match."""
    pinned, floating = _opened(body, _LEFT, _REACH)
    floating = _padded(floating, _RIGHT)
    if floating is ANY_TEXT:
        return ANY_TEXT
    return choice([_padded(pinned, _RIGHT), sequence(ANY_TEXT, floating)])


def _padded(node: Node, edge: _Edge) -> Node:
    """The node with any text beyond one edge."""
    pinned, floating = _opened(node, edge, _REACH)
    return choice([pinned, _join(ANY_TEXT, (floating,), edge)])


def _closed(node: Node, edge: _Edge, reach: int) -> Node:
    """The node, given that the text ends at this edge of it."""
    if not reach:
        return node
    check_deadline()
    if isinstance(node, Ahead if edge else Behind):
        body = node.body
        holds = body is EMPTY or (isinstance(body, Repeat) and not body.least)
        return EMPTY if holds else node
    if isinstance(node, Sequence):
        outer = _closed(node.parts[edge], edge, reach - 1)
        if outer is EMPTY:
            return _closed(sequence(*_inner(node, edge)), edge, reach - 1)
        return node if outer is node.parts[edge] else _join(outer, _inner(node, edge), edge)
    if isinstance(node, Choice):
        return choice([_closed(part, edge, reach - 1) for part in node.parts])
    if isinstance(node, Repeat) and node.most == 1:
        return repeat(_closed(node.body, edge, reach - 1), node.least, 1)
    return node


def _opened(node: Node, edge: _Edge, reach: int) -> tuple[Node, Node]:
    """Splits a node that has any text beyond this edge into `pinned` and `floating`.

    The first reaches to the edge of the text by itself; the second still needs that any text.
    """
    if not reach:
        return NOTHING, node
    check_deadline()
    if isinstance(node, Ahead if edge else Behind):
        return node.body, NOTHING
    if isinstance(node, Sequence):
        pinned, floating = _opened(node.parts[edge], edge, reach - 1)
        inner = _inner(node, edge)
        if floating is EMPTY:
            return _opened(sequence(*inner), edge, reach - 1)
        if pinned is EMPTY:
            return _closed(sequence(*inner), edge, reach - 1), _join(floating, inner, edge)
        return _join(pinned, inner, edge), _join(floating, inner, edge)
    if isinstance(node, Choice):
        halves = [_opened(part, edge, reach - 1) for part in node.parts]
        return choice([half[0] for half in halves]), choice([half[1] for half in halves])
    if isinstance(node, Repeat):
        # Any text takes in the repetitions beyond the least, which spares the engine a counter.
        if node.least == 1:
            return _opened(node.body, edge, reach - 1)
        return NOTHING, repeat(node.body, node.least, node.least)
    return NOTHING, node


def _inner(node: Sequence, edge: _Edge) -> tuple[Node, ...]:
    return node.parts[:-1] if edge else node.parts[1:]


def _join(outer: Node, inner: tuple[Node, ...], edge: _Edge) -> Node:
    return sequence(*inner, outer) if edge else sequence(outer, *inner)
