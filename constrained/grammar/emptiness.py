"""Whether a grammar matches nothing.

The native core decides that exactly, but has to read the whole grammar. Nearly every grammar has a sentence,
and one is found by following only the mandatory parts: an object without required keys has `{}`, whatever
its thousand optional members are.
"""

from collections.abc import Iterable

from constrained.grammar import queries
from constrained.grammar.nodes import (
    Chars,
    Choice,
    JsonString,
    Members,
    Node,
    Repeat,
    Rule,
    Sequence,
    Terminal,
    Text,
)
from constrained.limits import Limits

_MOST_DEPTH = 60


def matches_nothing(grammar: Node, limits: Limits, nonempty: Iterable[Node] = ()) -> bool:
    """`nonempty` lists nodes that are known to match some text."""
    if _Search(limits, nonempty).finds_text(grammar, _MOST_DEPTH):
        return False
    return queries.is_empty(grammar, limits)


class _Search:
    """A depth-first search for a sentence. It is sound but not complete: False proves nothing."""

    def __init__(self, limits: Limits, nonempty: Iterable[Node]) -> None:
        self._limits = limits
        self._found = dict.fromkeys(nonempty, True)

    def finds_text(self, node: Node, depth: int) -> bool:
        if type(node) is Text:
            return node.text.isascii()  # Other texts may hold a lone surrogate.
        if node not in self._found:
            self._found[node] = False  # This ends a cycle.
            self._found[node] = depth > 0 and self._finds_below(node, depth - 1)
        return self._found[node]

    def _finds_below(self, node: Node, depth: int) -> bool:
        if type(node) is Sequence:
            return all(self.finds_text(part, depth) for part in node.parts)
        if type(node) is Terminal or type(node) is JsonString:
            return self.finds_text(node.body, depth) or not queries.is_empty(node, self._limits)
        if type(node) is Repeat:
            has_count = node.most is None or node.least <= node.most
            return has_count and (not node.least or self.finds_text(node.body, depth))
        if type(node) is Members:
            return self._finds_required_members(node, depth)
        if type(node) is Choice:
            return any(self.finds_text(part, depth) for part in node.parts)
        if type(node) is Rule:
            return self.finds_text(node.body, depth)
        return type(node) is Chars and bool(node.ranges)

    def _finds_required_members(self, members: Members, depth: int) -> bool:
        required = [slot for slot in members.slots if slot.required]
        count = len(required)
        if members.clauses or count < members.least or (members.most is not None and count > members.most):
            return False
        for slot in required:
            if not (slot.options and self.finds_text(slot.options[0].body, depth)):
                return False
            if not self.finds_text(slot.key, depth):
                return False
        return count < 2 or self.finds_text(members.separator, depth)
