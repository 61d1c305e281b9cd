"""A format for the `generate` of mlx-lm. For our own loop, see `mlx_model`.

The host tells a logits processor nothing but the tokens so far: not where a prompt ends, which row of a
batch it is, or that a draft was rejected. So a position in the format is found by those tokens. If they are
one more than some that were seen lately, they go on from there, and otherwise they are a new prompt.
"""

from __future__ import annotations

import hashlib
from collections import OrderedDict, deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from constrained.errors import IncompleteOutput, TokenRejected
from constrained.formatter import Formatter, FormatterBuilder
from constrained.integrations.support.extras import needs_extra
from constrained.integrations.support.rows import FormatPosition, mask_rows
from constrained.integrations.support.transformers_text import shared_vocabulary
from constrained.integrations.support.vocabularies import end_tokens
from constrained.vocabulary import Vocabulary

with needs_extra("mlx"):
    import mlx.core as mx

__all__ = ["FormatterLogitsProcessor", "create_engine_vocabulary", "create_formatter_logits_processor"]

_POSITIONS_KEPT = 2048
"""More than the rows of any batch, and than the tokens of any draft."""


def inner_tokenizer(tokenizer: Any) -> Any:
    """The tokenizer of transformers that mlx-lm wraps."""
    return tokenizer._tokenizer if hasattr(type(tokenizer), "detokenizer") else tokenizer


def create_engine_vocabulary(tokenizer: Any) -> Vocabulary:
    """The vocabulary of mlx-lm's tokenizer, with every token at which the host stops as an end token."""
    ends = end_tokens(getattr(tokenizer, "eos_token_ids", None), tokenizer.eos_token_id)
    return shared_vocabulary(inner_tokenizer(tokenizer), ends, 0)


def create_formatter_logits_processor(
    tokenizer: Any, formatter_builder: FormatterBuilder, *, max_tokens: int | None = None
) -> FormatterLogitsProcessor:
    """A processor for any number of outputs. `max_tokens` is a budget within which each is whole."""
    vocabulary = create_engine_vocabulary(tokenizer)
    return FormatterLogitsProcessor(formatter_builder.build(vocabulary, max_tokens=max_tokens))


class FormatterLogitsProcessor:
    """Goes in the host's list of `logits_processors`, as its last entry."""

    def __init__(self, formatter: Formatter) -> None:
        if not formatter.vocabulary.eos_token_ids:
            raise ValueError("the vocabulary has no end token at which mlx-lm would stop")
        self._start = FormatPosition.start(formatter.clone())
        self._positions: OrderedDict[bytes, FormatPosition] = OrderedDict()
        self._whole: deque[Formatter] = deque(maxlen=_POSITIONS_KEPT)
        """The latest outputs that could stop. They know of end tokens and budgets, which a text does not."""

    def __call__(self, tokens: Any, logits: Any) -> Any:
        """The masked logits, for one row's prompt and output so far."""
        # Copying these to NumPy waits for the device, so the host can no longer run a step ahead.
        position = self._position(np.array(tokens, np.int64))
        masked = np.array(logits.astype(mx.float32)).reshape(1, -1)
        mask_rows(masked, [position])
        return mx.array(masked.reshape(logits.shape)).astype(logits.dtype)

    def captures(self, text: str, finish_reason: str | None = None) -> dict[str, Any]:
        """The captures of a text that the host has generated; `IncompleteOutput` if it was cut off."""
        formatter = self.replay(text, finish_reason)
        if not formatter.is_completed():
            raise IncompleteOutput("the output was cut off; raise max_tokens", text=formatter.text)
        return formatter.captures

    def replay(self, text: str, finish_reason: str | None = None) -> Formatter:
        """A formatter that has read a text that the host has generated. It is completed unless that was cut.

        With a draft model the processor may not see the end token, so pass the stream's `finish_reason`.
        """
        formatter = self._recalled(text) or self._read(text)
        if finish_reason == "stop":
            formatter.finish()
        return formatter

    def _recalled(self, text: str) -> Formatter | None:
        """The host writes special tokens by their names, and may take a space off the start."""
        plain = text
        for name in self._start.formatter.vocabulary.special_tokens:
            plain = plain.replace(name, "")
        spellings = (text, f" {text}", plain, f" {plain}")
        return next((each.clone() for each in reversed(self._whole) if each.text in spellings), None)

    def _read(self, text: str) -> Formatter:
        formatter, data = self._start.formatter.clone(), text.rstrip("\ufffd").encode()
        try:
            formatter.accept_bytes(data)
        except TokenRejected:
            formatter.accept_bytes(b" " + data)
        return formatter

    def _position(self, tokens: NDArray[np.int64]) -> FormatPosition:
        digest = hashlib.blake2b(tokens[:-1].tobytes(), digest_size=16)
        before = self._positions.get(digest.digest())
        position = self._start if before is None else before.after(tokens[-1:].tolist())
        if position is not before and not position.is_broken and position.formatter.can_stop():
            self._whole.append(position.formatter)
        digest.update(tokens[-1:].tobytes())
        key = digest.digest()
        self._positions.pop(key, None)
        if before is None or not before.is_over:  # What follows the end is the prompt of a later turn.
            self._positions[key] = position
        if len(self._positions) > _POSITIONS_KEPT:
            self._positions.popitem(last=False)
        return position
