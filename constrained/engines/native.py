"""The default engine: the C++ core, with one cache for all the grammars of a vocabulary."""

from constrained import _native
from constrained.engines.state import State
from constrained.errors import GrammarError, LimitError
from constrained.grammar.nodes import Node
from constrained.grammar.simplify import simplify
from constrained.limits import Limits
from constrained.vocabulary import Vocabulary
from constrained.vocabulary.queries import token_of

MOST_TOKENS = 1 << 27
_ASCII_TEXT = (*b"\t\n", *range(0x20, 0x7F))


def start_state(
    grammar: Node, vocabulary: Vocabulary, limits: Limits, max_tokens: int | None = None
) -> State:
    # The last quarter is room for what one call adds, and for the front ends' caches.
    full_at = limits.cache_bytes // 4 * 3
    state = vocabulary._cache.compile(
        simplify(grammar, limits), limits.engine_work, limits.engine_bytes, full_at
    )
    if state is None:
        raise GrammarError("no text matches this format")
    return state if max_tokens is None else budgeted(state, max_tokens, vocabulary)


def budgeted(start: _native.State, max_tokens: int, vocabulary: Vocabulary) -> State:
    needed, state = start.with_budget(min(max_tokens, MOST_TOKENS))
    if state is not None:
        return state
    # The budget is too small, so find one that would do. For a very long format `needed` is only
    # an estimate until the budget is near it, so try each estimate in turn.
    while state is None:
        if needed is None:
            raise _unspellable(vocabulary)
        if needed > MOST_TOKENS:
            raise LimitError(f"the format needs over {MOST_TOKENS} tokens", limit="max_tokens")
        needed, state = start.with_budget(enough := needed)
    if needed is not None and needed < enough and start.with_budget(needed)[1] is not None:
        enough = needed
    raise LimitError("the token budget is too small for this format", limit="max_tokens", enough=enough)


def _unspellable(vocabulary: Vocabulary) -> GrammarError:
    reason = "found no sentence of this format that the vocabulary's tokens can spell"
    lacking = [byte for byte in _ASCII_TEXT if token_of(vocabulary, bytes([byte])) is None]
    return GrammarError(f"{reason}; it has no token for the bytes {bytes(lacking)!r}" if lacking else reason)
