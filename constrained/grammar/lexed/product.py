"""The product of a grammar with a finite automaton over its leaves (Bar-Hillel's construction).

A node and a state give one new node for each state in which the node can end. A rule may need its own
results, so it is worked out again whenever a rule that it uses gains a state.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from constrained.grammar.deadline import check_deadline
from constrained.grammar.nodes import (
    EMPTY,
    NOTHING,
    Capture,
    Choice,
    Node,
    Repeat,
    Role,
    Rule,
    Sequence,
    choice,
    repeat,
    sequence,
)

State = TypeVar("State", bound=Hashable)


class Product(Generic[State]):
    """`cross` gives the results for a leaf, and for any other node that it wants to; else None.

    `merge` may replace a state in which a node ends by one that is as good for all that can follow the node.
    The only counts are those of `?`, `*` and `+`.
    """

    def __init__(
        self,
        cross: Callable[[Node, State], dict[State, Node] | None],
        merge: Callable[[Node, State], State] | None = None,
    ) -> None:
        self._cross = cross
        self._merge = merge
        self._rules: dict[tuple[Rule, State], dict[State, Rule]] = {}
        self._users: dict[tuple[Rule, State], dict[tuple[Rule, State], None]] = defaultdict(dict)
        self._pending: dict[tuple[Rule, State], None] = {}
        self._loops: dict[Repeat, Rule] = {}

    def run(self, root: Node, start: State) -> dict[State, Node]:
        whole = self._current = Rule("", root, Role.INLINE), start
        self._rules[whole], self._pending[whole] = {}, None
        while self._pending:
            rule, state = self._current = self._pending.popitem()[0]
            self._known: dict[tuple[Node, State], dict[State, Node]] = {}
            results = self._rules[self._current]
            for end, body in self.of(rule.body, state).items():
                if end not in results:
                    results[end] = Rule(rule.name, NOTHING, rule.role, rule.priority)
                    self._pending |= self._users[self._current]
                results[end].body = body
        return {end: rule.body for end, rule in self._rules[whole].items()}

    def of(self, node: Node, state: State) -> dict[State, Node]:
        """The results so far. Only for `cross` to call."""
        if (node, state) not in self._known:
            check_deadline()
            crossed = self._cross(node, state)
            ends = self._composed(node, state) if crossed is None else crossed
            if self._merge:
                ends = united([(self._merge(node, end), body) for end, body in ends.items()])
            self._known[node, state] = ends
        return self._known[node, state]

    def _composed(self, node: Node, state: State) -> dict[State, Node]:
        if isinstance(node, Rule):
            if (node, state) not in self._rules:
                self._rules[node, state], self._pending[node, state] = {}, None
            self._users[node, state][self._current] = None
            return dict(self._rules[node, state])
        if isinstance(node, Capture):
            return {end: Capture(body, node.label) for end, body in self.of(node.body, state).items()}
        if isinstance(node, Choice):
            return united([pair for part in node.parts for pair in self.of(part, state).items()])
        if isinstance(node, Repeat):
            return self._repeated(node, state)
        reached: dict[State, Node] = {state: EMPTY}
        for part in node.parts if isinstance(node, Sequence) else ():
            reached = united(
                [
                    (end, sequence(*(before.parts if isinstance(before, Sequence) else [before]), after))
                    for middle, before in reached.items()
                    for end, after in self.of(part, middle).items()
                ]
            )
        return reached

    def _repeated(self, node: Repeat, state: State) -> dict[State, Node]:
        once = self.of(node.body, state)
        if list(once) == [state]:
            return {state: repeat(once[state], node.least, node.most)}
        if node.most != 1:
            if node not in self._loops:
                loop = self._loops[node] = Rule("items", NOTHING, Role.INLINE)
                loop.body = Choice((Sequence((loop, node.body)), node.body))
            once = self.of(self._loops[node], state)
        return once if node.least else united([*once.items(), (state, EMPTY)])


def united(results: list[tuple[State, Node]]) -> dict[State, Node]:
    """For each state, the choice among its nodes."""
    by_state = defaultdict(list)
    for state, node in results:
        by_state[state].append(node)
    return {state: choice(nodes) for state, nodes in by_state.items()}
