"""Which lexemes can be expected at the same place. Only those compete, as in Lark's contextual lexer.

Each use of a symbol in a rule is a *position*, as in Glushkov's automaton, and a set of positions is an
integer with a bit for each. A state of the LR(0) automaton is the set of positions that were just passed.
After a lexeme, the lexer's *mode* is all that can follow one of those positions, anywhere in the grammar.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping

from constrained.grammar.deadline import check_deadline
from constrained.grammar.lexed.lookahead import propagate
from constrained.grammar.nodes import Capture, Choice, Node, Repeat, Rule, Sequence

_Shape = tuple[int, list[int], bool]
"""The positions that a node may begin with, those that it may end with, and whether it may have none."""


class Contexts:
    """`kinds` gives each leaf's symbol. A leaf stands at one place in the grammar, and so does any node
    but a rule."""

    def __init__(self, root: Rule, kinds: Mapping[Node, Hashable]) -> None:
        self._kinds = kinds
        self._symbols: list[Hashable] = []
        self._next: list[int] = []
        """For each position, those that may follow it in its rule."""
        self._rules: list[Rule] = []
        self._uses: dict[Hashable, list[int]] = {}
        self.position_of: dict[Node, int] = {}
        """That of each leaf."""
        self.positions: dict[Hashable, int] = defaultdict(int)
        """Those of each kind, and of each rule."""
        self._visit(root)  # Position 0.
        self._shapes = {rule: self._visit(rule.body) for rule in self._rules}
        self._calls = sum(self.positions[rule] for rule in self._rules)
        self._skip_empty_rules()
        self._predicted = self._predictions()
        closures = {targets: self._closure(targets) for targets in set(self._next)}
        self._expected = [closures[targets] for targets in self._next]

        self.first_mode = self._closure(1) & ~self._calls
        self.after = [0] * len(self._next)
        """For the position of each leaf, those that the lexer may expect after it."""
        self._modes = {self.first_mode}
        self._met: dict[Hashable, int] = {}
        follows = self._follows()
        for passed in self._states_after_leaves():
            mode = 0
            for position in passed:
                mode |= follows[position]
            mode &= ~self._calls
            for position in passed:
                self.after[position] |= mode
            self._modes.add(mode)

    def met_by(self, kind: Hashable) -> int:
        """The positions that the lexer may expect along with a kind."""
        if kind not in self._met:
            own, met = self.positions[kind], 0
            for mode in self._modes:
                if mode & own:
                    met |= mode
            self._met[kind] = met
        return self._met[kind]

    def _visit(self, node: Node) -> _Shape:
        if type(node) is Sequence:
            first, last, is_empty = 0, list[int](), True
            for part in node.parts:
                own_first, own_last, own_empty = self._visit(part)
                for position in last:
                    self._next[position] |= own_first
                first |= own_first if is_empty else 0
                last, is_empty = last + own_last if own_empty else own_last, is_empty and own_empty
                if own_empty:  # Only a run of optional parts takes more than linear time.
                    check_deadline()
            return first, last, is_empty
        if type(node) is Choice:
            first, last, is_empty = 0, [], False
            for part in node.parts:
                own_first, own_last, own_empty = self._visit(part)
                first, is_empty = first | own_first, is_empty or own_empty
                last += own_last
            return first, last, is_empty
        if type(node) is Repeat:
            first, last, is_empty = self._visit(node.body)
            for position in last if node.most != 1 else ():
                self._next[position] |= first
            return first, last, is_empty or not node.least
        if type(node) is Capture:
            return self._visit(node.body)
        position = len(self._next)
        if type(node) is Rule:
            symbol: Hashable = node
            if node not in self._uses:
                self._rules.append(node)
            self._uses.setdefault(node, []).append(position)
        elif node in self._kinds:
            symbol, self.position_of[node] = self._kinds[node], position
        else:
            return 0, [], True
        self._symbols.append(symbol)
        self._next.append(0)
        self.positions[symbol] |= 1 << position
        return 1 << position, [position], False

    def _skip_empty_rules(self) -> None:
        """Makes each use of a rule that can be empty optional."""
        skippable = 0
        while True:
            found = sum(
                self.positions[rule]
                for rule, (first, last, is_empty) in self._shapes.items()
                if is_empty
                or (first & skippable and self._past(first, skippable) & skippable & _set_of(last))
            )
            if found == skippable:
                break
            skippable = found
        if not skippable:
            return
        self._next = [self._past(each, skippable) if each & skippable else each for each in self._next]
        before_skippable = [at for at, targets in enumerate(self._next) if targets & skippable]
        for rule, (first, last, is_empty) in self._shapes.items():
            if ending := _set_of(last) & skippable:
                last = [*last, *(at for at in before_skippable if self._next[at] & ending)]
            self._shapes[rule] = self._past(first, skippable), last, is_empty

    def _past(self, positions: int, skippable: int) -> int:
        passed = 0
        while fresh := positions & skippable & ~passed:
            check_deadline()
            passed |= fresh
            for position in _members(fresh):
                positions |= self._next[position]
        return positions

    def _predictions(self) -> dict[Hashable, int]:
        """For each rule, the positions that it may begin with, at any depth."""
        predicted: dict[Hashable, int] = {rule: first for rule, (first, _, _) in self._shapes.items()}
        called = {
            rule: {self._symbols[position] for position in _members(first & self._calls)}
            for rule, first in predicted.items()
        }
        propagate(predicted, called)
        return predicted

    def _closure(self, positions: int) -> int:
        for position in _members(positions & self._calls):
            positions |= self._predicted[self._symbols[position]]
        return positions

    def _follows(self) -> list[int]:
        """For each position, all that can follow it, also once its rule has ended."""
        ended: dict[int, Hashable] = {at: rule for rule, (_, last, _) in self._shapes.items() for at in last}
        after_rule = dict.fromkeys(self._uses, 0)
        for rule, uses in self._uses.items():
            for position in uses:
                after_rule[rule] |= self._expected[position]
        propagate(
            after_rule, {rule: {ended[at] for at in uses if at in ended} for rule, uses in self._uses.items()}
        )
        return [own | after_rule[ended[at]] if at in ended else own for at, own in enumerate(self._expected)]

    def _states_after_leaves(self) -> list[list[int]]:
        same_symbol = [self.positions[symbol] for symbol in self._symbols]
        closures, states, found = [self._closure(1)], set[int](), []
        seen = set(closures)
        for expected in closures:
            check_deadline()
            while expected:
                state = expected & same_symbol[highest := expected.bit_length() - 1]
                expected ^= state
                if state not in states:
                    states.add(state)
                    passed, following = _members(state) if state & state - 1 else [highest], 0
                    for position in passed:
                        following |= self._expected[position]
                    if following not in seen:
                        seen.add(following)
                        closures.append(following)
                    if not state & self._calls:
                        found.append(passed)
        return found


def _members(positions: int) -> list[int]:
    members = []
    while positions:
        members.append(highest := positions.bit_length() - 1)
        positions ^= 1 << highest
    return members


def _set_of(positions: list[int]) -> int:
    found = 0
    for position in positions:
        found |= 1 << position
    return found
