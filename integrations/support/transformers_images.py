"""Prompts with images, for the image-text models of transformers.

Each architecture has its own way with an image: tiles, positions in three dimensions, attention in both
directions. So such a prompt is read whole by the model's own forward pass, on what its own processor made.
That fills the row's cache, and from then on the row is like any other, and shares their passes.
"""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from constrained.integrations.support.transformers_network import Network

_reading = threading.Lock()
"""A model keeps the shift of its latest pass on itself, where all threads share it."""


class ImageCarrier(int):
    """The first token of a prompt with images. It carries them wherever the prompt's tokens go.

    It equals no other token, so two prompts that differ only in their images never seem to begin alike.
    """

    __hash__ = int.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    def __new__(cls, token: int, processed: Mapping[str, Any] | None = None) -> ImageCarrier:
        return super().__new__(cls, token)

    def __init__(self, token: int, processed: Mapping[str, Any]) -> None:
        """`processed` is the processor's output for the one prompt, as tensors."""
        ids = processed["input_ids"]
        self._images: dict[str, Any] = {}
        self._token_types: dict[str, dict[int, int]] = {}
        """For each input that marks the images' tokens, its value by token id."""
        for name, value in processed.items():
            if name in ("input_ids", "attention_mask"):
                continue
            if name.endswith("token_type_ids"):
                self._token_types[name] = dict(zip(ids[0].tolist(), value[0].tolist(), strict=True))
            elif name in ("cross_attention_mask", "position_ids"):
                raise ValueError(f"this model needs a {name} at each step, so it can't be shown images")
            else:
                self._images[name] = value

    def read(self, network: Network, tokens: Sequence[int], cache: Any) -> tuple[Any, int]:
        """The model's output for a row that begins with this token, and the shift of later positions."""
        ids = list(map(int, tokens))
        inputs = {name: _on_device(network, value) for name, value in self._images.items()}
        for name, types in self._token_types.items():
            if name in network.parameters:
                inputs[name] = network.tensor([[types.get(token, 0) for token in ids]])
        if cache is not None:
            inputs[network.cache_name] = cache
        with _reading:
            output = network({"logits_to_keep": 1}, input_ids=network.tensor([ids]), use_cache=True, **inputs)
            # Under multimodal RoPE, an image takes up fewer positions than it has tokens.
            shifts = (getattr(part, "rope_deltas", None) for part in network.inner.modules())
            return output, next((int(shift) for shift in shifts if shift is not None), 0)


def _on_device(network: Network, value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return value.to(network.model.device, network.model.dtype if value.is_floating_point() else None)
