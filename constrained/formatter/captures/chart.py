"""An Earley chart of one output, for text that nests so deeply that scanning each level costs too much.

The chart holds a *call* for each recursive node and each start at which it is predicted. Other nodes are
its terminals, and go to the scanner.

In `list ::= item "," list | item`, the end of each item also ends every list that began before it. As
in Leo's optimization, those ends are not recorded one by one: a call in tail position reports its ends
straight to the nearest calls above it that something waits for. `matches` walks the tail calls backwards.
"""

from collections import defaultdict
from collections.abc import Iterator
from heapq import heappop, heappush

from constrained.formatter.captures.ends import NO_ENDS, Ends
from constrained.formatter.captures.outline import Outline
from constrained.formatter.captures.scanner import Scanner
from constrained.grammar.nodes import Node, Repeat, Sequence


class _Call:
    __slots__ = ("ends", "node", "own_ends", "reports_to", "start", "tail_callers", "tail_calls", "waiting")

    def __init__(self, node: Node, start: int) -> None:
        self.node = node
        self.start = start
        self.waiting: list[tuple[_Call, int]] = []
        """The calls that go on after this one, each with the number of pieces that it will have matched."""
        self.ends: set[int] = set()
        """Kept only if something waits."""
        self.own_ends: list[int] = []
        """The ends that do not come from a tail call."""
        self.reports_to: set[_Call] = set()
        self.tail_calls: list[_Call] = []
        self.tail_callers: list[_Call] = []

    def __lt__(self, other: "_Call") -> bool:
        """In a heap, the latest start comes first."""
        return self.start > other.start


_Item = tuple[_Call, int, int]
"""A call, how many of its pieces have matched, and where they end."""


class Chart:
    """Once `fill` is exhausted, it answers for the recursive nodes that `Outline.alternatives` gives."""

    def __init__(self, outline: Outline, scanner: Scanner, length: int) -> None:
        self._outline = outline
        self._scanner = scanner
        self._length = length
        self._calls: dict[tuple[Node, int], _Call] = {}
        self._pending: list[_Item] = []
        self._fewest_rounds: dict[tuple[_Call, int], int] = {}
        self._ending_at: dict[int, list[_Call]] = defaultdict(list)
        """For each end, a heap of the calls with that end whose tail callers have not been visited."""
        self._matched: set[tuple[_Call, int]] = set()
        self._sorted_ends: dict[_Call, Ends] = {}

    def fill(self) -> Iterator[int]:
        """Yields the work done after each item, so that the caller can pause."""
        seen: set[_Item] = set()
        for node in self._outline.alternatives(self._outline.root):
            if node in self._outline.recursive:
                self._call(node, 0)
        while self._pending:
            if (item := self._pending.pop()) not in seen:
                seen.add(item)
                before = len(self._pending) + self._scanner.stretches
                yield 1 + self._process(*item) + len(self._pending) + self._scanner.stretches - before

    def ends(self, node: Node, start: int) -> Ends:
        """For a node that is not in tail position."""
        call = self._calls[node, start]
        if call not in self._sorted_ends:
            self._sorted_ends[call] = NO_ENDS.preceded_by(sorted(call.ends))
        return self._sorted_ends[call]

    def matches(self, node: Node, start: int, end: int) -> bool:
        call = self._calls[node, start]
        if call.waiting:
            return end in call.ends
        heap = self._ending_at[end]
        while heap and heap[0].start >= start:
            if (inner := heappop(heap), end) not in self._matched:
                self._matched.add((inner, end))
                for caller in inner.tail_callers:
                    heappush(heap, caller)
        return (call, end) in self._matched

    def _process(self, call: _Call, count: int, position: int) -> int:
        """Predict and scan the piece that comes next. Returns the work that added no item."""
        node, work = call.node, 0
        if isinstance(node, Sequence):
            piece, is_last = node.parts[count], count == len(node.parts) - 1
        else:
            piece, is_last = self._outline.children[node][0], True
        following = count + 1
        if isinstance(node, Repeat):
            if count >= node.least:
                if self._fewest_rounds.get((call, position), count) < count:
                    return work  # More rounds to the same position lead nowhere new.
                self._fewest_rounds[call, position] = count
                work += self._end(call, position)
            if count == node.most:
                return work
            is_last = node.most == 1
            following = min(following, node.least) if node.most is None else following
        for option in self._outline.alternatives(piece):
            if option not in self._outline.recursive:
                ends, tried = self._scanner.ends(option, position), set[Ends]()
                while cell := ends.last_cell(self._length, tried):
                    tried.add(cell)
                    if is_last:
                        work += sum(self._end(call, end) for end in cell.positions)
                    else:
                        self._pending += [(call, following, end) for end in cell.positions]
                continue
            inner = self._call(option, position)
            if is_last:
                call.tail_calls.append(inner)
                inner.tail_callers.append(call)
                work += sum(self._report_to(awaited, inner) for awaited in list(call.reports_to))
            else:
                work += self._report_to(inner, inner)
                inner.waiting.append((call, following))
                self._pending += [(call, following, end) for end in inner.ends]
        return work

    def _call(self, node: Node, start: int) -> _Call:
        if (node, start) not in self._calls:
            self._calls[node, start] = call = _Call(node, start)
            self._pending.append((call, 0, start))
        return self._calls[node, start]

    def _end(self, call: _Call, end: int) -> int:
        call.own_ends.append(end)
        heappush(self._ending_at[end], call)
        for awaited in call.reports_to:
            self._complete(awaited, end)
        return 1 + len(call.reports_to)

    def _report_to(self, awaited: _Call, first: _Call) -> int:
        """From here on, the ends of `first` and of its tail calls are ends of `awaited`."""
        calls, work = [first], 0
        for call in calls:
            if awaited not in call.reports_to:
                call.reports_to.add(awaited)
                calls += call.tail_calls
                work += len(call.own_ends)
                for end in call.own_ends:
                    self._complete(awaited, end)
        return work + len(calls)

    def _complete(self, call: _Call, end: int) -> None:
        if end not in call.ends:
            call.ends.add(end)
            self._pending += [(caller, count, end) for caller, count in call.waiting]
