"""The part of a grammar that a parse for captures can see: all but the insides of its leaves."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from constrained.grammar.nodes import Capture, Choice, Lexed, Node, Repeat, Rule, Sequence


class Outline:
    """`is_leaf` marks the captures that hold no others."""

    def __init__(self, root: Node, is_leaf: Callable[[Capture], bool]) -> None:
        self.root = root
        self._is_leaf = is_leaf
        self._alternatives: dict[Node, list[Node]] = {}
        self.children: dict[Node, tuple[Node, ...]] = {}
        paths, self._parents = self._survey()
        self.repeats = {node: count > 1 for node, count in paths.items() if isinstance(node, Capture)}
        """Each capture, and whether it can match more than once in an output."""
        self.by_label = {capture.label: capture for capture in self.repeats}
        """A lexed region holds copies of the captures in its source. This gives their originals."""
        self.holders: set[Node] = set()
        """The captures, and their ancestors: the only nodes that a parse descends into."""
        pending: list[Node] = list(self.repeats)
        while pending:
            if (node := pending.pop()) not in self.holders:
                self.holders.add(node)
                pending += self._parents[node]

    @cached_property
    def recursive(self) -> set[Node]:
        """The nodes that reach a cycle. They are what remains once all others are peeled off from below."""
        left = {node: set(children) for node, children in self.children.items()}
        peeled = [node for node, children in left.items() if not children]
        for node in peeled:
            for parent in set(self._parents[node]):
                if left[parent] == {node}:
                    peeled.append(parent)
                left[parent].discard(node)
        return {node for node, children in left.items() if children}

    def alternatives(self, root: Node) -> list[Node]:
        """What a node may be, in order of preference, looking through choices and captures but not rules."""
        if root not in self._alternatives:
            found, pending, seen = [], [root], set[Node]()
            while pending:
                if (node := pending.pop()) in seen:
                    continue
                seen.add(node)
                if isinstance(node, Choice) or (isinstance(node, Capture) and not self._is_leaf(node)):
                    pending += reversed(self.children[node])
                else:
                    found.append(node)
            self._alternatives[root] = found
        return self._alternatives[root]

    def _survey(self) -> tuple[dict[Node, int], dict[Node, list[Node]]]:
        """How many paths lead to each node, counted up to two, and each node's parents."""
        paths: dict[Node, int] = defaultdict(int)
        parents: dict[Node, list[Node]] = defaultdict(list)
        pending = [self.root]
        while pending:
            node = pending.pop()
            if paths[node] < 2:
                paths[node] += 1
                self.children[node] = self._children(node)
                for child in (node.source,) if isinstance(node, Lexed) else self.children[node]:
                    parents[child].append(node)
                    pending.append(child)
        return paths, parents

    def _children(self, node: Node) -> tuple[Node, ...]:
        if isinstance(node, Sequence | Choice):
            return node.parts
        if isinstance(node, Repeat):
            return (node.body,) if node.most == 1 else (node.body, node.body)
        if isinstance(node, Rule) or (isinstance(node, Capture) and not self._is_leaf(node)):
            return (node.body,)
        return ()
