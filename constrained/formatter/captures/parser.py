"""Find the span of each `Capture` in a text that is known to match the grammar.

The parse is top-down, with backtracking. `Spans` says where a node can end, so this file
only splits the spans of the nodes that hold captures. In an ambiguous text the earlier alternative
wins, and then the longest leftmost part. Every span is known to match, so when all the other
possibilities fail, the last needs no check.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import zip_longest

from constrained.errors import ConstrainedError
from constrained.formatter.captures.ends import NO_ENDS, Ends
from constrained.formatter.captures.lexed import Derivation, LexedParser
from constrained.formatter.captures.outline import Outline
from constrained.formatter.captures.scanner import Scanner, StartStates
from constrained.formatter.captures.spans import Spans
from constrained.grammar.nodes import (
    Capture,
    Choice,
    Embedded,
    Lexed,
    Lexeme,
    Node,
    Repeat,
    Rule,
    Sequence,
    Text,
)
from constrained.limits import Limits

_Span = tuple[Node, int, int]


class Output:
    """A sequence of bytes and special tokens, each of which takes one position."""

    def __init__(self, pieces: list[bytes | int]) -> None:
        self.pieces = pieces
        # No UTF-8 text holds the byte FF, so it can keep a special token's place.
        self.data = b"".join([b"\xff" if isinstance(piece, int) else piece for piece in pieces])

    def part(self, start: int, end: int) -> Output:
        texts = self.data[start:end].split(b"\xff")
        tokens = self.tokens[self.data.count(0xFF, 0, start) :] if len(texts) > 1 else []
        return Output([texts[0], *(piece for pair in zip(tokens, texts[1:], strict=False) for piece in pair)])

    def text(self, start: int = 0, end: int | None = None, names: Mapping[int, str] | None = None) -> str:
        """Without special tokens that have no name here, or a last character that is not yet whole."""
        data = self.data[start:end]
        if names and 0xFF in data:
            texts, first = data.split(b"\xff"), self.data.count(0xFF, 0, start)
            named = [names.get(token, "").encode() for token in self.tokens[first : first + len(texts) - 1]]
            data = b"".join(text + name for text, name in zip_longest(texts, named, fillvalue=b""))
        return data.decode(errors="ignore")

    @cached_property
    def tokens(self) -> list[int]:
        return [piece for piece in self.pieces if isinstance(piece, int)] if 0xFF in self.data else []


@dataclass(slots=True)
class CaptureSpan:
    """A capture and its span. In a parse, the next `descendants` entries lie inside it."""

    capture: Capture
    start: int
    end: int
    descendants: int = 0


_InRegion = Callable[[Lexed, Output, int, int], list[CaptureSpan]]


class CaptureParser:
    """What all parses under one grammar share. `is_leaf` marks captures that hold no others."""

    def __init__(self, root: Node, limits: Limits, is_leaf: Callable[[Capture], bool]) -> None:
        self._outline_of = cache(partial(Outline, is_leaf=is_leaf))
        self.outline = self._outline_of(root)
        self._starts = StartStates(limits)
        self._lexed = cache(partial(LexedParser, limits=limits))

    def parse(self, output: Output) -> list[CaptureSpan]:
        """The captures in preorder: from left to right, and outer before inner."""
        return self._parse(self.outline, output)

    def _parse(self, outline: Outline, output: Output) -> list[CaptureSpan]:
        spans = Spans(outline, Scanner(self._starts, output.data, output.tokens), len(output.data))
        return _Parse(outline, spans, output, self._in_region).run(outline.root)

    def derivation(self, region: Lexed, output: Output, start: int, end: int) -> Derivation:
        """The parse of a span that a lexed region matches."""
        scanner = Scanner(self._starts, output.data, output.tokens)
        found = self._lexed(region).parse(
            output.data, start, end, lambda *place: scanner.ends(*place).up_to(end)
        )
        if found is None:
            raise ConstrainedError(f"the grammar has no parse of the output {output.text(start, end)!r}")
        return found

    def _in_region(self, region: Lexed, output: Output, start: int, end: int) -> list[CaptureSpan]:
        found: list[CaptureSpan] = []
        pending: list[Derivation | int] = [self.derivation(region, output, start, end)]
        while pending:
            if isinstance(at := pending.pop(), int):  # The capture with this index ends.
                found[at].descendants = len(found) - at - 1
                continue
            node = at.node
            if isinstance(node, Capture):
                pending.append(len(found))
                found.append(CaptureSpan(self.outline.by_label[node.label], at.start, at.end))
            leaf = (
                node.body if isinstance(node, Embedded) else node.source if isinstance(node, Lexeme) else None
            )
            if leaf and leaf in self.outline.holders:
                for inner in self._parse(self._outline_of(leaf), output.part(at.start, at.end)):
                    inner.start, inner.end = inner.start + at.start, inner.end + at.start
                    found.append(inner)
            pending += reversed(at.children)
        return found


class _Parse:
    def __init__(self, outline: Outline, spans: Spans, output: Output, in_region: _InRegion) -> None:
        self._in_region = in_region
        self._outline = outline
        self._spans = spans
        self._output = output
        self._found: list[CaptureSpan] = []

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
        if isinstance(node, Capture) and not self._outline.children[node]:
            found.append(CaptureSpan(node, start, end))
            return True
        if isinstance(node, Lexed):
            found += self._in_region(node, self._output, start, end)
            return True
        derivations = self._derivations(node, start, end)
        for children in derivations:
            if children and start < children[-1][1] < end:
                derivations.close()  # Smaller spans cannot fail, so the search's memory can go.
            if isinstance(node, Capture):
                found.append(CaptureSpan(node, start, end))
            for child in children:
                if child[0] in self._outline.holders and not (yield child):
                    break
            else:
                if isinstance(node, Capture):
                    found[before].descendants = len(found) - before - 1
                return True
            del found[before:]
        return False

    def _derivations(self, node: Node, start: int, end: int) -> Generator[list[_Span], None, None]:
        """The ways in which a node's children can share its span, best first."""
        if isinstance(node, Choice):
            yield from ([(part, start, end)] for part in self._alternatives(node.parts, start, end))
        elif isinstance(node, Sequence):
            yield from self._sequence_splits(node.parts, start, end)
        elif isinstance(node, Repeat):
            yield from self._splits((node.body,), node.least, node.most, start, end)
        else:
            yield [(child, start, end) for child in self._outline.children[node]]

    def _alternatives(self, parts: tuple[Node, ...], start: int, end: int) -> Iterator[Node]:
        # The longest check is the one to skip: a right-recursive alternative runs to the end of its list.
        unchecked = next((part for part in parts if _ends_with_rule(part)), parts[-1])
        if not any(self._spans.matches(part, start, end) for part in parts if part is not unchecked):
            return iter([unchecked])
        return (part for part in parts if self._spans.matches(part, start, end))

    def _sequence_splits(self, parts: tuple[Node, ...], start: int, end: int) -> Iterator[list[_Span]]:
        """Take off the parts at both ends whose spans are certain, and search among the others."""
        first, last = 0, len(parts) - 1
        while last > first and isinstance(literal := parts[last], Text):
            end -= len(literal.text.encode())
            last -= 1
        certain: list[_Span] = []
        while first < last:
            ends = self._ends(parts[first], start, end, set())
            if (stop := next(ends, None)) is None or next(ends, None) is not None:
                break
            certain.append((parts[first], start, stop))
            first, start = first + 1, stop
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
        dead_ends: set[tuple[int, int]] = set()
        tried: dict[int, set[Ends]] = defaultdict(set)  # By count, the cells that hold only dead ends.
        in_a_result = 0  # How many leading pieces of `cut` were yielded, and so are no dead ends.

        def place(count: int, position: int) -> tuple[int, int]:
            return min(count, least) if most is None else count, position

        def stops(count: int, position: int) -> Iterator[int]:
            """Where the piece that comes after `count` others can end."""
            part = parts[count % len(parts)]
            if count + 1 != most:
                return self._ends(part, position, end, tried[place(count + 1, position)[0]])
            for option in self._outline.alternatives(part):
                if self._spans.matches(option, position, end):
                    return iter([end])
            return iter([])

        options = [stops(0, start)]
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
                tried.clear()
            elif (
                count != most and (stop > position or count <= least) and place(count, stop) not in dead_ends
            ):
                cut.append(piece)
                options.append(stops(count, stop))

    def _ends(self, node: Node, start: int, limit: int, tried: set[Ends]) -> Iterator[int]:
        """Where a node can end, up to a limit: alternative by alternative, and the longest first.

        Each cell joins `tried` once it is used up, and is then skipped, from whichever start it is reached.
        """
        for option in self._outline.alternatives(node):
            ends = self._spans.ends(option, start)
            while ends is not NO_ENDS and (cell := ends.last_cell(limit, tried)):
                for index in range(bisect_right(cell.positions, limit) - 1, -1, -1):
                    yield cell.positions[index]
                tried.add(cell)


def _ends_with_rule(node: Node) -> bool:
    return isinstance(node, Sequence) and bool(node.parts) and isinstance(node.parts[-1], Rule | Capture)
