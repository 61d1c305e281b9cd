"""Remove left recursion, which llama.cpp's top-down parser refuses, by the left-corner transform.

A *left corner* of a node is a part that can supply its first character. A node is left-recursive if it is
its own left corner, directly or not. Such a node is rewritten to begin with a corner outside the cycle, and
then to climb back through the cycle: `sum ::= sum "+" term | term` becomes `sum ::= term rest` with
`rest ::= ("+" term rest)?`.

llama.cpp turns `x*` into `r ::= x r |`, which is left-recursive too if `x` can be empty. So the body of a
repetition loses its empty text. Parts that match nothing are dropped, as they would be dead ends there.
"""

from collections import defaultdict
from collections.abc import Generator, Iterator
from functools import cache
from typing import NamedTuple

from constrained.grammar.costs import least_costs
from constrained.grammar.nodes import (
    EMPTY,
    NOTHING,
    Choice,
    Node,
    Repeat,
    Rule,
    Sequence,
    Text,
    choice,
    optional,
    repeat,
    sequence,
)
from constrained.grammar.walk import children, each, evaluate, reachable


class _NonEmpty(NamedTuple):
    """Asks for a node's texts other than the empty one."""

    node: Node


class _Climb(NamedTuple):
    """Asks for what may follow, on the way up to `goal`, once all of `matched` have matched."""

    goal: Node
    matched: tuple[Node, ...]


_Key = Node | _NonEmpty | _Climb
_Visit = Generator[_Key, Node, Node]


def without_left_recursion(root: Node) -> Node:
    """The same texts as a lowered grammar; `NOTHING` if there are none."""
    transform = _Transform(root)
    return evaluate(root, transform.visit, transform.known)


class _Transform:
    def __init__(self, root: Node) -> None:
        self.known: dict[_Key, Node] = {}
        self.splits = cache(lambda node: list(self.new_splits(node)))
        """Made once for each node, since llama.cpp would keep a stack for each copy of a rule."""
        lengths = least_costs(root, lambda leaf: int(not isinstance(leaf, Text) or bool(leaf.text)))
        self.is_nullable = {node: not length for node, length in lengths.items()} | {EMPTY: True}
        """Has a key for each node that matches any text."""
        self.parents: dict[Node, list[Node]] = defaultdict(list)
        for node in lengths:
            for corner in self.corners(node):
                self.parents[corner].append(node)
        self.cycles = self.find_cycles(list(lengths))

    def corners(self, node: Node) -> Iterator[Node]:
        for part in children(node):
            if part in self.is_nullable:
                yield part
                if isinstance(node, Sequence) and not self.is_nullable[part]:
                    return

    def new_splits(self, node: Node) -> Iterator[tuple[Node, Node]]:
        """Each left corner, with what follows it in the node."""
        for number, corner in enumerate(self.corners(node)):
            rest: Node = EMPTY
            if isinstance(node, Sequence):
                rest = sequence(*node.parts[number + 1 :])
                self.is_nullable[rest] = all(self.is_nullable[part] for part in node.parts[number + 1 :])
            elif isinstance(node, Repeat):
                least = 0 if self.is_nullable[node] else node.least - 1
                rest = repeat(corner, least, node.most and node.most - 1)
                self.is_nullable[rest] = not least
            yield corner, rest

    def find_cycles(self, nodes: list[Node]) -> dict[Node, dict[Node, None]]:
        """The strongly connected component of each left-recursive node, by Kosaraju's algorithm."""
        finished: list[Node] = []
        seen: dict[Node, None] = {}

        def search(node: Node) -> Generator[Node, None, None]:
            seen[node] = None
            yield from self.corners(node)
            finished.append(node)

        for node in nodes:
            evaluate(node, search, seen)
        components: dict[Node, dict[Node, None]] = {}

        def unassigned_parents(node: Node) -> list[Node]:
            return [parent for parent in self.parents[node] if parent not in components]

        for node in reversed(finished):
            if node not in components:
                found = reachable(node, unassigned_parents)
                components |= dict.fromkeys(found, dict.fromkeys(found))
        # A rule that is only itself matches nothing, so every cycle has two nodes or more.
        return {node: component for node, component in components.items() if len(component) > 1}

    def visit(self, key: _Key) -> _Visit:
        if isinstance(key, _Climb):
            return (yield from self.visit_climb(key))
        if isinstance(key, _NonEmpty):
            return (yield from self.visit_nonempty(key))
        if key not in self.is_nullable:
            return NOTHING
        if key in self.cycles:
            nonempty = yield _NonEmpty(key)
            return optional(nonempty) if self.is_nullable[key] else nonempty
        if isinstance(key, Rule):
            rule = self.known[key] = Rule(key.name, NOTHING, key.role)
            rule.body = yield key.body
            return rule
        if isinstance(key, Repeat):
            if key.most != 1 and self.is_nullable.get(key.body):
                return repeat((yield _NonEmpty(key.body)), 0, key.most)
            body = yield key.body
            return EMPTY if body is EMPTY else repeat(body, key.least, key.most)  # llama.cpp refuses `""?`.
        if isinstance(key, Sequence | Choice):
            parts: list[Node] = yield from each(key.parts)
            return choice(parts) if isinstance(key, Choice) else sequence(*parts)
        return key

    def visit_nonempty(self, key: _NonEmpty) -> _Visit:
        node, cycle = key.node, self.cycles.get(key.node)
        if not cycle and not self.is_nullable[node]:
            return (yield node)
        if not self.has_nonempty_text(node):
            return NOTHING
        rule = self.known[key] = Rule(node.name if isinstance(node, Rule) else "part", NOTHING)
        ways = []
        for parent in cycle or [node]:
            for corner, rest in self.splits(parent):
                if not cycle or corner not in cycle:
                    first, then = (yield _NonEmpty(corner)), (yield rest)
                    ways.append(sequence(first, then, (yield self.climb(node, parent)) if cycle else EMPTY))
        rule.body = choice(ways)
        return rule

    def has_nonempty_text(self, node: Node) -> bool:
        seen, pending = {node}, [node]
        while pending:
            if not self.is_nullable[part := pending.pop()]:
                return True
            pending += (fresh := [corner for corner in self.corners(part) if corner not in seen])
            seen.update(fresh)
        return False

    def steps_up(self, corner: Node) -> Iterator[tuple[Node, Node]]:
        """Each node in the cycle that the corner begins, with what follows the corner there."""
        for parent in dict.fromkeys(self.parents[corner]):
            if parent in self.cycles[corner]:
                yield from ((parent, rest) for first, rest in self.splits(parent) if first is corner)

    def climb(self, goal: Node, corner: Node) -> _Climb:
        """A node has matched as soon as its corner has, if nothing need follow that."""
        matched = reachable(
            corner, lambda node: (up for up, rest in self.steps_up(node) if self.is_nullable[rest])
        )
        # Without the nodes that add nothing, equal climbs share one rule.
        relevant = (
            node
            for node in matched
            if node is goal or any(rest is not EMPTY for _, rest in self.steps_up(node))
        )
        return _Climb(goal, tuple(relevant))

    def visit_climb(self, key: _Climb) -> _Visit:
        rule = self.known[key] = Rule(
            f"{key.goal.name}-rest" if isinstance(key.goal, Rule) else "rest", NOTHING
        )
        ways = []
        for node in key.matched:
            for parent, rest in self.steps_up(node):
                if (more := (yield _NonEmpty(rest))) is not NOTHING:
                    ways.append(sequence(more, (yield self.climb(key.goal, parent))))
        rule.body = optional(choice(ways)) if key.goal in key.matched else choice(ways)
        return rule
