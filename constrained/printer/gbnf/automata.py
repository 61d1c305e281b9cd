"""Write regular nodes as right-recursive rules, one for each DFA state.

States are hash-consed across all the automata of a grammar. That minimizes their acyclic parts, and a
pattern that comes twice is written once unless its DFA has a cycle of several states.
"""

from collections import defaultdict
from collections.abc import Callable, Generator, Hashable

from constrained.errors import LimitError
from constrained.grammar import charsets, queries
from constrained.grammar.nodes import NOTHING, Node, Ranges, Rule, choice, optional, sequence
from constrained.grammar.walk import evaluate
from constrained.limits import Limits

_MAX_STATES = 10_000
_MAX_STATES_IN_ALL = 30_000
_ALWAYS_ALLOWED_STATES = 500


class StateRules:
    """`spell` gives the node for one character of a set."""

    def __init__(self, spell: Callable[[Ranges], Node], limits: Limits) -> None:
        self._spell = spell
        self._limits = limits
        self._rules: dict[Hashable, Node] = {}
        self._states_left = _MAX_STATES_IN_ALL

    def of(self, regular: Node) -> Node | None:
        """The rule of the start state; None if there are too many states."""
        most = max(min(_MAX_STATES, self._states_left), _ALWAYS_ALLOWED_STATES)
        try:
            states = queries.automaton(regular, most, self._limits)
        except LimitError:
            return None
        if not states:
            return None if states is None else NOTHING
        self._states_left -= len(states)
        known: dict[int, Node] = {}

        def visit(number: int) -> Generator[int, Node, Node]:
            rule = known[number] = Rule("state", NOTHING)
            accepts, edges = states[number]
            by_target: dict[Node, list[tuple[int, int]]] = defaultdict(list)
            for first, last, target in edges:
                by_target[(yield target)].append((first, last))
            steps = [(charsets.normalize(ranges), target) for target, ranges in by_target.items()]
            # Even a duplicate needs its body, since a state further on may already refer to it.
            ways = choice(sequence(self._spell(ranges), target) for ranges, target in steps)
            rule.body = optional(ways) if accepts else ways
            key = (accepts, *((ranges, target is not rule and target) for ranges, target in steps))
            return self._rules.setdefault(key, rule if steps else rule.body)

        return evaluate(0, visit, known)
