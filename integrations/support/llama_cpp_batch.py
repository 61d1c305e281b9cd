"""A ragged batch on llama.cpp, whose rows lie in the sequences of one unified key-value cache.

Rows form a tree. A row's first child goes on in its sequence, and another child gets a copy, which shares
the cells. So a tree needs one sequence for each leaf. But a context has a fixed number of sequences and of
cells. When cells run out, the cache moves to a context of twice the size. When sequences run out, the one
that has waited longest is given up; its rows know their own tokens, and can be read again.
"""

from __future__ import annotations

import ctypes
import logging
import threading
import weakref
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import llama_cpp
import numpy as np
from numpy.typing import NDArray

_FIRST_CELLS = 4096
_TOKENS_IN_A_PASS = 512
"""No more than the cells, or llama.cpp would abort the process."""
_SEQUENCES = 256
_RECURRENT_SEQUENCES = 48
"""Each has a state of its own, of up to 100 MB."""
_NO_ROOM = 1
"""What `llama_decode` returns when it finds no free cells."""


class _Row:
    """It never changes, so a copy of a row is the same object."""

    __slots__ = ("__weakref__", "sequence", "tokens")

    def __init__(self, tokens: NDArray[np.int32]) -> None:
        self.tokens = tokens
        self.sequence = -1
        """The sequence that held it last, and may still."""


_EMPTY = _Row(np.zeros(0, np.int32))


class LlamaBatch:
    def __init__(self, llama: Any) -> None:
        self._llama = llama
        self._rows: list[_Row] = []
        self._cache = _cache_of(llama)

    def feed(self, tokens: Sequence[Sequence[int]], /) -> NDArray[np.float32]:
        rows = list(self._rows or [_EMPTY] * len(tokens))
        steps = []
        for number, (row, new) in enumerate(zip(rows, tokens, strict=True)):
            if len(new):
                rows[number] = _Row(np.concatenate([row.tokens, np.asarray(new, np.int32)]))
                steps.append((row, rows[number]))
        logits = self._cache.read(self._llama, steps)
        self._rows = rows
        return logits

    def keep(self, rows: Sequence[int], /) -> None:
        self._rows = [self._rows[row] for row in rows]


class _Context:
    """A context of llama.cpp with the settings and weights of a `Llama`, whose own context stays as it is."""

    def __init__(self, llama: Any, sequences: int) -> None:
        self._llama, self._sequences, self._width = weakref.proxy(llama), sequences, llama.n_vocab()
        self._open(_FIRST_CELLS)

    def _open(self, cells: int) -> None:
        llama, self.cells = self._llama, cells
        settings = type(llama.context_params).from_buffer_copy(llama.context_params)
        settings.n_ctx, settings.n_seq_max = cells, self._sequences
        settings.n_batch = settings.n_ubatch = _TOKENS_IN_A_PASS
        settings.kv_unified = settings.swa_full = True
        settings.embeddings = False
        self._pointer = llama_cpp.llama_init_from_model(llama.model, settings)
        if not self._pointer:
            raise MemoryError(
                f"llama.cpp has no room for a cache of {cells} tokens; try a smaller batch_size"
            )
        self.memory = llama_cpp.llama_get_memory(self._pointer)
        self._batch = llama_cpp.llama_batch_init(_TOKENS_IN_A_PASS, 0, 1)
        self.free = weakref.finalize(self, _free, self._pointer, self._batch)
        llama._stack.callback(self.free)  # It must go before the weights do.
        if llama._lora_adapter is not None:
            adapters = (llama_cpp.llama_adapter_lora_p_ctypes * 1)(llama._lora_adapter)
            scales = np.ctypeslib.as_ctypes(np.array([llama.lora_scale], np.float32))
            if llama_cpp.llama_set_adapters_lora(self._pointer, adapters, 1, scales):
                raise RuntimeError(f"llama.cpp could not apply the adapter {llama.lora_path}")

    def _grow(self) -> None:
        """Move the cache to a context of twice the size. That takes far less time than to read it again."""
        state = (ctypes.c_uint8 * llama_cpp.llama_state_get_size(self._pointer))()
        size = llama_cpp.llama_state_get_data(self._pointer, state, len(state))
        self.free()
        self._open(2 * self.cells)
        if not size or llama_cpp.llama_state_set_data(self._pointer, state, size) != size:
            raise RuntimeError(f"llama.cpp could not move its cache to one of {self.cells} tokens")

    def decode(self, reads: Sequence[tuple[_Row, int]]) -> list[NDArray[np.float32]]:
        """Read each row's tokens from a position on, into its sequence. Returns the logits after each."""
        entries = [(row, position) for row, start in reads for position in range(start, len(row.tokens))]
        logits = []
        for start in range(0, len(entries), _TOKENS_IN_A_PASS):
            part = entries[start : start + _TOKENS_IN_A_PASS]
            ends = [place for place, (row, position) in enumerate(part) if position == len(row.tokens) - 1]
            while (status := self._pass(part)) == _NO_ROOM:
                self._grow()
            if status:
                raise RuntimeError(f"llama.cpp could not read the tokens: llama_decode returned {status}")
            for place in ends:
                own = llama_cpp.llama_get_logits_ith(self._pointer, place)
                logits.append(np.ctypeslib.as_array(own, (self._width,)).copy())
        return logits

    def _pass(self, entries: Sequence[tuple[_Row, int]]) -> int:
        batch = self._batch
        token, pos, n_seq_id, seq_id = batch.token, batch.pos, batch.n_seq_id, batch.seq_id
        batch.n_tokens = len(entries)
        for place, (row, position) in enumerate(entries):
            token[place], pos[place] = row.tokens[position], position
            n_seq_id[place], seq_id[place][0] = 1, row.sequence
            batch.logits[place] = position == len(row.tokens) - 1
        with _without_warnings():  # It warns when it has no room, which is how we learn that it must grow.
            return int(llama_cpp.llama_decode(self._pointer, batch))


@contextmanager
def _without_warnings() -> Iterator[None]:
    """Unless the `Llama` is verbose. The binding prints by its logger's level, and asks no filter."""
    logger = logging.getLogger("llama-cpp-python")
    if is_quiet := logger.level == logging.ERROR:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        if is_quiet:
            logger.setLevel(logging.ERROR)


def _free(context: Any, batch: Any) -> None:
    llama_cpp.llama_batch_free(batch)
    llama_cpp.llama_free(context)


class _Cache:
    """Says which rows the sequences hold. All the batches of one `Llama` share it."""

    def __init__(self, llama: Any) -> None:
        self._count = _RECURRENT_SEQUENCES if _is_recurrent(llama) else _SEQUENCES
        self._can_cut = can_cut(llama)
        self._context: _Context | None = None
        self._held: OrderedDict[int, list[weakref.ref[_Row]]] = OrderedDict()
        """Each sequence's rows, of which each begins the next. The one used longest ago comes first."""
        self._lock = threading.Lock()

    def read(self, llama: Any, steps: Sequence[tuple[_Row, _Row]]) -> NDArray[np.float32]:
        """Each step is a row, and a longer one that starts with it. Returns the logits after the latter."""
        if not steps:
            return np.zeros((0, llama.n_vocab()), np.float32)
        with self._lock:
            require_open(llama)
            try:
                self._drop_dead_rows()
                return np.stack(self._read(self._context_of(llama), steps))
            except BaseException:
                self._close()  # The sequences are in doubt.
                raise

    def _close(self) -> None:
        context, self._context = self._context, None
        self._held.clear()
        if context is not None:
            context.free()

    def _context_of(self, llama: Any) -> _Context:
        if self._context is not None and not self._held:
            if self._context.cells > _FIRST_CELLS:
                self._close()
            else:  # Rounding depends on where the cells lie, so each run starts from the same.
                llama_cpp.llama_memory_clear(self._context.memory, False)
        self._context = self._context or _Context(llama, self._count)
        return self._context

    def _read(self, context: _Context, steps: Sequence[tuple[_Row, _Row]]) -> list[NDArray[np.float32]]:
        logits = []
        for source, _ in steps:
            self._touch(source)
        # Each loop over a part uses at most two sequences a step, so it never gives up one of its own.
        size = self._count // 2
        for start in range(0, len(steps), size):
            part = steps[start : start + size]
            sources = sorted({source: None for source, _ in part}, key=lambda row: len(row.tokens))
            for source in [each for each in sources if not self._touch(each) and each is not _EMPTY]:
                context.decode([self._place(context, source, *self._nearest(source))])
            for source in sources:
                self._touch(source)
            reads = [self._place(context, row, source, len(source.tokens)) for source, row in part]
            logits += context.decode(reads)
        return logits

    def _touch(self, row: _Row) -> bool:
        """Whether a sequence holds the row. If so, it counts as just used."""
        is_held = any(reference() is row for reference in reversed(self._held.get(row.sequence, ())))
        if is_held:
            self._held.move_to_end(row.sequence)
        return is_held

    def _nearest(self, row: _Row) -> tuple[_Row, int]:
        """The held row from which the most of this row's tokens can be copied, and how many that is."""
        nearest, most = _EMPTY, 0
        for other in filter(None, [rows[-1]() for rows in self._held.values()]):
            width = min(len(row.tokens), len(other.tokens))
            differences = np.flatnonzero(row.tokens[:width] != other.tokens[:width])
            shared = int(differences[0]) if len(differences) else width
            if shared > most and (self._can_cut or shared == len(other.tokens)):
                nearest, most = other, shared
        return nearest, most

    def _place(self, context: _Context, row: _Row, source: _Row, shared: int) -> tuple[_Row, int]:
        """Give a row a sequence that holds its first `shared` tokens, which are also the source's."""
        if shared:
            self._held.move_to_end(source.sequence)
            rows = self._held[source.sequence]
            if self._can_cut and shared == len(source.tokens) and rows[-1]() is source:
                row.sequence = source.sequence
                rows.append(weakref.ref(row))
                return row, shared
        if len(self._held) < self._count:
            row.sequence = next(number for number in range(self._count) if number not in self._held)
        else:
            row.sequence, _ = self._held.popitem(last=False)
            llama_cpp.llama_memory_seq_rm(context.memory, row.sequence, -1, -1)
        if shared:
            end = shared if self._can_cut else -1
            llama_cpp.llama_memory_seq_cp(context.memory, source.sequence, row.sequence, -1, end)
        self._held[row.sequence] = [weakref.ref(row)]
        return row, shared

    def _drop_dead_rows(self) -> None:
        """Cut each sequence back to its longest living row."""
        for sequence, references in list(self._held.items()):
            assert self._context is not None
            rows = list(filter(None, [reference() for reference in references]))
            if not rows or rows[-1] is not references[-1]():
                start = len(rows[-1].tokens) if rows else -1
                llama_cpp.llama_memory_seq_rm(self._context.memory, sequence, start, -1)
            if rows:
                self._held[sequence] = list(map(weakref.ref, rows))
            else:
                del self._held[sequence]


def _is_recurrent(llama: Any) -> bool:
    return bool(
        llama_cpp.llama_model_is_recurrent(llama.model) or llama_cpp.llama_model_is_hybrid(llama.model)
    )


def can_cut(llama: Any) -> bool:
    """Whether a sequence can be copied up to any token. Recurrent states and sliding windows forget."""
    return not _is_recurrent(llama) and not llama_cpp.llama_model_n_swa(llama.model)


def require_open(llama: Any) -> None:
    """llama.cpp would crash the process."""
    if llama.model is None:
        raise ValueError("the Llama has been closed")


_caches: weakref.WeakKeyDictionary[Any, _Cache] = weakref.WeakKeyDictionary()


def _cache_of(llama: Any) -> _Cache:
    require_open(llama)
    return _caches.get(llama) or _caches.setdefault(llama, _Cache(llama))
