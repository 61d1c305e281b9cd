"""A region's lexer as a finite automaton over lexemes. The native core builds it on demand."""

from functools import lru_cache
from typing import NamedTuple

from constrained import _native
from constrained.grammar.costs import parser_children
from constrained.grammar.nodes import Embedded, Gap, Lexed, Lexeme, Node
from constrained.grammar.queries import Automaton
from constrained.grammar.walk import reachable
from constrained.limits import Limits


class LexerState(NamedTuple):
    number: int
    gap: Gap


class Scanned(NamedTuple):
    """A lexeme in a text."""

    symbol: int
    end: int
    state: LexerState


class LexerTable:
    def __init__(self, region: Lexed, limits: Limits) -> None:
        self.nodes = reachable(region.body, parser_children)
        leaves = [region, *(node for node in self.nodes if isinstance(node, Lexeme | Embedded))]
        gaps = dict.fromkeys(leaf.gap for leaf in leaves if leaf.gap)
        self.symbols: dict[Node, int] = {}
        """A number for each lexeme and edge. Lexemes that differ only in their source share one."""
        numbers: dict[object, int] = {}
        self._leaves: list[Lexeme | Lexed | Embedded] = []
        for leaf in [*leaves, *(lexeme for gap in gaps for lexeme in gap.ignored)]:
            key = (leaf.pattern, leaf.rivals, leaf.excluded, leaf.gap) if isinstance(leaf, Lexeme) else leaf
            self.symbols[leaf] = numbers.setdefault(key, len(numbers))
            self._leaves += [leaf] * (len(numbers) - len(self._leaves))
        self._native = _native.LexerTable(
            _no_tokens(), tuple(self._leaves), limits.engine_work, limits.engine_bytes
        )
        self._lexemes = [at for at, leaf in enumerate(self._leaves) if isinstance(leaf, Lexeme)]
        self._has_embedded = len(self._leaves) > len(self._lexemes) + 1

    def start(self, edge: Lexed | Embedded) -> LexerState:
        """At the start of the region, or after a node that is embedded in it."""
        return LexerState(self._native.start(self.symbols[edge]), edge.gap)

    def may_end(self, state: LexerState) -> bool:
        """Whether an edge may come next."""
        return self._native.may_end(state.number)

    def moves(self, state: LexerState, lexeme: Lexeme) -> list[tuple[int, LexerState]]:
        """The lexeme's variants, each with the state that it leads to."""
        found = self._native.moves(state.number, self.symbols[lexeme])
        return [(variant, LexerState(number, lexeme.gap or state.gap)) for variant, number in found]

    def automaton(self, variant: int, max_states: int) -> Automaton | None:
        """The texts of a variant, as `queries.automaton` gives them."""
        return self._native.automaton(variant, max_states)

    def scan(self, state: LexerState, data: bytes, start: int) -> list[Scanned]:
        """Each lexeme that begins here. One whose guard fails on the next byte may be left out.

        One that could go on after the data also has an end beyond that.
        """
        found = self._native.scan(state.number, self._lexemes, data, start, not self._has_embedded)
        return [
            Scanned(symbol, end, LexerState(number, self._leaves[symbol].gap or state.gap))
            for symbol, end, number in found
        ]


@lru_cache(maxsize=1)
def _no_tokens() -> _native.TokenIndex:
    return _native.TokenIndex({}, [], 0)
