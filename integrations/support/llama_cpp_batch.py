"""A ragged batch on llama.cpp, whose rows are sequences in one unified key-value cache.

A copy of a sequence shares its cells, so it costs next to nothing. But a context has a fixed number of
sequences and of cells. So a row also knows its own tokens, and can be read again: when sequences run out,
the row that has waited longest gives up its own; when cells run out, a context of twice the size takes over.
"""

from __future__ import annotations

import threading
import weakref
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import llama_cpp
import numpy as np
from numpy.typing import NDArray

_FIRST_CELLS = 4096
_TOKENS_IN_A_PASS = 512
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


class _OutOfCells(Exception):
    pass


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

    def __init__(self, llama: Any, cells: int, sequences: int) -> None:
        self.cells, self._width = cells, llama.n_vocab()
        settings = type(llama.context_params).from_buffer_copy(llama.context_params)
        settings.n_ctx, settings.n_seq_max = cells, sequences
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

    def decode(self, reads: Sequence[tuple[_Row, int]]) -> list[NDArray[np.float32]]:
        """Read each row's tokens from a position on, into its sequence. Returns the logits after each."""
        entries = [(row, position) for row, start in reads for position in range(start, len(row.tokens))]
        batch, logits = self._batch, []
        token, pos, n_seq_id, seq_id = batch.token, batch.pos, batch.n_seq_id, batch.seq_id
        for start in range(0, len(entries), _TOKENS_IN_A_PASS):
            part = entries[start : start + _TOKENS_IN_A_PASS]
            batch.n_tokens, ends = len(part), []
            for place, (row, position) in enumerate(part):
                token[place], pos[place] = row.tokens[position], position
                n_seq_id[place], seq_id[place][0] = 1, row.sequence
                batch.logits[place] = is_last = position == len(row.tokens) - 1
                ends += [place] * is_last
            if (status := llama_cpp.llama_decode(self._pointer, batch)) == _NO_ROOM:
                raise _OutOfCells
            if status:
                raise RuntimeError(f"llama.cpp could not read the tokens: llama_decode returned {status}")
            for place in ends:
                own = llama_cpp.llama_get_logits_ith(self._pointer, place)
                logits.append(np.ctypeslib.as_array(own, (self._width,)).copy())
        return logits


def _free(context: Any, batch: Any) -> None:
    llama_cpp.llama_batch_free(batch)
    llama_cpp.llama_free(context)


class _Cache:
    """Says which rows the sequences hold. All the batches of one `Llama` share it."""

    def __init__(self, llama: Any) -> None:
        self._count = _RECURRENT_SEQUENCES if _is_recurrent(llama) else _SEQUENCES
        self._can_cut = can_cut(llama)
        self._context: _Context | None = None
        self._held: OrderedDict[int, weakref.ref[_Row]] = OrderedDict()
        """The row of each sequence, the one that was used longest ago first."""
        self._lock = threading.Lock()

    def read(self, llama: Any, steps: Sequence[tuple[_Row, _Row]]) -> NDArray[np.float32]:
        """Each step is a row, and a longer one that starts with it. Returns the logits after the latter."""
        if not steps:
            return np.zeros((0, llama.n_vocab()), np.float32)
        with self._lock:
            require_open(llama)
            self._drop_dead_rows()
            cells = self._context.cells if self._context and self._held else _FIRST_CELLS
            while cells < max(len(row.tokens) for _, row in steps):
                cells *= 2
            while True:
                try:
                    return np.stack(self._read(self._context_of(llama, cells), steps))
                except _OutOfCells:
                    cells *= 2
                except BaseException:
                    self._held.clear()  # The sequences are in doubt.
                    raise

    def _context_of(self, llama: Any, cells: int) -> _Context:
        if self._context is None or self._context.cells != cells:
            if self._context is not None:
                self._context.free()
            self._context = None
            self._held.clear()
            self._context = _Context(llama, cells, self._count)
        elif not self._held:  # Rounding depends on where the cells lie, so each run starts from the same.
            llama_cpp.llama_memory_clear(self._context.memory, False)
        return self._context

    def _read(self, context: _Context, steps: Sequence[tuple[_Row, _Row]]) -> list[NDArray[np.float32]]:
        logits = []
        # A part uses at most half of the sequences, so none of its own is the one that was used longest ago.
        size = self._count // 4
        for start in range(0, len(steps), size):
            part = steps[start : start + size]
            for source in sorted({source: None for source, _ in part}, key=lambda row: len(row.tokens)):
                if self._holds(source):
                    self._held.move_to_end(source.sequence)
                elif source is not _EMPTY:
                    context.decode([self._place(context, source, *self._nearest(source))])
            reads = [self._place(context, row, source, len(source.tokens)) for source, row in part]
            logits += context.decode(reads)
        return logits

    def _holds(self, row: _Row) -> bool:
        return row.sequence in self._held and self._held[row.sequence]() is row

    def _nearest(self, row: _Row) -> tuple[_Row, int]:
        """The held row from which the most of this row's tokens can be copied, and how many that is."""
        nearest, most = _EMPTY, 0
        for other in filter(None, [reference() for reference in self._held.values()]):
            width = min(len(row.tokens), len(other.tokens))
            differences = np.flatnonzero(row.tokens[:width] != other.tokens[:width])
            shared = int(differences[0]) if len(differences) else width
            if shared > most and (self._can_cut or shared == len(other.tokens)):
                nearest, most = other, shared
        return nearest, most

    def _place(self, context: _Context, row: _Row, source: _Row, shared: int) -> tuple[_Row, int]:
        """Give a row a sequence that holds its first `shared` tokens, copied from the source's."""
        if shared:
            self._held.move_to_end(source.sequence)
        if len(self._held) < self._count:
            row.sequence = next(number for number in range(self._count) if number not in self._held)
        else:
            row.sequence, _ = self._held.popitem(last=False)
            llama_cpp.llama_memory_seq_rm(context.memory, row.sequence, -1, -1)
        if shared:
            end = shared if shared < len(source.tokens) else -1
            llama_cpp.llama_memory_seq_cp(context.memory, source.sequence, row.sequence, -1, end)
        self._held[row.sequence] = weakref.ref(row)
        return row, shared

    def _drop_dead_rows(self) -> None:
        for sequence in [sequence for sequence, row in self._held.items() if row() is None]:
            assert self._context is not None
            llama_cpp.llama_memory_seq_rm(self._context.memory, sequence, -1, -1)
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
