"""A quick proof that `re` takes linear time on a text.

A backtracking matcher takes each path through the NFA at most once. So it is linear if only a few paths
reach any one position, as in `(\\d+)-(\\d+)`, and unlike `(a*)*b`, where they double with each `a`.
The paths are counted by a lazy DFA, whose state is the multiset of NFA states at their ends.
"""

from __future__ import annotations

from collections import Counter

from constrained.frontends.regex.nfa import Lookaround, Nfa, State
from constrained.grammar.nodes import Chars

_SPARE_STEPS = 200
"""The steps allowed at one position, beyond two for each place in the pattern."""


class _Paths:
    __slots__ = ("after", "ends")

    def __init__(self, ends: Counter[State]) -> None:
        self.ends = ends
        self.after: dict[str, _Paths] = {}


_TOO_MANY = _Paths(Counter())


class PathCounter:
    def __init__(self, nfa: Nfa) -> None:
        self._most_steps = _SPARE_STEPS + 2 * nfa.size
        self._known: dict[frozenset[tuple[State, int]], _Paths] = {}
        self.size = 0
        """The transitions that are cached, and the NFA states in their targets."""
        self._start = self._closure([nfa.start])

    def stay_few(self, text: str) -> bool:
        paths = self._start
        for char in text:
            if paths is _TOO_MANY:
                break
            paths = paths.after.get(char) or self._transition(paths, char)
        return paths is not _TOO_MANY

    def _transition(self, paths: _Paths, char: str) -> _Paths:
        self.size += 1
        moved = [state.next[0] for state in paths.ends.elements() if state.reads(char)]
        return paths.after.setdefault(char, self._closure(moved))

    def _closure(self, reached: list[State]) -> _Paths:
        """Each assertion is taken to hold, and a lookahead's body adds paths of its own."""
        ends = Counter[State]()
        behind: list[State] = []
        for state in reached:
            if isinstance(state.node, Chars):
                ends[state] += 1
            elif isinstance(state.node, Lookaround) and state.node.width:
                reached.append(state.next[0])
                behind.append(state.next[1])
            else:
                reached += state.next
            if len(reached) > self._most_steps:
                return _TOO_MANY
        for state in behind:  # A lookbehind reads earlier text, so it is charged for its paths on any text.
            behind += state.next
            if len(behind) > self._most_steps:
                return _TOO_MANY
        self.size += len(ends)
        return self._known.setdefault(frozenset(ends.items()), _Paths(ends))
