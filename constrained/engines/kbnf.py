"""The engine on the kbnf package, an Earley parser in Rust.

A kbnf engine changes as it reads, but states must not. So a state is only the bytes that lead to it,
and a format's states share one engine. To reach a state, the engine reads the missing bytes if it is
at an ancestor of that state, and otherwise reads everything again from the start.
"""

from __future__ import annotations

from copy import copy
from functools import cached_property
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

import kbnf
import numpy as np
from numpy.typing import NDArray

from constrained.bitmask import as_array, pack
from constrained.engines.kbnf_rules import END, escaped, rules_for, special
from constrained.engines.state import State
from constrained.errors import GrammarError, LimitError
from constrained.grammar.nodes import Node
from constrained.limits import Limits
from constrained.vocabulary import Vocabulary

_ESCAPED_BYTES = [escaped(bytes([byte])) for byte in range(0xF5)]  # UTF-8 has no higher byte.


def start_state(grammar: Node, vocabulary: Vocabulary, limits: Limits, config: Any = None) -> State:
    """`config` is a `kbnf.Config`. Its start rule is ignored; so is compaction, which gives wrong masks."""
    settings = _settings(config, limits)
    try:
        rules, special_tokens = rules_for(grammar, limits)
    except GrammarError as error:
        if "KBNF" not in error.reason:
            raise
        raise GrammarError(f"{error.reason}; use engine='native'") from None
    tokens = _tokens_of(vocabulary, frozenset(special_tokens))
    try:
        engine = kbnf.Engine(rules, tokens.for_kbnf, settings)
    except ValueError as error:
        if config is None and "limit" in str(error):
            reason = f"the kbnf package needs over {limits.cache_bytes} bytes for a regex's automaton"
            raise LimitError(reason, limit="cache_bytes") from error
        raise GrammarError(
            f"the kbnf package can't run this format ({error}); use engine='native'"
        ) from error
    return _SharedEngine(engine, tokens).start


def _settings(config: Any, limits: Limits) -> Any:
    settings = kbnf.Config()
    if config is not None:
        if not isinstance(config, kbnf.Config):
            raise TypeError(f"engine_config must be a kbnf.Config, not {type(config).__name__}")
        for name in ("compression_config", "engine_config", "expected_output_length", "regex_config"):
            setattr(settings, name, getattr(config, name))
    engine, regex = settings.engine_config, settings.regex_config  # These are copies.
    engine.compaction_enabled = False
    if config is None:
        engine.cache_enabled = False  # Without compaction, no two steps of an output share an entry.
    regex.max_memory_usage = regex.max_memory_usage or limits.cache_bytes
    settings.engine_config, settings.regex_config = engine, regex
    return settings


class _KbnfTokens:
    """A vocabulary as kbnf gets it: each distinct string of bytes once, escaped.

    `numbers` maps a token id to kbnf's id for it, or to `count` if the token is never allowed.
    """

    def __init__(self, vocabulary: Vocabulary, special_tokens: frozenset[int]) -> None:
        self.ends = frozenset(vocabulary.eos_token_ids)
        self.data = {token: escaped(data) for token, data in vocabulary.tokens.items() if b"\xff" not in data}
        self.data |= {token: special(token) for token in special_tokens if token < vocabulary.size}
        self.data |= dict.fromkeys(self.ends, END)
        numbers = {data: number for number, data in enumerate(dict.fromkeys([END, *self.data.values()]))}
        self.for_kbnf = kbnf.Vocabulary(
            {number: kbnf.Token(data) for data, number in numbers.items()},
            {number: str(number) for number in numbers.values()},
        )
        self.count = len(numbers)
        self.numbers = np.full(vocabulary.size, self.count)
        self.numbers[list(self.data)] = [numbers[data] for data in self.data.values()]
        self.specials = [special(token) for token in special_tokens]

    def bitmask(self, allowed_numbers: list[int]) -> NDArray[np.int32]:
        allowed = np.zeros(self.count + 1, dtype=bool)
        allowed[allowed_numbers] = True
        return pack(allowed[self.numbers])


_KNOWN_TOKENS: WeakKeyDictionary[Vocabulary, dict[frozenset[int], _KbnfTokens]] = WeakKeyDictionary()


def _tokens_of(vocabulary: Vocabulary, special_tokens: frozenset[int]) -> _KbnfTokens:
    known = _KNOWN_TOKENS.setdefault(vocabulary, {})
    if special_tokens not in known:
        known[special_tokens] = _KbnfTokens(vocabulary, special_tokens)
    return known[special_tokens]


class _SharedEngine:
    """A format's one kbnf engine, and the state that it is in."""

    def __init__(self, engine: Any, tokens: _KbnfTokens) -> None:
        self.tokens = tokens
        self.start = self._at = _OngoingState(self, None, b"")
        self._engine = engine
        self._lock = Lock()

    def after(self, state: _OngoingState, data: bytes) -> _OngoingState | None:
        with self._lock:
            if not _accepts(self._engine_at(state), data):
                return None
            self._at = _OngoingState(self, state, data)
            return self._at

    def allowed(self, state: _OngoingState, candidates: list[bytes], *, most: int) -> list[bytes]:
        """The first `most` of the candidates that may come next."""
        with self._lock:
            engine, found = self._engine_at(state), list[bytes]()
            trial = copy(engine)
            for data in candidates:
                if _accepts(trial, data):
                    found.append(data)
                    if len(found) == most:
                        break
                    trial = copy(engine)
            return found

    def bitmask(self, state: _OngoingState) -> NDArray[np.int32]:
        with self._lock:
            engine = self._engine_at(state)
            engine.compute_allowed_token_ids()
            return self.tokens.bitmask(engine.get_allowed_token_ids_from_last_computation())

    def _engine_at(self, state: _OngoingState) -> Any:
        pieces, earlier = [], state
        while earlier is not self._at and earlier.before is not None:
            pieces.append(earlier.data)
            earlier = earlier.before
        if earlier is not self._at:
            self._engine.reset()
        if pieces:
            self._engine.try_accept_new_bytes(b"".join(reversed(pieces)))
        self._at = state
        return self._engine


def _accepts(engine: Any, data: bytes) -> bool:
    try:
        engine.try_accept_new_bytes(data)
    except ValueError:
        return False
    return True


class _OngoingState:
    def __init__(self, shared: _SharedEngine, before: _OngoingState | None, data: bytes) -> None:
        self.shared = shared
        self.before = before
        self.data = data

    @cached_property
    def can_stop(self) -> bool:
        return bool(self.shared.allowed(self, [END], most=1))

    @cached_property
    def can_continue(self) -> bool:
        candidates = _ESCAPED_BYTES + self.shared.tokens.specials
        return not self.can_stop or bool(self.shared.allowed(self, candidates, most=1))

    def after_token(self, token: int, /) -> State | None:
        data = self.shared.tokens.data.get(token)
        if data == END:
            return self.stopped() if self.can_stop else None
        return None if data is None else self.shared.after(self, data)

    def after_bytes(self, data: bytes, /) -> State | None:
        return self.shared.after(self, escaped(data)) if data else self

    def stopped(self, eagerly: bool = False) -> State:
        return _StoppedState(self.shared.tokens)

    def fill_bitmask(self, row: NDArray[np.int32], /) -> bool:
        return _write(self.shared.bitmask(self), row)

    def next_bytes(self) -> bytes:
        return bytes(data[0] for data in self.shared.allowed(self, _ESCAPED_BYTES, most=256))

    def forced_bytes(self) -> bytes:
        forced, state = bytearray(), self
        candidates = [END, *self.shared.tokens.specials, *_ESCAPED_BYTES]
        while (
            len(found := self.shared.allowed(state, candidates, most=2)) == 1 and found[0] in _ESCAPED_BYTES
        ):
            forced.append(found[0][0])
            state = _OngoingState(self.shared, state, found[0])
        return bytes(forced)


class _StoppedState:
    can_stop = True
    can_continue = False

    def __init__(self, tokens: _KbnfTokens) -> None:
        self.tokens = tokens

    def after_token(self, token: int, /) -> State | None:
        return self if token in self.tokens.ends else None

    def after_bytes(self, data: bytes, /) -> State | None:
        return None if data else self

    def stopped(self, eagerly: bool = False) -> State:
        return self

    def fill_bitmask(self, row: NDArray[np.int32], /) -> bool:
        return _write(self.tokens.bitmask([0]), row)

    def next_bytes(self) -> bytes:
        return b""

    def forced_bytes(self) -> bytes:
        return b""


def _write(bitmask: NDArray[np.int32], row: Any) -> bool:
    words = as_array(row)
    if words.dtype != np.int32:
        raise TypeError(f"a bitmask must hold int32, not {words.dtype}")
    if words.shape not in ((words.size,), (1, words.size)) or words.size < bitmask.size:
        raise ValueError(
            f"a bitmask must be one row of at least {bitmask.size} words, not of shape {words.shape}"
        )
    if not (words.flags.writeable and words.flags.c_contiguous):
        raise ValueError("a bitmask must be writable and contiguous")
    words = words.reshape(-1)
    words[: bitmask.size], words[bitmask.size :] = bitmask, 0
    return bool(bitmask.any())
