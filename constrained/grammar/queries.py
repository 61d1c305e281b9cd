"""Questions about a grammar that need no vocabulary, answered by the native core."""

from array import array
from collections.abc import Iterable

from constrained import _native
from constrained.grammar.deadline import check_deadline
from constrained.grammar.nodes import Node
from constrained.limits import DEFAULT_LIMITS, Limits

FIRST_TOKEN_SYMBOL = 256
"""A symbol is a byte, or this plus the id of a special token."""

Automaton = list[tuple[bool, list[tuple[int, int, int]]]]

_SCRATCH_BYTES = 32 << 20
_scratch = _native.Cache(_native.TokenIndex({}, [], 0))


def symbols_of(symbols: Iterable[int]) -> "array[int]":
    """Symbols, such as the bytes of a text, in the form that `Recognizer.ends` takes."""
    return array("i", iter(symbols))


class Recognizer:
    """Tests texts against a grammar, without building a parse."""

    def __init__(self, node: Node, limits: Limits = DEFAULT_LIMITS) -> None:
        check_deadline()
        self.start = _scratch.compile(node, limits.engine_work, limits.engine_bytes, _SCRATCH_BYTES)
        """The state before any text; None if the grammar matches nothing."""

    def ends(self, symbols: "array[int]", start: int = 0) -> list[int]:
        """Each `end`, ascending, for which `symbols[start:end]` is a sentence."""
        return self.start.ends(symbols, start) if self.start else []

    def matches(self, text: str) -> bool:
        check_deadline()
        state = self.start and self.start.after_bytes(text.encode(errors="surrogatepass"))
        return state is not None and state.can_stop


def is_empty(node: Node, limits: Limits = DEFAULT_LIMITS) -> bool:
    """Whether the node matches nothing at all."""
    check_deadline()
    return _scratch.compile(node, limits.engine_work, limits.engine_bytes, _SCRATCH_BYTES) is None


def count_texts(regular: Node, ceiling: int, limits: Limits = DEFAULT_LIMITS) -> int:
    """How many texts a regular node matches, or `ceiling` if that is less."""
    check_deadline()
    return _scratch.count_texts(regular, ceiling, limits.engine_work, _SCRATCH_BYTES)


def automaton(regular: Node, max_states: int, limits: Limits = DEFAULT_LIMITS) -> Automaton | None:
    """A regular node as a deterministic automaton, or None if it has too many states.

    Each state is `(accepts, [(first code point, last code point, next state), ...])`. State 0 is
    the start, and every state can reach an accepting one; a node that matches nothing has none.
    """
    check_deadline()
    return _scratch.automaton(regular, max_states, limits.engine_work, _SCRATCH_BYTES)
