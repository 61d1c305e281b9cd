"""What the model would answer if the text said nothing.

A value that is not in the text may follow from it, as a translation does, or be made up. The model makes up
much the same things for any text, so a value counts only if the text makes it far likelier than a blank one
does (contextual calibration: Zhao et al., 2021).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from itertools import takewhile

from constrained.extraction.answering import EncodedChat
from constrained.extraction.tree import dumps
from constrained.frontends.schema_view import Path
from constrained.generation import TextModel
from constrained.generation.context import Context, context_of
from constrained.generation.jump import first_tokens
from constrained.generation.probabilities import scores
from constrained.generation.scheduler import Steps
from constrained.vocabulary.queries import tokens_starting_with

BLANK_TEXT = "N/A"
SURE = math.log(0.6)
"""A value with a higher log-probability needs no second look."""
_LEAST_SUPPORT = 1.5
_REMEMBERED = 4096


class Baseline:
    def __init__(self, model: TextModel, encode_blank: Callable[[], EncodedChat]) -> None:
        self._model, self._encode_blank = model, encode_blank
        self._scores: dict[tuple[str, bool], float] = {}

    def is_due_to_text(
        self, path: Path, value: str, log_probability: float, is_whole: bool = True
    ) -> Steps[bool]:
        """`value` is JSON, without a string's last quotation mark. If it is not whole, more may follow."""
        if log_probability > SURE:
            return True
        written = f"{opening_of(path)} {value}"
        score = self._scores.get((written, is_whole))
        if score is None:
            tokens, key = first_tokens(self._model, written), first_tokens(self._model, opening_of(path))
            shared = len(list(takewhile(bool, map(int.__eq__, tokens, key))))
            limit = self._model.context_length
            if not shared or (limit is not None and self._blank.length + len(tokens) > limit):
                return True
            spelling = tuple(tokens[shared:])
            endings = self._endings if is_whole else []
            score = (yield from scores(self._blank.extended(tokens[:shared]), [spelling], endings))[spelling]
            if len(self._scores) >= _REMEMBERED:
                self._scores.clear()
            self._scores[written, is_whole] = score
        gain = log_probability - score
        return log_probability + gain > _LEAST_SUPPORT

    @cached_property
    def _blank(self) -> Context:
        return context_of(*self._encode_blank())

    @cached_property
    def _endings(self) -> list[int]:
        return [
            token for mark in b'",}]' for token in tokens_starting_with(self._model.vocabulary, bytes([mark]))
        ]


def opening_of(path: Path) -> str:
    """The start of an answer that goes straight to one field: `{"items": [{"sku":`."""
    return "".join("[" if isinstance(step, int) else f"{{{dumps(step)}: " for step in path).rstrip()
