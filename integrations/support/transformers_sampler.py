"""The sampler chain as a logits processor of transformers."""

from __future__ import annotations

from typing import Any

import torch

from constrained.integrations.support.transformers_calls import Call, Run, RunProcessor
from constrained.integrations.support.transformers_formats import FormattersLogitsProcessor
from constrained.sampling import Sampler
from constrained.sampling.stages import Mirostat
from constrained.vocabulary import Vocabulary


class _SamplerRun(Run):
    def __init__(self, owner: SamplerLogitsProcessor, prompts: torch.Tensor, width: int, call: Call) -> None:
        super().__init__(owner, prompts, width, call)
        self._sampler, self._draws = owner._sampler, owner._draws
        self._options: dict[str, Any] = {"prompt_length": prompts.shape[1], "vocabulary": owner._vocabulary}
        self._live = list(range(len(prompts)))
        self._length = prompts.shape[1]
        self._sampler.begin()
        self._by_row = [self._sampler.row(number) for number in self._live]

    def process(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if not self._draws:
            probabilities: torch.Tensor = self._sampler.probabilities(scores, input_ids, **self._options)
            return probabilities.log().to(scores.dtype)
        if self.beams > 1 or input_ids.shape[1] != self._length:
            raise ValueError("beams and drafts need a distribution, not a token; pass draw=False")
        self._length += 1
        drawn, live = scores.clone(), self._live
        if live:
            sampler = Sampler.by_row(self._by_row[number] for number in live)
            history = input_ids.cpu()
            sample = sampler.sample(scores[live], [history[number] for number in live], **self._options)
            drawn[live] = -torch.inf
            drawn[live, sample.token] = 0.0
            self._live = [number for number, done in zip(live, sample.done.tolist(), strict=True) if not done]
        return drawn

    def __call__(self, input_ids: torch.Tensor, scores: Any, **kwargs: Any) -> Any:
        done = [self._draws and number not in self._live for number in range(len(input_ids))]
        return input_ids.new_tensor(done, dtype=torch.bool)


class SamplerLogitsProcessor(RunProcessor[_SamplerRun]):
    """Runs a `Sampler` inside `generate`. It goes last in the list, after any formats.

    Args:
        vocabulary: Tells the sampler the end tokens, and the newlines and breakers for XTC and DRY.
        draw: Whether the sampler picks the token, whatever `generate` is set to do. Otherwise it hands
            on its distribution, as beams and drafts need, and `generate` goes on by its own settings.
    """

    def __init__(self, sampler: Sampler, vocabulary: Vocabulary | None = None, *, draw: bool = True) -> None:
        rows = [sampler.row(number) for number in range(sampler.row_count or 1)]
        has_mirostat = any(isinstance(stage, Mirostat) for row in rows for stage in row.stages)
        if not draw and (has_mirostat or any(row.filters or row.stop_tokens for row in rows)):
            raise ValueError("Mirostat, filters and stop tokens must see each draw, so they need draw=True")
        self._sampler, self._vocabulary, self._draws = sampler, vocabulary, draw

    def _begin(self, prompts: torch.Tensor, width: int, call: Call) -> _SamplerRun:
        later = call.processors[call.processors.index(self) :] if self in call.processors else []
        if any(isinstance(processor, FormattersLogitsProcessor) for processor in later):
            raise ValueError("put the formats before the sampler, which could leave them no token")
        if self._sampler.row_count not in (None, len(prompts)):
            raise ValueError(f"the sampler has {self._sampler.row_count} rows and the batch {len(prompts)}")
        return _SamplerRun(self, prompts, width, call)
