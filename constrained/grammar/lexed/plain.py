"""Write a lexed region out as a grammar without a lexer, for the syntaxes and engines that have none.

Each rule gets a copy for each pair of lexer states before and after it. States that treat all the lexemes
that may come next alike share their copies: after an SQL expression, little matters but whether a keyword
needs a space before it.
"""

from collections import defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter

from constrained.errors import GrammarError, LimitError
from constrained.grammar import charsets
from constrained.grammar.automata import Minimal, minimal
from constrained.grammar.deadline import Deadline, check_deadline
from constrained.grammar.lexed.lookahead import Lookahead
from constrained.grammar.lexed.product import Product, united
from constrained.grammar.lexed.table import LexerState, LexerTable
from constrained.grammar.nodes import (
    EMPTY,
    NOTHING,
    Embedded,
    Lexed,
    Lexeme,
    Node,
    Rule,
    Terminal,
    Text,
    choice,
    optional,
    repeat,
    sequence,
)
from constrained.limits import Limits

_MOST_STATES = 5000
_MOST_CROSSINGS = 60_000
_Skips = tuple[tuple[int, Node, int], ...]
"""Edges of ignored text between numbered states, so that states with the same edges can share rules."""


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
        self._lookahead = Lookahead(region, self._table)
        self._lexemes = {at: leaf for leaf, at in self._table.symbols.items() if isinstance(leaf, Lexeme)}
        self._product = Product(self._cross, self._merge)
        self._crossings: set[tuple[Node, LexerState]] = set()
        self._variants = Variants(self._table)
        self._representatives: dict[tuple[int, tuple[object, ...]], LexerState] = {}
        self._representative = cache(self._find_representative)
        self._ways = cache(self._find_ways)
        self._skips = cache(self._find_skips)
        skipped = cache(_skipped)
        self._gap = cache(lambda edges, ends: choice(skipped(edges)[end] for end in ends))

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
        if isinstance(node, Lexeme):
            return united([(end, sequence(gap, texts)) for gap, texts, end in self._ways(state, node)])
        if isinstance(node, Rule) and node in self._lookahead.first:  # The product's own loops are not.
            following = self._lookahead.follow[node] if node in self._lookahead.nullable else 0
            if (other := self._representative(state, self._lookahead.first[node] | following)) != state:
                return self._product.of(node, other)
        return None

    def _merge(self, node: Node, state: LexerState) -> LexerState:
        following = self._lookahead.follow.get(node)
        return state if following is None else self._representative(state, following)

    def _find_representative(self, state: LexerState, symbols: int) -> LexerState:
        """The first state that was seen to treat each of these lexemes and edges as this one does."""
        behaviour = tuple(
            self._ways(state, self._lexemes[symbol]) if symbol in self._lexemes else self._up_to_edge(state)
            for symbol in range(symbols.bit_length())
            if symbols >> symbol & 1
        )
        return self._representatives.setdefault((symbols, behaviour), state)

    def _find_ways(self, state: LexerState, lexeme: Lexeme) -> tuple[tuple[Node, Node, LexerState], ...]:
        """Each way to read a lexeme: the ignored text before it, its own texts, and the state after it."""
        check_deadline()
        middles, edges = self._skips(state)
        ways: dict[tuple[Node, LexerState], list[int]] = defaultdict(list)
        for at, middle in enumerate(middles):
            for variant, end in self._table.moves(middle, lexeme):
                ways[self._variants.of(lexeme, variant), end].append(at)
        return tuple((self._gap(edges, tuple(ends)), *way) for way, ends in ways.items())

    def _up_to_edge(self, state: LexerState) -> Node:
        middles, edges = self._skips(state)
        return self._gap(edges, tuple(at for at, end in enumerate(middles) if self._table.may_end(end)))

    def _find_skips(self, start: LexerState) -> tuple[list[LexerState], _Skips]:
        """The states that ignored text leads to, and the edges between them."""
        states, edges = [start], []
        for at, state in enumerate(states):
            for lexeme in start.gap.ignored:
                for variant, end in self._table.moves(state, lexeme):
                    states += [end] * (end not in states)
                    edges.append((at, self._variants.named(variant, "ignored"), states.index(end)))
        return states, tuple(edges)


def _skipped(edges: _Skips) -> dict[int, Node]:
    """The ignored text from state 0 to each state, as left-recursive rules."""
    rules = {0: Rule("gap", EMPTY)} | {end: Rule("gap", NOTHING) for _, _, end in edges if end}
    paths: dict[int, Node] = {**rules} if any(not end for _, _, end in edges) else {**rules, 0: EMPTY}
    for start, ignored, end in edges:
        rules[end].body = choice([rules[end].body, sequence(paths[start], ignored)])
    return paths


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
        return self._regexes(minimal(automaton), name)


def _regex(states: Minimal, name: str) -> Node:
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
