"""A model of mlx-lm behind the model protocol of `constrained.generation`. It needs no torch."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from constrained.generation.model import Batch
from constrained.integrations.support.extras import needs_extra
from constrained.integrations.support.probe import first_exact, probe_tokens
from constrained.integrations.support.transformers_text import TokenizerEncoder

with needs_extra("mlx"):
    import mlx.core as mx
    import mlx_lm
    from mlx.utils import tree_flatten

    from constrained.integrations.mlx import create_engine_vocabulary, inner_tokenizer
    from constrained.integrations.support.mlx_batch import MlxBatch, plain_logits

__all__ = ["MlxModel"]

_ROWS_IN_A_PASS = 16
_CHOSEN = "_constrained_batch"
"""The attribute in which a model keeps the probe's result. It is a dict, and so can't be a weak key."""


class MlxModel(TokenizerEncoder):
    """The model and tokenizer that `mlx_lm.load` returns.

    It gives the logits of a plain forward pass, which is checked on a few short rows when it is made.
    """

    is_ragged = True
    """Rows share the reading of what they begin with, and join a batch at any step."""
    copies_rows = True
    """Each row holds a whole cache of its own."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model = model
        self.tokenizer = inner_tokenizer(tokenizer)
        self.vocabulary = create_engine_vocabulary(tokenizer)
        """The tokenizer's tokens, with every token at which mlx-lm stops as an end token."""
        settings = getattr(getattr(model, "language_model", model), "args", None)
        self.context_length: int | None = getattr(settings, "max_position_embeddings", None)
        """How many tokens a prompt and its output may have together; None if there is no limit."""
        if not hasattr(model, _CHOSEN):
            setattr(model, _CHOSEN, self._probed(getattr(settings, "vocab_size", self.vocabulary.size)))

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], **options: Any) -> MlxModel:
        """Load a model by its name on the hub, or from a folder; `options` go to `mlx_lm.load`."""
        model, tokenizer = mlx_lm.load(os.fspath(name), **options)
        return cls(model, tokenizer)

    def start(self) -> Batch:
        """A batch that has read nothing yet."""
        batch: Batch = getattr(self.model, _CHOSEN)(self.model)
        return batch

    def _probed(self, width: int) -> Callable[[Any], Batch]:
        is_on_cpu = mx.default_device() == mx.cpu
        starter = first_exact(
            [
                partial(MlxBatch, rows_in_a_pass=rows, takes_several=takes_several)
                for takes_several in (True, False)
                for rows in (_ROWS_IN_A_PASS, 1)
            ],
            lambda starter: starter(self.model),
            partial(plain_logits, self.model),
            probe_tokens(self.vocabulary, width),
            is_ragged=True,
            is_single_precision=is_on_cpu
            and all(weights.dtype == mx.float32 for _, weights in tree_flatten(self.model.parameters())),
        )
        if starter is None:
            raise TypeError(
                f"{type(self.model).__module__} has no cache that gives the logits of a plain forward pass, "
                "so it can't be used"
            )
        return starter
