"""Parse the text of a lexed region, where what a rule matches depends on the lexer's state before it.

This is an Earley parser whose positions are *places*: an offset, with a state of the lexer. The native
lexer lists the lexemes at a place, and an item is kept only if it can go on with one of them. That one
lexeme of lookahead spares most predictions, and makes right recursion linear.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from constrained.grammar.lexed.lookahead import Lookahead
from constrained.grammar.lexed.table import LexerState, LexerTable
from constrained.grammar.nodes import (
    Capture,
    Choice,
    Embedded,
    Lexed,
    Lexeme,
    Node,
    Repeat,
    Role,
    Rule,
    Sequence,
    Text,
)
from constrained.limits import Limits

_UNNAMED = (Role.INLINE, Role.ALIAS, Role.COLUMNS)

EmbeddedEnds = Callable[[Node, int], Iterable[int]]
"""Where a node that is not lexed can end, from a start."""


@dataclass(slots=True, eq=False)
class Derivation:
    """A rule, a capture or a leaf, with its span of bytes. Ignored text at its ends lies outside that."""

    node: Node
    start: int
    end: int
    children: list[Derivation] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class _Rest:
    """What is left of a rule: a node, and then another rest. The one at the rule's end has no node."""

    node: Node | None
    after: _Rest | None
    lookahead: int
    order: tuple[int, ...] = ()
    """The alternatives that were taken to get here."""
    steps: dict[int, list[_Rest]] = field(default_factory=dict)
    """By the lexemes that come next: the rests that it leads to, which begin with a symbol or are the end."""


@dataclass(slots=True, eq=False)
class _Place:
    offset: int
    lookahead: int = 0
    lexemes: dict[int, list[tuple[int, int, LexerState]]] = field(default_factory=lambda: defaultdict(list))
    """By symbol: the start, end and next state of each lexeme that follows, after any ignored text."""
    beyond: int = 0
    """The lexemes that may begin at the end of the text, if only ignored text lies before that."""
    edges: list[int] = field(default_factory=list)
    """The offsets at which the region may end or be interrupted."""


@dataclass(slots=True, eq=False)
class _Call:
    rule: Rule
    end: _Rest
    waiting: list[tuple[_Item, _Rest]] = field(default_factory=list)
    finished: list[_Item] = field(default_factory=list)


_Item = tuple[_Call, _Rest, _Place]


class Expected(NamedTuple):
    """A symbol in a rule, which may begin at the end of a text, or has begun at `start` and may go on."""

    node: Node
    rule: Rule
    start: int


class _Link(NamedTuple):
    """How an item came about: by a step from an earlier one, over a finished call or a leaf's span."""

    before: _Item
    step: _Rest
    inner: _Item | None = None
    span: tuple[int, int] | None = None


class LexedParser:
    """What all parses of one region share."""

    def __init__(self, region: Lexed, limits: Limits) -> None:
        self.region = region
        self.table = LexerTable(region, limits)
        self.sets = Lookahead(region, self.table)
        self.whole = Rule("", region.body, Role.INLINE)
        self.sets.follow[self.whole] = self.sets.end
        self._rests: dict[tuple[Node, _Rest], _Rest] = {}
        self._bounds: dict[Node, tuple[_Rest, _Rest]] = {}
        self._stars: dict[Node, Repeat] = {}

    def parse(self, data: bytes, start: int, end: int, embedded_ends: EmbeddedEnds) -> Derivation | None:
        """Of several parses, it prefers a rule's priority, an earlier alternative, and a longer left part."""
        return _Chart(self, data[start:end], start, embedded_ends).derivation()

    def expected(self, data: bytes, embedded_ends: EmbeddedEnds) -> list[Expected]:
        """What may follow the beginning of a sentence. A rule stands for the symbols that it begins with."""
        return _Chart(self, data, 0, embedded_ends).expected()

    def bounds(self, rule: Rule | Capture) -> tuple[_Rest, _Rest]:
        """The rests at a rule's beginning and at its end."""
        if rule not in self._bounds:
            end = _Rest(None, None, self.sets.follow[rule])
            self._bounds[rule] = self._rest(rule.body, end, ()), end
        return self._bounds[rule]

    def _rest(self, node: Node, after: _Rest, order: tuple[int, ...]) -> _Rest:
        if (node, after) not in self._rests:
            lookahead = self.sets.first[node] | (after.lookahead if node in self.sets.nullable else 0)
            self._rests[node, after] = _Rest(node, after, lookahead, order)
        return self._rests[node, after]

    def steps(self, rest: _Rest, lookahead: int) -> list[_Rest]:
        found: list[_Rest] = []
        pending, seen = [rest], set()
        while pending:
            if (at := pending.pop()) in seen or not at.lookahead & lookahead:
                continue
            seen.add(at)
            node, after = at.node, at.after
            if after is None or not isinstance(node, Sequence | Choice | Repeat | Text):
                found.append(at)
            elif isinstance(node, Choice):
                pending += [self._rest(part, after, (*at.order, n)) for n, part in enumerate(node.parts)]
            elif isinstance(node, Repeat):
                again = after if node.most == 1 else self._rest(self._star(node), after, at.order)
                pending += [*[after] * (not node.least), self._rest(node.body, again, at.order)]
            else:
                for part in reversed(node.parts if isinstance(node, Sequence) else ()):
                    after = self._rest(part, after, at.order)
                pending.append(after)
        rest.steps[lookahead] = found
        return found

    def _star(self, loop: Repeat) -> Repeat:
        if loop.least and loop not in self._stars:
            star = self._stars[loop] = Repeat(loop.body, 0, None)
            self.sets.first[star] = self.sets.first[loop]
            self.sets.nullable.add(star)
        return self._stars.get(loop, loop)


class _Chart:
    def __init__(self, parser: LexedParser, data: bytes, base: int, embedded_ends: EmbeddedEnds) -> None:
        self._parser = parser
        self._table = parser.table
        self._data = data
        self._base = base
        self._embedded_ends = embedded_ends
        self._places: dict[tuple[int, LexerState], _Place] = {}
        self._calls: dict[tuple[Node, _Place], _Call] = {}
        self._links: dict[_Item, list[_Link]] = {}
        self._pending: list[_Item] = []
        self._unfinished: list[Expected] = []

    def _filled(self) -> _Call:
        whole = self._call(self._parser.whole, self._place(0, self._table.start(self._parser.region)))
        while self._pending:
            self._process(self._pending.pop())
        return whole

    def expected(self) -> list[Expected]:
        whole, end, parser = self._filled(), len(self._data), self._parser
        found = []
        for (call, rest, place), links in self._links.items():
            if place.beyond and (call is whole or links[0].before != (call, rest, place)):
                pending = [(call.rule, rest, call is whole)]
                for rule, each, is_start in pending:
                    for step in reversed(parser.steps(each, place.beyond)):
                        node = step.node
                        is_open = isinstance(node, Rule) and (is_start or node.role in _UNNAMED)
                        if isinstance(node, Capture) or (is_open and isinstance(node, Rule)):
                            inner = rule, parser.bounds(node)[0], False
                            pending += [inner] * (inner not in pending)
                        elif node and parser.sets.first[node] & place.beyond:
                            found.append(Expected(node, rule, end))
        return found + self._unfinished

    def derivation(self) -> Derivation | None:
        item = next((item for item in self._filled().finished if len(self._data) in item[2].edges), None)
        return item and self._unfolded(item)

    def _place(self, offset: int, state: LexerState) -> _Place:
        if known := self._places.get((offset, state)):
            return known
        place = self._places[offset, state] = _Place(offset)
        ignored = {self._table.symbols[lexeme] for lexeme in state.gap.ignored}
        starts = [(offset, state)]
        seen = set(starts)
        for start, before in starts:
            if self._table.may_end(before):
                place.edges.append(start)
                place.beyond |= self._parser.sets.embedded * (start == len(self._data))
                place.lookahead |= self._parser.sets.embedded | self._parser.sets.end * (
                    start == len(self._data)
                )
            for symbol, end, after in self._table.scan(before, self._data, start):
                place.lexemes[symbol].append((start, end, after))
                place.lookahead |= 1 << symbol
                if end > len(self._data):
                    place.beyond |= (start == len(self._data)) << symbol
                elif symbol in ignored and (end, after) not in seen:
                    seen.add((end, after))
                    starts.append((end, after))
        return place

    def _call(self, rule: Rule | Capture, place: _Place) -> _Call:
        if (call := self._calls.get((rule, place))) is None:
            beginning, end = self._parser.bounds(rule)
            call = self._calls[rule, place] = _Call(
                rule if isinstance(rule, Rule) else self._parser.whole, end
            )
            self._links[call, beginning, place] = [_Link((call, beginning, place), beginning)]
            self._pending.append((call, beginning, place))
        return call

    def _add(self, link: _Link, place: _Place) -> None:
        rest = link.step.after or link.step
        if rest.lookahead & place.lookahead:
            item = link.before[0], rest, place
            if links := self._links.get(item):
                links.append(link)
            else:
                self._links[item] = [link]
                self._pending.append(item)

    def _process(self, item: _Item) -> None:
        call, rest, place = item
        if rest is call.end:
            call.finished.append(item)
            for caller, step in call.waiting:
                self._add(_Link(caller, step, item), place)
            return
        for step in rest.steps.get(place.lookahead) or self._parser.steps(rest, place.lookahead):
            node = step.node
            if isinstance(node, Rule | Capture):
                inner = self._call(node, place)
                inner.waiting.append((item, step))
                for finished in inner.finished:
                    self._add(_Link(item, step, finished), finished[2])
            elif isinstance(node, Lexeme):
                for start, end, state in place.lexemes[self._table.symbols[node]]:
                    if end <= len(self._data):
                        self._add(_Link(item, step, None, (start, end)), self._place(end, state))
                    elif start < len(self._data):
                        self._unfinished.append(Expected(node, call.rule, start))
            elif isinstance(node, Embedded):
                for start in place.edges:
                    for end in self._embedded_ends(node.body, self._base + start):
                        if (end := end - self._base) <= len(self._data):
                            after = self._place(end, self._table.start(node))
                            self._add(_Link(item, step, None, (start, end)), after)
            else:
                self._add(_Link(item, step), place)

    def _unfolded(self, whole: _Item) -> Derivation:
        """Follows the best links backwards. If an item comes twice, they may form a cycle, as in
        `a: b | "x"`, `b: a`. From there on it takes each item's first link, which leads to earlier items."""
        root = Derivation(self._parser.whole, self._base, self._base)
        branches, seen = [(root, whole)], set[_Item]()
        for branch, item in branches:
            while True:
                links = self._links[item]
                link = links[0] if len(links) == 1 or item in seen else min(links, key=_preference)
                if link.before == item and link.step is item[1] and not (link.inner or link.span):
                    break
                seen.add(item)
                node, item = link.step.node, link.before
                if node and link.inner:
                    offset = self._base + item[2].offset
                    branch.children.append(Derivation(node, offset, offset))
                    branches.append((branch.children[-1], link.inner))
                elif node and link.span and (isinstance(node, Embedded) or getattr(node, "source", None)):
                    branch.children.append(
                        Derivation(node, self._base + link.span[0], self._base + link.span[1])
                    )
            branch.children.reverse()
        for branch, _ in reversed(branches):
            if spanned := [child for child in branch.children if child.start < child.end]:
                branch.start, branch.end = spanned[0].start, spanned[-1].end
                for child in branch.children:
                    if child.end <= branch.start and child.start < branch.start:
                        _move(child, branch.start)
        return root


def _move(empty: Derivation, offset: int) -> None:
    """An empty rule before the first lexeme of its parent lies after the ignored text."""
    pending = [empty]
    for each in pending:
        each.start = each.end = offset
        pending += each.children


def _preference(link: _Link) -> tuple[object, ...]:
    node = link.step.node
    order = link.step.order if node else link.before[1].order
    return -(node.priority if isinstance(node, Rule) else 0), order, -link.before[2].offset
