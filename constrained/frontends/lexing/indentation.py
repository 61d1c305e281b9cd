"""Indentation, as Lark's `Indenter` gives it, written out so that the engine needs no stack of columns.

Inside brackets a newline is ignored, so the rules that are used there get a copy with wider gaps. Outside,
the newline's lexeme is cut after its last line break, and the blanks after that belong to the next lexeme,
which must stand in the column of its block. The rules that span lines get a copy for each column.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from enum import Enum, auto
from functools import cache, partial
from typing import NamedTuple

from constrained.frontends.lexing.spec import ErrorAt, LexerSpec
from constrained.frontends.lexing.terminals import TerminalKind
from constrained.frontends.regex.assertions import TEXT_END, lookahead, not_before
from constrained.grammar import charsets, queries
from constrained.grammar.automata import minimal
from constrained.grammar.costs import least_costs, parser_children
from constrained.grammar.deadline import check_deadline
from constrained.grammar.lexed.lookahead import beginnings
from constrained.grammar.lexed.product import Product, united
from constrained.grammar.nodes import (
    ANY_TEXT,
    EMPTY,
    NOTHING,
    Capture,
    Choice,
    Embedded,
    Gap,
    Intersection,
    Lexed,
    Lexeme,
    Node,
    Repeat,
    Role,
    Rule,
    Sequence,
    Terminal,
    Text,
    choice,
    optional,
    sequence,
)
from constrained.grammar.walk import reachable
from constrained.limits import Limits

LAST_COLUMN = 96
_BLANKS = {" ": 1, "\t": 8}
_USUAL_STEP = 4
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_MOST_STATES = 1000


class Layout(NamedTuple):
    newline: TerminalKind
    kinds: Mapping[Node, Hashable]
    """The kind of each lexeme; for an indent or a dedent, its rule."""
    gap: Gap
    """After the blanks at the start of a line."""
    error_at: ErrorAt


class _Line(Enum):
    BEGUN = auto()
    FRESH = auto()
    """After a newline, and before the blanks of the next line."""
    LAST = auto()
    """At the end of the text: after a dedent without a newline, or a lexeme that ends in `\\z`."""


class _Block(Node):
    """What lies between an indent and its dedent."""

    def __init__(self, body: Node) -> None:
        self.body = body


_MARGIN = Node()
"""The blanks that lead to the current block's column."""


def indented(region: Lexed, layout: Layout, spec: LexerSpec, limits: Limits) -> Lexed:
    blanks, end = _after_line_break(layout, limits)
    line_end = Lexeme(
        Intersection((Terminal(layout.newline.pattern), sequence(ANY_TEXT, Text("\n")))),
        gap=Gap((), region.gap.classes),
        source=layout.newline.source,
    )
    brackets = _Brackets(layout, spec, line_end)
    body = brackets.outside(region.body)
    if spec.follows_lark:
        start, gap = _Line.BEGUN, region.gap
    else:
        start, gap = _Line.FRESH, Gap((), region.gap.classes)
    lines = choice(_Lines(body, line_end, brackets.final).product.run(body, start).values())
    if not spec.follows_lark:  # Blank lines and comments may come first.
        lines = sequence(optional(replace(line_end, source=None)), lines)
    after_margin = layout.gap if spec.follows_lark else replace(layout.gap, ignored=())
    return Lexed(_Columns(lines, blanks, end, after_margin).root(), gap, region.source)


def _after_line_break(layout: Layout, limits: Limits) -> tuple[str, Node]:
    """The blanks that the newline may end with, and the assertion that it does not go on after them."""
    automaton = queries.automaton(Terminal(layout.newline.pattern), _MOST_STATES, limits) or []
    states = [
        (accepts, [(*span, target) for target, ranges in moves for span in ranges])
        for accepts, moves in minimal(automaton)
    ]

    def after(state: int, char: str) -> int | None:
        return next((to for first, last, to in states[state][1] if first <= ord(char) <= last), None)

    def is_end(state: int | None) -> bool:
        return state is not None and states[state][0]

    ends = {end for state in range(len(states)) if (end := after(state, "\n")) is not None and states[end][0]}
    blanks = "".join(char for char in _BLANKS if any(is_end(after(end, char)) for end in ends))
    pending = list(ends)
    for state in pending:
        for char in blanks:
            if (end := after(state, char)) is None or not states[end][0]:
                blanks = ""
            elif end not in pending:
                pending.append(end)
    if not blanks:
        reason = r"for indentation, the newline must end with a line break and any blanks, as /\n[ \t]*/ does"
        raise layout.error_at(reason, layout.newline.source)
    more = charsets.normalize(edge[:2] for state in pending for edge in states[state][1])
    # A lexeme may begin as a part of the newline does: `return` does so, if r"""...""" is a comment.
    others = {
        kind
        for kind in layout.kinds.values()
        if isinstance(kind, TerminalKind) and kind is not layout.newline
    }
    beginnings = charsets.normalize(span for kind in others for span in kind.start.first)
    like_the_start = charsets.normalize(
        edge[:2] for edge in states[0][1] if all(edge in states[at][1] for at in pending)
    )
    if shared := charsets.intersect(beginnings, like_the_start):
        return blanks, sequence(
            not_before(charsets.subtract(more, shared)), lookahead(layout.newline.regex, negated=True)
        )
    return blanks, not_before(more)


class _Brackets:
    """Copies the rules, with their blocks as nodes, and with newlines ignored between brackets."""

    def __init__(self, layout: Layout, spec: LexerSpec, line_end: Lexeme) -> None:
        assert spec.indentation
        self._layout = layout
        self._line_end = line_end
        _, self._indent, self._dedent = spec.indentation
        self._known: dict[tuple[Node, bool], Node] = {}
        self._pending: list[tuple[Rule, Rule, bool]] = []
        self._ignored = Lexeme(
            layout.newline.pattern, layout.newline.pattern if layout.newline.is_longest else NOTHING
        )
        self.final: set[Node] = set()
        """The lexemes that end the text. If others could follow them, no lexer state would be safe."""
        self._final_gap = Gap((), layout.gap.classes)
        self._wider = cache(lambda gap: replace(gap, ignored=(*gap.ignored, self._ignored)))

    def outside(self, root: Node) -> Node:
        self._rule = self._indent
        copied = self._copy(root, False)
        for rule, copy, is_inside in self._pending:
            self._rule = rule
            copy.body = self._copy(rule.body, is_inside)
        return copied

    def _mark(self, node: Node) -> object:
        kind = self._layout.kinds.get(node)
        return kind.literal if isinstance(kind, TerminalKind) else kind

    def _copy(self, node: Node, is_inside: bool) -> Node:
        if (node, is_inside) not in self._known:
            check_deadline()
            self._known[node, is_inside] = self._new_copy(node, is_inside)
        return self._known[node, is_inside]

    def _new_copy(self, node: Node, is_inside: bool) -> Node:
        if isinstance(node, Rule):
            self._pending.append((node, replace(node), is_inside))
            return self._pending[-1][1]
        if isinstance(node, Choice):
            return choice(self._copy(part, is_inside) for part in node.parts)
        if isinstance(node, Repeat | Capture):
            return replace(node, body=self._copy(node.body, is_inside))
        return self._sequence(node.parts if isinstance(node, Sequence) else (node,), is_inside)

    def _sequence(self, parts: tuple[Node, ...], is_inside: bool) -> Node:
        levels: list[tuple[object, bool, list[Node]]] = [(None, is_inside, [])]
        for part in parts:
            mark = self._mark(part)
            closer, is_inside, items = levels[-1]
            if mark is self._indent:
                levels.append((self._dedent, is_inside, []))
            elif mark in _CLOSERS:
                levels.append((_CLOSERS[str(mark)], True, [self._leaf(part, True)]))
            elif mark is self._dedent or mark in _CLOSERS.values():
                if mark != closer:
                    raise self._unpaired()
                levels.pop()
                if mark is self._dedent:
                    levels[-1][2].append(NOTHING if is_inside else _Block(sequence(*items)))
                else:
                    levels[-1][2].extend([*items, self._leaf(part, levels[-1][1])])
            elif part in self._layout.kinds or part is EMPTY:
                items.append(self._leaf(part, is_inside))
            else:
                items.append(self._copy(part, is_inside))
        if len(levels) > 1:
            raise self._unpaired()
        return sequence(*levels[0][2])

    def _leaf(self, leaf: Node, is_inside: bool) -> Node:
        if (kind := self._layout.kinds.get(leaf)) is self._layout.newline:
            return NOTHING if is_inside else self._line_end
        if isinstance(leaf, Lexeme) and isinstance(kind, TerminalKind) and _ends_the_text(kind.regex):
            self.final.add(leaf := replace(leaf, gap=self._final_gap))
            return leaf
        if is_inside and isinstance(leaf, Lexeme | Embedded):
            return replace(leaf, gap=self._wider(leaf.gap))
        return leaf

    def _unpaired(self) -> Exception:
        reason = (
            f"with indentation, each bracket and each `{self._indent.name}` must be closed in the sequence "
            f"that opens it, and in `{self._rule.name}` one is not"
        )
        return self._layout.error_at(reason, self._rule)


def _ends_the_text(regex: Node) -> bool:
    return (
        _ends_the_text(regex.parts[-1]) if isinstance(regex, Sequence) and regex.parts else regex is TEXT_END
    )


def _below(node: Node) -> tuple[Node, ...]:
    return (node.body,) if isinstance(node, _Block) else parser_children(node)


def _ancestors(
    root: Node, is_wanted: Callable[[Node], bool], below: Callable[[Node], Iterable[Node]] = _below
) -> set[Node]:
    """The nodes from which `below` leads to a wanted one, and those themselves."""
    parents, nodes = defaultdict(list), reachable(root, _below)
    for node in nodes:
        for child in below(node):
            parents[child].append(node)
    top = Node()
    parents[top] = list(filter(is_wanted, nodes))
    return set(reachable(top, parents.__getitem__))


class _Lines:
    """Puts a margin before each lexeme that begins a line."""

    def __init__(self, root: Node, line_end: Lexeme, final: set[Node]) -> None:
        self._line_end = line_end
        self._final = final
        nodes = reachable(root, _below)
        costs = least_costs(Choice(tuple(nodes)), lambda leaf: int(leaf is not EMPTY))
        nullable = {node for node, cost in costs.items() if not cost}
        indenting = _ancestors(
            root, lambda node: isinstance(node, _Block), partial(beginnings, nullable=nullable)
        )
        self._inside_a_line = set(nodes) - _ancestors(
            root, lambda node: node is line_end or node in final or isinstance(node, _Block)
        )
        self._begun_by_a_lexeme = set(nodes) - nullable - indenting
        self.product = Product(self._cross)

    def _cross(self, node: Node, line: _Line) -> dict[_Line, Node] | None:
        if isinstance(node, _Block):
            inside = self.product.of(node.body, _Line.BEGUN) if line is _Line.FRESH else {}
            return united(
                [(_Line.LAST if end is _Line.BEGUN else end, _Block(body)) for end, body in inside.items()]
            )
        if line is _Line.BEGUN:
            if node is self._line_end:
                return {_Line.FRESH: node}
            if node in self._final:
                return {_Line.LAST: node}
            return {line: node} if node in self._inside_a_line else None
        if node not in self._begun_by_a_lexeme:
            return None
        if line is _Line.LAST:
            return {}
        return {end: Sequence((_MARGIN, body)) for end, body in self.product.of(node, _Line.BEGUN).items()}


class _Columns:
    def __init__(self, root: Node, blanks: str, end: Node, gap: Gap) -> None:
        self._root = root
        self._dependent = _ancestors(root, lambda node: node is _MARGIN or isinstance(node, _Block))
        self._known: dict[tuple[Node, int], Node] = {}
        self._deeper: dict[tuple[Node, int], Node] = {}
        self._pending: list[tuple[Rule, int]] = []
        runs: list[Node] = [EMPTY]
        for column in range(1, LAST_COLUMN + 1):
            steps = [(char, column - _BLANKS[char]) for char in blanks if _BLANKS[char] <= column]
            runs.append(choice(sequence(Text(char), runs[rest]) for char, rest in steps))
        self._margins = [Lexeme(sequence(run, end), gap=gap) for run in runs]

    def root(self) -> Node:
        root = self._at(self._root, 0)
        for copy, column in self._pending:
            check_deadline()
            copy.body = self._at(copy.body, column)
        return root

    def _at(self, node: Node, column: int) -> Node:
        if node not in self._dependent:
            return node
        if (node, column) not in self._known:
            self._known[node, column] = self._copy(node, column)
        return self._known[node, column]

    def _copy(self, node: Node, column: int) -> Node:
        if isinstance(node, Sequence | Choice):
            return type(node)(tuple([self._at(part, column) for part in node.parts]))
        if isinstance(node, Rule):
            self._pending.append((replace(node), column))
            return self._pending[-1][0]
        if isinstance(node, Repeat | Capture):
            return replace(node, body=self._at(node.body, column))
        if isinstance(node, _Block):
            deeper = sorted(range(column + 1, LAST_COLUMN + 1), key=lambda each: each != column + _USUAL_STEP)
            return Rule("block", choice([self._block(node.body, each) for each in deeper]), Role.COLUMNS)
        return self._margins[column]

    def _block(self, body: Node, column: int) -> Node:
        if (body, column) not in self._deeper:
            self._deeper[body, column] = Sequence((self._margins[column], self._at(body, column)))
        return self._deeper[body, column]
