"""The match that a backtracking matcher such as `re` finds first, as a regex with lookaheads.

Such a matcher takes a later alternative only if the earlier ones fail, with all that follows them. So
`a|ab` is `a|(?!a)ab`, a greedy `[0-9]+` is `[0-9]+(?![0-9])`, and a lazy `.*?x` is `((?!x).)*x`. Most choices
are settled by the next character, and need no lookahead. A loop whose rounds would each look far ahead goes
to leftmost_first.py.
"""

from typing import NamedTuple

from constrained.frontends.lexing.leftmost_first import is_plain, leftmost_first
from constrained.frontends.regex.assertions import lookahead
from constrained.grammar import charsets
from constrained.grammar.deadline import check_deadline
from constrained.grammar.nodes import (
    ANY_CHAR,
    ANY_TEXT,
    EMPTY,
    Ahead,
    Behind,
    Chars,
    Choice,
    Intersection,
    Node,
    Ranges,
    Repeat,
    Sequence,
    Shortest,
    Terminal,
    Text,
    choice,
    optional,
    repeat,
    sequence,
)
from constrained.grammar.walk import reachable


class Start(NamedTuple):
    """How a regex can begin."""

    first: Ranges
    may_be_empty: bool = False
    never_fails: bool = False
    """It matches the empty text, whatever is around."""

    def meets(self, other: "Start") -> bool:
        """Whether both may match at one place."""
        return self.may_be_empty or other.may_be_empty or charsets.overlap(self.first, other.first)

    def bits(self) -> int:
        """A quick test: two that meet have a bit in common. All characters beyond ASCII share the last."""
        bits = -1 if self.may_be_empty else 0
        for first, last in self.first:
            bits |= (2 << min(last, 128)) - (1 << min(first, 128))
            if last >= 128:
                break
        return bits


_EMPTY_START = Start((), True, True)


class Starts(dict[Node, Start]):
    """Computes each node's `Start` when it is first asked for. It may list too many characters."""

    def __missing__(self, node: Node) -> Start:
        start = self[node] = self._compute(node)
        return start

    def _compute(self, node: Node) -> Start:
        if isinstance(node, Text):
            return Start(((ord(node.text[0]), ord(node.text[0])),)) if node.text else _EMPTY_START
        if isinstance(node, Chars):
            return Start(node.ranges)
        if isinstance(node, Sequence):
            start = _EMPTY_START
            for part in node.parts:
                if not (start := _followed(start, self[part])).may_be_empty:
                    break
            return start
        if isinstance(node, Choice):
            parts = [self[part] for part in node.parts]
            first = charsets.normalize([span for ranges in {part.first for part in parts} for span in ranges])
            return Start(
                first, any(part.may_be_empty for part in parts), any(part.never_fails for part in parts)
            )
        if isinstance(node, Repeat):
            return self[node.body] if node.least else Start(self[node.body].first, True, True)
        if isinstance(node, Terminal | Shortest):
            return self[node.body]
        return Start(() if isinstance(node, Ahead | Behind) else ANY_CHAR.ranges, True)


def _followed(head: Start, tail: Start) -> Start:
    if not head.may_be_empty:
        return head
    never_fails = head.never_fails and tail.never_fails
    return Start(charsets.union(head.first, tail.first), tail.may_be_empty, never_fails)


class _Rest(NamedTuple):
    """What follows a node, up to where the match can no longer fail."""

    node: Node
    start: Start


class FirstMatch:
    def __init__(self, lazy: set[Node], starts: Starts) -> None:
        self._lazy = lazy
        self._starts = starts

    def of(self, regex: Node) -> Node:
        return self._ordered(regex, _Rest(EMPTY, _EMPTY_START))

    def _then(self, node: Node, rest: _Rest) -> _Rest:
        start = _followed(self._starts[node], rest.start)
        return _Rest(node if rest.start.never_fails else sequence(node, rest.node), start)

    def _ordered(self, node: Node, rest: _Rest) -> Node:
        """The node itself, if none of its choices needs a lookahead."""
        check_deadline()
        if isinstance(node, Sequence):
            return self._sequence(node, rest)
        if isinstance(node, Choice):
            parts = self._alternatives(node.parts, rest)
            return node if tuple(parts) == node.parts else choice(parts)
        return self._repeat(node, rest) if isinstance(node, Repeat) else node

    def _sequence(self, node: Sequence, rest: _Rest) -> Node:
        """Where nothing after it can fail, a tail that would look far ahead in each round becomes a DFA."""
        parts, may_use_dfa = list[Node](), rest.start.never_fails
        for at in reversed(range(len(node.parts))):
            parts.append(self._ordered(part := node.parts[at], rest))
            rest = self._then(part, rest)
            if may_use_dfa and parts[-1] is not part and _looks_far_in_a_loop(parts[-1]):
                tail = sequence(*node.parts[at:])
                if is_plain(tail) and (by_dfa := leftmost_first(tail, self._lazy)):
                    parts = [by_dfa]
        return node if tuple(reversed(parts)) == node.parts else sequence(*reversed(parts))

    def _alternatives(self, parts: tuple[Node, ...], rest: _Rest) -> list[Node]:
        earlier: list[tuple[Node, Start]] = []
        ordered = []
        for part in parts:
            start = _followed(self._starts[part], rest.start)
            better = [other for other, theirs in earlier if _may_share(other, part) and theirs.meets(start)]
            own = self._ordered(part, rest)
            ordered.append(sequence(_fails(self._then(choice(better), rest)), own) if better else own)
            earlier.append((part, start))
        return ordered

    def _repeat(self, node: Repeat, rest: _Rest) -> Node:
        body, least, most, is_lazy = node.body, node.least, node.most, node in self._lazy
        if is_lazy and rest.start.never_fails and least != most:
            return self._ordered(repeat(body, least, least), rest)
        if most == 1:
            parts = (EMPTY, body) if is_lazy else (body, EMPTY)
            ordered = self._alternatives(parts, rest)
            return node if tuple(ordered) == parts else choice(ordered)
        if most is None and least > 1:
            loop = self._like(node, Repeat(body, 1, None))
            return self._ordered(sequence(repeat(body, least - 1, least - 1), loop), rest)
        again = self._then(Repeat(body, 0, None), rest)
        if least > 1:  # The rounds that must follow can fail.
            again = _Rest(again.node, again.start._replace(never_fails=False))
        own = self._ordered(body, again)
        if own is not body and most is not None and not again.start.never_fails:
            return self._ordered(self._unrolled(node), rest)
        start = self._starts[body]
        if least == most or not (rest.start.may_be_empty or charsets.overlap(start.first, rest.start.first)):
            return node if own is body else Repeat(own, least, most)
        if is_lazy:
            more = repeat(_unless(rest, own), 0, most and most - least)
            return sequence(repeat(own, least, least), more)
        some = Intersection((Terminal(body), Repeat(ANY_CHAR, 1, None))) if start.may_be_empty else body
        if most is None or rest.start.never_fails:
            fewer = sequence(
                repeat(own, least, most and most - 1),
                _fails(self._then(some, again if most is None else rest)),
            )
            return choice([repeat(own, most, most), fewer]) if most else fewer
        stops = (
            sequence(repeat(own, done, done), _fails(self._then(repeat(some, 1, most - done), rest)))
            for done in range(least, most)
        )
        return choice([repeat(own, most, most), *stops])

    def _unrolled(self, node: Repeat) -> Node:
        """`x{1,3}` as `x(xx?)?`, since what may follow a round depends on the count."""
        spare: Node = EMPTY
        for _ in range(node.least, node.most or 0):
            check_deadline()
            spare = self._like(node, optional(sequence(node.body, spare)))
        return sequence(*[node.body] * node.least, spare)

    def _like(self, model: Node, loop: Node) -> Node:
        if model in self._lazy:
            self._lazy.add(loop)
        return loop


def _fails(rest: _Rest) -> Node:
    check_deadline()
    return lookahead(rest.node, negated=True)


def _unless(rest: _Rest, body: Node) -> Node:
    """The body where the rest does not match. In `.*?"`, that is just a smaller class."""
    stop, characters = charsets.from_node(rest.node), charsets.from_node(body)
    if stop and characters:
        return charsets.to_node(charsets.subtract(characters, stop))
    return sequence(_fails(rest), body)


def _looks_far_in_a_loop(ordered: Node) -> bool:
    def loops(node: Node) -> list[Repeat]:
        found = (each for each in reachable(node) if isinstance(each, Repeat))
        return [each for each in found if each.most != 1 and each is not ANY_TEXT]

    inside = (node for loop in loops(ordered) for node in reachable(loop))
    return any(isinstance(node, Ahead) and loops(node.body) for node in inside)


def _may_share(one: Node, other: Node) -> bool:
    if isinstance(one, Text) and isinstance(other, Text):
        return one.text.startswith(other.text) or other.text.startswith(one.text)
    return True
