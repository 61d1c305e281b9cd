"""The probability that the model gives to each number or date in a text, as the value of one field."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, time
from decimal import Decimal

import numpy as np

from constrained.extraction.baseline import opening_of, value_endings
from constrained.extraction.spans.fields import SpanField
from constrained.extraction.spans.search import Findings, Mention, SpanSearch
from constrained.extraction.tree import dumps
from constrained.generation import TextModel
from constrained.generation.context import Context
from constrained.generation.jump import first_tokens
from constrained.generation.probabilities import Spelling, log_sum, scores
from constrained.generation.scheduler import Steps
from constrained.grounding.source import READ_KINDS, Reading, Source, spelling_of
from constrained.grounding.words import Span

_UNLIKELY = -7.0
_LEAST_SHARE = 0.3
"""A model that has less for all the mentions together has something else in mind, such as a sum, or null."""
_LEAST_SHARE_IF_TAUGHT = 0.01


class ReadingSearch:
    def __init__(self, model: TextModel, field: SpanField, key: list[int], is_taught: bool) -> None:
        """`key` has the answer's tokens before the value. A field is taught if its examples all copy."""
        self._model, self._field, self._key = model, field, key
        self._least = math.log(_LEAST_SHARE_IF_TAUGHT if is_taught else _LEAST_SHARE)
        self._endings = value_endings(model.vocabulary)

    def search(self, source: Source, words: SpanSearch, after_key: Context) -> Steps[Findings | None]:
        """None if the model's value is none of the text's."""
        spellings = {
            Mention(place, reading): set(self._spellings(reading, source.text[slice(*place)]))
            for kind in sorted(self._field.kinds & READ_KINDS)
            for reading, places in source.readings(kind).items()
            if self._field.is_in_bounds(reading)
            for place in places
        }
        if not (distinct := set().union(*spellings.values())):
            return None
        totals = yield from scores(after_key, sorted(distinct), self._endings, least=_UNLIKELY)
        if not log_sum(np.array(list(totals.values()))) >= self._least:
            return None
        findings = Findings()
        scored = {
            mention: log_sum(np.array([totals[each] for each in own])) for mention, own in spellings.items()
        }
        at_place: dict[Span, float] = defaultdict(float)
        for mention, score in scored.items():
            at_place[mention.place] += math.exp(score)
        for mention, score in scored.items():
            run = words.run_at(mention.place)
            if run not in findings.runs or score > findings.runs[run]:
                share = math.exp(score) / (at_place[mention.place] or 1)
                findings.runs[run], findings.mentions[run] = score, mention._replace(share=share)
        return findings

    def _spellings(self, reading: Reading, written: str) -> Iterator[Spelling]:
        """Without masks, a model may also put a number in a string, copy a date, or leave out a zone."""
        texts = [dumps(spelling_of(reading))[:-1], dumps(" ".join(written.split()))[:-1]]
        if isinstance(reading, Decimal):
            texts += [spelling_of(reading), spelling_of(reading.normalize()), repr(float(reading))]
        elif isinstance(reading, time | datetime):
            texts.append(dumps(spelling_of(reading.replace(tzinfo=None)))[:-1])
        for text in dict.fromkeys(texts):
            tokens = first_tokens(self._model, f"{opening_of(self._field.keys)} {text}")
            if tokens[: len(self._key)] == self._key:
                yield tuple(tokens[len(self._key) :])
