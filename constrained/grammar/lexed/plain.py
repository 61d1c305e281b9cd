"""Write a lexed region out as a grammar without a lexer, for the syntaxes and engines that have none.

Each rule gets a copy for each pair of lexer states before and after it, so the result is much larger.
"""

from collections import defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter

from constrained.errors import GrammarError, LimitError
from constrained.grammar import charsets
from constrained.grammar.deadline import Deadline
from constrained.grammar.lexed.product import Product, united
from constrained.grammar.lexed.table import LexerState, LexerTable
from constrained.grammar.nodes import (
    EMPTY,
    NOTHING,
    Embedded,
    Lexed,
    Lexeme,
    Node,
    Ranges,
    Rule,
    Sequence,
    Terminal,
    Text,
    choice,
    optional,
    repeat,
    sequence,
)
from constrained.grammar.queries import Automaton
from constrained.limits import Limits

_MOST_STATES = 5000
_MOST_CROSSINGS = 60_000
_Minimal = tuple[tuple[bool, tuple[tuple[int, Ranges], ...]], ...]
"""For each state: whether it accepts, and its next states, each with the characters that lead there."""


def without_lexer(region: Lexed, limits: Limits) -> Node:
    """A grammar for the same texts, or a `GrammarError` if it would be too large."""
    try:
        with Deadline(limits.compile_seconds):
            return _Writer(region, limits).root()
    except LimitError:
        raise _too_large() from None


def _too_large() -> GrammarError:
    return GrammarError(
        "this grammar has a lexer (ignored text, keywords or indentation), and would need too many rules "
        "to do without one"
    )


class _Writer:
    def __init__(self, region: Lexed, limits: Limits) -> None:
        self._region = region
        self._table = LexerTable(region, limits)
        self._product = Product(self._cross)
        self._crossings: set[tuple[Node, LexerState]] = set()
        self._variants = Variants(self._table)
        self._skipped = cache(self._write_skipped)

    def root(self) -> Node:
        ends = self._product.run(self._region.body, self._table.start(self._region))
        return choice(sequence(body, self._up_to_edge(state)) for state, body in ends.items())

    def _cross(self, node: Node, state: LexerState) -> dict[LexerState, Node] | None:
        self._crossings.add((node, state))
        if len(self._crossings) > _MOST_CROSSINGS:
            raise _too_large()
        if isinstance(node, Embedded):
            before = self._up_to_edge(state)
            return {} if before is NOTHING else {self._table.start(node): sequence(before, node.body)}
        if not isinstance(node, Lexeme):
            return None
        ways: dict[tuple[int, LexerState], list[Node]] = defaultdict(list)
        for middle, skipped in self._skipped(state).items():
            for move in self._table.moves(middle, node):
                ways[move].append(skipped)
        return united(
            [
                (end, sequence(choice(gaps), self._variants.of(node, each)))
                for (each, end), gaps in ways.items()
            ]
        )

    def _up_to_edge(self, state: LexerState) -> Node:
        return choice(skipped for end, skipped in self._skipped(state).items() if self._table.may_end(end))

    def _write_skipped(self, start: LexerState) -> dict[LexerState, Node]:
        """The ignored text from one state to each other, as left-recursive rules."""
        gap = start.gap
        rules, states = {start: Rule("gap", EMPTY)}, [start]
        for state in states:
            for variant, end in (move for lexeme in gap.ignored for move in self._table.moves(state, lexeme)):
                if end not in rules:
                    rules[end] = Rule("gap", NOTHING)
                    states.append(end)
                way = Sequence((rules[state], self._variants.named(variant, "ignored")))
                rules[end].body = choice([rules[end].body, way])
        return {state: EMPTY if rule.body is EMPTY else rule for state, rule in rules.items()}


class Variants:
    """The texts of the lexemes' variants, as plain rules. Equal ones share a node."""

    def __init__(self, table: LexerTable) -> None:
        self._table = table
        self._regexes = cache(_regex)
        self.named = cache(self._write)

    def of(self, lexeme: Lexeme, variant: int) -> Node:
        return self.named(variant, lexeme.source.name if isinstance(lexeme.source, Rule) else "word")

    def _write(self, variant: int, name: str) -> Node:
        if (automaton := self._table.automaton(variant, _MOST_STATES)) is None:
            raise _too_large()
        return self._regexes(_minimal(automaton), name)


def _minimal(automaton: Automaton) -> _Minimal:
    """By Moore's algorithm. States are numbered as they come, so equal languages give equal results."""
    rows = []
    for accepts, edges in automaton:
        by_target = defaultdict(list)
        for first, last, target in edges:
            by_target[target].append((first, last))
        rows.append((accepts, [(target, tuple(ranges)) for target, ranges in by_target.items()]))
    classes, count, union = [0] * len(rows), 0, cache(charsets.union)
    while True:
        signatures = []
        for accepts, moves in rows:
            merged: dict[int, Ranges] = {}
            for target, ranges in moves:
                merged[classes[target]] = union(merged.get(classes[target], ()), ranges)
            signatures.append((accepts, tuple(merged.items())))
        numbers = {signature: at for at, signature in enumerate(dict.fromkeys(signatures))}
        if len(numbers) == count:
            return tuple(numbers)
        classes, count = [numbers[signature] for signature in signatures], len(numbers)


def _regex(states: _Minimal, name: str) -> Node:
    """One regex if each cycle is a state's loop to itself, and otherwise a rule for each state."""
    onward = {at: [target for target, _ in moves if target != at] for at, (_, moves) in enumerate(states)}
    nodes: dict[int, Node] = {}

    def rest(at: int) -> Node:
        accepts, moves = states[at]
        loop = repeat(charsets.to_node(dict(moves).get(at, ())), 0, None)
        ways = choice(_joined(charsets.to_node(ranges), nodes[to]) for to, ranges in moves if to != at)
        return sequence(loop, optional(ways) if accepts else ways)

    try:
        for at in TopologicalSorter(onward).static_order():
            nodes[at] = rest(at)
    except CycleError:
        rules = {at: Rule(name, NOTHING) for at in onward}
        nodes.update(rules)
        for at, rule in rules.items():
            rule.body = rest(at)
        return rules[0]
    return nodes[0] if isinstance(nodes[0], Text) else Rule(name, Terminal(nodes[0]))


def _joined(head: Node, tail: Node) -> Node:
    if isinstance(head, Text) and isinstance(tail, Text):
        return Text(head.text + tail.text)
    return sequence(head, tail)
