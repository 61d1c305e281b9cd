"""The words of a formatter's errors: what was refused, where, and what the format needed there."""

from constrained import _native
from constrained.engines import State
from constrained.errors import TokenRejected
from constrained.vocabulary import Vocabulary


def rejection(piece: int | bytes, state: State, text: str, vocabulary: Vocabulary) -> TokenRejected:
    """The error for a token or bytes that `state`, which `text` led to, does not allow."""
    if isinstance(piece, bytes):
        what = _abridged(piece)
    elif not 0 <= piece < vocabulary.size:
        return TokenRejected(f"token {piece} is outside the vocabulary, whose size is {vocabulary.size}")
    elif piece in vocabulary.tokens:
        what = f"token {piece} ({_abridged(vocabulary.tokens[piece])})"
    else:
        what = f"end token {piece}" if piece in vocabulary.eos_token_ids else f"special token {piece}"
    if isinstance(state, _native.State) and state.tokens_left is not None:
        free = state.unbudgeted
        if free.after_bytes(piece) if isinstance(piece, bytes) else free.after_token(piece):
            return TokenRejected(f"{what} leaves no way to finish in the {state.tokens_left} tokens left")
        state = free if state.can_continue else state
    data = piece if isinstance(piece, bytes) else vocabulary.tokens.get(piece, b"")
    state, prefix = _longest_allowed_prefix(state, data[:-1])
    return TokenRejected(f"{what} is not allowed: {situation(state, text + prefix.decode(errors='ignore'))}")


def situation(state: State, text: str) -> str:
    """What the format needs in `state`, which `text` led to."""
    place = f"after {'...' if len(text) > 40 else ''}{text[-40:]!r}" if text else "at the start"
    if not state.can_continue:
        return f"{place} the output is complete"
    if forced := state.forced_bytes():
        return f"{place} the format needs {_abridged(forced)}"
    ending = "the end or " if state.can_stop else ""
    return f"{place} the format needs {ending}one of the bytes {_abridged(state.next_bytes())}"


def _longest_allowed_prefix(state: State, data: bytes) -> tuple[State, bytes]:
    taken, stride = 0, len(data)
    while stride and taken < len(data):
        if (after := state.after_bytes(data[taken : taken + stride])) is None:
            stride //= 2
        else:
            state, taken = after, taken + stride
    return state, data[:taken]


def _abridged(data: bytes) -> str:
    return repr(data) if len(data) <= 60 else f"{data[:60]!r}..."
