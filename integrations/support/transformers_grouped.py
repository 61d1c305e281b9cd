"""A batch for the transformers models that can't be packed: each group of rows has a cache of its own.

A group never changes. To feed some of its rows is to copy its cache, keep just those rows in the copy, and
run them, which makes a new group. So a copy of a row costs nothing until it is fed, and a row can wait.
Rows go through the model together if they come from one group and need no padding, or may be padded.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from transformers import DynamicCache

from constrained.integrations.support.transformers_images import ImageCarrier
from constrained.integrations.support.transformers_network import Network

_TOKENS_FOR_A_STEP = 16
"""A pass for one token takes about as long as this many tokens of a prompt."""


class Abilities(NamedTuple):
    """What a model can do without a change to its logits."""

    pads: bool = False
    """Skip padding anywhere in a row. Sliding windows and recurrent layers would count it as distance."""
    takes_several: bool = True
    """Take several tokens at once after its cache. Some recurrent layers would start afresh."""
    shares_cache: bool = True
    """Keep several rows in one cache, which can select among them."""
    has_cache: bool = True


@dataclass(frozen=True, eq=False)
class _Group:
    cache: Any = None
    mask: torch.Tensor | None = None
    """Which of the places that were read hold tokens; for an encoder-decoder, the encoder's places."""
    encoded: torch.Tensor | None = None
    shift: int = 0
    """What the rows' images add to the positions of later tokens."""


_UNREAD = _Group()


class _Row(NamedTuple):
    group: _Group = _UNREAD
    place: int = 0
    tokens: tuple[int, ...] = ()
    """For an encoder-decoder, those of the decoder."""


class GroupedBatch:
    def __init__(self, network: Network, abilities: Abilities) -> None:
        self._network, self._can = network, abilities
        self._rope_switch = network.rope_switch
        self._convolution = max(getattr(network.config, name, 0) for name in ("conv_kernel", "conv_L_cache"))
        self._rows: list[_Row] = []
        self._encoder_output: Any = None
        """The class of the encoder's result, which the decoder expects."""

    @torch.inference_mode()
    def feed(self, tokens: Sequence[Sequence[int]], /) -> torch.Tensor:
        if not self._rows and self._network.is_encoder_decoder:
            self._rows, tokens = self._encode(tokens), [self._network.decoder_start] * len(tokens)
        rows = list(self._rows or [_Row()] * len(tokens))
        passes: dict[object, dict[int, Sequence[int]]] = {}
        for number, (row, new) in enumerate(zip(rows, tokens, strict=True)):
            if new:
                rows[number], new = self._starting_point(row, new)
                width = None if self._can.pads else len(new)
                key = (
                    (rows[number].group, width)
                    if self._can.shares_cache and not isinstance(new[0], ImageCarrier)
                    else number
                )
                passes.setdefault(key, {})[number] = new
        logits: dict[int, torch.Tensor] = {}
        for fed in passes.values():
            group, following = self._read([rows[number] for number in fed], list(fed.values()))
            for place, (number, new) in enumerate(fed.items()):
                rows[number] = _Row(group, place, (*rows[number].tokens, *new))
                logits[number] = following[place]
        self._rows = rows
        return torch.stack([logits[number] for number in sorted(logits)]) if logits else torch.zeros(0, 0)

    def keep(self, rows: Sequence[int], /) -> None:
        self._rows = [self._rows[row] for row in rows]

    def _starting_point(self, row: _Row, new: Sequence[int]) -> tuple[_Row, Sequence[int]]:
        """The row and its new tokens; or an empty row and all its tokens, where the cache is of no use."""
        length = len(row.tokens) + len(new)
        is_too_slow = not self._can.takes_several and (len(new) - 1) * _TOKENS_FOR_A_STEP > max(length, 64)
        is_outdated = self._rope_switch is not None and len(row.tokens) <= self._rope_switch < length
        # In transformers 5.0, Mamba and LFM2 misplace tokens until their convolution's window is full.
        is_outdated |= not self._can.takes_several and len(row.tokens) < self._convolution - 1
        if not self._can.has_cache:
            return row._replace(tokens=()) if self._network.is_encoder_decoder else _Row(), (
                *row.tokens,
                *new,
            )
        if (is_too_slow or is_outdated) and not self._network.is_encoder_decoder:
            return _Row(), (*row.tokens, *new)
        return row, new

    def _read(self, rows: list[_Row], tokens: list[Sequence[int]]) -> tuple[_Group, torch.Tensor]:
        if isinstance(carrier := tokens[0][0], ImageCarrier):
            output, shift = carrier.read(self._network, tokens[0], None)
            cache = output[self._network.cache_name] if self._can.has_cache else None
            return _Group(cache, self._padded(tokens, left=True)[1], None, shift), output.logits[
                :, -1
            ].float()
        group, read = self._selected(rows), len(rows[0].tokens)
        if self._can.takes_several or group is _UNREAD:
            return self._forward(group, tokens, read)
        for step, column in enumerate(zip(*tokens, strict=True)):
            group, logits = self._forward(group, [[token] for token in column], read + step)
        return group, logits

    def _selected(self, rows: list[_Row]) -> _Group:
        """A copy of the rows' group that holds only them. The model changes the cache that it is given."""
        group, places = rows[0].group, [row.place for row in rows]
        if group.mask is None:
            return group
        cache = copy.deepcopy(group.cache)
        if places == list(range(len(group.mask))):
            return replace(group, cache=cache)
        index = self._network.tensor(places)
        if cache is not None:
            cache.reorder_cache(index)
        return _Group(
            cache, group.mask[index], None if group.encoded is None else group.encoded[index], group.shift
        )

    def _forward(self, group: _Group, tokens: list[Sequence[int]], read: int) -> tuple[_Group, torch.Tensor]:
        network, mask = self._network, group.mask
        ids, is_token = self._padded(tokens, left=True)
        optional: dict[str, Any] = {"logits_to_keep": 1, "use_cache": self._can.has_cache}
        if network.is_encoder_decoder:
            encoded = self._encoder_output(last_hidden_state=group.encoded)
            inputs = {"decoder_input_ids": ids, "encoder_outputs": encoded}
            inputs["attention_mask"] = mask
        else:
            mask = is_token if mask is None else torch.cat([mask, is_token], dim=1)
            inputs, read = {"input_ids": ids}, mask.shape[1] - ids.shape[1]
            if self._can.pads:
                inputs["attention_mask"] = mask
            if self._can.has_cache:
                optional["position_ids"] = (mask.cumsum(dim=1)[:, read:] - 1).clamp(min=0) + group.shift
        if group.cache is not None:
            inputs[network.cache_name] = group.cache
            optional["cache_position"] = network.tensor(range(read, read + ids.shape[1]))
        elif self._can.has_cache and network.has_unused_window:
            inputs[network.cache_name] = DynamicCache()  # The model's own would forget what is outside it.
        output = network(optional, **inputs)
        cache = output[network.cache_name] if self._can.has_cache else None
        return replace(group, cache=cache, mask=mask), output.logits[:, -1].float()

    def _encode(self, prompts: Sequence[Sequence[int]]) -> list[_Row]:
        if any(isinstance(prompt[0], ImageCarrier) for prompt in prompts):
            raise ValueError("an encoder-decoder can't be shown images")
        rows = []
        for together in [prompts] if self._can.pads else [[prompt] for prompt in prompts]:
            ids, mask = self._padded(together, left=False)
            encoded = self._network.model.get_encoder()(input_ids=ids, attention_mask=mask, return_dict=True)
            group, self._encoder_output = _Group(None, mask, encoded[0]), type(encoded)
            rows += [_Row(group, place) for place in range(len(together))]
        return rows

    def _padded(self, rows: Sequence[Sequence[int]], *, left: bool) -> tuple[torch.Tensor, torch.Tensor]:
        """The rows as one array of token ids, and the mask that tells tokens from padding."""
        width = max(map(len, rows))
        ids = torch.zeros(len(rows), width, dtype=torch.long)
        mask = torch.zeros_like(ids)
        for index, row in enumerate(rows):
            span = slice(width - len(row), width) if left else slice(len(row))
            ids[index, span] = torch.tensor(row)
            mask[index, span] = 1
        return self._network.tensor(ids), self._network.tensor(mask)
