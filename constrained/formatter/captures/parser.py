"""Find the span of each `Capture` in a text that is known to match the grammar.

The parse goes from the top down. The native recognizer says where a node can end, so Python only
cuts the spans of the nodes that hold captures. Ties go to the earlier alternative, then to the
longest leftmost part. Since every span is known to match, the last possibility needs no check.
"""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from constrained.grammar.nodes import Capture, Choice, Node, Repeat, Rule, Sequence, Text
from constrained.grammar.queries import FIRST_TOKEN_SYMBOL, Recognizer, symbols_of
from constrained.limits import Limits

_Span = tuple[Node, int, int]


class Output:
    """Bytes and special tokens in a row. Each byte and each special token takes one position."""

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
class Found:
    """A capture and its span. In a parse, the `inner` entries that follow lie inside it."""

    capture: Capture
    start: int
    end: int
    inner: int = 0


class Parser:
    """What all parses under one grammar share. `is_leaf` marks captures that hold no others."""

    def __init__(self, root: Node, limits: Limits, is_leaf: Callable[[Capture], bool]) -> None:
        self.is_leaf = is_leaf
        self._root = root
        self._limits = limits
        self._recognizers: dict[Node, Recognizer] = {}
        places, parents = self._survey()
        self.repeats = {node: count > 1 for node, count in places.items() if isinstance(node, Capture)}
        """Each capture, and whether it has several places in the grammar."""
        self.holders: set[Node] = set()
        """The captures, and the nodes above them."""
        pending: list[Node] = list(self.repeats)
        while pending:
            if (node := pending.pop()) not in self.holders:
                self.holders.add(node)
                pending += parents[node]

    def parse(self, output: Output) -> list[Found]:
        """The captures, from left to right and outer before inner."""
        return _Parse(self, output).run(self._root)

    def recognizer(self, node: Node) -> Recognizer:
        if node not in self._recognizers:
            self._recognizers[node] = Recognizer(node, self._limits)
        return self._recognizers[node]

    def _survey(self) -> tuple[dict[Node, int], dict[Node, list[Node]]]:
        """How many paths lead to each node, counted up to two, and each node's parents."""
        places: dict[Node, int] = defaultdict(int)
        parents: dict[Node, list[Node]] = defaultdict(list)
        pending = [self._root]
        while pending:
            node = pending.pop()
            if places[node] < 2:
                places[node] += 1
                for child in self._children(node):
                    parents[child].append(node)
                    pending.append(child)
        return places, parents

    def _children(self, node: Node) -> tuple[Node, ...]:
        if isinstance(node, Sequence | Choice):
            return node.parts
        if isinstance(node, Repeat):
            return (node.body,) if node.most == 1 else (node.body, node.body)
        if isinstance(node, Rule) or (isinstance(node, Capture) and not self.is_leaf(node)):
            return (node.body,)
        return ()


class _Parse:
    def __init__(self, parser: Parser, output: Output) -> None:
        self._parser = parser
        self._output = output
        self._found: list[Found] = []
        self._known_ends: dict[tuple[Node, int], list[int]] = {}

    def run(self, root: Node) -> list[Found]:
        """Drive `_descend` on a stack of our own, since a parse can be as deep as the text is long.

        A descent fails only where rules lead back to a span that is already open, without reading
        anything. What failed for that reason stays barred until some other way succeeds.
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
        return self._found

    def _descend(self, node: Node, start: int, end: int) -> Generator[_Span, bool | None, bool]:
        """Record the captures in a span. Yields each child to descend into, and is told how that went."""
        found = self._found
        before = len(found)
        for children in self._derivations(node, start, end):
            if isinstance(node, Capture):
                found.append(Found(node, start, end))
            for child in children:
                if child[0] in self._parser.holders and not (yield child):
                    break
            else:
                if isinstance(node, Capture):
                    found[before].inner = len(found) - before - 1
                return True
            del found[before:]
        return False

    def _derivations(self, node: Node, start: int, end: int) -> Iterator[list[_Span]]:
        """The ways in which a node's children can share its span, best first."""
        if isinstance(node, Choice):
            yield from ([(part, start, end)] for part in self._alternatives(node.parts, start, end))
        elif isinstance(node, Sequence):
            yield from self._sequence_cuts(node.parts, start, end)
        elif isinstance(node, Repeat):
            yield from self._cuts((node.body,), node.least, node.most, start, end)
        else:
            yield [(child, start, end) for child in self._parser._children(node)]

    def _alternatives(self, parts: tuple[Node, ...], start: int, end: int) -> Iterator[Node]:
        # To check a right-recursive alternative at each level would read the text again and again.
        spared = next((part for part in parts if _ends_with_rule(part)), parts[-1])
        if not any(self._matches(part, start, end) for part in parts if part is not spared):
            return iter([spared])
        return (part for part in parts if self._matches(part, start, end))

    def _sequence_cuts(self, parts: tuple[Node, ...], start: int, end: int) -> Iterator[list[_Span]]:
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
        yield from (certain + cut for cut in self._cuts(parts[first : last + 1], count, count, start, end))

    def _cuts(
        self, parts: tuple[Node, ...], least: int, most: int | None, start: int, end: int
    ) -> Iterator[list[_Span]]:
        """The ways to cut a span into `least` to `most` pieces, for the parts in turn and over again."""
        if start == end and least == 0:
            yield []
            return
        cut: list[_Span] = []
        options = [self._ends(parts[0], start, end)]
        dead_ends: set[tuple[int, int]] = set()
        fruitful = 0  # So many pieces of the cut have led to a result.

        def place(count: int, position: int) -> tuple[int, int]:
            return min(count, least) if most is None else count, position

        while options:
            count, position = len(options), cut[-1][2] if cut else start
            stop = next(options[-1], None)
            if stop is None:
                if len(cut) > fruitful:
                    dead_ends.add(place(len(cut), position))
                options.pop()
                del cut[-1:]
                fruitful = min(fruitful, len(cut))
                continue
            piece = (parts[len(cut) % len(parts)], position, stop)
            if stop == end and count >= least:
                fruitful = len(cut)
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
