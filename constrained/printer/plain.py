"""Lower a grammar to a *plain* one, which uses only the constructs that KBNF has.

A plain grammar holds `Rule`, `Sequence`, `Choice`, `Repeat` (only `?`, `*` and `+`), `Text`, `Token`,
and `Terminal`s over plain regexes that don't match the empty text. A plain regex has only characters,
sequence, choice and repetition. A counted repetition becomes rules for 1, 2, 4, ... copies of its body.
What no plain regex can express (intersection, lookaround) becomes a DFA, with a rule for each state.
"""

from collections import defaultdict
from collections.abc import Generator
from enum import Enum, auto
from math import inf
from typing import NamedTuple

from constrained.errors import GrammarError
from constrained.grammar import charsets, queries
from constrained.grammar.lexed.plain import without_lexer
from constrained.grammar.loops import without_counts
from constrained.grammar.nodes import (
    EMPTY,
    NOTHING,
    Capture,
    Chars,
    Choice,
    JsonString,
    Lexed,
    Members,
    Node,
    Repeat,
    Rule,
    Sealed,
    Sequence,
    Shortest,
    Substrings,
    Terminal,
    Text,
    Token,
    choice,
    optional,
    repeat,
    sequence,
)
from constrained.grammar.walk import children, each, evaluate, has_assertions
from constrained.limits import Limits
from constrained.printer.members import written_out
from constrained.printer.spelling import in_json_string, respelled

_MAX_STATES = 20_000
_MAX_REGEX_SIZE = 20_000
_MAX_REGEX_DEPTH = 40
_QUOTE = Text('"')


class _Place(Enum):
    GRAMMAR = auto()
    TERMINAL = auto()
    JSON_STRING = auto()


_Key = tuple[Node, _Place]


class _Shape(NamedTuple):
    size: float
    """The size of the regex; infinite if it is not plain, or holds a part that matches nothing."""
    depth: int = 0
    nullable: bool = False

    def fits(self) -> bool:
        return self.size <= _MAX_REGEX_SIZE and self.depth <= _MAX_REGEX_DEPTH and not self.nullable


def to_plain(root: Node, limits: Limits, *, for_reading: bool) -> Node:
    """A plain grammar for the same texts, or a `GrammarError` that says why there is none.

    For reading, it keeps `Shortest` and `Substrings`, and regexes with counts of any size. For
    running, each regex stays small enough to be determinized up front.
    """
    lowering = _Lowering(limits, for_reading)
    return evaluate((root, _Place.GRAMMAR), lowering.visit, lowering.known)


class _Lowering:
    def __init__(self, limits: Limits, for_reading: bool) -> None:
        self.limits = limits
        self.for_reading = for_reading
        self.known: dict[_Key, Node] = {}
        self.shapes: dict[Node, _Shape] = {}

    def visit(self, key: _Key) -> Generator[_Key, Node, Node]:
        node, place = key
        if isinstance(node, Text) and (place is not _Place.JSON_STRING or not node.text):
            return node if node.text else EMPTY
        is_class = isinstance(node.body if isinstance(node, Repeat) else node, Chars)
        if is_class and place is _Place.GRAMMAR:
            return (yield node, _Place.TERMINAL)
        if place is not _Place.GRAMMAR:
            if self.shape(node).fits():
                return Terminal(node) if place is _Place.TERMINAL else (yield self.spelled(node))
            if isinstance(node, Repeat) and not node.least and self.shape(node.body).fits():
                return optional((yield repeat(node.body, 1, node.most), place))
        if isinstance(node, Sequence | Choice):
            parts: list[Node] = yield from each((part, place) for part in node.parts)
            return choice(parts) if isinstance(node, Choice) else sequence(*parts)
        if isinstance(node, Repeat):
            return without_counts((yield node.body, place), node.least, node.most)
        if isinstance(node, Capture | Sealed):
            return (yield node.body, place)
        if isinstance(node, Rule):
            rule = self.known[key] = Rule(node.name, NOTHING)
            rule.body = yield node.body, place
            return rule
        if isinstance(node, Members):
            return (yield written_out(node), place)
        if isinstance(node, Lexed):
            return (yield without_lexer(node, self.limits), place)
        if isinstance(node, Token):
            return node
        return (yield from self.visit_regular(node, place))

    def visit_regular(self, node: Node, place: _Place) -> Generator[_Key, Node, Node]:
        if isinstance(node, Chars):
            return Terminal(node) if node.ranges else NOTHING
        if place is _Place.GRAMMAR:
            place = _Place.TERMINAL
        if isinstance(node, Terminal) and not has_assertions(node.body):
            return (yield node.body, place)
        if place is _Place.TERMINAL:
            if isinstance(node, JsonString) and not has_assertions(node.body):
                return Rule("string", sequence(_QUOTE, (yield node.body, _Place.JSON_STRING), _QUOTE))
            has_own_form = isinstance(node, Substrings) or (
                isinstance(node, Shortest) and self.shape(node.body).fits()
            )
            if has_own_form and self.for_reading:
                return node
        return (yield from self.visit_automaton(node, place))

    def visit_automaton(self, node: Node, place: _Place) -> Generator[_Key, Node, Node]:
        """The rules are left-recursive, which costs an Earley parser least."""
        states = queries.automaton(node, _MAX_STATES, self.limits)
        if states is None:
            raise GrammarError(
                f"KBNF has no intersection, negation or lookaround, and would need over {_MAX_STATES} rules "
                "to spell out this one (such as a pattern with a long length limit, or a multipleOf)"
            )
        rules = [Rule("state", NOTHING) for _ in states]
        ways_in: list[list[Node]] = [[] if number else [EMPTY] for number in range(len(states))]
        for rule, (_, edges) in zip(rules, states, strict=True):
            by_target = defaultdict(list)
            for first, last, target in edges:
                by_target[target].append((first, last))
            for target, ranges in by_target.items():
                step = yield charsets.to_node(charsets.normalize(ranges)), place
                ways_in[target].append(sequence(rule, step))
        for rule, ways in zip(rules, ways_in, strict=True):
            rule.body = choice(ways)
        return choice(rule for rule, (accepts, _) in zip(rules, states, strict=True) if accepts)

    def spelled(self, regex: Node) -> _Key:
        return respelled(regex, in_json_string), _Place.TERMINAL

    def shape(self, node: Node) -> _Shape:
        return evaluate(node, self.visit_shape, self.shapes)

    def visit_shape(self, node: Node) -> Generator[Node, _Shape, _Shape]:
        if isinstance(node, Text):
            return _Shape(min(len(node.text), _MAX_REGEX_SIZE), nullable=not node.text)
        if isinstance(node, Chars) and node.ranges:
            # Past ASCII, a class costs an automaton further states for the bytes of its characters.
            return _Shape(min(len(node.ranges), _MAX_REGEX_SIZE // 2) + 10 * (node.ranges[-1][1] > 0x7F))
        if not isinstance(node, Sequence | Choice | Repeat | Terminal) or not children(node):
            return _Shape(inf)
        sizes, depths, nullables = zip(*(yield from each(children(node))), strict=True)
        size, nullable = sum(sizes), any(nullables) if isinstance(node, Choice) else all(nullables)
        if isinstance(node, Repeat):
            size *= 1 if self.for_reading else max(node.least, node.most or 1)
            nullable = nullable or not node.least
        return _Shape(size, max(depths) + 1, nullable)
