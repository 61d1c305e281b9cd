"""Lookbehinds that see the lexeme before their own, as the first `\\b` of `\\bif\\b` does.

The lexer remembers the class of the last character for them, and nothing earlier.
"""

from collections.abc import Callable
from math import inf

from constrained.grammar import charsets
from constrained.grammar.deadline import check_deadline
from constrained.grammar.nodes import (
    ANY_CHAR,
    ANY_TEXT,
    Ahead,
    Behind,
    Chars,
    Choice,
    Complement,
    Node,
    Ranges,
    Repeat,
    Sequence,
    Terminal,
    Text,
)
from constrained.grammar.walk import children, reachable

Width = Callable[[Node], tuple[float, float]]


def outward_lookbehinds(regex: Node, width: Width) -> dict[Behind, float]:
    """Each of them, with the number of characters before the lexeme that it may see."""
    found: dict[Behind, float] = {}
    pending: list[tuple[Node, float]] = [(regex, 0)]
    nearest: dict[Node, float] = {}
    while pending:
        check_deadline()
        node, offset = pending.pop()
        if isinstance(node, Text | Chars | Terminal) or nearest.get(node, inf) <= offset:
            continue
        nearest[node] = offset
        if isinstance(node, Behind):
            if (reach := max(_reach(node.body), 1) - offset) > 0:
                found[node] = reach
        elif isinstance(node, Sequence):
            for part in node.parts:
                pending.append((part, offset))
                offset += width(part)[1]
        else:
            pending += [(part, offset) for part in _inside(node)]
    return found


def classes_for(lookbehinds: list[Behind]) -> tuple[Chars, ...]:
    """A partition of the characters, such that the lookbehinds treat the members of a class alike."""
    classes: list[Ranges] = [ANY_CHAR.ranges] * bool(lookbehinds)
    leaves = [node for lookbehind in lookbehinds for node in reachable(lookbehind, _inside)]
    named = {node.ranges for node in leaves if isinstance(node, Chars)}
    named |= {charsets.of(char) for node in leaves if isinstance(node, Text) for char in node.text}
    for ranges in sorted(named):
        halves = (
            half
            for old in classes
            for half in (charsets.intersect(old, ranges), charsets.subtract(old, ranges))
        )
        classes = [half for half in halves if half]
    return tuple(map(Chars, classes))


def _inside(node: Node) -> tuple[Node, ...]:
    return (node.body,) if isinstance(node, Ahead | Behind) else children(node)


def _reach(body: Node) -> float:
    """How many characters at the end of the text decide on a lookbehind's body."""
    if body is ANY_TEXT or isinstance(body, Ahead):
        return 0
    if isinstance(body, Text | Chars):
        return len(body.text) if isinstance(body, Text) else 1
    if isinstance(body, Repeat):
        return _reach(body.body) * (body.most or inf)
    if isinstance(body, Sequence | Choice | Complement | Behind | Terminal):
        reaches = [_reach(part) for part in _inside(body)]
        return sum(reaches) if isinstance(body, Sequence) else max(reaches, default=0)
    return inf
