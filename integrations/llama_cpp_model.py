"""A GGUF model of llama-cpp-python behind the model protocol of `constrained.generation`, without torch."""

from __future__ import annotations

import errno
import os
from functools import cached_property
from typing import Any

from constrained.chat import ChatTemplate
from constrained.generation.model import Batch
from constrained.integrations.support.chats import ChatEncoder
from constrained.integrations.support.extras import needs_extra

with needs_extra("llama-cpp"):
    import llama_cpp
    from llama_cpp import llama_model_is_hybrid  # noqa: F401  Older releases also lack the unified cache.

    from constrained.integrations.llama_cpp import create_engine_vocabulary
    from constrained.integrations.support.llama_cpp_batch import LlamaBatch, can_cut, require_open

__all__ = ["LlamaCppModel"]


class LlamaCppModel(ChatEncoder):
    """A `Llama`, whose weights and settings are used with a cache of our own that grows as it is needed."""

    is_ragged = True
    """Rows share what they begin with, and join a batch at any step."""

    def __init__(self, llama: Any) -> None:
        if not isinstance(llama, llama_cpp.Llama):
            raise TypeError(f"expected a Llama, not a {type(llama).__name__}; for a path, use from_file")
        require_open(llama)
        if reason := _why_unusable(llama):
            raise ValueError(f"{llama.model_path} {reason}; only models that continue a text can be used")
        self.llama = llama
        self.vocabulary = create_engine_vocabulary(llama)
        """The file's tokens, with every token that ends a generation as an end token."""
        self.context_length: int = max(llama.n_ctx(), llama_cpp.llama_model_n_ctx_train(llama.model))
        """How many tokens a prompt and its output may have together."""
        self.copies_rows = not can_cut(llama)
        """Whether each row holds a state of its own, as recurrent layers and sliding windows do."""

    @classmethod
    def from_file(cls, path: str | os.PathLike[str], **options: Any) -> LlamaCppModel:
        """Load a GGUF file; `options` go to `Llama`. By default it runs on a GPU if the build has one."""
        path = os.path.expanduser(path)
        if not os.path.exists(path):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        threads = _thread_count()
        # The context that the Llama makes for itself is never used.
        defaults = {"n_ctx": 64, "n_gpu_layers": -1, "n_threads": threads, "n_threads_batch": threads}
        llama = llama_cpp.Llama(path, **defaults | {"verbose": False} | options)
        if "flash_attn" not in options:  # As in llama.cpp's own tools. `Llama` knows only on and off.
            llama.context_params.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_AUTO
        return cls(llama)

    @property
    def chat_template(self) -> ChatTemplate | None:
        """The file's template, with thinking turned off; None if it has none."""
        return self._template

    def start(self) -> Batch:
        """A batch that has read nothing yet."""
        return LlamaBatch(self.llama)

    def encode(self, text: str, /) -> list[int]:
        """The tokens of a text, with any start token. Names of special tokens in it stay text."""
        return self._with_start(self._tokenize(text, special=False))

    def _tokenize(self, text: str, *, special: bool) -> list[int]:
        require_open(self.llama)
        return list(self.llama._model.tokenize(text.encode(), False, special))

    def _tokenize_prompt(self, prompt: str) -> list[int]:
        return self._with_start(super()._tokenize_prompt(prompt))

    def _with_start(self, tokens: list[int]) -> list[int]:
        """Some templates write the start token, and some leave it to the tokenizer."""
        start = [self.llama.token_bos()] if llama_cpp.llama_vocab_get_add_bos(self.llama._model.vocab) else []
        return tokens if tokens[:1] == start else start + tokens

    @cached_property
    def _template(self) -> ChatTemplate | None:
        source = self.llama.metadata.get("tokenizer.chat_template")
        return ChatTemplate(source, **self._template_tokens, enable_thinking=False) if source else None

    @property
    def _template_tokens(self) -> dict[str, Any]:
        names = {token: name for name, token in self.vocabulary.special_tokens.items()}
        start, end = self.llama.token_bos(), self.llama.token_eos()
        return {"bos_token": names.get(start, ""), "eos_token": names.get(end, "")}


def _why_unusable(llama: Any) -> str | None:
    if llama.model_params.vocab_only:
        return "was loaded without its weights"
    if llama_cpp.llama_model_has_encoder(llama.model):
        return "has an encoder"
    if llama_cpp.llama_model_is_diffusion(llama.model):
        return "is a diffusion model"
    if not llama_cpp.llama_get_memory(llama.ctx):
        return "is an embedding model"
    return None


def _thread_count() -> int:
    """`Llama` counts all of the machine's CPUs, and is many times slower where it may not use them all."""
    if (given := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(given):
        return int(given)
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return usable if usable <= 4 else usable // 2  # Hyperthreads and efficiency cores slow it down.
