"""Whatever a caller passes as `model=`, as a model for the loop."""

from __future__ import annotations

import os
import threading
from functools import lru_cache
from typing import Any
from weakref import WeakValueDictionary

from constrained.extraction.answering import Responder
from constrained.extraction.local import LocalResponder
from constrained.generation import TextModel

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
"""Small enough for any CPU. Larger models read better."""

_loading = threading.Lock()
_wrappers: WeakValueDictionary[tuple[int, int], TextModel] = WeakValueDictionary()


def responder_for(model: Any) -> Responder:
    return LocalResponder(text_model(model))


def text_model(model: Any) -> TextModel:
    if isinstance(model, str | os.PathLike):
        with _loading:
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
    """Callers of one model get one wrapper, and so share its batches."""
    from constrained.integrations.transformers_model import TransformersModel

    key = id(model), id(tokenizer)  # The wrapper keeps both alive.
    with _loading:
        return _wrappers.get(key) or _wrappers.setdefault(key, TransformersModel(model, tokenizer))
