"""A pattern of Python's dialect as an NFA whose moves are ordered as `re` would try them.

The IR says only which texts match. To find a match's groups takes more: the groups themselves, which
repeats are lazy, and the rule by which `re` leaves a loop. That rule is that an optional round may
match the empty text, but is then the last. So a state holds a place in the pattern, the rounds done of
each loop around it, and which of those loops are in an optional round that has read nothing yet.
States are made on demand, so a count such as `{0,100000}` costs only what a text uses of it.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property

from constrained.frontends.regex.parser import Group
from constrained.frontends.regex.python import PythonParser
from constrained.grammar.nodes import Chars, Choice, Node, Sequence, Text, sequence
from constrained.limits import Limits


@dataclass(slots=True, eq=False)
class Mark(Node):
    """Records the position. Group `g` starts at mark `2g` and ends at mark `2g + 1`."""

    number: int


@dataclass(slots=True, eq=False)
class Anchor(Node):
    test: re.Pattern[str]


@dataclass(slots=True, eq=False)
class Lookaround(Node):
    body: Node
    width: int
    """How many characters before the position the body starts."""
    negated: bool


@dataclass(slots=True, eq=False)
class _Loop(Node):
    body: Node
    least: int
    most: int | None
    lazy: bool


@dataclass(slots=True, eq=False)
class End(Node):
    is_of_text: bool
    """True at the end of the pattern, and false at the end of a lookaround's body."""


class GroupParser(PythonParser):
    """Keeps the groups, the lazy repeats and the assertions as they were written."""

    def __init__(self, pattern: str) -> None:
        super().__init__(pattern, Limits(nesting=len(pattern) + 1))

    def repetition(self, body: Node, least: int, most: int | None, *, lazy: bool) -> Node:
        return _Loop(body, least, most, lazy)

    def line_anchor(self, char: str) -> Node:
        return Anchor(re.compile(char, re.MULTILINE if "m" in self.flags else 0))

    def escaped_anchor(self, letter: str) -> Node | None:
        if super().escaped_anchor(letter) is None:
            return None
        return Anchor(re.compile("\\" + letter.replace("z", "Z"), re.ASCII if "a" in self.flags else 0))

    def group_node(self, group: Group) -> Node:
        body = group.body()
        if group.lookaround:
            width = _width(body) if group.lookaround.startswith("<") else 0
            return Lookaround(body, width, group.lookaround.endswith("!"))
        return sequence(Mark(2 * group.number), body, Mark(2 * group.number + 1)) if group.number else body


def _width(node: Node) -> int:
    """For the body of a lookbehind, all of whose matches are equally long."""
    match node:
        case Text(text):
            return len(text)
        case Sequence(parts):
            return sum(map(_width, parts))
        case Choice(parts):
            return _width(parts[0]) if parts else 0
        case _Loop(body, least):
            return least * _width(body)
    return int(isinstance(node, Chars))


@dataclass(slots=True, eq=False)
class _Place:
    """A place in the pattern. A `Choice` or `_Loop` only branches; any other node acts before the move."""

    node: Node
    next: list[_Place] = field(default_factory=list)
    """For a loop or a lookaround, what follows it and then its body."""


class Nfa:
    def __init__(self, root: Node) -> None:
        self.states: dict[tuple[_Place, tuple[int, ...], int], State] = {}
        self.size = 0
        """The number of places in the pattern."""
        self.start = self.state(self._place(root, _Place(End(True))), (), 0)

    def state(self, place: _Place, rounds: tuple[int, ...], unread: int) -> State:
        key = place, rounds, unread
        return self.states.get(key) or self.states.setdefault(key, State(self, *key))

    def _place(self, node: Node, then: _Place) -> _Place:
        self.size += 1
        match node:
            case Text(text):
                for code in map(ord, reversed(text)):
                    then = self._place(Chars(((code, code),)), then)
                return then
            case Sequence(parts):
                for part in reversed(parts):
                    then = self._place(part, then)
                return then
            case Choice(parts):
                return _Place(node, [self._place(part, then) for part in parts])
            case Lookaround(body):
                return _Place(node, [then, self._place(body, _Place(End(False)))])
            case _Loop(body):
                head = _Place(node, [then])
                head.next.append(self._place(body, head))
                return _Place(_ENTER_LOOP, [head])
        return _Place(node, [then])


_ENTER_LOOP = Node()


class State:
    def __init__(self, nfa: Nfa, place: _Place, rounds: tuple[int, ...], unread: int) -> None:
        self.node = place.node
        self._nfa = nfa
        self._place = place
        self._rounds = rounds  # For each loop around the place, outermost first.
        self._unread = unread  # Bit `d` is set if loop `d` has read nothing in its optional round.

    def reads(self, char: str) -> bool:
        assert isinstance(self.node, Chars)
        ranges, code = self.node.ranges, ord(char)
        index = bisect_right(ranges, (code + 1,))
        return index > 0 and code <= ranges[index - 1][1]

    @cached_property
    def next(self) -> list[State]:
        """The states that follow, best first; after a lookaround, what follows it and then its body."""
        node, places, rounds, unread = self.node, self._place.next, self._rounds, self._unread
        state = self._nfa.state
        if isinstance(node, Lookaround):
            return [state(places[0], rounds, unread), state(places[1], (), 0)]
        if node is _ENTER_LOOP:
            return [state(places[0], (*rounds, 0), unread)]
        if not isinstance(node, _Loop):
            return [state(place, rounds, 0 if isinstance(node, Chars) else unread) for place in places]
        (after, body), outer, done = places, rounds[:-1], rounds[-1]
        if done < node.least:
            return [state(body, (*outer, done + 1), unread)]
        bit = 1 << len(outer)
        leave = state(after, outer, unread & ~bit)
        if done == node.most or unread & bit:
            return [leave]
        again = state(body, (*outer, done if node.most is None else done + 1), unread | bit)
        return [leave, again] if node.lazy else [again, leave]
