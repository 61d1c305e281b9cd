"""The one rule for whether a row has ended, shared by the sampler, the loops and the host adapters."""

from __future__ import annotations

from collections.abc import Container
from typing import Literal

from constrained.formatter import Formatter


def end_reason(
    formatter: Formatter | None,
    token: int | None = None,
    end_tokens: Container[int] = (),
    *,
    stop_tokens: Container[int] = (),
    min_tokens: int = 0,
    generated: int = 0,
    ends_filter: bool = False,
) -> Literal["format", "end_token", "stop_token", "filter"] | None:
    """Why a row ends at `token`, or None if it goes on. Without a token, only its format can have ended it.

    An end token always ends the row; a stop token only if at least `min_tokens` were `generated` before it.
    Limits on length and stop strings belong to the loop, which alone knows them.
    """
    if token in end_tokens:
        ends_format = formatter is not None and token in formatter.vocabulary.eos_token_ids
        return "format" if ends_format else "end_token"
    if formatter is not None and formatter.is_completed():
        return "format"
    if token in stop_tokens and generated >= min_tokens:
        return "stop_token"
    return "filter" if ends_filter else None
