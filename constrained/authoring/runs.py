"""A model's run under a draft, with what the model wanted at each token before the mask had its say."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from constrained.authoring.drafts import DraftDocument
from constrained.authoring.stepping import ShownToken, shown_token
from constrained.errors import ConstrainedError
from constrained.extraction.hosts import text_model
from constrained.formatter import Formatter
from constrained.generation import Batch, Request, TextModel, stream
from constrained.generation.model import answer_prompt, continues_prompt
from constrained.sampling import Sampler

_LIKELIEST = 6


class Candidate(NamedTuple):
    token: ShownToken
    probability: float
    """The model's own, before the mask and the temperature."""
    is_allowed: bool


class Step(NamedTuple):
    chosen: Candidate
    wanted: list[Candidate]
    """The model's likeliest tokens. The mask overruled it if the first is not allowed."""
    allowed_probability: float


class Ending(NamedTuple):
    text: str
    is_complete: bool


def run_model(
    document: DraftDocument, name: str, prompt: str, temperature: float, max_tokens: int, jump_forward: bool
) -> Iterator[Step | ShownToken | Ending]:
    """A step for each draw, and a bare token for each one that a jump feeds to the model."""
    builder = document.builder()
    try:
        model = text_model(name)
    except Exception as error:  # Each host has errors of its own.
        raise ConstrainedError(f"the model {name} can't be loaded: {error}") from None
    formatter = builder.build(model.vocabulary)
    tokens = answer_prompt(model, [{"role": "user", "content": prompt}])
    request = Request(
        tokens,
        formatter=formatter,
        sampler=Sampler(temperature=temperature),
        max_tokens=max_tokens,
        jump_forward=jump_forward,
    )
    return _steps(_WatchedModel(model, formatter), request, formatter)


def _steps(
    model: "_WatchedModel", request: Request, formatter: Formatter
) -> Iterator[Step | ShownToken | Ending]:
    try:
        for chunk in stream(model, request):
            if step := model.take_step(chunk.tokens[:1]):
                yield step
            yield from (shown_token(model.vocabulary, token) for token in chunk.tokens[bool(step) :])
    except ValueError as error:  # Such as a prompt that is too long for the model.
        raise ConstrainedError(getattr(error, "reason", error)) from None
    yield Ending(formatter.text, formatter.is_completed())


class _WatchedModel:
    """A model of one row, and its batch. It notes the probabilities and the mask before each draw."""

    def __init__(self, model: TextModel, formatter: Formatter) -> None:
        self.vocabulary = model.vocabulary
        self.context_length = model.context_length
        self.is_encoder_decoder = not continues_prompt(model)
        self.encode, self.encode_chat = model.encode, model.encode_chat
        self._batch = model.start()
        self._formatter = formatter
        self._noted: tuple[NDArray[np.float64], NDArray[np.bool_]] | None = None

    def start(self) -> Batch:
        return self

    def feed(self, tokens: Sequence[Sequence[int]], /) -> Any:
        logits = self._batch.feed(tokens)
        row = np.array(logits[0].tolist(), dtype=np.float64)
        weights = np.exp(row - row.max())
        self._noted = (
            weights / weights.sum(),
            self._formatter.mask_logits(np.zeros(len(row), np.float32)) == 0,
        )
        return logits

    def keep(self, rows: Sequence[int], /) -> None:
        self._batch.keep(rows)

    def take_step(self, drawn: Sequence[int]) -> Step | None:
        """The latest draw, if there was one. A chunk lists no end token, so no token stands for that."""
        if self._noted is None:
            return None
        (probabilities, allowed), self._noted = self._noted, None

        def candidate(token: int) -> Candidate:
            return Candidate(
                shown_token(self.vocabulary, token), float(probabilities[token]), bool(allowed[token])
            )

        chosen = max(drawn or self.vocabulary.eos_token_ids, key=probabilities.__getitem__)
        likeliest = np.argsort(-probabilities, kind="stable")[:_LIKELIEST].tolist()
        return Step(candidate(chosen), list(map(candidate, likeliest)), float(probabilities[allowed].sum()))
