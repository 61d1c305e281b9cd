"""Removes end tokens from a grammar.

Harmony's tags close with `<|call|>`, which also ends the output. An engine allows end tokens wherever the
text is whole, so a way through such a token becomes a way that stops just before it. That holds only if the
rest of the format may be empty.
"""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from constrained.grammar import nodes
from constrained.grammar.nodes import EMPTY, NOTHING, Choice, Node, Repeat, Sequence, Token
from constrained.grammar.queries import Recognizer
from constrained.limits import Limits


class _Ways(NamedTuple):
    whole: Node
    """The sentences without an end token."""
    ended: Node
    """The sentences whose last symbol is an end token, less that token."""


def without_end_tokens(root: Node, end_tokens: Collection[int], limits: Limits) -> Node:
    @cache
    def may_be_empty(node: Node) -> bool:
        return Recognizer(node, limits).matches("")

    @cache
    def ways(node: Node) -> _Ways:
        if isinstance(node, Token) and node.id in end_tokens:
            return _Ways(NOTHING, EMPTY)
        parts = node.parts if isinstance(node, Sequence | Choice) else ()
        inner = [ways(node.body)] if isinstance(node, Repeat) else list(map(ways, parts))
        wholes = [each.whole for each in inner]
        if wholes == ([node.body] if isinstance(node, Repeat) else list(parts)):
            return _Ways(node, NOTHING)
        if isinstance(node, Choice):
            return _Ways(nodes.choice(wholes), nodes.choice(each.ended for each in inner))
        if isinstance(node, Repeat):
            earlier = nodes.repeat(wholes[0], max(node.least - 1, 0), node.most and node.most - 1)
            return _Ways(
                nodes.repeat(wholes[0], node.least, node.most), nodes.sequence(earlier, inner[0].ended)
            )
        ended = []
        for at in reversed(range(len(inner))):
            ended.append(nodes.sequence(*wholes[:at], inner[at].ended))
            if all(each.ended is NOTHING for each in inner[:at]) or not may_be_empty(wholes[at]):
                break
        return _Ways(nodes.sequence(*wholes), nodes.choice(ended))

    return nodes.choice(ways(root))
