"""The generation loop: feed the rows that go on, draw a token for each, and drop those that have ended."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, overload

from constrained.generation.draw import draw, require_distinct, require_rows, row_samplers
from constrained.generation.model import Model, continues_prompt
from constrained.generation.request import Chunk, Request, Result
from constrained.generation.row import ActiveRequest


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
    if continues_prompt(model):  # Else the first pass is the encoder's, and must hold the prompt alone.
        for row in rows:
            row.jump_forward()
    yield from filter(None, [row.report() for row in rows])
    rows = [row for row in rows if not row.finish_reason]
    batch = model.start()
    width = None
    while rows:
        logits = batch.feed([row.feed(width) for row in rows])
        require_rows(logits, len(rows))
        if ready := [place for place, row in enumerate(rows) if not row.unfed]:
            yield from _step(
                model, [rows[place] for place in ready], logits if len(ready) == len(rows) else logits[ready]
            )
        going_on = [place for place, row in enumerate(rows) if not row.finish_reason]
        if 0 < len(going_on) < len(rows):
            batch.keep(going_on)
        rows = [rows[place] for place in going_on]
        # Feed each row as many tokens as the shortest has: padding would cost more than a jump saves.
        width = min((row.unfed for row in rows), default=0)


def _step(model: Model, rows: list[ActiveRequest], logits: Any) -> Iterator[Chunk]:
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
    for row, (token, done) in zip(rows, drawn, strict=True):
        row.take(token, ends_filter=done)
        row.jump_forward()
    return filter(None, [row.report() for row in rows])
