"""The array loop, in the shape of Keras's samplers: it fills a `[batch, length]` array of token ids."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device

from constrained.formatter import Formatter
from constrained.generation.draw import draw, renumbering_errors, require_rows, row_formatters
from constrained.generation.request import require_count
from constrained.sampling import Sampler
from constrained.sampling.ending import end_reason

_Next = Callable[[Any, Any, int], tuple[Any, Any, Any]]


class ArraySampler:
    """Draws from the whole distribution. A subclass overrides `get_next_token`."""

    def __init__(self, temperature: float = 1.0, seed: int | None = None) -> None:
        self._tempering = Sampler(temperature=temperature)
        self._chooser = Sampler(seed=seed)
        self._live_rows: list[int] | None = None

    def __call__(
        self,
        next: _Next,
        prompt: Any,
        cache: Any = None,
        index: int = 0,
        mask: Any = None,
        end_token_id: int | None = None,
        hidden_states: Any = None,
        *,
        formatters: Sequence[Formatter | None] | None = None,
    ) -> Any:
        """Return a copy of `prompt` that is filled in from `index` on.

        Args:
            next: `next(prompt, cache, index) -> (logits, hidden_states, cache)`, for position `index`.
            prompt: A `[batch, length]` array or tensor. A row that has ended keeps the rest of it.
            cache: What `next` gets first.
            index: The first position to fill.
            mask: True where the prompt's token stays.
            end_token_id: Ends a row where it stands outside `mask`.
            hidden_states: Unused. Keras programs pass it.
            formatters: One for each row, or None. It sees the drawn tokens, and its end ends the row.
        """
        if len(getattr(prompt, "shape", ())) != 2:
            raise ValueError("prompt must be an array or tensor of shape [batch, length]")
        count, length = prompt.shape
        require_count("index", index, least=0)
        kept = _kept_positions(mask, (count, length))
        formats = row_formatters(formatters, count)
        tokens = array_namespace(prompt).asarray(prompt, copy=True)

        end_tokens = () if end_token_id is None else (end_token_id,)
        is_end = np.isin(tokens.tolist(), end_tokens).reshape(count, length)
        ended = (is_end & ~kept)[:, :index].any(axis=1) | [bool(end_reason(each)) for each in formats]
        for position in range(index, length):
            if ended.all():
                break
            logits, _, cache = next(tokens, cache, position)
            require_rows(logits, count)
            rows = np.flatnonzero(~ended & ~kept[:, position]).tolist()
            for row, token in zip(rows, self._choose(logits, rows, formats), strict=True):
                formatter = formats[row]
                if formatter is not None:
                    formatter.accept_token(token)
                tokens[row, position] = token
                ended[row] = bool(end_reason(formatter, token, end_tokens))
        return tokens

    def get_next_token(self, probabilities: Any) -> Any:
        """A token for each row of `[rows, width]` probabilities, which are masked and tempered."""
        arrays = array_namespace(probabilities)
        rows = self._live_rows or range(len(probabilities))
        with np.errstate(divide="ignore"):
            logits = arrays.log(probabilities)
        drawn = draw(logits, [self._chooser.row(row) for row in rows], rows)
        return arrays.asarray([token for token, _ in drawn], device=device(probabilities))

    def _choose(self, logits: Any, rows: list[int], formatters: list[Formatter | None]) -> list[int]:
        if not rows:
            return []
        with renumbering_errors(rows):
            probabilities = self._tempering.probabilities(logits[rows], (), [formatters[row] for row in rows])
        self._live_rows = rows  # Each row keeps its own random numbers, whichever others have ended.
        try:
            return [int(token) for token in self.get_next_token(probabilities)]
        finally:
            self._live_rows = None


class GreedySampler(ArraySampler):
    """Takes the likeliest token."""

    def __init__(self, temperature: float = 1.0, seed: int | None = None) -> None:
        super().__init__(temperature, seed)
        self._chooser = Sampler(temperature=0)


class TopKSampler(ArraySampler):
    """Draws from the `k` likeliest tokens."""

    def __init__(self, k: int = 5, seed: int | None = None, temperature: float = 1.0) -> None:
        super().__init__(temperature, seed)
        self._chooser = Sampler(top_k=k, seed=seed)


class TopPSampler(ArraySampler):
    """Draws from the likeliest tokens up to the one that takes their sum to `p`, and from `k` at most."""

    def __init__(
        self, p: float = 0.1, k: int | None = None, seed: int | None = None, temperature: float = 1.0
    ) -> None:
        super().__init__(temperature, seed)
        # Top-p goes first, so that it sums probabilities which top-k has not renormalized.
        self._chooser = Sampler(top_p=p, top_k=k or 0, order=["top_p", "top_k"], seed=seed)


def _kept_positions(mask: Any, shape: tuple[int, int]) -> Any:
    if mask is None:
        return np.zeros(shape, dtype=np.bool_)
    kept = np.array(mask.tolist() if hasattr(mask, "tolist") else mask, dtype=np.bool_)
    if kept.shape != shape:
        raise ValueError(f"mask must have the prompt's shape, {list(shape)}, not {list(kept.shape)}")
    return kept
