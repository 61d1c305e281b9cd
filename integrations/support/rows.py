"""The rows of a host's batch: where each is in its format, and the masks for all of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import dropwhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from constrained.bitmask import allowed_tokens, set_allowed, word_count
from constrained.errors import TokenRejected
from constrained.formatter import Formatter, fill_bitmasks
from constrained.masking import apply_bitmask
from constrained.sampling.ending import end_reason


class FormatPosition(NamedTuple):
    """Where one row's output is in its format. It never changes, so beams and drafts may share it."""

    formatter: Formatter
    ends: tuple[int, ...]
    """The tokens at which the host stops. The vocabulary may know only some of them as end tokens."""
    is_broken: bool = False
    """Whether it holds a forbidden token, as dead beams and wrong drafts do."""

    @classmethod
    def start(cls, formatter: Formatter, host_ends: Iterable[int] = ()) -> FormatPosition:
        vocabulary = formatter.vocabulary
        return cls(formatter, tuple(dict.fromkeys([*vocabulary.eos_token_ids, *host_ends])))

    @property
    def is_over(self) -> bool:
        return self.is_broken or end_reason(self.formatter) is not None

    def after(self, tokens: Iterable[int]) -> FormatPosition:
        """The position after these tokens. Any that follow the end, such as padding, are ignored."""
        if self.is_over:
            return self
        formatter = self.formatter.clone()
        for token in tokens:
            if end_reason(formatter, token, self.ends) and formatter.can_stop():
                formatter.finish()
                break
            try:
                if formatter.accept_token(token):
                    break
            except TokenRejected:
                return FormatPosition(formatter, self.ends, is_broken=True)
        return FormatPosition(formatter, self.ends)


def special_among(tokens: Iterable[int], text_tokens: Collection[int]) -> list[int]:
    """The stop tokens that can end a format. One that has text cannot, since it would add to the output."""
    return [token for token in tokens if token not in text_tokens]


def after_prompt(formatter: Formatter, prompt: Iterable[int]) -> Formatter:
    """A clone that has read a prompt, without the padding or start token that opens it."""
    formatter, text_tokens = formatter.clone(), formatter.vocabulary.tokens
    for token in dropwhile(lambda token: token not in text_tokens, prompt):
        if token in text_tokens:
            formatter.accept_bytes(text_tokens[token])  # Bytes take nothing from a token budget.
        else:
            formatter.accept_token(token)
    return formatter


def batch_bitmask(rows: Sequence[FormatPosition | None], width: int) -> NDArray[np.int32]:
    """A bitmask for each row. A row that is None allows every token; one that is over, its end tokens."""
    sizes = [max(row.formatter.vocabulary.size - 1, *row.ends, 0) + 1 for row in rows if row]
    bitmask = np.empty((len(rows), word_count(max([width, *sizes]))), dtype=np.int32)
    fill_bitmasks([None if row is None or row.is_over else row.formatter for row in rows], bitmask)
    for row, words in zip(rows, bitmask, strict=True):
        if row and row.is_over:
            words[:] = 0
        if row and (row.is_broken or row.formatter.can_stop()):
            for token in row.ends:
                set_allowed(words, token, True)
    return bitmask


def mask_rows(
    logits: Any, rows: Sequence[FormatPosition | None], model_logits: Callable[[], Any] = lambda: None
) -> None:
    """Mask a matrix in place. Where the host has banned all that a format allows, the format wins.

    The format's tokens then get back the logits that the model gave them: `model_logits` returns the
    matrix as it was before the bans. If it returns None, as the host keeps no copy, the model can't be asked:
    that raises `ValueError`, unless the format leaves no choice of text anyway.
    """
    bitmask = batch_bitmask(rows, logits.shape[1])
    apply_bitmask(logits, bitmask)
    stuck = _stuck_rows(logits, rows)
    if stuck and (unbanned := model_logits()) is not None:
        logits[stuck] = unbanned[stuck]
        apply_bitmask(logits, bitmask, stuck)
        stuck = _stuck_rows(logits, rows)
    if stuck:
        if any(_has_choice(rows[number], bitmask[number]) for number in stuck):
            raise ValueError("the host's bans leave none of the tokens that the format allows")
        logits[stuck] = 0.0
        apply_bitmask(logits, bitmask, stuck)
        if _stuck_rows(logits, rows):
            raise ValueError(
                f"the format needs a token past the {logits.shape[1]} logits; is it the model's tokenizer?"
            )


def _has_choice(row: FormatPosition | None, bitmask: NDArray[np.int32]) -> bool:
    """Whether the allowed tokens lead to different texts: not all are ends, or pieces of the forced bytes."""
    assert row is not None
    if row.is_over:
        return False
    forced, text_tokens, allowed = (
        row.formatter.forced_bytes(),
        row.formatter.vocabulary.tokens,
        allowed_tokens(bitmask),
    )
    return len(allowed) > 1 and not all(
        token in text_tokens and forced.startswith(text_tokens[token]) for token in allowed
    )


def _stuck_rows(logits: Any, rows: Sequence[FormatPosition | None]) -> list[int]:
    """The numbers of the rows that have a format and no token left."""
    best = logits.max(1) if isinstance(logits, np.ndarray) else logits.amax(1)
    return [number for number, logit in enumerate(best.tolist()) if logit == -math.inf and rows[number]]
