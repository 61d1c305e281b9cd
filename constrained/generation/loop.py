"""The generation loop: feed the rows that go on, draw a token for each, and drop those that have ended."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, overload

from constrained.generation.context import Context, common_beginning, context_of
from constrained.generation.draw import draw, require_distinct, row_samplers
from constrained.generation.model import Model, continues_prompt
from constrained.generation.probabilities import log_softmax
from constrained.generation.request import Chunk, Request, Result
from constrained.generation.row import ActiveRequest
from constrained.generation.scheduler import Scheduler, Steps


@overload
def generate(model: Model, requests: Request, /) -> Result: ...
@overload
def generate(model: Model, requests: Sequence[Request], /) -> list[Result]: ...
def generate(model: Model, requests: Request | Sequence[Request], /) -> Result | list[Result]:
    """Run a request, or a batch of them, to the end. Check `finish_reason`: the output may be cut off."""
    results = {chunk.row: chunk.result for chunk in stream(model, requests) if chunk.result}
    return results[0] if isinstance(requests, Request) else [results[row] for row in sorted(results)]


def stream(model: Model, requests: Request | Sequence[Request], /) -> Iterator[Chunk]:
    """Run a request, or a batch of them, and yield the output as it comes.

    A chunk's text has only whole characters, and never the start of a stop string that then ends the row.
    """
    return _run(model, _rows(model, [requests] if isinstance(requests, Request) else list(requests)))


def _rows(model: Model, requests: list[Request]) -> list[ActiveRequest]:
    if not isinstance(model, Model):
        raise TypeError(
            f"a {type(model).__name__} is not a Model; for one of transformers, use "
            "constrained.integrations.transformers_model.TransformersModel"
        )
    if not all(isinstance(request, Request) for request in requests):
        raise TypeError("each row must be a Request, as in generate(model, Request(prompt))")
    require_distinct([request.formatter for request in requests])
    samplers = row_samplers([request.sampler for request in requests])
    rows = []
    for number, (request, sampler) in enumerate(zip(requests, samplers, strict=True)):
        try:
            rows.append(ActiveRequest(number, request, sampler, model))
        except (TypeError, ValueError) as error:
            if len(requests) > 1:
                error.add_note(f"in row {number}")
            raise
    return rows


def _run(model: Model, rows: list[ActiveRequest]) -> Iterator[Chunk]:
    # A scheduler of its own, so that the rows advance only as fast as the caller takes their chunks.
    scheduler, chunks = Scheduler(model), deque[Chunk]()
    beginning = common_beginning([row.history for row in rows])
    job = scheduler.submit(decode(model, rows, chunks.append, beginning))
    while chunks or not job.is_done:
        scheduler.run_until(lambda: chunks or job.is_done)
        while chunks:
            yield chunks.popleft()
    job.result()


def decode(
    model: Model, rows: list[ActiveRequest], emit: Callable[[Chunk], object], beginning: Context | None
) -> Steps[None]:
    """The loop as a job. A prompt that starts with `beginning` is read from there on."""
    if continues_prompt(model):  # Else the first pass is the encoder's, and must hold the prompt alone.
        for row in rows:
            row.jump_forward()
    for chunk in filter(None, [row.report() for row in rows]):
        emit(chunk)
    reading = {context_of(row.feed(), beginning): row for row in rows if not row.finish_reason}
    wanted = list(reading)
    while reading:
        finished, logits = yield wanted
        ready = [reading.pop(context) for context in finished]
        for chunk in _step(model, ready, logits):
            emit(chunk)
        going_on = {
            context.extended(row.feed()): row
            for context, row in zip(finished, ready, strict=True)
            if not row.finish_reason
        }
        reading |= going_on
        wanted = list(going_on)


def _step(model: Model, rows: list[ActiveRequest], logits: Any) -> Iterator[Chunk]:
    is_scored = any(row.log_probabilities is not None for row in rows)
    log_probabilities = log_softmax(logits) if is_scored else None
    drawn = draw(
        logits,
        [row.sampler for row in rows],
        [row.number for row in rows],
        history=[row.history for row in rows],
        prompt_length=[row.prompt_length for row in rows],
        formatter=[None if row.is_healing else row.formatter for row in rows],
        bitmask=[row.healing_bitmask() if row.is_healing else None for row in rows],
        vocabulary=model.vocabulary,
    )
    for place, (row, (token, done)) in enumerate(zip(rows, drawn, strict=True)):
        if log_probabilities is not None and row.log_probabilities is not None:
            row.log_probabilities[len(row.history) - row.prompt_length] = float(
                log_probabilities[place, token]
            )
        row.take(token, ends_filter=done)
        row.jump_forward()
    return filter(None, [row.report() for row in rows])
