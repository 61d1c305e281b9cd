"""Share out the spans of a text among the fields.

An assignment gives each field one of its candidates, or none. Its score is the sum of their log-odds,
less a penalty wherever two overlap. A beam search finds the assignments that matter, and a candidate's
probability is its share of them.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from constrained.extraction.spans.search import Run

_BEAM = 200
_CANDIDATES = 8
_OVERLAP = -7.0
"""Only a model that is very sure of both gives the same words to two fields."""


class Choice(NamedTuple):
    run: Run | None
    probabilities: dict[Run, float]


def choose(
    log_odds: Mapping[int, Mapping[Run, float]],
    least: Mapping[int, float],
    may_overlap: Container[tuple[int, int]],
) -> dict[int, Choice]:
    """For each numbered field the likeliest run that is left, if its probability is at least `least`."""

    def clashes(field: int, run: Run, others: Sequence[tuple[int, Run]]) -> bool:
        return any(
            run[0] <= last and first <= run[1] and (field, other) not in may_overlap
            for other, (first, last) in others
        )

    beam: list[tuple[float, tuple[tuple[int, Run], ...]]] = [(0.0, ())]
    for field in sorted(log_odds, key=lambda field: -max(log_odds[field].values(), default=-math.inf)):
        candidates = heapq.nlargest(_CANDIDATES, log_odds[field].items(), key=lambda pair: pair[1])
        grown = [
            (score + odds + _OVERLAP * clashes(field, run, given), (*given, (field, run)))
            for score, given in beam
            for run, odds in candidates
        ]
        beam = heapq.nlargest(_BEAM, beam + grown, key=lambda pair: pair[0])
    weights = [math.exp(score - beam[0][0]) for score, _ in beam]
    total = sum(weights)
    probabilities: dict[int, dict[Run, float]] = {field: {} for field in log_odds}
    for weight, (_, given) in zip(weights, beam, strict=True):
        for field, run in given:
            probabilities[field][run] = probabilities[field].get(run, 0) + weight / total

    ranked = [(-chance, field, run) for field, runs in probabilities.items() for run, chance in runs.items()]
    chosen: dict[int, Run] = {}
    for negated, field, run in sorted(ranked):
        is_free = -negated > 0.5 or not clashes(field, run, list(chosen.items()))
        if field not in chosen and -negated >= least[field] and is_free:
            chosen[field] = run
    return {field: Choice(chosen.get(field), runs) for field, runs in probabilities.items()}
