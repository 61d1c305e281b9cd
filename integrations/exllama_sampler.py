"""Our sampler chain in the shape of ExLlamaV2's, for a caller's own loop."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from random import Random
from typing import Any

import numpy as np

from constrained.bitmask import pack
from constrained.generation.healing import healing_bitmask
from constrained.integrations.support.extras import needs_extra
from constrained.sampling.masks import bitmask_of
from constrained.sampling.settings import as_plain, is_number
from constrained.vocabulary import Vocabulary

with needs_extra("exllamav2"):
    import torch

    from constrained.integrations.support.exllama_settings import Settings, is_exllama_filter, vocabulary_of

__all__ = ["Settings", "sample"]


def sample(
    logits: torch.Tensor,
    settings: Settings,
    sequence_ids: torch.Tensor,
    random: float | Sequence[float],
    tokenizer: Any,
    prefix_token: torch.Tensor | None = None,
) -> tuple[torch.Tensor, torch.Tensor, Any]:
    """Draw a token for each row. The caller then gives the tokens to `settings.feed_filters`.

    Args:
        logits: `[batch, 1, width]`. With `cfg_scale`, two rows that make one.
        sequence_ids: `[batch, length]`. All of it counts for every penalty.
        random: The point in [0, 1) on the cumulative distribution, which starts with the likeliest
            token. Later rows get points derived from it, unless it is a list with one for each row.
        tokenizer: An `ExLlamaV2Tokenizer`, or a `Vocabulary`.
        prefix_token: `[batch, 1]`. For token healing: only tokens that begin with its bytes are drawn.

    Returns:
        The tokens and their probabilities, each `[batch, 1]` on the CPU, and whether a filter has ended:
        a bool for one row, and a `[batch]` tensor for more. A row that has ended is padded with the
        end token until the next `begin_filters`.
    """
    if logits.ndim != 3 or logits.shape[1] != 1:
        raise ValueError(f"logits must be [batch, 1, width], not {list(logits.shape)}")
    rows, vocabulary = logits[:, 0], vocabulary_of(tokenizer)
    if settings.cfg_scale is not None:
        rows, sequence_ids = _guided(rows, settings.cfg_scale), sequence_ids[:1]
        prefix_token = None if prefix_token is None else prefix_token[:1]
    batch, width = rows.shape
    snapshots = [
        [_FilterSnapshot(one, vocabulary, width) for one in row] for row in settings._filters_for(batch)
    ]
    with settings._sampling(vocabulary, batch, width) as sampler:
        drawn = sampler.sample(
            rows,
            sequence_ids,
            filters=snapshots,
            bitmask=_bitmasks(vocabulary, prefix_token),
            vocabulary=vocabulary,
            point=_points(random, batch, settings.skew),
        )
    tokens, probabilities = drawn.token.cpu(), drawn.probability.cpu()
    settings._ending = {
        row: token
        for row, token in enumerate(tokens.tolist())
        if any(token in one.ending for one in snapshots[row])
    }
    ended = [row in settings._ending or row in settings._ended for row in range(batch)]
    for row in settings._ended.intersection(range(batch)):
        tokens[row], probabilities[row] = (*vocabulary.eos_token_ids, 0)[0], 1
    return (
        tokens[:, None],
        probabilities[:, None],
        ended[0] if batch == 1 else torch.tensor(ended, device="cpu"),
    )


class _FilterSnapshot:
    """What a filter allows at this step, as a filter that ignores the draw: the caller feeds the real one."""

    def __init__(self, filter: Any, vocabulary: Vocabulary, width: int) -> None:
        self.allowed: Iterable[int] | None
        if not is_exllama_filter(filter):
            self.allowed, ending = filter.next()
        elif filter.can_mask_logits():
            filter.get_next(mask=True)
            self.allowed = np.flatnonzero(
                filter.mask_logits(torch.zeros(width, device="cpu")).numpy() > -np.inf
            )
            ending = vocabulary.eos_token_ids
        else:
            self.allowed, ending = filter.get_next()
        self.ending: Collection[int] = () if ending is None else ending

    def begin(self, prefix: bytes) -> None:
        pass

    def next(self) -> tuple[Iterable[int] | None, Collection[int]]:
        return self.allowed, self.ending

    def feed(self, token: int) -> None:
        pass

    def clone(self) -> _FilterSnapshot:
        return self


def _guided(rows: torch.Tensor, scale: float) -> torch.Tensor:
    if len(rows) != 2:
        raise ValueError(
            f"cfg_scale needs two rows of logits, the prompt's and the negative's, not {len(rows)}"
        )
    wanted, unwanted = rows.float().log_softmax(-1)
    guided = torch.where(unwanted.isneginf(), wanted, scale * wanted + (1 - scale) * unwanted)
    return guided.masked_fill(wanted.isneginf(), -math.inf)[None]


def _bitmasks(vocabulary: Vocabulary, prefix_token: torch.Tensor | None) -> Any:
    """The tokens that heal each row's prompt, or else all; never a logit past the vocabulary's size."""
    if prefix_token is None:
        return pack(np.ones(vocabulary.size, np.bool_))
    return [
        healing_bitmask(vocabulary, vocabulary.tokens[token], None)
        if token in vocabulary.tokens
        else bitmask_of([token], vocabulary.size)
        for token in prefix_token.flatten().tolist()
    ]


def _points(random: Any, batch: int, skew: float) -> list[float]:
    random = as_plain(random)
    points = list(random) if isinstance(random, list | tuple) else [random]
    if len(points) not in (1, batch) or not all(is_number(point) and 0 <= point < 1 for point in points):
        raise ValueError(f"random must be at least 0 and below 1, or a list of such by row, not {random!r}")
    if len(points) < batch:
        derived = Random(points[0])
        points += [derived.random() for _ in range(batch - 1)]
    return [min(point ** math.exp(-skew), math.nextafter(1, 0)) for point in points]
