"""Parse trees. They come from the same parsers as captures, and with the same preferences."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import accumulate

from constrained.formatter.captures.lexed import Derivation
from constrained.formatter.captures.parser import CaptureParser, Output
from constrained.grammar.nodes import (
    EMPTY,
    Capture,
    Chars,
    Choice,
    Embedded,
    Lexed,
    Lexeme,
    Node,
    Repeat,
    Role,
    Rule,
    Sequence,
)
from constrained.grammar.walk import each, evaluate
from constrained.limits import Limits

_LONGEST_SHOWN = 60


class ParseTree:
    """A rule, a terminal or a literal, and the part of a text that it matched."""

    __slots__ = ("_whole", "children", "end", "name", "start")

    def __init__(self, name: str | None, start: int, end: int, children: list[ParseTree], whole: str) -> None:
        self.name = name
        """That of the rule or terminal; None for a string or a regex that stands in a rule."""
        self.start = start
        """The offset of its first character in the whole text."""
        self.end = end
        """The offset after its last character."""
        self.children = children
        """The rules, terminals and literals inside it, from left to right, without ignored text."""
        self._whole = whole

    @property
    def text(self) -> str:
        """What it matched, with any ignored text between its children."""
        return self._whole[self.start : self.end]

    def walk(self) -> Iterator[tuple[int, ParseTree]]:
        """This node and all below it, each with its depth: from left to right, and outer before inner."""
        pending = [(0, self)]
        while pending:
            depth, node = pending.pop()
            yield depth, node
            pending += [(depth + 1, child) for child in reversed(node.children)]

    def find_all(self, name: str) -> list[ParseTree]:
        """The nodes of that name, in the order of `walk`."""
        return [node for _, node in self.walk() if node.name == name]

    def pretty(self) -> str:
        """An indented line for each node."""
        return "\n".join("  " * depth + node._line() for depth, node in self.walk())

    def __repr__(self) -> str:
        return f"<ParseTree {self.start}:{self.end} {self._line()}>"

    def _line(self) -> str:
        if self.children:
            return self.name or ""
        text = self._whole[self.start : min(self.end, self.start + _LONGEST_SHOWN)]
        return f"{self.name or ''} {text!r}{'…' * (len(text) < self.end - self.start)}".lstrip()


class TreeReader:
    """Reads the sentences of one grammar. Without `literals` it is quicker, and may leave them out."""

    def __init__(self, root: Node, limits: Limits, *, literals: bool = True) -> None:
        self._limits = limits
        self._literals = literals
        self._parser = CaptureParser(self._marked(root), limits, _is_leaf)
        self._inner: dict[Node, TreeReader] = {}

    def _marked(self, root: Node) -> Node:
        """A copy in which each rule and leaf is a capture, whose label is the original."""
        known: dict[Node, Node] = {}

        def visit(node: Node) -> Generator[Node, Node, Node]:
            if isinstance(node, Sequence | Choice):
                return type(node)(tuple((yield from each(node.parts))))
            if isinstance(node, Capture):
                return (yield node.body)
            if isinstance(node, Repeat) and not isinstance(node.body, Chars):
                return replace(node, body=(yield node.body))
            if isinstance(node, Rule) and node.role is not Role.LEAF:
                twin = known[node] = replace(node)
                twin.body = Capture((yield node.body), node)
                return twin
            return (
                Capture(node, node)
                if isinstance(node, Lexed) or (self._literals and node is not EMPTY)
                else node
            )

        return evaluate(root, visit, known)

    def derivations(self, output: Output) -> list[Derivation]:
        """The outermost rules and leaves. No rule is left out, whatever its role."""
        spans = self._parser.parse(output)
        top = Derivation(EMPTY, 0, 0)
        open_ones, regions = [(top, len(spans))], []
        for index, span in enumerate(spans):
            while open_ones[-1][1] < index:
                open_ones.pop()
            node = span.capture.label
            assert isinstance(node, Node)
            if isinstance(node, Lexed):
                regions.append(found := self._parser.derivation(node, output, span.start, span.end))
            else:
                found = Derivation(node, span.start, span.end)
            open_ones[-1][0].children.append(found)
            open_ones.append((found, index + span.descendants))
        for found in regions:
            regions += found.children
            if isinstance(found.node, Embedded) and _holds_rules(inner := found.node.body):
                found.children = self._embedded(inner, output, found)
        return top.children

    def _embedded(self, inner: Node, output: Output, span: Derivation) -> list[Derivation]:
        if inner not in self._inner:
            self._inner[inner] = TreeReader(inner, self._limits, literals=self._literals)
        found = self._inner[inner].derivations(output.part(span.start, span.end))
        moved = list(found)
        for each_one in moved:
            each_one.start, each_one.end = each_one.start + span.start, each_one.end + span.start
            moved += each_one.children
        return found

    def tree(self, output: Output) -> ParseTree:
        """If the grammar is more than one rule, the root is named `format`."""
        text = output.text()
        offsets = list(accumulate((byte & 0xC0 != 0x80 and byte != 0xFF for byte in output.data), initial=0))
        outermost = self.derivations(output)
        order = list(outermost)
        for found in order:
            order += found.children
        made: dict[Derivation, list[ParseTree]] = {}
        for found in reversed(order):
            children = _joined([made.pop(child) for child in found.children])
            made[found] = _nodes(
                found, ParseTree(None, offsets[found.start], offsets[found.end], children, text)
            )
        nodes = _joined([made[found] for found in outermost])
        if len(outermost) == 1 and isinstance(rule := outermost[0].node, Rule):
            return (
                nodes[0]
                if len(nodes) == 1 and nodes[0].name
                else ParseTree(rule.name, 0, len(text), nodes, text)
            )
        return ParseTree("format", 0, len(text), nodes, text)


def _is_leaf(capture: Capture) -> bool:
    return capture.label is capture.body


def _holds_rules(node: Node) -> bool:
    return isinstance(node, Rule) and node.role is not Role.LEAF


def _joined(lists: list[list[ParseTree]]) -> list[ParseTree]:
    """It extends the first list, so that an inlined rule that is left-recursive costs linear time."""
    for later in lists[1:]:
        lists[0] += later
    return lists[0] if lists else []


def _nodes(found: Derivation, tree: ParseTree) -> list[ParseTree]:
    """What stands for a derivation in a tree: the node that is given, with a name, or else its children."""
    node = found.node
    if isinstance(node, Lexeme) and node.source:
        node = node.source
        tree.name = node.name if isinstance(node, Rule) and node.role is not Role.LEAF else None
        return [tree] if found.start < found.end else []
    if isinstance(node, Capture) or (isinstance(node, Embedded) and found.children):
        return tree.children
    if not isinstance(node, Rule) or node.role is Role.LEAF:
        return [tree] if found.start < found.end else []
    only = found.children[0] if len(found.children) == 1 else None
    while only and isinstance(only.node, Capture) and len(only.children) == 1:
        only = only.children[0]
    has_alias = only and isinstance(only.node, Rule) and only.node.role is Role.ALIAS
    is_inline = node.role in (Role.INLINE, Role.COLUMNS)
    if has_alias or is_inline or (node.role is Role.INLINE_IF_ONE and len(tree.children) == 1):
        return tree.children
    tree.name = node.name
    return [tree]
