"""Formats in every mode of transformers' `generate`.

Beams reorder rows, and drafts go back to shorter texts, so a row's state is found by the tokens
that the row has generated, never by its place or by counting calls.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import StoppingCriteria

from constrained.config import EngineGenerationConfig
from constrained.errors import IncompleteOutput
from constrained.formatter import Formatter
from constrained.integrations.support.rows import FormatPosition, after_prompt, mask_rows, special_among
from constrained.integrations.support.transformers_calls import (
    Call,
    Run,
    RunProcessor,
    running_call,
    unprocessed_scores,
)
from constrained.integrations.support.vocabularies import end_tokens

_TRAIL_LENGTH = 64  # Rejected drafts take a row back by fewer tokens than this, as a rule.


class _Trail(NamedTuple):
    """Where a row's format began, and its positions after each of its newest tokens, oldest first."""

    start: FormatPosition
    recent: tuple[FormatPosition, ...]


class _FormatsRun(Run):
    def __init__(
        self, owner: FormattersLogitsProcessor, prompts: torch.Tensor, width: int, call: Call
    ) -> None:
        super().__init__(owner, prompts, width, call)
        self._formatters = owner._formatters
        self._starts = self.rows = owner._starts(prompts, call)
        self._outputs: NDArray[Any] = np.empty((0, 0), np.int64)
        """What the rows had generated when they were last read."""
        self._trails: list[_Trail | None] = []

    def process(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        masked = scores.clone()
        mask_rows(masked, self.advance(input_ids), lambda: unprocessed_scores(scores))
        return masked

    def __call__(self, input_ids: torch.Tensor, scores: Any, **kwargs: Any) -> Any:
        """Stops at the formats' end tokens, which the model's config need not list."""
        last_tokens = input_ids[:, -1].tolist()
        rows = zip(self.advance(input_ids), last_tokens, strict=True)
        ended = [row is not None and row.is_over and token in row.ends for row, token in rows]
        return input_ids.new_tensor(ended, dtype=torch.bool)

    def advance(self, input_ids: torch.Tensor) -> list[FormatPosition | None]:
        self.rows = self.read(input_ids)
        if self.beams == 1:  # Formatron programs read the formatters that they passed in.
            firsts = self.rows[:: len(self.rows) // len(self._formatters)]
            for formatter, row in zip(self._formatters, firsts, strict=True):
                if formatter and row:
                    formatter._move_to(row.formatter)
        return self.rows

    def read(self, input_ids: torch.Tensor) -> list[FormatPosition | None]:
        """The state of each row, read on from where it parts with a row of the last step."""
        outputs = input_ids[:, self.prompts.shape[1] :].to("cpu", copy=True).numpy()
        trails = []
        for number, output in enumerate(outputs):
            start = self._starts[number * len(self._starts) // len(outputs)]
            trails.append(start and self._trail(number, start, output))
        self._outputs, self._trails = outputs, trails
        return [trail and trail.recent[-1] for trail in trails]

    def _trail(self, number: int, start: FormatPosition, output: NDArray[Any]) -> _Trail:
        length, recent = self._longest_known_prefix(number, start, output)
        unread = output[length:].tolist()
        if len(unread) > _TRAIL_LENGTH:
            recent = (recent[-1].after(unread[:-_TRAIL_LENGTH]),)
        for token in unread[-_TRAIL_LENGTH:]:
            recent = (*recent[1 - _TRAIL_LENGTH :], recent[-1].after([token]))
        return _Trail(start, recent)

    def _longest_known_prefix(
        self, number: int, start: FormatPosition, output: NDArray[Any]
    ) -> tuple[int, tuple[FormatPosition, ...]]:
        """Its length, and the positions that lead up to its end."""
        width = min(len(output), self._outputs.shape[1])
        earlier, output = self._outputs[:, :width], output[:width]
        own = self._trails[number] if number < len(self._trails) else None
        if own and own.start is start and np.array_equal(earlier[number], output):
            length, trail = width, own
        elif related := {n: trail for n, trail in enumerate(self._trails) if trail and trail.start is start}:
            differs = np.ones((len(related), width + 1), np.bool_)
            np.not_equal(earlier[list(related)], output, out=differs[:, :width])
            lengths = differs.argmax(axis=1)
            length, trail = int(lengths.max()), list(related.values())[lengths.argmax()]
        else:
            return 0, (start,)
        kept = len(trail.recent) - (self._outputs.shape[1] - length)
        return (length, trail.recent[:kept]) if kept > 0 else (0, (start,))


class FormattersLogitsProcessor(RunProcessor[_FormatsRun]):
    """Masks each row's scores by its format, and forces an end token once the format is completed.

    There is one formatter for all prompts, or one for each, where None is free text. The processor
    serves any number of `generate` calls; what it reports is of the last one.
    """

    def __init__(
        self,
        formatters: Sequence[Formatter | None],
        eos_token_id: int | Sequence[int],
        configs: Sequence[EngineGenerationConfig] | None = None,
    ) -> None:
        self._formatters = list(formatters)
        self._end_tokens = end_tokens(eos_token_id)
        self.configs = [EngineGenerationConfig() for _ in formatters] if configs is None else configs
        if not all(formatter is None or isinstance(formatter, Formatter) for formatter in formatters):
            raise TypeError("this takes formatters; for builders, call create_formatter_logits_processor")
        if not self._formatters or len(self.configs) != len(self._formatters):
            raise ValueError(f"there are {len(self._formatters)} formats and {len(self.configs)} configs")
        if not self._end_tokens:
            raise ValueError("there is no end token to finish a row with; set the tokenizer's eos_token")

    def replay(self, sequences: Any) -> list[Formatter | None]:
        """A formatter for each sequence that the last `generate` returned; None for free text.

        Each has the sequence's `text` and `captures`, and is completed unless that was cut off.
        """
        return [row and row.formatter.clone() for row in self._rows_of(sequences)]

    def captures(self, sequences: Any) -> list[dict[str, Any] | None]:
        """The captures of each sequence that `generate` returned; `IncompleteOutput` if one is cut off."""
        rows = self._rows_of(sequences)
        for number, row in enumerate(rows):
            if row and not row.formatter.is_completed():
                cause = (
                    "was stopped, or left the format"
                    if row.is_broken
                    else "was cut off; raise max_new_tokens"
                )
                raise IncompleteOutput(f"sequence {number} {cause}", text=row.formatter.text)
        return [row and row.formatter.captures for row in rows]

    @property
    def formatters_captures(self) -> list[dict[str, Any] | None]:
        """The captures of each row: empty if it was cut off, None for free text."""
        return [formatter.captures if formatter else None for formatter in self._by_row()]

    def is_completed(self) -> list[bool | None]:
        """Whether each row is whole; None for free text."""
        return [formatter.is_completed() if formatter else None for formatter in self._by_row()]

    def reset(self) -> None:
        """Forget the last generation. Between calls of `generate` there is no need to."""
        self._latest = None
        for formatter in filter(None, self._formatters):
            formatter.reset()

    def _rows_of(self, sequences: Any) -> list[FormatPosition | None]:
        sequences = getattr(sequences, "sequences", sequences)
        if self._latest is None or sequences.ndim > 2:
            raise ValueError(
                "generate has not called this processor, so its output is not constrained; "
                "cache_implementation='paged' and generate_batch skip logits processors"
            )
        if sequences.ndim < 2 or not self._latest.has_prompts_of(sequences):
            raise ValueError("these are not all the sequences, with their prompts, of the last generate call")
        return copy.copy(self._latest).read(sequences)

    def _by_row(self) -> list[Formatter | None]:
        run = self._latest
        if run is not None and run.beams > 1:
            raise ValueError("beam search picks its sequences at the end; pass them to captures or replay")
        if run is None or len(run.rows) == len(self._formatters):
            return self._formatters
        return [row and row.formatter for row in run.rows]

    def _begin(self, prompts: torch.Tensor, width: int, call: Call) -> _FormatsRun:
        if getattr(call.config, "assistant_ensemble_weight", None):
            raise ValueError("assistant_ensemble_weight accepts drafts that a format forbids; leave it out")
        if call.config.token_healing:
            raise ValueError("token_healing adds text to the prompt that no format checks; leave it out")
        return _FormatsRun(self, prompts, width, call)

    def _starts(self, prompts: torch.Tensor, call: Call) -> list[FormatPosition | None]:
        rows, formats, beams = len(prompts), len(self._formatters), call.config.num_beams or 1
        copies = max(beams, call.config.num_return_sequences or 1)
        if formats not in (1, rows // copies) and (formats != rows or beams > 1):
            raise ValueError(f"there are {formats} formats for {rows // copies} prompts; give 1, or 1 each")
        model_ends = end_tokens(call.config.eos_token_id)
        starts: list[FormatPosition | None] = []
        for row in range(0, rows, beams):  # The beams of a prompt share a start, so they can trade places.
            number, start = row * formats // rows, None
            if formatter := self._formatters[number]:
                ends = [*self._end_tokens, *special_among(model_ends, formatter.vocabulary.tokens)]
                start = FormatPosition.start(_at_start(formatter, self.configs[number], prompts[row]), ends)
            starts += [start] * beams
        return starts


class FormattersStoppingCriteria(StoppingCriteria):
    """Stops each row as soon as its format is completed, which saves the pass for an end token."""

    def __init__(self, processor: FormattersLogitsProcessor) -> None:
        if not isinstance(processor, FormattersLogitsProcessor):
            raise TypeError(f"this takes a FormattersLogitsProcessor, not a {type(processor).__name__}")
        self._processor = processor

    def __call__(self, input_ids: torch.Tensor, scores: Any, **kwargs: Any) -> Any:
        """Whether each row's format is completed. `generate` calls this after each token."""
        run = self._processor._run_in(running_call())
        if run is None:
            raise ValueError("this criterion's processor is not running; pass it as logits_processor too")
        completed = [row is not None and row.formatter.is_completed() for row in run.advance(input_ids)]
        return input_ids.new_tensor(completed, dtype=torch.bool)


def _at_start(formatter: Formatter, config: EngineGenerationConfig, prompt: torch.Tensor) -> Formatter:
    start = formatter.clone()
    if config.reset_at_beginning:
        start.reset()
    return after_prompt(start, prompt.tolist()) if config.read_prompt else start
