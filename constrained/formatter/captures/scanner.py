"""Run the native recognizer from many starts without reading the same text again and again.

A scan notes its state at each checkpoint. A later scan of the node that reaches a checkpoint in the same
state has the same future, so it stops there and shares the rest of the earlier scan's ends. That is how
scans of free text, or of the rest of a list, cost a few bytes each. Reps' linear-time maximal munch
rests on the same idea.
"""

from array import array
from collections import defaultdict
from functools import cache, cached_property

from constrained import _native
from constrained.formatter.captures.ends import NO_ENDS, Ends
from constrained.grammar.nodes import Node, Text
from constrained.grammar.queries import FIRST_TOKEN_SYMBOL, symbols_of
from constrained.limits import Limits

CHECKPOINT_SPACING = 32
_STATES_PER_CHECKPOINT = 16
"""Scans that never meet, as of nested brackets, would otherwise pile up."""
_PLAIN_SCANS = 4
"""A node's first scans skip the checkpoints, and so do all in a short text: one native call is quicker."""
_PLAIN_LENGTH = 512
_ARENA_BYTES = 32 << 20


@cache
def _arena(token_bits: int) -> _native.Cache:
    """For a vocabulary of special tokens alone, whose ids have up to this many bits."""
    return _native.Cache(_native.TokenIndex({}, [], 1 << token_bits))


class StartStates:
    """The compiled nodes of one grammar, which all its scanners share."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._known: dict[tuple[Node, int], _native.State | None] = {}

    def of(self, node: Node, token_bits: int) -> _native.State | None:
        if (node, token_bits) not in self._known:
            work, memory = self._limits.engine_work, self._limits.engine_bytes
            self._known[node, token_bits] = _arena(token_bits).compile(node, work, memory, _ARENA_BYTES)
        return self._known[node, token_bits]


class Scanner:
    """Scans one output. In `data`, the byte FF holds the place of each of the special `tokens`."""

    def __init__(self, starts: StartStates, data: bytes, tokens: list[int]) -> None:
        self.stretches = 0
        """How many times a scan has gone from one checkpoint to the next."""
        self._starts = starts
        self._data = data
        self._tokens = tokens
        self._token_bits = max(tokens).bit_length() if tokens else 0
        self._known: dict[Node, dict[int, Ends]] = defaultdict(dict)
        self._checkpoints: dict[tuple[Node, int], list[tuple[_native.State, Ends]]] = {}

    @cached_property
    def _symbols(self) -> "array[int]":
        symbols, position = symbols_of(self._data), -1
        for token in self._tokens:
            position = self._data.index(0xFF, position + 1)
            symbols[position] = FIRST_TOKEN_SYMBOL + token
        return symbols

    def ends(self, node: Node, start: int) -> Ends:
        if isinstance(node, Text):
            literal = node.text.encode()
            return Ends([start + len(literal)], NO_ENDS) if self._data.startswith(literal, start) else NO_ENDS
        known = self._known[node]
        if start not in known:
            if (state := self._starts.of(node, self._token_bits)) is None:
                return NO_ENDS
            if len(known) < _PLAIN_SCANS or len(self._data) <= _PLAIN_LENGTH:
                known[start] = NO_ENDS.preceded_by(state.ends(self._symbols, start))
            else:
                known[start] = self._scan(node, state, start)
        return known[start]

    def _scan(self, node: Node, first: _native.State, start: int) -> Ends:
        stop = start + CHECKPOINT_SPACING - start % CHECKPOINT_SPACING
        state, ends = self._after(first, start, stop), NO_ENDS
        if state is None:
            return ends.preceded_by(first.ends(self._symbols, start))
        symbols = memoryview(self._symbols)
        head = first.ends(symbols[:stop], start)  # type: ignore[arg-type]
        passed: list[tuple[int, _native.State, list[int]]] = []
        while state is not None and stop < len(symbols):
            if met := self._ends_of_earlier_scan(node, stop, state):
                ends = met
                break
            start, stop = stop, stop + CHECKPOINT_SPACING
            found = state.ends(symbols[:stop], start)  # type: ignore[arg-type]
            passed.append((start, state, found[1:] if state.can_stop else found))
            state = self._after(state, start, stop)
        self.stretches += len(passed)
        for checkpoint, state, found in reversed(passed):
            ends = ends.preceded_by(found)
            earlier = self._checkpoints.setdefault((node, checkpoint), [])
            earlier.insert(0, (state, ends))
            del earlier[_STATES_PER_CHECKPOINT:]
        return ends.preceded_by(head)

    def _ends_of_earlier_scan(self, node: Node, checkpoint: int, state: _native.State) -> Ends | None:
        for other, ends in self._checkpoints.get((node, checkpoint), ()):
            if state.same_as(other):
                return ends
        return None

    def _after(self, state: _native.State | None, start: int, stop: int) -> _native.State | None:
        while state is not None and (token := self._data.find(0xFF, start, stop)) >= 0:
            state = state.after_bytes(self._data[start:token])
            state = state and state.after_token(self._symbols[token] - FIRST_TOKEN_SYMBOL)
            start = token + 1
        return state and state.after_bytes(self._data[start:stop])
