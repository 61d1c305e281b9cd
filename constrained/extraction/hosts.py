"""Whatever a caller passes as `model=`, as a model for the loop."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import Any

from constrained.generation import TextModel

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
"""Small enough for any CPU. Larger models read better."""


def text_model(model: Any) -> TextModel:
    if isinstance(model, str | os.PathLike):
        return _load(os.fspath(model))
    if hasattr(model, "as_model"):
        model = model.as_model()
    if isinstance(model, TextModel):
        return model
    if isinstance(model, tuple) and len(model) == 2:
        return _wrap(*model)
    if hasattr(model, "can_generate"):
        return _wrap(model, None)
    if hasattr(getattr(model, "model", None), "can_generate") and hasattr(model, "tokenizer"):
        return _wrap(model.model, model.tokenizer)
    raise TypeError(
        "model must be a name, a folder, a TextModel, or a model, (model, tokenizer) pair or pipeline "
        f"of transformers, not a {type(model).__name__}"
    )


@lru_cache(maxsize=1)
def _load(name: str) -> TextModel:
    """Only the latest model stays in memory."""
    from constrained.integrations.transformers_model import TransformersModel

    return TransformersModel.from_pretrained(name)


def _wrap(model: Any, tokenizer: Any) -> TextModel:
    from constrained.integrations.transformers_model import TransformersModel

    return TransformersModel(model, tokenizer)
