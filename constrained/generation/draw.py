"""One draw for the rows that have not ended. The loop, the array loop and the step form all share it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from constrained.formatter import Formatter
from constrained.sampling import Sampler, SamplingError


def draw(
    logits: Any, samplers: Sequence[Sampler], rows: Sequence[int], **by_row: Any
) -> list[tuple[int, bool]]:
    """For each row of logits, a token and whether it ends the row. `rows` are their numbers, for errors."""
    with renumbering_errors(rows):
        sample = Sampler.by_row(samplers).sample(logits, **by_row)
    return list(zip(sample.token.tolist(), sample.done.tolist(), strict=True))


@contextmanager
def renumbering_errors(rows: Sequence[int]) -> Iterator[None]:
    """Make a `SamplingError` name the row's number in the whole batch, not among the unfinished rows."""
    try:
        yield
    except SamplingError as error:
        if rows[error.row] == error.row:
            raise
        raise SamplingError(error.reason, row=rows[error.row], step=error.step) from None


def row_samplers(samplers: Sequence[Sampler | None]) -> list[Sampler]:
    """A one-row sampler for each entry. Entries that are the same sampler get its rows in turn."""
    greedy = Sampler(temperature=0)
    uses: Counter[int] = Counter()
    views = []
    for sampler in samplers:
        sampler = greedy if sampler is None else sampler
        views.append(sampler.row(uses[id(sampler)]))
        uses[id(sampler)] += 1
    return views


def row_formatters(formatters: Sequence[Formatter | None] | None, count: int) -> list[Formatter | None]:
    if formatters is None:
        return [None] * count
    if len(formatters) != count:
        raise ValueError(f"there are {count} rows, but {len(formatters)} formatters")
    require_distinct(formatters)
    return list(formatters)


def require_distinct(formatters: Sequence[Formatter | None]) -> None:
    first_rows: dict[int, int] = {}
    for row, formatter in enumerate(formatters):
        if formatter is not None and (first := first_rows.setdefault(id(formatter), row)) != row:
            raise ValueError(f"rows {first} and {row} share a formatter; give each its own clone()")


def require_rows(logits: Any, count: int) -> None:
    shape = getattr(logits, "shape", None)
    if shape is None or len(shape) != 2 or shape[0] != count:
        found = type(logits).__name__ if shape is None else list(shape)
        raise ValueError(f"logits must be an array of shape [{count}, width], not {found}")
