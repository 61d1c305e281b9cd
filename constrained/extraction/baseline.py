"""What the model would answer if the text said nothing.

A value that is not in the text may follow from it, as a translation does, or be made up. The model makes up
much the same things for any text, so a value counts only if the text makes it far likelier than a blank one
does (contextual calibration: Zhao et al., 2021).
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from functools import cached_property
from itertools import takewhile

from constrained.extraction.answering import EncodedChat
from constrained.extraction.examples import Examples
from constrained.extraction.tree import dumps, keys_of
from constrained.frontends.schema_view import Path
from constrained.generation import TextModel
from constrained.generation.context import Context, context_of
from constrained.generation.jump import first_tokens
from constrained.generation.probabilities import scores
from constrained.generation.scheduler import Steps
from constrained.vocabulary import Vocabulary
from constrained.vocabulary.queries import tokens_starting_with

BLANK_TEXT = "N/A"
_SURE = math.log(0.6)
"""A likelier value needs no second look, unless it is a placeholder or may be copied from an example."""
_PLACEHOLDER = re.compile(r'"(?:n/?a|none|null|unknown|unspecified|not \w+|\W*)', re.IGNORECASE)
_LEAST_SUPPORT = 1.5
_REMEMBERED = 4096
_WORDS_OF_PROSE = 4


class Baseline:
    def __init__(self, model: TextModel, examples: Examples, encode_blank: Callable[[], EncodedChat]) -> None:
        self._model, self._examples, self._encode_blank = model, examples, encode_blank
        self._scores: dict[tuple[str, bool], float] = {}

    def is_due_to_text(
        self, path: Path, value: str, log_probability: float, is_whole: bool = True
    ) -> Steps[bool]:
        """`value` is JSON, without a string's last quotation mark. If it is not whole, more may follow."""
        has_example = self._examples.share_in_text(keys_of(path)) is not None
        if log_probability > _SURE and not has_example and not _PLACEHOLDER.fullmatch(value):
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
        return value_endings(self._model.vocabulary)


def value_endings(vocabulary: Vocabulary) -> list[int]:
    """The tokens that end a number, or the contents of a string."""
    return [token for mark in b'",}]' for token in tokens_starting_with(vocabulary, bytes([mark]))]


def is_prose(string: str) -> bool:
    """A summary or a remark is unlikely word for word, even where it is apt."""
    return len(string.split()) >= _WORDS_OF_PROSE


def opening_of(path: Path) -> str:
    """The start of an answer that goes straight to one field: `{"items": [{"sku":`."""
    return "".join("[" if isinstance(step, int) else f"{{{dumps(step)}: " for step in path).rstrip()
