"""Gives a logits processor of transformers some state for each call of `generate`.

A processor is told neither when a call begins nor which token ends it, and tokens alone cannot show
it: the next turn of a chat looks like the next step of the last one. So the processor looks up the
running call on the stack, and leaves its state among that call's stopping criteria, where it sees
the last token too. Driven by any other loop, it goes by the tokens.
"""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from transformers import GenerationConfig, GenerationMixin, LogitsProcessor, StoppingCriteria

_GENERATE = inspect.unwrap(GenerationMixin.generate).__code__


class Call(NamedTuple):
    """The running call of `generate`; any other loop gets the defaults."""

    config: Any = GenerationConfig()  # type: ignore[no-untyped-call]
    processors: Any = ()
    criteria: list[Any] | None = None
    is_drafting: bool = False
    """Whether the call is now running an assistant model."""


class Run(StoppingCriteria, ABC):
    """What one processor knows of one call. It is called after each token, and says which rows are done."""

    def __init__(self, owner: object, prompts: torch.Tensor, width: int, call: Call) -> None:
        self.owner = owner
        self.prompts = prompts.clone()
        self.width = width
        self.beams: int = call.config.num_beams or 1
        self.longest = prompts.shape[1]

    @abstractmethod
    def process(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        """New scores; the caller keeps the old ones as `output_logits`."""

    def leads_to(self, input_ids: torch.Tensor) -> bool:
        """Whether these rows can be a step of this run."""
        rows, length = input_ids.shape
        return rows == len(self.prompts) and length <= self.longest + 1 and self.has_prompts_of(input_ids)

    def has_prompts_of(self, rows: torch.Tensor) -> bool:
        prompts = self.prompts[:: self.beams].to(rows.device)
        copies = len(rows) // len(prompts)
        return copies > 0 and torch.equal(
            rows[:, : prompts.shape[1]], prompts.repeat_interleave(copies, dim=0)
        )


_Run = TypeVar("_Run", bound=Run)


class RunProcessor(LogitsProcessor, ABC, Generic[_Run]):
    _latest: _Run | None = None

    @abstractmethod
    def _begin(self, prompts: torch.Tensor, width: int, call: Call) -> _Run: ...

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> Any:
        call = running_call()
        run = self._run_in(call)
        if call.is_drafting:
            # An assistant may have another tokenizer. Its drafts are checked again in any case.
            fits = run is not None and scores.shape[1] == run.width and run.has_prompts_of(input_ids)
            return run.process(input_ids, scores) if run and fits else scores
        if run is None or (call.criteria is None and not run.leads_to(input_ids)):
            run = self._latest = self._begin(input_ids, scores.shape[1], call)
            if call.criteria is not None:
                call.criteria.append(run)
        run.longest = max(run.longest, input_ids.shape[1])
        return run.process(input_ids, scores)

    def _run_in(self, call: Call) -> _Run | None:
        if call.criteria is None:
            return self._latest
        runs: list[Any] = [each for each in call.criteria if isinstance(each, Run) and each.owner is self]
        return runs[0] if runs else None


def running_call() -> Call:
    frame, is_drafting = inspect.currentframe(), False
    while frame is not None:
        if frame.f_code is _GENERATE and "prepared_stopping_criteria" in (variables := frame.f_locals):
            config = variables["generation_config"]
            if not config.is_assistant:
                processors = variables["prepared_logits_processor"]
                return Call(config, processors, variables["prepared_stopping_criteria"], is_drafting)
            is_drafting = True
        frame = frame.f_back
    return Call()
