"""Write a lexed region as rules for the same texts, in a form that a top-down parser can follow.

Like `without_lexer`, this is a product with the lexer's states. There each rule is copied for each state in
which it may end, and llama.cpp would have to guess that state as it enters the rule, with a stack for each
guess at each level of nesting. So the grammar first becomes a network, whose calls leave little to guess.
"""

from collections import defaultdict
from collections.abc import Generator, Iterator
from functools import cache
from typing import NamedTuple

from constrained.grammar.deadline import Deadline, check_deadline
from constrained.grammar.lexed.plain import Variants
from constrained.grammar.lexed.table import LexerState, LexerTable
from constrained.grammar.nodes import EMPTY, NOTHING, Capture, Embedded, Lexed, Lexeme, Node, Token, sequence
from constrained.grammar.walk import evaluate, rewritten
from constrained.limits import Limits
from constrained.printer.gbnf.left_recursion import without_left_recursion
from constrained.printer.gbnf.networks import State, as_rules, minimized, network_of


class _Place(NamedTuple):
    state: State
    lexer: LexerState
    has_skipped: bool = False
    """After ignored text, which belongs to the next lexeme, no call begins or returns."""


class _Span(NamedTuple):
    """The texts that lead from a place to a return in one lexer state."""

    start: _Place
    end: LexerState


def with_exact_lexer(region: Lexed, limits: Limits) -> Node:
    """Raises `GrammarError` if the rules would be too many, and `LimitError` if they take too long."""
    with Deadline(limits.compile_seconds):
        return as_rules(minimized(_Product(region, limits).network()))


class _Product:
    def __init__(self, region: Lexed, limits: Limits) -> None:
        self._region = region
        self._table = LexerTable(region, limits)
        self._leaves = {symbol: leaf for leaf, symbol in self._table.symbols.items()}
        self._variants = Variants(self._table)
        self._moves = cache(self._leaf_moves)
        self._ends: dict[_Place, dict[LexerState, None]] = {}
        """The lexer states in which the call that a place is in can return."""
        self._users: dict[_Place, dict[_Place, None]] = defaultdict(dict)
        self._pending: dict[_Place, None] = {}
        self._states: dict[_Span, State] = {}

    def network(self) -> State:
        region, token = self._region, cache(Token)

        def as_token(node: Node) -> Node | None:
            if isinstance(node, Lexeme | Embedded | Lexed):
                return token(self._table.symbols[node])
            return node.body if isinstance(node, Capture) else None

        # The region's own symbol stands for its end, so that the whole text also returns in one lexer state.
        grammar = without_left_recursion(rewritten(sequence(region.body, region), as_token))
        edge = self._table.start(region)
        start = _Place(network_of(grammar), edge)
        self._find_ends(start)
        return evaluate(_Span(start, edge), self._visit, self._states)

    def _find_ends(self, start: _Place) -> None:
        self._ends_of(start, start)
        while self._pending:
            check_deadline()
            place = self._pending.popitem()[0]
            ends = self._ends[place]
            count = len(ends)
            if place.state.accepts and not place.has_skipped:
                ends[place.lexer] = None
            for _, target in list(self._steps(place)):
                ends |= self._ends_of(target, place)
            if len(ends) > count:
                self._pending |= self._users[place]

    def _ends_of(self, place: _Place, user: _Place) -> dict[LexerState, None]:
        if place not in self._ends:
            self._ends[place], self._pending[place] = {}, None
        self._users[place][user] = None
        return self._ends[place]

    def _steps(self, place: _Place) -> Iterator[tuple[Node | _Span, _Place]]:
        state, lexer, has_skipped = place
        for label, target in state.edges:
            if isinstance(label, Token):
                for text, after in self._moves(self._leaves[label.id], lexer):
                    yield text, _Place(target, after)
            elif isinstance(label, State) and not has_skipped:
                for end in self._ends_of(callee := _Place(label, lexer), place):
                    yield _Span(callee, end), _Place(target, end)
        if any(isinstance(label, Token) for label, _ in state.edges):
            for ignored in lexer.gap.ignored:
                for text, after in self._moves(ignored, lexer):
                    yield text, _Place(state, after, has_skipped=True)

    def _leaf_moves(self, leaf: Node, lexer: LexerState) -> list[tuple[Node, LexerState]]:
        if isinstance(leaf, Lexeme):
            moves = [(self._variants.of(leaf, each), end) for each, end in self._table.moves(lexer, leaf)]
            return [(text, end) for text, end in moves if text is not NOTHING]
        assert isinstance(leaf, Embedded | Lexed)
        text = leaf.body if isinstance(leaf, Embedded) else EMPTY
        return [(text, self._table.start(leaf))] if self._table.may_end(lexer) else []

    def _visit(self, span: _Span) -> Generator[_Span, State, State]:
        place, end = span
        state = self._states[span] = State(
            place.state.accepts and not place.has_skipped and place.lexer == end
        )
        for label, target in self._steps(place):
            if end in self._ends[target]:
                text = (yield label) if isinstance(label, _Span) else label
                state.edges.append((text, (yield _Span(target, end))))
        return state
