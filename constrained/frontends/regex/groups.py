"""Find the groups that `re` would find, in time linear in the text.

The search tries the moves of the NFA in the order of `re`, but visits each pair of a state and a
position only once, as RE2's BitState does. That is sound because, without back-references, the outcome
from such a pair does not depend on the way to it. Inside a lookaround a success is remembered too, since
the lookaround may be tried again from the next position.
"""

from typing import Any, NamedTuple

from constrained.frontends.regex.nfa import Anchor, End, Lookaround, Mark, Nfa, State
from constrained.grammar.nodes import Chars

_COUNTLESS = 1 << 60

Marks = dict[int, int]
"""The last position of each mark that was passed. Key 0 holds the number of the last group to end."""


class Outcome(NamedTuple):
    marks: Marks | None
    """None if there is no match."""
    backtracking_steps: int
    """How many steps a search that remembers nothing, such as that of `re`, would take."""


class GroupSearch:
    def __init__(self, nfa: Nfa, text: str) -> None:
        self._text = text
        self._known: dict[tuple[State, int], Outcome] = {}
        self.steps = 0
        self.outcome = self._search(nfa.start, 0, is_lookaround=False)

    def _search(self, state: State, position: int, *, is_lookaround: bool) -> Outcome:
        text, known = self._text, self._known
        # The branches on the way so far, each as [state, position, moves tried, steps before, marks passed].
        path: list[list[Any]] = []
        passed: list[Marks] = []
        steps = 0
        while True:
            self.steps += 1
            steps += 1
            node = state.node
            rest: Marks | None = None  # The marks from here to the end, once a match is found.
            if isinstance(node, Chars):
                if position < len(text) and state.reads(text[position]):
                    state, position = state.next[0], position + 1
                    continue
            elif isinstance(node, End):
                rest = {} if position == len(text) or not node.is_of_text else None
            elif isinstance(node, Anchor):
                if node.test.match(text, position):
                    state = state.next[0]
                    continue
            elif isinstance(node, Lookaround):
                inner = Outcome(None, 0)
                if position >= node.width:
                    inner = self._search(state.next[1], position - node.width, is_lookaround=True)
                steps += inner.backtracking_steps
                if (inner.marks is None) == node.negated:
                    passed.append(inner.marks or {})
                    state = state.next[0]
                    continue
            elif len(state.next) == 1:
                if isinstance(node, Mark):
                    group, is_end = divmod(node.number, 2)
                    passed.append({node.number: position, 0: group} if is_end else {node.number: position})
                state = state.next[0]
                continue
            elif outcome := known.get((state, position)):
                rest, steps = outcome.marks, steps + outcome.backtracking_steps
            else:
                path.append([state, position, 0, steps, len(passed)])

            if rest is not None:
                break
            while path and path[-1][2] == len(path[-1][0].next):
                state, position, _, before, _ = path.pop()
                known[state, position] = Outcome(None, min(steps - before, _COUNTLESS))
            if not path:
                return Outcome(None, steps)
            state, position, tried, _, count = path[-1]
            path[-1][2] += 1
            state = state.next[tried]
            del passed[count:]

        # Going back along the path, so that a later position of a mark replaces an earlier one.
        for state, position, _, before, count in reversed(path) if is_lookaround else ():
            while len(passed) > count:
                rest = passed.pop() | rest
            known[state, position] = Outcome(rest, min(steps - before, _COUNTLESS))
        while passed:
            rest = passed.pop() | rest
        return Outcome(rest, steps)
