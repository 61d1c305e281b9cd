"""A ragged batch on a transformers model: the rows' tokens go through it side by side, as one sequence.

The key-value cache is a pool of slots, one for each token that was read, and a row is a list of slots. An
attention mask lets each token see the earlier slots of its own row, within any sliding window, and no
others. So nothing is padded, a copy of a row shares its slots, and a row can join or leave at any step.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from constrained.integrations.support.transformers_images import ImageCarrier
from constrained.integrations.support.transformers_network import Network

_Slots = NDArray[np.int64]

_NO_SLOTS: _Slots = np.zeros(0, np.int64)
_TOKENS_IN_A_PASS = 512
"""The mask has a row for each token of a pass, so a long prompt is read in parts."""


@dataclass
class _Read:
    """Some tokens for one row."""

    tokens: Sequence[int]
    slots: _Slots
    """The row's slots. The last ones are for these tokens."""
    wants_logits: bool
    shift: int


class PackedBatch:
    def __init__(self, network: Network) -> None:
        self._network, self._windows = network, network.windows
        self._cache = _SlotCache(network.model.config)
        self._rows: list[_Slots] = []
        self._shifts: list[int] = []
        """For each row, what its images add to the positions of later tokens."""
        # A pass costs about as much as this many attention scores that the mask throws away.
        is_on_cpu = network.model.device.type == "cpu"
        self._tolerated_waste = network.config.hidden_size * (100 if is_on_cpu else 2000)

    @torch.inference_mode()
    def feed(self, tokens: Sequence[Sequence[int]], /) -> torch.Tensor:
        self._rows = self._rows or [_NO_SLOTS] * len(tokens)
        free = self._free_slots(sum(map(len, tokens)))
        rows, reads, shifts = [], [], list(self._shifts or [0] * len(tokens))
        after_images: dict[int, torch.Tensor] = {}
        for number, (slots, new) in enumerate(zip(self._rows, tokens, strict=True)):
            if new and isinstance(new[0], ImageCarrier):
                slots, free = free[: len(new)], free[len(new) :]
                self._cache.written = self._cache.visible = self._network.tensor(slots)
                output, shifts[number] = new[0].read(self._network, new, self._cache)
                after_images[number], new = output.logits[0, -1].float(), ()
            for start in range(0, len(new), _TOKENS_IN_A_PASS):
                part = new[start : start + _TOKENS_IN_A_PASS]
                slots, free = np.concatenate([slots, free[: len(part)]]), free[len(part) :]
                reads.append(_Read(part, slots, start + len(part) == len(new), shifts[number]))
            rows.append(slots)
        logits = [self._forward(group) for group in self._passes(reads)]
        self._rows, self._shifts = rows, shifts
        if after_images:
            others = (row for group in logits for row in group)
            fed = (number for number, new in enumerate(tokens) if new)
            return torch.stack([after_images[each] if each in after_images else next(others) for each in fed])
        return torch.cat(logits) if logits else torch.zeros(0, 0)

    def keep(self, rows: Sequence[int], /) -> None:
        self._rows = [self._rows[row] for row in rows]
        self._shifts = [self._shifts[row] for row in rows]

    def _free_slots(self, count: int) -> _Slots:
        """Slots that no row holds. The pool is resized when it is too small, or mostly empty."""
        is_held = np.zeros(self._cache.capacity, np.bool_)
        for slots in self._rows:
            is_held[slots] = True
        held = np.flatnonzero(is_held)
        needed = len(held) + count
        if needed <= self._cache.capacity <= 8 * max(needed, _TOKENS_IN_A_PASS):
            return np.flatnonzero(~is_held)[:count]
        self._cache.resize(needed + needed // 2, torch.from_numpy(held))
        self._rows = [np.searchsorted(held, slots) for slots in self._rows]
        return np.arange(len(held), needed)

    def _passes(self, reads: list[_Read]) -> Iterator[list[_Read]]:
        """Group the reads, in order. Each token of a pass is scored against the slots of all its rows."""
        group: list[_Read] = []
        is_seen = np.zeros(self._cache.capacity, np.bool_)
        tokens = useful = 0
        for read in reads:
            count, own = len(read.tokens), len(read.tokens) * len(read.slots)
            is_seen[read.slots] = True
            waste = (tokens + count) * np.count_nonzero(is_seen) - useful - own
            if group and (waste > self._tolerated_waste or tokens + count > _TOKENS_IN_A_PASS):
                yield group
                group, tokens, useful = [], 0, 0
                is_seen[:] = False
                is_seen[read.slots] = True
            group.append(read)
            tokens, useful = tokens + count, useful + own
        if group:
            yield group

    def _forward(self, reads: list[_Read]) -> torch.Tensor:
        visible = np.unique(np.concatenate([read.slots for read in reads]))
        positions = [np.arange(len(read.slots) - len(read.tokens), len(read.slots)) for read in reads]
        ends = np.cumsum([len(read.tokens) for read in reads])
        # How far before each token a slot is. It is negative for later tokens, and for other rows.
        distances = np.full((ends[-1], len(visible)), -1, np.int32)
        for read, own, end in zip(reads, positions, ends, strict=True):
            columns = np.searchsorted(visible, read.slots)
            distances[end - len(own) : end, columns] = own[:, None] - np.arange(len(read.slots))
        masks = {kind: self._mask(distances, window) for kind, window in self._windows.items()}

        network, tensor = self._network, self._network.tensor
        self._cache.written = tensor(np.concatenate([read.slots[-len(read.tokens) :] for read in reads]))
        self._cache.visible = tensor(visible)
        position_ids = tensor(
            np.concatenate([own + read.shift for own, read in zip(positions, reads, strict=True)])
        )
        output = network(
            {"cache_position": position_ids},
            input_ids=tensor([[token for read in reads for token in read.tokens]]),
            position_ids=position_ids[None],
            attention_mask=masks if len(masks) > 1 else next(iter(masks.values())),
            logits_to_keep=tensor(ends - 1),
            use_cache=True,
            **{network.cache_name: self._cache},
        )
        logits: torch.Tensor = output.logits[0, [read.wants_logits for read in reads]]
        return logits.float()

    def _mask(self, distances: NDArray[np.int32], window: int | None) -> torch.Tensor:
        is_hidden = distances < 0 if window is None else (distances < 0) | (distances >= window)
        dtype = self._network.model.dtype
        return (self._network.tensor(is_hidden).to(dtype) * torch.finfo(dtype).min)[None, None]


class _SlotCache(transformers.DynamicCache):
    """Stores a pass's keys and values in the slots `written`, and gives back those of `visible`."""

    def __init__(self, config: Any) -> None:
        super().__init__(config=config)
        self.capacity = 0
        self.written = self.visible = torch.from_numpy(_NO_SLOTS)
        self._pools: dict[int, list[torch.Tensor]] = {}
        """For each layer, its keys and its values: `[1, heads, capacity, width]`."""

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, layer_idx: int, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        states = key_states, value_states
        if layer_idx not in self._pools:
            self._pools[layer_idx] = [self._empty_pool(like) for like in states]
        written, visible = self.written.to(key_states.device), self.visible.to(key_states.device)
        keys, values = (
            pool.index_copy_(-2, written, new).index_select(-2, visible)
            for pool, new in zip(self._pools[layer_idx], states, strict=True)
        )
        return keys, values

    def resize(self, capacity: int, kept: torch.Tensor) -> None:
        """Move the slots `kept` to the front of new pools."""
        self.capacity = capacity
        for pools in self._pools.values():
            for index, old in enumerate(pools):
                pools[index] = self._empty_pool(old)
                pools[index][..., : len(kept), :] = old.index_select(-2, kept.to(old.device))

    def _empty_pool(self, like: torch.Tensor) -> torch.Tensor:
        return like.new_empty((*like.shape[:-2], self.capacity, like.shape[-1]))
