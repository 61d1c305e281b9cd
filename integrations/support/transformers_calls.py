"""Gives a logits processor of transformers some state for each call of `generate`.

A processor is told neither when a call begins nor which token ends it, and tokens alone cannot show
it: the next turn of a chat looks like the next step of the last one. So the processor looks up the
running call on the stack, and leaves its state among that call's stopping criteria, where it sees
the last token too. Driven by any other loop, it goes by the tokens.

transformers has no public way to reach the running call, so its local variables are read by name, in
this file only. A version that has renamed them is refused, since the checks on settings need them.
"""

from __future__ import annotations

import inspect
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from types import FrameType
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from transformers import GenerationConfig, LogitsProcessor, StoppingCriteria

_CALL_VARIABLES = ("generation_config", "prepared_logits_processor", "prepared_stopping_criteria")
_SCORE_VARIABLES = {
    "GenerationMixin._sample": lambda variables: variables["next_token_logits"],
    "GenerationMixin._beam_search": lambda variables: variables["log_probs"],
    "GenerationMixin._assisted_decoding": lambda variables: variables["next_token_logits"][:, variables["i"]],
    # It asks which drafts are allowed, with scores that are all the same.
    "PromptLookupCandidateGenerator.get_candidates": lambda variables: variables["fake_input_logits"],
}
"""For each decoding loop, where it keeps the scores that it passes to the first processor."""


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
    """A logits processor that begins a new `Run` for each call of `generate`."""

    _latest: _Run | None = None

    @abstractmethod
    def _begin(self, prompts: torch.Tensor, width: int, call: Call) -> _Run: ...

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> Any:
        """The processed scores, as a new tensor. `generate` calls this at each step."""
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
    """The innermost call of `generate` on the stack that is not an assistant model's."""
    is_drafting = False
    for frame in _frames():
        code = frame.f_code
        if code.co_qualname != "GenerationMixin.generate":
            continue
        if missing := set(_CALL_VARIABLES).difference(code.co_varnames, code.co_cellvars):
            raise RuntimeError(_unsupported(code.co_qualname, min(missing)))
        config, processors, criteria = map(frame.f_locals.get, _CALL_VARIABLES)
        if config is None or criteria is None:  # This call has handed over to a custom loop.
            continue
        if not config.is_assistant:
            return Call(config, processors, criteria, is_drafting)
        is_drafting = True
    return Call()


def unprocessed_scores(scores: torch.Tensor) -> torch.Tensor | None:
    """The model's scores at this step, before any ban; None outside the decoding loops of transformers."""
    for frame in _frames():
        if frame.f_code.co_qualname != "LogitsProcessorList.__call__" or (loop := frame.f_back) is None:
            continue
        if read := _SCORE_VARIABLES.get(loop.f_code.co_qualname):
            try:
                unprocessed: torch.Tensor = read(loop.f_locals)
            except KeyError as error:  # The format holds without them.
                warnings.warn(_unsupported(loop.f_code.co_qualname, error.args[0]), stacklevel=1)
                return None
            return unprocessed.to(scores) if unprocessed.shape == scores.shape else None
    return None


def _frames() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame is not None and (frame := frame.f_back) is not None:
        yield frame


def _unsupported(function: str, variable: str) -> str:
    return (
        f"this version of transformers is not supported: {function} has no variable {variable!r}, "
        "which constrained reads; upgrade constrained, or install an older transformers"
    )
