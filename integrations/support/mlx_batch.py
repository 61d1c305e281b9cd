"""A ragged batch on a model of mlx-lm. Each row has a cache of its own, which never changes.

So a copy of a row is the same object, and a row can wait. To feed rows is to merge their caches into one for
a batch, as mlx-lm's own server does, run that, and take the rows' new caches out of it.
"""

from __future__ import annotations

import copy
import threading
from collections.abc import Sequence
from typing import Any

import mlx.core as mx
import numpy as np
from mlx_lm.models.cache import make_prompt_cache
from numpy.typing import NDArray

from constrained.integrations.support.probe import Row

_Cache = list[Any]
"""One entry for each layer."""

_TOKENS_IN_A_PASS = 512
_FEW_TOKENS = 16
"""A model computes logits for every token that it gets, so a longer feed has its last token read alone."""
_running = threading.Lock()
"""MLX is not thread-safe."""


class MlxBatch:
    def __init__(self, model: Any, rows_in_a_pass: int, takes_several: bool = True) -> None:
        self._model, self._rows_in_a_pass, self._takes_several = model, rows_in_a_pass, takes_several
        self._rows: list[_Cache | None] = []

    def feed(self, tokens: Sequence[Sequence[int]], /) -> NDArray[np.float32]:
        rows = list(self._rows or [None] * len(tokens))
        alike: dict[tuple[int, int], list[int]] = {}
        for number, (cache, new) in enumerate(zip(rows, tokens, strict=True)):
            if new:  # An empty cache does not know its shapes, and so is read alone.
                alike.setdefault((len(new), number if cache is None else -1), []).append(number)
        logits: dict[int, NDArray[np.float32]] = {}
        for numbers in alike.values():
            for start in range(0, len(numbers), self._rows_in_a_pass):
                part = numbers[start : start + self._rows_in_a_pass]
                with _running:
                    caches, following = self._read([rows[n] for n in part], [list(tokens[n]) for n in part])
                for number, cache, own in zip(part, caches, following, strict=True):
                    rows[number], logits[number] = cache, own
        self._rows = rows
        return np.array([logits[number] for number in sorted(logits)], np.float32)

    def keep(self, rows: Sequence[int], /) -> None:
        self._rows = [self._rows[row] for row in rows]

    def _read(self, rows: list[Any], tokens: list[list[int]]) -> tuple[list[_Cache], NDArray[np.float32]]:
        if len(rows) > 1:
            cache = [layers[0].merge(list(layers)) for layers in zip(*rows, strict=True)]
        else:  # The copy of an array shares its memory until one of them is written to.
            cache = make_prompt_cache(self._model) if rows[0] is None else copy.deepcopy(rows[0])
        ids, count = mx.array(tokens), len(tokens[0])
        size = _TOKENS_IN_A_PASS if self._takes_several else 1
        last = 0 if self._takes_several and count <= _FEW_TOKENS else count - 1
        for start in range(0, last, size):
            self._model(ids[:, start : min(start + size, last)], cache=cache)
            mx.eval([layer.state for layer in cache])  # MLX is lazy, so these logits are never computed.
        logits = self._model(ids[:, last:], cache=cache)[:, -1].astype(mx.float32)
        caches = (
            [cache] if len(rows) == 1 else [[each.extract(n) for each in cache] for n in range(len(rows))]
        )
        mx.eval(logits, [layer.state for own in caches for layer in own])
        return caches, np.array(logits)


def plain_logits(model: Any, rows: Sequence[Row]) -> NDArray[np.float32]:
    """The logits after each of some equally long rows, from one pass."""
    with _running:
        ids = mx.array([prompt + output for prompt, output in rows])
        return np.array(model(ids, cache=make_prompt_cache(model))[:, -1].astype(mx.float32))
