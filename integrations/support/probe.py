"""Find the fastest way to run a model that gives the logits of a plain forward pass.

Hosts have hundreds of architectures, and gain more with each release. Which of them may be packed, padded,
copied or fed several tokens at once is not written anywhere, and a wrong guess raises no error. So each
way is tried on a few short rows when the model is loaded.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from constrained.generation.model import Batch
from constrained.masking.apply import on_host
from constrained.vocabulary import Vocabulary

_Way = TypeVar("_Way")
Row = tuple[list[int], list[int]]
"""A prompt, and the tokens that were fed after it."""

_PROMPT_LENGTHS = (5, 5, 3)
# Each step is the rows to keep, and how many tokens each of them gets. All ragged rows end up equally long.
_RAGGED_STEPS = (([1, 0, 0, 2, 0], [2, 2, 2, 3, 0]), ([2, 0, 3, 4], [1, 1, 2, 3]))
_LOCKSTEP_STEPS = (([2, 0, 0], [1, 1, 1]), ([2, 0], [2, 2]))
# Errors are the root mean square, as a share of the standard deviation of a row's logits.
_SINGLE_PRECISION_ERROR = 1e-4
_HALF_PRECISION_ERROR = 0.15


def probe_tokens(vocabulary: Vocabulary, width: int) -> list[int]:
    """Some ordinary tokens that a model with logits of this width can read."""
    return [token for token in range(min(width, 4096)) if token in vocabulary.tokens]


def first_exact(
    ways: Iterable[_Way],
    start: Callable[[_Way], Batch],
    plain_logits: Callable[[Sequence[Row]], Any],
    tokens: Sequence[int],
    *,
    is_ragged: bool,
    is_single_precision: bool,
) -> _Way | None:
    """The first way whose batch agrees with `plain_logits`, on rows that are made of some of the `tokens`."""
    rows, calls = _script(tokens, _RAGGED_STEPS if is_ragged else _LOCKSTEP_STEPS)
    expected = _comparable(plain_logits(rows))
    # Quantized activations and TF32 are noisy too, which shows when a row goes through the model alone.
    noise = _error(_comparable(plain_logits(rows[:1])), expected[:1])
    tolerance = max(4 * noise, _SINGLE_PRECISION_ERROR if is_single_precision else _HALF_PRECISION_ERROR)
    for way in ways:
        try:
            batch = start(way)
            for kept, fed in calls:
                if kept:
                    batch.keep(kept)
                logits = batch.feed(fed)
            if _error(_comparable(logits), expected) <= tolerance:
                return way
        except Exception:  # A model may refuse a way with any error.
            continue
    return None


def _script(
    tokens: Sequence[int], steps: Iterable[tuple[list[int], list[int]]]
) -> tuple[list[Row], list[tuple[list[int], list[list[int]]]]]:
    """The rows as they are in the end, and the arguments of `keep` and `feed` that lead there."""
    random = np.random.default_rng(0)

    def some(counts: Iterable[int]) -> list[list[int]]:
        return [[tokens[place] for place in random.integers(len(tokens), size=count)] for count in counts]

    prompts = some(_PROMPT_LENGTHS)
    rows: list[Row] = [(prompt, []) for prompt in prompts]
    calls: list[tuple[list[int], list[list[int]]]] = [([], prompts)]
    for kept, counts in steps:
        fed = some(counts)
        rows = [(rows[old][0], rows[old][1] + new) for old, new in zip(kept, fed, strict=True)]
        calls.append((kept, fed))
    return rows, calls


def _comparable(logits: Any) -> NDArray[np.float64]:
    """Some models ban tokens with a huge negative logit, which would drown all the others."""
    values = np.asarray(on_host(logits), np.float64)
    return np.where(np.abs(values) < 1e4, values, 0.0)


def _error(logits: NDArray[np.float64], expected: NDArray[np.float64]) -> float:
    spread = np.maximum(expected.std(axis=1), 1e-30)
    return float((np.sqrt(np.square(logits - expected).mean(axis=1)) / spread).max())
