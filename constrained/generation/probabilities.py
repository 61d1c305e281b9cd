"""What the model thinks of tokens that are given, not drawn."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from constrained.generation.context import Context
from constrained.generation.scheduler import Steps
from constrained.masking.apply import on_host

Spelling = tuple[int, ...]


def log_softmax(logits: Any) -> NDArray[np.float32]:
    """Log-probabilities for `[rows, width]` logits. A row that has no distribution becomes NaN."""
    if not isinstance(logits, np.ndarray):
        return on_host(logits.float().log_softmax(dim=-1))
    with np.errstate(invalid="ignore"):
        shifted = logits.astype(np.float32) - logits.max(axis=1, keepdims=True)
        normalized: NDArray[np.float32] = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return normalized


def log_sum(log_probabilities: NDArray[np.float32]) -> float:
    """The logarithm of the probabilities' sum."""
    with np.errstate(invalid="ignore"):
        return float(np.logaddexp.reduce(log_probabilities, initial=-np.inf))


def scores(
    prompt: Context, spellings: Iterable[Spelling], endings: Sequence[int], least: float = -math.inf
) -> Steps[dict[Spelling, float]]:
    """For each spelling, the log-probability that the model writes it next, and then one of the `endings`.

    The spellings form a trie, so a beginning that several share is read once. With no `endings`, anything may
    follow. A spelling that falls below `least` is read no further, and gets minus infinity.
    """
    totals = dict.fromkeys(spellings, 0.0)
    reading = {prompt: (0, list(totals))}
    wanted = [prompt]
    while reading:
        finished, logits = yield wanted
        wanted = []
        for context, following in zip(finished, log_softmax(logits), strict=True):
            depth, passing = reading.pop(context)
            branches: dict[int, list[Spelling]] = {}
            for spelling in passing:
                if depth == len(spelling):
                    totals[spelling] += log_sum(following[endings]) if endings else 0
                else:
                    totals[spelling] += float(following[spelling[depth]])
                    if totals[spelling] < least:
                        totals[spelling] = -math.inf
                    else:
                        branches.setdefault(spelling[depth], []).append(spelling)
            for token, branch in branches.items():
                wanted.append(context.extended([token]))
                reading[wanted[-1]] = depth + 1, branch
    return totals
