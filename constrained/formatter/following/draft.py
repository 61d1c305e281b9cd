"""Check the tokens that a draft model proposes, for speculative decoding."""

from __future__ import annotations

from collections.abc import Iterable
from operator import index
from typing import TYPE_CHECKING, Any

import numpy as np

from constrained.errors import TokenRejected

if TYPE_CHECKING:
    from constrained.formatter.following.formatter import Formatter


def check_draft(formatter: Formatter, draft: Iterable[int], bitmask: Any) -> int:
    # One transfer, where the draft is a tensor on a GPU.
    tokens = list(map(index, draft.tolist() if hasattr(draft, "tolist") else draft))
    trial = formatter.clone()
    if bitmask is None:
        for count, token in enumerate(tokens):
            try:
                trial.accept_token(token)
            except TokenRejected:
                return count
        return len(tokens)
    rows, size = _rows(bitmask, len(tokens) + 1), formatter.vocabulary.size
    count = 0
    trial.fill_bitmask(rows[0])
    for token in tokens:
        # The mask is at hand, and a rejection would cost its message.
        if not (0 <= token < size and rows.item(count, token >> 5) >> (token & 31) & 1):
            break
        trial.accept_token(token)
        count += 1
        trial.fill_bitmask(rows[count])
    rows[count + 1 : len(tokens) + 1] = -1
    return count


def _rows(bitmask: Any, needed: int) -> Any:
    try:
        rows = np.asarray(bitmask if hasattr(bitmask, "__array__") else memoryview(bitmask))
    except (TypeError, RuntimeError):
        raise TypeError("the bitmask must be a writable int32 array on the CPU") from None
    if rows.ndim != 2 or len(rows) < needed:
        raise ValueError(
            f"a draft of {needed - 1} tokens needs a bitmask of {needed} rows, not one of shape {rows.shape}"
        )
    return rows
