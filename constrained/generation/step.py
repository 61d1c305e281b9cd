"""The step form, in the shape of CogView's strategies, for a caller who runs the loop."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device

from constrained.bitmask import pack
from constrained.formatter import Formatter
from constrained.generation.draw import draw, require_rows, row_formatters
from constrained.masking.apply import on_host
from constrained.sampling import Sampler
from constrained.sampling.ending import end_reason


class StepSampler:
    """Appends one token to each row at every call of `forward`.

    Args:
        sampler: Any chain, such as `Sampler.cogview(labels)`; by default a plain draw. It is copied.
        invalid_slices: Slices of token ids that are never drawn.
        end_tokens: Tokens that end their row.
        formatters: One for each row, or None. Its end ends the row, and `finalize` resets it.
        pad_token: What follows the end of a row; by default, its last token again.
    """

    def __init__(
        self,
        sampler: Sampler | None = None,
        *,
        invalid_slices: Iterable[slice] = (),
        end_tokens: Iterable[int] = (),
        formatters: Sequence[Formatter | None] | None = None,
        pad_token: int | None = None,
    ) -> None:
        self.invalid_slices = list(invalid_slices)
        self.end_tokens = list(end_tokens)
        self._sampler = Sampler() if sampler is None else sampler.clone()
        self._formatters = formatters
        self._pad_token = pad_token
        self._own_temperatures = self._temperatures = _temperatures_of(self._sampler)
        self._ended: list[bool] = []
        self._prompt_length = 0

    @property
    def is_done(self) -> bool:
        """Whether every row has ended."""
        return bool(self._ended) and all(self._ended)

    def forward(
        self,
        logits: Any,
        tokens: Any,
        mems: Any,
        temperature: float | None = None,
        temperature2: float | None = None,
    ) -> tuple[Any, Any]:
        """Draw from `[rows, width]` logits. Returns the `[rows, length]` tokens, one longer, and `mems`.

        The temperatures hold for this step alone.
        """
        if len(getattr(tokens, "shape", ())) != 2:
            raise ValueError("tokens must be an array or tensor of shape [rows, length]")
        count = len(tokens)
        require_rows(logits, count)
        formatters = row_formatters(self._formatters, count)
        self._set_temperatures(temperature=temperature, temperature2=temperature2)
        if not self._ended:
            self._ended, self._prompt_length = [False] * count, tokens.shape[1]
            for row in range(count):
                self._sampler.row(row).begin()
        elif len(self._ended) != count:
            raise ValueError(
                f"this output began with {len(self._ended)} rows, not {count}; finalize it first"
            )

        history = on_host(tokens)
        repeats_last = self._pad_token is None and tokens.shape[1] > 0
        column = history[:, -1].tolist() if repeats_last else [self._pad_token] * count
        if rows := [row for row in range(count) if not self._ended[row]]:
            drawn = draw(
                logits[rows],
                [self._sampler.row(row) for row in rows],
                rows,
                history=[history[row] for row in rows],
                prompt_length=self._prompt_length,
                formatter=[formatters[row] for row in rows],
                bitmask=self._valid_tokens(logits.shape[1]),
            )
            for row, (token, done) in zip(rows, drawn, strict=True):
                column[row] = token
                self._ended[row] = done or bool(end_reason(formatters[row], token, self.end_tokens))
        arrays = array_namespace(tokens)
        appended = arrays.asarray(column, dtype=tokens.dtype, device=device(tokens))
        return arrays.concat([tokens, appended[:, None]], axis=1), mems

    def finalize(self, tokens: Any, mems: Any) -> tuple[Any, Any]:
        """Get ready for another output, and return the arguments. Read any captures first."""
        self._ended = []
        for formatter in filter(None, self._formatters or ()):
            formatter.reset()
        return tokens, mems

    def _set_temperatures(self, **given: float | None) -> None:
        wanted = self._own_temperatures | {name: value for name, value in given.items() if value is not None}
        if changes := {name: value for name, value in wanted.items() if value != self._temperatures[name]}:
            self._sampler, self._temperatures = self._sampler.clone(**changes), wanted

    def _valid_tokens(self, width: int) -> Any:
        if not self.invalid_slices:
            return None
        valid = np.ones(width, dtype=np.bool_)
        for invalid in self.invalid_slices:
            valid[invalid] = False
        return pack(valid)


def _temperatures_of(sampler: Sampler) -> dict[str, float]:
    config = sampler.get_config()
    return {name: config.get(name, 1.0) for name in ("temperature", "temperature2")}
