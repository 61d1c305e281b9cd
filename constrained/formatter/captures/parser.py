"""Find the span of each `Capture` in a text that is known to match the grammar.

The parse is top-down, with backtracking. The native recognizer says where a node can end, so Python
only splits the spans of the nodes that hold captures. In an ambiguous text the earlier alternative
wins, and then the longest leftmost part. Every span is known to match, so when all the other
possibilities fail, the last needs no check.
"""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from constrained.errors import ConstrainedError
from constrained.grammar.nodes import Capture, Choice, Node, Repeat, Rule, Sequence, Text
from constrained.grammar.queries import FIRST_TOKEN_SYMBOL, Recognizer, symbols_of
from constrained.limits import Limits

_Span = tuple[Node, int, int]


class Output:
    """A sequence of bytes and special tokens, each of which takes one position."""

    def __init__(self, pieces: list[bytes | int]) -> None:
        self._pieces = pieces
        # No UTF-8 text holds the byte FF, so it can keep a special token's place.
        self.data = b"".join([b"\xff" if isinstance(piece, int) else piece for piece in pieces])

    def text(self, start: int = 0, end: int | None = None) -> str:
        """Without special tokens, or a last character that is not yet whole."""
        return self.data[start:end].decode(errors="ignore")

    @cached_property
    def symbols(self) -> array[int]:
        symbols = symbols_of(self.data)
        position = -1
        for piece in self._pieces:
            if isinstance(piece, int):
                position = self.data.index(0xFF, position + 1)
                symbols[position] = FIRST_TOKEN_SYMBOL + piece
        return symbols


@dataclass(slots=True)
class CaptureSpan:
    """A capture and its span. In a parse, the next `descendants` entries lie inside it."""

    capture: Capture
    start: int
    end: int
    descendants: int = 0


class CaptureParser:
    """What all parses under one grammar share. `is_leaf` marks captures that hold no others."""

    def __init__(self, root: Node, limits: Limits, is_leaf: Callable[[Capture], bool]) -> None:
        self.is_leaf = is_leaf
        self._root = root
        self._limits = limits
        self._recognizers: dict[Node, Recognizer] = {}
        paths, parents = self._survey()
        self.repeats = {node: count > 1 for node, count in paths.items() if isinstance(node, Capture)}
        """Each capture, and whether it can match more than once in an output."""
        self.holders: set[Node] = set()
        """The captures, and their ancestors: the only nodes that a parse descends into."""
        pending: list[Node] = list(self.repeats)
        while pending:
            if (node := pending.pop()) not in self.holders:
                self.holders.add(node)
                pending += parents[node]

    def parse(self, output: Output) -> list[CaptureSpan]:
        """The captures in preorder: from left to right, and outer before inner."""
        return _Parse(self, output).run(self._root)

    def recognizer(self, node: Node) -> Recognizer:
        if node not in self._recognizers:
            self._recognizers[node] = Recognizer(node, self._limits)
        return self._recognizers[node]

    def _survey(self) -> tuple[dict[Node, int], dict[Node, list[Node]]]:
        """How many paths lead to each node, counted up to two, and each node's parents."""
        paths: dict[Node, int] = defaultdict(int)
        parents: dict[Node, list[Node]] = defaultdict(list)
        pending = [self._root]
        while pending:
            node = pending.pop()
            if paths[node] < 2:
                paths[node] += 1
                for child in self._children(node):
                    parents[child].append(node)
                    pending.append(child)
        return paths, parents

    def _children(self, node: Node) -> tuple[Node, ...]:
        if isinstance(node, Sequence | Choice):
            return node.parts
        if isinstance(node, Repeat):
            return (node.body,) if node.most == 1 else (node.body, node.body)
        if isinstance(node, Rule) or (isinstance(node, Capture) and not self.is_leaf(node)):
            return (node.body,)
        return ()


class _Parse:
    def __init__(self, parser: CaptureParser, output: Output) -> None:
        self._parser = parser
        self._output = output
        self._found: list[CaptureSpan] = []
        self._known_ends: dict[tuple[Node, int], list[int]] = {}

    def run(self, root: Node) -> list[CaptureSpan]:
        """Drive `_descend` on a stack of our own, since a parse can be as deep as the text is long.

        In a text that matches, a descent fails only on a cycle such as `a ::= b; b ::= a | "x"`, which
        leads back to a span that is still open. Such failures are remembered until a descent succeeds.
        """
        whole = (root, 0, len(self._output.data))
        stack = [(whole, self._descend(*whole))]
        opened, failed = {whole}, set[_Span]()
        succeeded: bool | None = None
        while stack:
            try:
                span = stack[-1][1].send(succeeded)
            except StopIteration as result:
                span, succeeded = stack.pop()[0], result.value
                opened.remove(span)
                if succeeded:
                    failed.clear()
                else:
                    failed.add(span)
                continue
            if span in opened or span in failed:
                succeeded = False
            else:
                stack.append((span, self._descend(*span)))
                opened.add(span)
                succeeded = None
        if not succeeded:
            raise ConstrainedError(
                f"cannot read the captures: the grammar has no parse of the output {self._output.text()!r}"
            )
        return self._found

    def _descend(self, node: Node, start: int, end: int) -> Generator[_Span, bool | None, bool]:
        """Record the captures in a span. Yields each child to descend into, and is told how that went."""
        found = self._found
        before = len(found)
        for children in self._derivations(node, start, end):
            if isinstance(node, Capture):
                found.append(CaptureSpan(node, start, end))
            for child in children:
                if child[0] in self._parser.holders and not (yield child):
                    break
            else:
                if isinstance(node, Capture):
                    found[before].descendants = len(found) - before - 1
                return True
            del found[before:]
        return False

    def _derivations(self, node: Node, start: int, end: int) -> Iterator[list[_Span]]:
        """The ways in which a node's children can share its span, best first."""
        if isinstance(node, Choice):
            yield from ([(part, start, end)] for part in self._alternatives(node.parts, start, end))
        elif isinstance(node, Sequence):
            yield from self._sequence_splits(node.parts, start, end)
        elif isinstance(node, Repeat):
            yield from self._splits((node.body,), node.least, node.most, start, end)
        else:
            yield [(child, start, end) for child in self._parser._children(node)]

    def _alternatives(self, parts: tuple[Node, ...], start: int, end: int) -> Iterator[Node]:
        # To check a right-recursive alternative at each level would read the text again and again.
        unchecked = next((part for part in parts if _ends_with_rule(part)), parts[-1])
        if not any(self._matches(part, start, end) for part in parts if part is not unchecked):
            return iter([unchecked])
        return (part for part in parts if self._matches(part, start, end))

    def _sequence_splits(self, parts: tuple[Node, ...], start: int, end: int) -> Iterator[list[_Span]]:
        """Take off the parts at both ends whose spans are certain, and search among the others."""
        first, last = 0, len(parts) - 1
        while last > first and isinstance(literal := parts[last], Text):
            end -= len(literal.text.encode())
            last -= 1
        certain: list[_Span] = []
        while first < last and len(ends := list(islice(self._ends(parts[first], start, end), 2))) == 1:
            certain.append((parts[first], start, ends[0]))
            first, start = first + 1, ends[0]
        if first == last:
            yield [*certain, (parts[last], start, end)]
            return
        count = last - first + 1
        yield from (certain + cut for cut in self._splits(parts[first : last + 1], count, count, start, end))

    def _splits(
        self, parts: tuple[Node, ...], least: int, most: int | None, start: int, end: int
    ) -> Iterator[list[_Span]]:
        """Each split of a span into `least` to `most` pieces, which match `parts` in turn, cyclically."""
        if start == end and least == 0:
            yield []
            return
        cut: list[_Span] = []
        options = [self._ends(parts[0], start, end)]
        dead_ends: set[tuple[int, int]] = set()
        in_a_result = 0  # How many leading pieces of `cut` were yielded, and so are no dead ends.

        def place(count: int, position: int) -> tuple[int, int]:
            return min(count, least) if most is None else count, position

        while options:
            count, position = len(options), cut[-1][2] if cut else start
            stop = next(options[-1], None)
            if stop is None:
                if len(cut) > in_a_result:
                    dead_ends.add(place(len(cut), position))
                options.pop()
                del cut[-1:]
                in_a_result = min(in_a_result, len(cut))
                continue
            piece = (parts[len(cut) % len(parts)], position, stop)
            if stop == end and count >= least:
                in_a_result = len(cut)
                yield [*cut, piece]
            elif (
                count != most and (stop > position or count <= least) and place(count, stop) not in dead_ends
            ):
                cut.append(piece)
                options.append(self._ends(parts[count % len(parts)], stop, end))

    def _ends(self, node: Node, start: int, limit: int) -> Iterator[int]:
        """Where a node can end, up to a limit: alternative by alternative, and the longest first."""
        pending, seen = [node], set[Node]()
        while pending:
            node = pending.pop()
            if node in seen:
                continue
            seen.add(node)
            if isinstance(node, Choice) or (isinstance(node, Capture) and not self._parser.is_leaf(node)):
                pending += reversed(self._parser._children(node))
            else:
                ends = self._ascending_ends(node, start)
                for index in reversed(range(bisect_right(ends, limit))):
                    yield ends[index]

    def _matches(self, node: Node, start: int, end: int) -> bool:
        ends = self._ascending_ends(node, start)
        index = bisect_right(ends, end)
        return index > 0 and ends[index - 1] == end

    def _ascending_ends(self, node: Node, start: int) -> list[int]:
        if isinstance(node, Text):
            literal = node.text.encode()
            return [start + len(literal)] if self._output.data.startswith(literal, start) else []
        if (node, start) not in self._known_ends:
            self._known_ends[node, start] = self._parser.recognizer(node).ends(self._output.symbols, start)
        return self._known_ends[node, start]


def _ends_with_rule(node: Node) -> bool:
    return isinstance(node, Sequence) and bool(node.parts) and isinstance(node.parts[-1], Rule | Capture)
