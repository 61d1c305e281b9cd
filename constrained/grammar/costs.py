"""The cheapest text of each node, by Knuth's extension of Dijkstra's algorithm to grammars.

One search gives three things. A node without a cost is unproductive: it matches nothing. With lengths
as costs, a node of cost 0 is nullable. And a derivation that always takes the alternative that the
search settled first is sure to end.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from heapq import heappop, heappush
from itertools import count

from constrained.grammar.nodes import Capture, Choice, Node, Repeat, Rule, Sealed, Sequence
from constrained.grammar.walk import children, reachable

_COMPOSITE = Sequence | Choice | Repeat | Rule | Capture | Sealed


def least_costs(
    root: Node, cost_of_leaf: Callable[[Node], int | None], given: Mapping[Node, int] | None = None
) -> dict[Node, int]:
    """The cost of each productive node, listed after the nodes that its cheapest text is made of.

    Leaves are the nodes that the parser does not look into; a cost of None says that one matches nothing.
    `given` has the costs of other nodes that are to count as leaves.
    """
    parents: dict[Node, list[Node]] = defaultdict(list)
    missing: dict[Node, int] = {}
    queue: list[tuple[int, int, Node]] = []
    tie_breaker = count()
    for node in reachable(root, parser_children):
        if given and node in given:
            heappush(queue, (given[node], next(tie_breaker), node))
            continue
        parts = () if isinstance(node, Repeat) and not node.least else parser_children(node)
        for part in parts:
            parents[part].append(node)
        missing[node] = 1 if isinstance(node, Choice) else len(parts)
        cost = 0 if isinstance(node, _COMPOSITE) else cost_of_leaf(node)
        if not missing[node] and cost is not None:
            heappush(queue, (cost, next(tie_breaker), node))
    costs: dict[Node, int] = {}
    while queue:
        cost, _, node = heappop(queue)
        costs[node] = cost
        for parent in parents[node]:
            missing[parent] -= 1
            if not missing[parent]:
                total = sum(costs[part] for part in parent.parts) if isinstance(parent, Sequence) else cost
                total *= parent.least if isinstance(parent, Repeat) else 1
                heappush(queue, (total, next(tie_breaker), parent))
    return costs


def parser_children(node: Node) -> tuple[Node, ...]:
    """A node's children as the parser sees them: a terminal has none."""
    return children(node) if isinstance(node, _COMPOSITE) else ()
