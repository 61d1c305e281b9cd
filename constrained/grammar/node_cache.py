"""Nodes that are worth keeping from one format to the next, in bounded memory."""

from collections.abc import Hashable

from constrained.grammar.nodes import Node


class NodeCache:
    """Empties itself when the total size of its nodes passes the capacity."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._used = 0
        self._nodes: dict[Hashable, Node] = {}
        self.get = self._nodes.get

    def keep(self, key: Hashable, node: Node, size: int) -> None:
        if size > self._capacity:
            return
        self._used += size
        if self._used > self._capacity:
            self._nodes.clear()
            self._used = size
        self._nodes[key] = node
