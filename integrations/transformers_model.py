"""A transformers model, causal or encoder-decoder, behind the model protocol of `constrained.generation`."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from constrained.integrations.support.extras import needs_extra

with needs_extra("hf"):
    import torch
    import transformers
    from transformers.models.auto import modeling_auto

from constrained.generation.model import Batch
from constrained.integrations.support.probe import probe_tokens
from constrained.integrations.support.transformers_batches import batch_starter
from constrained.integrations.support.transformers_network import Network
from constrained.integrations.support.transformers_packed import PackedBatch
from constrained.integrations.support.transformers_text import TokenizerEncoder, shared_vocabulary
from constrained.integrations.support.vocabularies import end_tokens

__all__ = ["TransformersModel"]

_FILE_OPTIONS = (
    "cache_dir",
    "force_download",
    "gguf_file",
    "local_files_only",
    "proxies",
    "revision",
    "subfolder",
    "token",
    "trust_remote_code",
)
"""The options of `from_pretrained` that say where the files are, and so hold for the tokenizer too."""


class TransformersModel(TokenizerEncoder):
    """A loaded model with its tokenizer or processor; without one, that saved with the model is loaded.

    It gives the logits of a plain forward pass, which is checked on a few short rows when it is made.
    """

    def __init__(self, model: Any, tokenizer: Any = None) -> None:
        if not _generates(model):
            raise TypeError(
                f"{type(model).__name__} can't generate text; load the model with "
                "AutoModelForCausalLM or AutoModelForSeq2SeqLM"
            )
        if tokenizer is None:
            if not model.name_or_path:
                raise ValueError("this model was not loaded by name; use TransformersModel(model, tokenizer)")
            tokenizer = _saved_tokenizer(model.name_or_path, _reads_images(model.config))
        self.model = model
        self.processor = tokenizer if isinstance(tokenizer, transformers.ProcessorMixin) else None
        self.tokenizer = tokenizer = tokenizer if self.processor is None else tokenizer.tokenizer
        self._network = Network(model)
        config = self._network.config
        self.context_length: int | None = getattr(config, "max_position_embeddings", None)
        """How many tokens a prompt and its output may have together; None if there is no limit."""
        self.is_encoder_decoder = self._network.is_encoder_decoder
        """Whether an encoder reads the prompt, so that the output does not continue it."""
        self.is_ragged = not self.is_encoder_decoder
        """Whether rows can share what they begin with, and join a batch at any step."""
        # A chat model may end its turn with a token that only one of the two knows.
        ends = end_tokens(model.generation_config.eos_token_id, tokenizer.eos_token_id)
        width = getattr(config, "vocab_size", len(tokenizer))
        self.vocabulary = shared_vocabulary(tokenizer, ends, width)
        """The tokenizer's tokens, with the end tokens of both the model and the tokenizer."""
        self._start = batch_starter(self._network, probe_tokens(self.vocabulary, width))
        self.copies_rows = self._start is not PackedBatch
        """Whether each row holds a whole cache of its own."""

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], **options: Any) -> TransformersModel:
        """Load a model by its name on the hub, or from a folder; `options` go to transformers.

        By default it runs on CUDA or Apple's MPS if there is either, and else on the CPU in float32, since
        most CPUs are many times slower in half precision.
        """
        name = os.fspath(name)
        files = {option: options[option] for option in _FILE_OPTIONS if option in options}
        config = options.get("config")
        if not isinstance(config, transformers.PreTrainedConfig):
            config = transformers.AutoConfig.from_pretrained(config or name, **files)
        reads_images = _reads_images(config)
        loader: Any = transformers.AutoModelForCausalLM
        if reads_images:
            loader = transformers.AutoModelForImageTextToText
        elif config.is_encoder_decoder:
            loader = transformers.AutoModelForSeq2SeqLM
        device = (
            "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        )
        if "torch_dtype" not in options:
            options.setdefault("dtype", torch.float32 if device == "cpu" else "auto")
        with _bars_only_on_a_terminal():
            model = loader.from_pretrained(name, **options)
        if device != "cpu" and "device_map" not in options:
            model = model.to(device)
        return cls(model, _saved_tokenizer.__wrapped__(name, reads_images, **files) if files else None)

    def start(self) -> Batch:
        """A batch that has read nothing yet."""
        return self._start(self._network)


@contextmanager
def _bars_only_on_a_terminal() -> Iterator[None]:
    """transformers draws its "Loading weights" bar into pipes and logs too."""
    logging: Any = transformers.logging
    if not logging.is_progress_bar_enabled() or (sys.stderr is not None and sys.stderr.isatty()):
        yield
        return
    with warnings.catch_warnings(action="ignore"):  # HF_HUB_DISABLE_PROGRESS_BARS=0 keeps the hub's own bars.
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.enable_progress_bar()


def _generates(model: Any) -> bool:
    can_generate = getattr(model, "can_generate", None)
    return isinstance(model, torch.nn.Module) and can_generate is not None and bool(can_generate())


def _reads_images(config: Any) -> bool:
    return config.model_type in modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES


@lru_cache(maxsize=4)
def _saved_tokenizer(name: str, reads_images: bool, **files: Any) -> Any:
    """For an image-text model, its processor. If that needs a missing library, text still works."""
    if not reads_images:
        return transformers.AutoTokenizer.from_pretrained(name, **files)
    try:
        return transformers.AutoProcessor.from_pretrained(name, **files)  # type: ignore[no-untyped-call]
    except (ImportError, OSError, ValueError):
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name, **files)
    saved, leftover = transformers.ProcessorMixin.get_processor_dict(name, **files)
    if template := (leftover | saved).get("chat_template"):
        tokenizer.chat_template = template
    return tokenizer
