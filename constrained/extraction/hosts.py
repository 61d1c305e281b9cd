"""Whatever a caller passes as `model=`, as a model for the loop or as a responder."""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Callable
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from constrained.extraction.answering import Responder
from constrained.extraction.local import LocalResponder
from constrained.generation import TextModel

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
"""Small enough for any CPU. Larger models read better."""

_loading = threading.Lock()
_wrappers: WeakValueDictionary[tuple[int, ...], TextModel] = WeakValueDictionary()


def responder_for(model: Any) -> Responder:
    if hasattr(model, "as_model"):
        model = model.as_model()
    return _remote(*model) if is_remote(model) else LocalResponder(text_model(model))


@lru_cache(maxsize=4)
def _remote(client: Any, name: str) -> Responder:
    """Cached, so that what a server takes is found out once, and not for each call."""
    from constrained.extraction.remote import RemoteResponder

    return RemoteResponder(client, name)


def is_remote(model: Any) -> bool:
    """Whether it is a pair of a client of `openai` and a name."""
    return isinstance(model, tuple) and len(model) == 2 and _is_client(model[0])


def text_model(model: Any, needed_by: str = "this") -> TextModel:
    """`needed_by` names the feature that has no use for a remote model."""
    if hasattr(model, "as_model"):
        model = model.as_model()
    if isinstance(model, str | os.PathLike):
        with _loading:
            return _load(os.fspath(model))
    if is_remote(model):
        raise ValueError(
            f"{needed_by} needs the model's logits, which a server does not give; use a local model"
        )
    if _is_client(model):
        raise TypeError("a client goes with a model's name, as in model=(OpenAI(), 'name')")
    if isinstance(model, TextModel):
        return model
    if _is_instance(model, "llama_cpp", "Llama"):
        from constrained.integrations.llama_cpp_model import LlamaCppModel

        return _shared(LlamaCppModel, model)
    is_pair = isinstance(model, tuple) and len(model) == 2
    if is_pair and _is_instance(model[0], "mlx.nn", "Module"):
        from constrained.integrations.mlx_model import MlxModel

        return _shared(MlxModel, *model)
    if is_pair:
        return _of_transformers(*model)
    if hasattr(model, "can_generate"):
        return _of_transformers(model, None)
    if hasattr(getattr(model, "model", None), "can_generate") and hasattr(model, "tokenizer"):
        return _of_transformers(model.model, getattr(model, "processor", None) or model.tokenizer)
    raise TypeError(
        "model must be a name, a folder, a GGUF file, a TextModel, a Llama, a (client, name) pair of "
        "openai, a (model, tokenizer) pair of MLX, or a model, pair or pipeline of transformers, "
        f"not a {type(model).__name__}"
    )


def _is_client(value: Any) -> bool:
    return hasattr(getattr(value, "chat", None), "completions")


def _is_instance(value: Any, module: str, name: str) -> bool:
    """Without importing the module, which whoever has an instance has done."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


@lru_cache(maxsize=1)
def _load(name: str) -> TextModel:
    """Only the latest model stays in memory."""
    if name.startswith(("http://", "https://")):
        raise ValueError("a server's address goes in model=(OpenAI(base_url=...), 'name'), or after --url")
    if is_gguf(name):
        from constrained.integrations.llama_cpp_model import LlamaCppModel

        return LlamaCppModel.from_file(name)
    if _is_mlx(name):
        from constrained.integrations.mlx_model import MlxModel

        return MlxModel.from_pretrained(name.removeprefix("mlx:"))
    from constrained.integrations.transformers_model import TransformersModel

    return TransformersModel.from_pretrained(name)


def is_gguf(name: str) -> bool:
    """The files of Ollama and of the hub's cache have no suffix."""
    if name.lower().endswith(".gguf"):
        return not os.path.isdir(name)
    try:
        with open(name, "rb") as file:
            return file.read(4) == b"GGUF"
    except OSError:
        return False


def _is_mlx(name: str) -> bool:
    """Only mlx-lm reads the folders that it has quantized."""
    try:
        is_quantized = "group_size" in json.loads(Path(name, "config.json").read_bytes())["quantization"]
    except (OSError, ValueError, LookupError, TypeError):
        is_quantized = False
    return (
        is_quantized
        or name.startswith("mlx:")
        or (name.startswith("mlx-community/") and bool(find_spec("mlx_lm")))
    )


def _of_transformers(model: Any, tokenizer: Any) -> TextModel:
    from constrained.integrations.transformers_model import TransformersModel

    return _shared(TransformersModel, model, tokenizer)


def _shared(wrap: Callable[..., TextModel], *parts: Any) -> TextModel:
    """Callers of one model get one wrapper, and so share its batches."""
    key = tuple(map(id, parts))  # The wrapper keeps them alive.
    with _loading:
        return _wrappers.get(key) or _wrappers.setdefault(key, wrap(*parts))
