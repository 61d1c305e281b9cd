"""Weigh what the model and the examples say of a span, into the log-odds that it is a field's value.

The weights are those of a logistic model, the same for every schema. `benchmarks/span_weights.py` fits them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations, islice
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from constrained.extraction.examples import Example, terms
from constrained.extraction.spans.fields import SpanField
from constrained.extraction.spans.search import Findings, Run, SpanSearch
from constrained.extraction.spans.tagger import LONGEST, Tagger
from constrained.frontends.schema_view import Path
from constrained.grounding.words import Span, words

_TRAINING_WORDS = 30_000
_UNSEARCHED = -7.0
"""The log-probability of a run that the search did not reach."""
_WORTH_A_LOOK = 0.01

_Tags = NDArray[np.float64] | None


class Evidence(NamedTuple):
    """For one candidate; or else, the weight of each kind of evidence."""

    bias: float
    model: float
    """The model's log-odds."""
    tagger: float
    """The tagger's log-odds."""
    length: float
    """The logarithm of the number of words. It makes up for the model's liking for short values."""
    known: float
    """1 if an example has this very value in this field."""
    outside: float
    """The share of its words that the examples have, but never in a value."""


WEIGHTS = {
    "taught": Evidence(bias=3.35, model=0.71, tagger=0.41, length=1.45, known=2.9, outside=-1.3),
    "untaught": Evidence(bias=1.8, model=0.68, tagger=0.0, length=1.1, known=0.0, outside=-1.9),
}
"""For a field that the tagger has learnt, and for any other."""


class Weigher:
    def __init__(self, fields: Sequence[SpanField], examples: Sequence[Example]) -> None:
        numbers: dict[Path, int] = {field.keys: number for number, field in enumerate(fields)}
        self._known: set[tuple[int, str]] = set()
        self._outside = {word for example in examples for word in terms(example.text)}
        for example in examples:
            for path, leaf in example.tree.leaves():
                written = example.text[slice(*leaf.place)] if leaf.place else leaf.string or leaf.as_json()
                self._outside.difference_update(terms(written))
                if path in numbers and leaf.string:
                    self._known.add((numbers[path], leaf.string.casefold()))
        self.may_overlap: set[tuple[int, int]] = set()
        """The pairs of fields that share words in some example."""
        lessons, unlearnable = [], set()
        for example in _affordable(examples):
            places = {numbers[path]: leaf.place for path, leaf in example.tree.leaves() if path in numbers}
            runs = _runs({field: place for field, place in places.items() if place}, words(example.text))
            unlearnable |= {field for field, (first, last) in runs.items() if last - first >= LONGEST}
            for (one, a), (other, b) in combinations(runs.items(), 2):
                if a[0] <= b[1] and b[0] <= a[1]:
                    self.may_overlap |= {(one, other), (other, one)}
                    unlearnable.add(one if a[1] - a[0] > b[1] - b[0] else other)
            lessons.append((example.text, runs))
        self._taught = {field for _, runs in lessons for field in runs} - unlearnable
        lessons = [
            (text, {field: runs[field] for field in runs.keys() & self._taught}) for text, runs in lessons
        ]
        self._tagger = Tagger(len(fields), lessons) if self._taught else None

    def tags(self, text: str) -> _Tags:
        return self._tagger.probabilities(text) if self._tagger else None

    def log_odds(self, field: int, findings: Findings, search: SpanSearch, tags: _Tags) -> dict[Run, float]:
        kind, candidates = self.evidence(field, findings, search, tags)
        # Where a model says null, that counts a second time, against the bias that suits one that never does.
        return {
            run: findings.presence + float(np.dot(WEIGHTS[kind], evidence))
            for run, evidence in candidates.items()
        }

    def evidence(
        self, field: int, findings: Findings, search: SpanSearch, tags: _Tags
    ) -> tuple[str, dict[Run, Evidence]]:
        """Which weights apply, and the candidates."""
        scores = {run: score for run, score in findings.runs.items() if score > 2 * _UNSEARCHED}
        own_tags = tags[:, :, field] if tags is not None and field in self._taught else None
        if own_tags is not None:
            for first, more in np.argwhere(own_tags > _WORTH_A_LOOK).tolist():
                scores[first, first + more] = max(scores.get((first, first + more), -math.inf), _UNSEARCHED)
        candidates = {}
        for (first, last), score in scores.items():
            tagged = (
                0.5 if own_tags is None else own_tags[first, last - first] if last - first < LONGEST else 0
            )
            string = search.string((first, last))
            candidates[first, last] = Evidence(
                bias=1.0,
                model=_logit(math.exp(score + findings.presence), least=1e-9),
                tagger=_logit(tagged, least=1e-4),
                length=math.log(last - first + 1),
                known=(field, string.casefold()) in self._known,
                outside=fmean(word in self._outside for word in terms(string)),
            )
        return "untaught" if own_tags is None else "taught", candidates


def _logit(probability: float, least: float) -> float:
    clipped = min(max(probability, least), 0.999)
    return math.log(clipped / (1 - clipped))


def _runs(places: dict[int, Span], spans: list[Span]) -> dict[int, Run]:
    starts, ends = ({span[side]: number for number, span in enumerate(spans)} for side in (0, 1))
    return {field: (starts[a], ends[b]) for field, (a, b) in places.items() if a in starts and b in ends}


def _affordable(examples: Sequence[Example]) -> list[Example]:
    """The tagger pads its texts to one length, so of very many words it learns from the shorter texts."""
    lengths = sorted((len(words(example.text)), number) for number, example in enumerate(examples))
    count = sum(length * rank <= _TRAINING_WORDS for rank, (length, _) in enumerate(lengths, 1))
    return [examples[number] for length, number in islice(lengths, count) if length]
