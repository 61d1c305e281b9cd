"""Make confidences mean what they say, on the user's own examples.

Each example is read as if it were a new text, with only the others to learn from. Platt scaling then fits a
line in log-odds to which of its values came out right. A prior keeps the line near the identity, since there
are few examples, and its slope positive, so that the order of the confidences stays.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from constrained.errors import ConstrainedError, ServerError
from constrained.extraction.answering import in_order
from constrained.extraction.examples import Examples
from constrained.extraction.reader import Reader
from constrained.extraction.tree import Value, keys_of
from constrained.grounding.source import Source, reading_of

_LEAST_EXAMPLES = 3
_MOST_EXAMPLES = 16
_FOLDS = 4
_PRIOR = np.diag([8.0, 1.0])
"""The precision of the slope and of the intercept."""
_LEAST_SLOPE = 0.1
_ROUNDS = 100


@dataclass(frozen=True)
class Calibration:
    slope: float = 1.0
    intercept: float = 0.0

    def apply(self, root: Value) -> None:
        if self != Calibration():
            for _, leaf in _stated(root):
                leaf.confidence = 1 / (1 + math.exp(-self.slope * _logit(leaf.confidence) - self.intercept))


def calibration_for(reader: Reader, batch_size: int) -> Calibration:
    examples = reader.brief.examples.all
    if len(examples) < _LEAST_EXAMPLES:
        return Calibration()
    tried = examples[:: math.ceil(len(examples) / _MOST_EXAMPLES)]
    outcomes = []
    for fold in filter(None, (tried[start::_FOLDS] for start in range(_FOLDS))):
        others = Examples([example for example in examples if example not in fold])
        held_out = Reader(replace(reader.brief, examples=others), reader.responder)
        work = (held_out.read(Source(example.text), number) for number, example in enumerate(fold))
        for example, job in zip(
            fold, in_order(reader.responder, work, reader.texts_at_once(batch_size)), strict=True
        ):
            try:
                found = job.result()
            except ServerError:
                raise
            except (
                ConstrainedError,
                ValueError,
            ):  # An example that gives no answer says nothing of confidence.
                continue
            truth = {fact for fact, _ in _stated(example.tree)}
            outcomes += [(leaf.confidence, fact in truth) for fact, leaf in _stated(found)]
    return fitted(outcomes)


def fitted(outcomes: list[tuple[float, bool]]) -> Calibration:
    """For confidences, each with whether its value was right."""
    if not outcomes:
        return Calibration()
    features = np.array([(_logit(confidence), 1) for confidence, _ in outcomes])
    are_right = np.array([is_right for _, is_right in outcomes])
    # A bound on the Hessian in place of Newton's own, with which every step is an improvement.
    curvature = features.T @ features / 4 + _PRIOR
    line = identity = np.array([1.0, 0.0])
    for _ in range(_ROUNDS):
        errors = 1 / (1 + np.exp(-features @ line)) - are_right
        line = line - np.linalg.solve(curvature, features.T @ errors + _PRIOR @ (line - identity))
    return Calibration(max(float(line[0]), _LEAST_SLOPE), float(line[1]))


def _stated(root: Value) -> Iterator[tuple[tuple[object, ...], Value]]:
    """The scalars other than null, each with what it states. Case and a list's order make no difference."""
    for path, leaf in root.leaves():
        if isinstance(leaf.content, str) and not leaf.is_null:
            meaning = reading_of("number", leaf.content) if leaf.is_number else leaf.content.casefold()
            yield (keys_of(path), meaning), leaf


def _logit(probability: float) -> float:
    clipped = min(max(probability, 1e-6), 1 - 1e-6)
    return math.log(clipped / (1 - clipped))
