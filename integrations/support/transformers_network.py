"""How to call one transformers model, whose architectures and releases name the same things differently."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
import transformers

from constrained.integrations.support.probe import Row

_CACHE_NAMES = ("cache", "past_key_values", "cache_params", "state")


class Network:
    def __init__(self, model: Any) -> None:
        self.model = model
        # Wrappers (PEFT, torch.compile) hide the parameters of the model inside.
        self.inner = next(part for part in model.modules() if isinstance(part, transformers.PreTrainedModel))
        self.config = model.config.get_text_config(decoder=True)
        self.is_encoder_decoder = bool(model.config.is_encoder_decoder)
        self.parameters = frozenset(inspect.signature(self.inner.forward).parameters)
        self.cache_name = next((name for name in _CACHE_NAMES if name in self.parameters), "past_key_values")

    def __call__(self, optional: dict[str, Any], **inputs: Any) -> Any:
        """One pass. The model gets only those of the `optional` inputs that it names."""
        named = {name: value for name, value in optional.items() if name in self.parameters}
        return self.model(**inputs, **named, return_dict=True)

    def tensor(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(values, device=self.model.device)

    @property
    def decoder_start(self) -> list[int]:
        """The tokens with which an encoder-decoder's output begins."""
        config = self.model.generation_config
        start = (
            config.bos_token_id if config.decoder_start_token_id is None else config.decoder_start_token_id
        )
        return [token for token in (start, config.forced_bos_token_id) if token is not None]

    @property
    def windows(self) -> dict[str, int | None]:
        """For each type of layer, how many tokens back it attends; None if it has no sliding window."""
        window = None if self.has_unused_window else getattr(self.config, "sliding_window", None)
        usual = "sliding_attention" if window else "full_attention"
        if getattr(self.config, "attention_chunk_size", None):
            usual = "chunked_attention"
        kinds = getattr(self.config, "layer_types", None) or getattr(self.config, "attention_layers", [usual])
        return {kind: window if kind == "sliding_attention" else None for kind in kinds}

    @cached_property
    def has_unused_window(self) -> bool:
        """Whether the config has a `sliding_window` that its architecture ignores, as some of Llama's do."""
        if self.is_encoder_decoder or getattr(self.config, "layer_types", None):
            return False
        kinds = {
            type(part) for part in self.inner.modules() if isinstance(part, transformers.PreTrainedModel)
        }
        return bool(getattr(self.config, "sliding_window", None)) and not any(map(_may_slide, kinds))

    @property
    def rope_switch(self) -> int | None:
        """Under LongRoPE, the length past which all of a row's positions are encoded in another way."""
        rope = getattr(self.config, "rope_parameters", None) or {}
        for each in (rope, *rope.values()):  # There may be one for each type of layer.
            if isinstance(each, dict) and each.get("rope_type") == "longrope":
                return int(each["original_max_position_embeddings"])
        return None

    @torch.inference_mode()
    def plain_logits(self, rows: Sequence[Row]) -> torch.Tensor:
        """The logits after each row, with no cache and no padding. A causal model's rows are equally long."""
        if self.is_encoder_decoder:
            calls = [
                {"input_ids": [prompt], "decoder_input_ids": [self.decoder_start + output]}
                for prompt, output in rows
            ]
        else:
            calls = [{"input_ids": [prompt + output for prompt, output in rows]}]
        optional = {"logits_to_keep": 1, "use_cache": False}
        outputs = [self(optional, **{name: self.tensor(ids) for name, ids in call.items()}) for call in calls]
        return torch.cat([output.logits[:, -1] for output in outputs]).float()


def _may_slide(kind: type) -> bool:
    """Whether a model's class speaks of a sliding window. Code from the hub may do so anywhere."""
    methods = (inspect.unwrap(each) for each in vars(kind).values() if inspect.isfunction(each))
    return not kind.__module__.startswith("transformers.") or any(
        "sliding_window" in name for method in methods for name in method.__code__.co_names
    )
