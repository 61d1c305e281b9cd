"""Have a model read contexts, through the rows of a `Batch`. There is a reader for each kind of batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from constrained.generation.context import Context
from constrained.generation.draw import require_rows
from constrained.generation.model import Batch, Model, is_ragged


class Reader(Protocol):
    def read(self, wanted: Sequence[Context]) -> tuple[list[Context], Any]:
        """Feed the model once. Returns the contexts that it has now read to their end, and their logits."""


def reader_for(model: Model) -> Reader:
    return _RaggedReader(model) if is_ragged(model) else _LockstepReader(model)


class _RaggedReader:
    """Each living context that was read has a row, which waits at no cost until a child copies it."""

    def __init__(self, model: Model) -> None:
        self._batch = model.start()
        self._batch.feed([[]])  # Row 0 stays empty, for contexts without a parent to copy.
        self._rows: WeakKeyDictionary[Context, int] = WeakKeyDictionary()

    def read(self, wanted: Sequence[Context]) -> tuple[list[Context], Any]:
        reading = list(dict.fromkeys(map(self._first_unread, wanted)))
        sources = [self._rows[each.parent] if each.parent else 0 for each in reading]
        tokens = [each.tokens if each.parent else each.all_tokens() for each in reading]
        for context in reading:
            context.parent = None
        waiting = dict(self._rows)
        self._batch.keep([0, *waiting.values(), *sources])
        logits = self._batch.feed([*[()] * (1 + len(waiting)), *tokens])
        require_rows(logits, len(reading))
        self._rows = WeakKeyDictionary({each: row for row, each in enumerate([*waiting, *reading], 1)})
        return reading, logits

    def _first_unread(self, context: Context) -> Context:
        while context.parent is not None and context.parent not in self._rows:
            context = context.parent
        return context


class _LockstepReader:
    """Every row must get the same number of tokens, so no row can wait and none can join.

    Contexts are read in waves. A wave goes on with the children of what it has just read. Any other
    context waits for the next wave, which reads it from its first token.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._batch: Batch | None = None
        self._rows: dict[Context, tuple[int, Sequence[int]]] = {}
        """Each row's context, with the row's number and the tokens that it has yet to be fed."""

    def read(self, wanted: Sequence[Context]) -> tuple[list[Context], Any]:
        places = [(place, each) for each in wanted if (place := self._place(each))]
        if places and self._batch is not None:
            places.sort(key=lambda pair: pair[0][0])
            if (sources := [row for (row, _), _ in places]) != list(range(len(self._rows))):
                self._batch.keep(sources)
            unfed = {each: tokens for (_, tokens), each in places}
            width = min(map(len, unfed.values()))  # Padding would cost more than longer feeds save.
        else:
            self._batch = self._model.start()
            unfed = {each: each.all_tokens() for each in wanted}
            width = max(map(len, unfed.values()))
        logits = self._batch.feed([list(tokens[:width]) for tokens in unfed.values()])
        require_rows(logits, len(unfed))
        self._rows = {each: (row, tokens[width:]) for row, (each, tokens) in enumerate(unfed.items())}
        finished = {each: row for each, (row, rest) in self._rows.items() if not rest}
        for context in finished:
            context.parent = None
        return list(finished), logits if len(finished) == len(unfed) else logits[list(finished.values())]

    def _place(self, context: Context) -> tuple[int, Sequence[int]] | None:
        """The row from which the wave can go on to a context, and the tokens that are missing."""
        if context in self._rows:
            return self._rows[context] if self._rows[context][1] else None
        if context.parent in self._rows:
            row, rest = self._rows[context.parent]
            return row, [*rest, *context.tokens]
        return None
