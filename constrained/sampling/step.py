"""One step for a batch: find each row's distribution, draw, and only then advance anything."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from constrained.bitmask import unpack
from constrained.formatter import Formatter
from constrained.sampling.arguments import StepArguments
from constrained.sampling.candidates import NO_LIVE_TOKEN, Array, Candidates, Row, RowFailure
from constrained.sampling.chain import Chain
from constrained.sampling.cpu import CpuCandidates
from constrained.sampling.ending import end_reason
from constrained.sampling.errors import SamplingError
from constrained.sampling.history import HistoryCache, StepHistory
from constrained.sampling.masks import Filter, bitmask_of, joint_bitmask
from constrained.sampling.settings import as_plain, is_integer
from constrained.vocabulary import Vocabulary


class RowState:
    """All that a sampler remembers of one row."""

    def __init__(self, chain: Chain, seed: np.random.SeedSequence, filters: Sequence[Filter]) -> None:
        self.chain = chain
        self.filters = tuple(filters)
        self.memory: dict[str, Any] = {}
        self.steps = 0
        self.history_cache = HistoryCache()
        self.reseed(seed)

    def reseed(self, seed: np.random.SeedSequence) -> None:
        self._random = np.random.Generator(np.random.PCG64(seed))
        self.next_point()

    def next_point(self) -> None:
        self.point: float = self._random.random()
        """The next draw's random number. It is made ahead, so a step that fails uses none up."""

    def clone(self) -> RowState:
        twin = copy.copy(self)
        twin._random, twin.memory = copy.deepcopy((self._random, self.memory))
        twin.filters = tuple(one.clone() for one in self.filters)
        twin.history_cache = self.history_cache.copy()
        return twin


class _RowStep:
    """One row's part in a `BatchStep`."""

    __slots__ = ("ending", "filters", "formatter", "history", "masks", "row", "state")

    def __init__(
        self,
        width: int,
        vocabulary: Vocabulary | None,
        state: RowState,
        tokens: Any,
        prompt_length: Any,
        formatter: Formatter | None,
        filters: tuple[Filter, ...],
        bitmask: NDArray[np.int32] | None,
    ) -> None:
        self.history = history = StepHistory(tokens, state.history_cache)
        if not is_integer(prompt_length) or not 0 <= prompt_length <= history.length:
            raise ValueError(
                f"prompt_length must be 0 to {history.length}, the history's, not {prompt_length!r}"
            )
        if vocabulary is None and formatter is not None:
            vocabulary = formatter.vocabulary
        end_tokens = state.chain.options.stop_tokens + (
            () if vocabulary is None else vocabulary.eos_token_ids
        )
        self.row = Row(history, prompt_length, vocabulary, end_tokens, state.memory)  # type: ignore[arg-type]
        self.state, self.formatter, self.filters = state, formatter, state.filters + filters
        self.masks: dict[str, NDArray[np.int32]] = {}
        """Every bitmask but the formatter's, under the name that error messages give it."""
        self.ending: set[int] = set()
        """The tokens that would end one of the filters."""
        for number, one in enumerate(self.filters):
            allowed, ending = one.next()
            if ending is not None:
                self.ending.update(as_plain(ending))
            if allowed is not None:
                self.masks[f"filter {number} ({type(one).__name__})"] = bitmask_of(allowed, width)
        if bitmask is not None:
            self.masks["the bitmask"] = bitmask
        if (unbanned := state.chain.unbanned(width)) is not None:
            self.masks["the bans"] = unbanned

    def advance(self, token: int, probability: float) -> bool:
        """Take the token, and say whether it ends the row."""
        row, formatter, options = self.row, self.formatter, self.state.chain.options
        if formatter is not None:
            formatter.accept_token(token)
        reason = end_reason(
            formatter,
            token,
            () if row.vocabulary is None else row.vocabulary.eos_token_ids,
            stop_tokens=options.stop_tokens,
            min_tokens=options.min_tokens,
            generated=self.step,
            ends_filter=token in self.ending,
        )
        for one in self.filters:
            one.feed(token)
        for stage in self.state.chain.stages:
            stage.observe(row, token, probability)
        self.state.steps += 1
        self.history.release()
        return reason is not None

    @property
    def step(self) -> int:
        """How many tokens have been generated: by the history, or else by the sampler's own count."""
        length = self.history.length
        return length - self.row.prompt_length if length else self.state.steps


class BatchStep:
    """One call of `sample` or `probabilities`."""

    def __init__(
        self,
        arguments: StepArguments,
        states: Sequence[RowState],
        history: Any,
        formatter: Any,
        prompt_length: Any,
        filters: Any,
        bitmask: Any,
        vocabulary: Vocabulary | None,
    ) -> None:
        self._arguments = arguments
        formatters = arguments.formatters(formatter)
        self._row_steps, masks = [], []
        for values in zip(
            states,
            arguments.histories(history),
            arguments.prompt_lengths(prompt_length),
            formatters,
            arguments.filters(filters),
            arguments.bitmasks(bitmask),
            strict=True,
        ):
            part = _RowStep(arguments.width, vocabulary, *values)
            self._row_steps.append(part)
            masks.append(part.masks.values())
        self._bitmask = joint_bitmask(formatters, masks, arguments.width)

    def probabilities(self) -> Array:
        arguments = self._arguments
        distributions, order = [], []
        for numbers in self._groups():
            try:
                candidates = self._run(numbers)
                candidates._check()
            except RowFailure as failure:
                raise self._error(numbers[failure.position], failure.reason) from None
            distributions.append(candidates._spread())
            order += numbers
        for part in self._row_steps:
            part.history.release()
        if not distributions:
            return arguments.like_logits(np.empty((0, arguments.width), np.float32))
        joined = distributions[0] if len(distributions) == 1 else candidates.xp.concat(distributions)
        if not arguments.on_device:
            return arguments.like_logits(joined)
        return joined if len(distributions) == 1 else joined[candidates.from_host(np.argsort(order))]

    def sample(self, point: Any) -> list[tuple[int, float, bool]]:
        parts, is_given = self._row_steps, point is not None
        points = self._arguments.points(point) if is_given else [part.state.point for part in parts]
        draws: list[Any] = [None] * len(parts)
        for numbers in self._groups():
            try:
                drawn = self._run(numbers)._draw(list(map(points.__getitem__, numbers)), is_given)
            except RowFailure as failure:
                raise self._error(numbers[failure.position], failure.reason) from None
            for place, number in enumerate(numbers):
                draws[number] = drawn[place]
        for number, (token, probability) in enumerate(draws):
            if not is_given:
                parts[number].state.next_point()
            draws[number] = token, probability, parts[number].advance(token, probability)
        return draws

    def _groups(self) -> list[list[int]]:
        """The rows that go through the chain together: on a device all with the same settings."""
        if not self._arguments.on_device:
            return [[number] for number in range(len(self._row_steps))]
        by_chain: dict[Chain, list[int]] = {}
        for number, part in enumerate(self._row_steps):
            by_chain.setdefault(part.state.chain, []).append(number)
        return list(by_chain.values())

    def _run(self, numbers: list[int]) -> Candidates:
        logits, bitmask, first = self._arguments.logits, self._bitmask, self._row_steps[numbers[0]]
        candidates: Candidates
        if self._arguments.on_device:
            from constrained.sampling.device import DeviceCandidates

            if len(numbers) < len(logits):
                logits = logits[self._arguments.like_logits(np.array(numbers))]
            rows = [self._row_steps[number].row for number in numbers]
            candidates = DeviceCandidates(logits, None if bitmask is None else bitmask[numbers], rows)
        else:
            mask = None if bitmask is None else bitmask[numbers[0]]
            candidates = CpuCandidates(logits[numbers[0]], mask, first.row)
        with np.errstate(all="ignore"):  # Stages compute with the infinities of removed tokens.
            first.state.chain.run(candidates)
        return candidates

    def _error(self, number: int, reason: str) -> SamplingError:
        if reason == NO_LIVE_TOKEN:
            reason = f"{reason}: {self._why_none_is_left(number)}"
        return SamplingError(reason, row=number, step=self._row_steps[number].step)

    def _why_none_is_left(self, number: int) -> str:
        part = self._row_steps[number]
        sources = " and ".join([*(["the formatter"] if part.formatter else []), *part.masks])
        if self._bitmask is None or not sources:
            return "every logit is minus infinity"
        if unpack(self._bitmask[number], self._arguments.width).any():
            return f"every token allowed by {sources} has a logit of minus infinity"
        return f"none of the {self._arguments.width} tokens is allowed by {sources}"
