"""Which lexemes can be expected at the same place. Only those compete, as in Lark's contextual lexer.

Each use of a symbol in a rule is a *position*, as in Glushkov's automaton, and a set of positions is an
integer with a bit for each. A state of the LR(0) automaton is the set of positions that were just passed.
After a lexeme, the lexer's *mode* is all that can follow one of those positions, anywhere in the grammar.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping

from constrained.grammar.deadline import check_deadline
from constrained.grammar.lexed.lookahead import propagate
from constrained.grammar.nodes import Capture, Choice, Node, Repeat, Rule, Sequence


class Contexts:
    """`kinds` gives each leaf's symbol. A leaf stands at one place in the grammar, and so does any node
    but a rule."""

    def __init__(self, root: Rule, kinds: Mapping[Node, Hashable]) -> None:
        self._kinds = kinds
        self._nodes: list[Node] = []
        self._next: list[int] = []
        """For each position, those that may follow it in its rule."""
        self._rules: list[Rule] = [root]
        self._shapes: dict[Rule, tuple[int, int, bool]] = {root: (0, 0, False)}
        self.positions: dict[Hashable, int] = defaultdict(int)
        """Those of each kind, and of each rule."""
        self._visit(root)  # Position 0.
        for rule in self._rules:
            self._shapes[rule] = self._visit(rule.body)
        self._calls = sum(self.positions[rule] for rule in self._rules)
        self._skip_empty_rules()
        self._predicted = self._predictions()

        self.first_mode = self._closure(1) & ~self._calls
        follows = self._follows()
        after, together = [0] * len(self._nodes), [0] * len(self._nodes)
        modes = {self.first_mode}
        for state in self._states():
            if not state & self._calls:
                passed, mode = list(_members(state)), 0
                for position in passed:
                    mode |= follows[position]
                for position in passed:
                    after[position] |= mode
                modes.add(mode & ~self._calls)
        for mode in modes:
            for position in _members(mode):
                together[position] |= mode
        self.bits = {node: 1 << position for position, node in enumerate(self._nodes)}
        self.after = dict(zip(self._nodes, after, strict=True))
        """For each leaf, the positions that the lexer may expect after it."""
        self.together = dict(zip(self._nodes, together, strict=True))
        """For each leaf, the positions that it may expect along with it."""

    def _visit(self, node: Node) -> tuple[int, int, bool]:
        """The positions that the node may begin and end with, and whether it may have none."""
        if node in self._kinds or isinstance(node, Rule):
            bit = 1 << len(self._nodes)
            self._nodes.append(node)
            self._next.append(0)
            self.positions[self._kinds.get(node, node)] |= bit
            if isinstance(node, Rule) and node not in self._shapes:
                self._shapes[node] = 0, 0, False
                self._rules.append(node)
            return bit, bit, False
        first = last = 0
        if isinstance(node, Choice):
            is_empty = False
            for part in node.parts:
                own_first, own_last, own_empty = self._visit(part)
                first, last, is_empty = first | own_first, last | own_last, is_empty or own_empty
            return first, last, is_empty
        if isinstance(node, Repeat):
            first, last, is_empty = self._visit(node.body)
            self._link(last if node.most != 1 else 0, first)
            return first, last, is_empty or not node.least
        if isinstance(node, Capture):
            return self._visit(node.body)
        is_empty = True
        for part in node.parts if isinstance(node, Sequence) else ():
            own_first, own_last, own_empty = self._visit(part)
            self._link(last, own_first)
            first |= own_first if is_empty else 0
            last, is_empty = own_last | (last if own_empty else 0), is_empty and own_empty
        return first, last, is_empty

    def _link(self, sources: int, targets: int) -> None:
        check_deadline()
        for position in _members(sources):
            self._next[position] |= targets

    def _skip_empty_rules(self) -> None:
        """Makes each use of a rule that can be empty optional."""
        skippable = 0
        while True:
            found = sum(
                self.positions[rule]
                for rule, (first, last, is_empty) in self._shapes.items()
                if is_empty or (first & skippable and self._past(first, skippable) & last & skippable)
            )
            if found == skippable:
                break
            skippable = found
        if skippable:
            self._next = [self._past(targets, skippable) for targets in self._next]
            for rule, (first, last, is_empty) in self._shapes.items():
                self._shapes[rule] = self._past(first, skippable), last, is_empty
        self._skippable = skippable

    def _past(self, positions: int, skippable: int) -> int:
        passed = 0
        while fresh := positions & skippable & ~passed:
            check_deadline()
            passed |= fresh
            for position in _members(fresh):
                positions |= self._next[position]
        return positions

    def _predictions(self) -> dict[Node, int]:
        """For each rule, the positions that it may begin with, at any depth."""
        predicted: dict[Node, int] = {rule: first for rule, (first, _, _) in self._shapes.items()}
        uses = {
            rule: [self._nodes[position] for position in _members(first & self._calls)]
            for rule, first in predicted.items()
        }
        propagate(predicted, uses)
        return predicted

    def _closure(self, positions: int) -> int:
        for position in _members(positions & self._calls):
            positions |= self._predicted[self._nodes[position]]
        return positions

    def _follows(self) -> list[int]:
        """For each position, all that can follow it, also once its rule has ended."""
        closures = {targets: self._closure(targets) for targets in set(self._next)}
        self._expected = [closures[targets] for targets in self._next]
        follows: dict[Hashable, int] = dict(enumerate(self._expected))
        sources: dict[Hashable, list[Hashable]] = {}
        for rule, (_, last, _) in self._shapes.items():
            follows[rule], sources[rule] = 0, list(_members(self.positions[rule]))
            sources.update((position, [rule]) for position in _members(last))
            if ending := last & self._skippable:
                sources.update((at, [rule]) for at, targets in enumerate(self._next) if targets & ending)
        propagate(follows, sources)
        return [follows[position] for position in range(len(self._nodes))]

    def _states(self) -> set[int]:
        same_symbol = [self.positions[self._kinds.get(node, node)] for node in self._nodes]
        closures, states = [self._closure(1)], set[int]()
        seen = set(closures)
        for expected in closures:
            check_deadline()
            while expected:
                state = expected & same_symbol[expected.bit_length() - 1]
                expected ^= state
                if state not in states:
                    states.add(state)
                    following = 0
                    for position in _members(state):
                        following |= self._expected[position]
                    if following not in seen:
                        seen.add(following)
                        closures.append(following)
        return states


def _members(positions: int) -> Iterator[int]:
    while positions:
        highest = positions.bit_length() - 1
        positions ^= 1 << highest
        yield highest
