"""Turn a grammar into a recursive transition network: finite automata that call one another.

Recursive rules are inlined, so that all the levels of operator precedence become a few states. Two kinds of
part are called instead. One leads to no recursion, and is shared by all its uses. The other nests, and takes
in the symbol that closes it: `"(" sum ")"` calls `sum ")"`, which ends alike whatever the sum ends with.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator, Hashable, Iterable, Iterator
from copy import copy
from functools import cache
from itertools import takewhile

from constrained.errors import GrammarError
from constrained.grammar.deadline import check_deadline
from constrained.grammar.nodes import (
    EMPTY,
    NOTHING,
    Choice,
    Node,
    Repeat,
    Role,
    Rule,
    Sequence,
    Token,
    choice,
    optional,
    sequence,
)
from constrained.grammar.walk import children, each, evaluate, reachable

_MOST_STACKS = 150_000
_Stack = tuple[Node, ...]
"""What is yet to be matched, in order."""


class State(Node):
    """An edge has a label and a target. A label that is a state is a call, which returns where it accepts."""

    def __init__(self, accepts: bool = False) -> None:
        self.accepts = accepts
        self.edges: list[tuple[Node, State]] = []


def network_of(root: Node) -> State:
    """The root has no left recursion, and its leaves are `Token`s. A large one raises `GrammarError`."""
    return minimized(_Subsets().run(root))


def minimized(start: State) -> State:
    """Merges equivalent states in place, by Moore's algorithm."""
    states = _states_from(start)
    merged: dict[Node, State] = dict.fromkeys(states, start)
    count, firsts = 0, dict[Hashable, State]()
    while not firsts or len(firsts) > count:
        check_deadline()
        count, firsts = len(firsts), {}
        merged = {
            state: firsts.setdefault((state.accepts, frozenset(_edges_of(state, merged))), state)
            for state in states
        }
    for state in firsts.values():
        state.edges = list(dict.fromkeys(_edges_of(state, merged)))
    return start


def as_rules(start: State) -> Node:
    """A right-recursive rule for each state."""
    states = _states_from(start)
    rules = {state: Rule("state", NOTHING) for state in states if state.edges}
    nodes: dict[Node, Node] = {
        state: rules.get(state, EMPTY if state.accepts else NOTHING) for state in states
    }
    any_of = cache(choice)
    for state, rule in rules.items():
        labels = defaultdict(list)
        for label, target in state.edges:
            labels[target].append(nodes.get(label, label))
        ways = choice(sequence(any_of(tuple(group)), nodes[target]) for target, group in labels.items())
        rule.body = optional(ways) if state.accepts else ways
    return nodes[start]


def _states_from(start: State) -> list[State]:
    def below(node: Node) -> Iterable[Node]:
        return (part for edge in node.edges for part in edge) if isinstance(node, State) else ()

    return [node for node in reachable(start, below) if isinstance(node, State)]


def _edges_of(state: State, merged: dict[Node, State]) -> Iterator[tuple[Node, State]]:
    return ((merged.get(label, label), merged[target]) for label, target in state.edges)


class _Subsets:
    """The subset construction, over the stacks of a top-down parser."""

    def __init__(self) -> None:
        self._states: dict[frozenset[_Stack], State] = {}
        self._pending: list[tuple[State, list[_Stack]]] = []
        self._stacks_left = _MOST_STACKS
        self._nests: dict[Node, bool] = {}
        """Whether a node leads to a recursive rule or an indented block."""
        self._with_calls: dict[Node, Node] = {}
        self._any_of, self._split = cache(choice), cache(_head_and_tail)

    def run(self, root: Node) -> State:
        evaluate(root, self._visit_for_nesting, self._nests)
        start = self._state([(evaluate(root, self._visit_for_calls, self._with_calls),)])
        for state, stacks in self._pending:
            check_deadline()
            onward = defaultdict(list)
            for stack in self._closure(stacks):
                if not stack:
                    state.accepts = True
                elif isinstance(stack[0], Token | State):
                    onward[stack[0]].append(stack[1:])
            state.edges = [(label, self._state(rests)) for label, rests in onward.items()]
        return start

    def _visit_for_nesting(self, node: Node) -> Generator[Node, bool, bool]:
        self._nests[node] = True
        return any((yield from each(children(node)))) or _is_block(node)

    def _visit_for_calls(self, node: Node) -> Generator[Node, Node, Node]:
        """A copy in which the start state of each call stands for the part that is called."""
        if not self._nests[node]:
            return self._call(node)
        if isinstance(node, Rule | Repeat):
            twin = copy(node)
            self._with_calls[node] = self._call(twin) if _is_block(node) else twin
            twin.body = yield node.body
            return self._with_calls[node]
        parts, pieces = children(node), list[Node]()
        if isinstance(node, Choice):
            pieces += yield from each(filter(self._nests.get, parts))
            flat = tuple(part for part in parts if not self._nests[part])
            return choice([*pieces, self._call(self._any_of(flat))] if flat else pieces)
        piece: Node
        while parts:
            if flat := tuple(takewhile(lambda part: not self._nests[part], parts)):
                count, piece = len(flat), self._call(*flat)
            elif count := next((at + 1 for at, part in enumerate(parts) if isinstance(part, Token)), 0):
                piece = self._call(*(yield from each(parts[:count])))
            else:
                count, piece = 1, (yield parts[0])
            pieces.append(piece)
            parts = parts[count:]
        return sequence(*pieces)

    def _call(self, *parts: Node) -> State:
        return self._state([parts])

    def _state(self, stacks: list[_Stack]) -> State:
        if (key := frozenset(stacks)) not in self._states:
            self._states[key] = State()
            self._pending.append((self._states[key], stacks))
        return self._states[key]

    def _closure(self, stacks: list[_Stack]) -> list[_Stack]:
        found, seen = list(stacks), set(stacks)
        for stack in found:
            self._stacks_left -= 1
            if self._stacks_left < 0:
                raise GrammarError("this grammar's network would have too many states")
            for top in self._expansions(stack) if stack else ():
                if (expanded := top + stack[1:]) not in seen:
                    seen.add(expanded)
                    found.append(expanded)
        return found

    def _expansions(self, stack: _Stack) -> Iterator[_Stack]:
        """What may take the place of the stack's first node."""
        node = stack[0]
        if node is EMPTY or (isinstance(node, Repeat) and not node.least):
            yield ()
        if isinstance(node, Rule | Choice) or (isinstance(node, Repeat) and node.most == 1):
            yield from ((part,) for part in children(node))
        elif isinstance(node, Sequence | Repeat):
            head, tail = self._split(node)
            # If the tail is already waiting, the head nests with no symbol to close it, as before an `else`.
            nests = tail in stack[1:] and self._nests.get(head, not isinstance(head, State))
            yield self._call(head) if nests else head, tail


def _is_block(node: Node) -> bool:
    """Indented blocks nest without recursion, since each column has rules of its own."""
    return isinstance(node, Rule) and node.role is Role.COLUMNS


def _head_and_tail(node: Sequence | Repeat) -> tuple[Node, Node]:
    if isinstance(node, Repeat):
        return node.body, Repeat(node.body, 0, None) if node.least else node
    return node.parts[0], sequence(*node.parts[1:])
