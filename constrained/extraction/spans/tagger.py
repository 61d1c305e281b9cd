"""A small model, trained on the user's examples alone, of which words of a text hold which field.

It is a semi-Markov conditional random field (Sarawagi and Cohen, 2004). A text is cut into spans that
belong to fields, and single words that belong to none. A span's score is a sum of weights for its first,
inner and last words and for its neighbours. It learns what a language model picks up only slowly from a
prompt: where this user's values begin and end, and which words announce them.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from constrained.grounding.words import words

_Floats = NDArray[np.float64]

_FIRST, _INSIDE, _LAST = range(3)
_FEATURES_OF_A_ROLE = 12
LONGEST = 12
"""The most words of a span."""
_ROUNDS = 40
_STEP = 0.5
_PENALTY = 0.2


class Tagger:
    def __init__(self, fields: int, examples: Sequence[tuple[str, Mapping[int, tuple[int, int]]]]) -> None:
        """Each example is a text, with the first and last word of each field that it has, all by number."""
        self._counts = Counter(
            word for text, _ in examples for word in {each.lower() for each in _split(text)}
        )
        self._numbers: dict[tuple[object, ...], int] = {}
        features = self._features([text for text, _ in examples], is_training=True)
        lengths = np.array([len(words(text)) for text, _ in examples])
        truth = np.zeros((*features.shape[:2], LONGEST, fields))
        for row, (_, runs) in enumerate(examples):
            for field, (first, last) in runs.items():
                truth[row, first, last - first, field] = 1
        # The last column is shared by all fields. The last row stays zero, for features never seen.
        self._weights = np.zeros((len(self._numbers) + 1, fields + 1))
        squares = np.full_like(self._weights, 1e-3)
        for _ in range(_ROUNDS):  # AdaGrad
            error = _marginals(self._scores(features), lengths) - truth
            gradient = self._gradient(features, error) + _PENALTY * self._weights
            squares += gradient**2
            self._weights -= _STEP * gradient / np.sqrt(squares)

    def probabilities(self, text: str) -> _Floats:
        """`[first word, further words, field]`: the probability that a span is a value of a field."""
        features = self._features([text], is_training=False)
        marginals: _Floats = _marginals(self._scores(features), np.array([features.shape[1]]))[0]
        return marginals

    def _features(self, texts: list[str], *, is_training: bool) -> NDArray[np.intp]:
        """`[text, word, role, feature]`: rows of the weights."""
        split = [_split(text) for text in texts]
        numbers = np.full((len(texts), max(map(len, split)), 3, _FEATURES_OF_A_ROLE), -1)
        for row, text in enumerate(split):
            # A word of one example alone stands for the words that no example has.
            described = [_described(word, self._counts[word.lower()] <= is_training) for word in text]
            for place, role, features in _roles(described):
                for slot, feature in enumerate(features):
                    key = (role, slot, feature)
                    if is_training:
                        self._numbers.setdefault(key, len(self._numbers))
                    numbers[row, place, role, slot] = self._numbers.get(key, -1)
        return numbers

    def _scores(self, features: NDArray[np.intp]) -> _Floats:
        """`[text, first word, further words, field]`."""
        weights = self._weights[:, :-1] + self._weights[:, -1:]
        by_role = np.pad(weights[features].sum(axis=3), ((0, 0), (0, LONGEST - 1), (0, 0), (0, 0)))
        onward = np.stack([by_role[:, more : more + features.shape[1]] for more in range(LONGEST)], axis=2)
        scores: _Floats = onward[:, :, :1, _FIRST] + onward[..., _INSIDE, :].cumsum(axis=2)
        scores += onward[..., _LAST, :]
        return scores

    def _gradient(self, features: NDArray[np.intp], error: _Floats) -> _Floats:
        count = features.shape[1]
        by_role = np.zeros((len(features), count + LONGEST, 3, error.shape[-1]))
        by_role[:, :count, _FIRST] = error.sum(axis=2)
        for more in range(LONGEST):
            by_role[:, more : more + count, _INSIDE] += error[:, :, more:].sum(axis=2)
            by_role[:, more : more + count, _LAST] += error[:, :, more]
        is_used = features >= 0
        errors = by_role[np.nonzero(is_used)[:3]]
        columns = [np.bincount(features[is_used], column, len(self._weights)) for column in errors.T]
        return np.stack([*columns, sum(columns)], axis=1)


def _split(text: str) -> list[str]:
    return [text[start:end] for start, end in words(text)]


def _described(word: str, is_rare: bool) -> tuple[str, str, str]:
    """The word, its stem, and its shape, such as "Aa" for "Oslo"."""
    kinds = "".join("A" if c.isupper() else "a" if c.isalpha() else "0" if c.isdigit() else "." for c in word)
    shape = re.sub(r"(\D)\1+", r"\1", kinds)[:4]
    return word.lower(), word.lower()[:4], shape + "?" * is_rare


def _roles(text: list[tuple[str, str, str]]) -> Iterator[tuple[int, int, list[object]]]:
    """The features of each word, as the first, an inner and the last word of a span."""
    edge = [("", "", "")] * 2
    padded = edge + text + edge
    for place, word in enumerate(text):
        earlier, before, _, after, later = padded[place : place + 5]
        shape = word[2].rstrip("?")
        yield place, _FIRST, [None, *word, *before, earlier[0], (earlier[0], before[0]), (before[2], word[2])]
        yield place, _INSIDE, [None, *word, shape, word[0][-2:]]
        yield place, _LAST, [*word, *after, later[0], (word[2], after[2])]


def _marginals(scores: _Floats, lengths: NDArray[np.intp]) -> _Floats:
    """The forward-backward algorithm. A word outside every span scores zero."""
    texts, count = scores.shape[:2]
    ends = np.arange(count)[:, None] + np.arange(1, LONGEST + 1)
    scores = np.where((ends <= lengths[:, None, None])[..., None], scores, -np.inf)
    with np.errstate(divide="ignore"):
        spans = np.log(np.exp(scores).sum(axis=3))
    spans[:, :, 0] = np.logaddexp(spans[:, :, 0], 0)
    forward, backward = np.full((texts, count + LONGEST), -np.inf), np.zeros((texts, count + LONGEST))
    forward[:, 0] = 0
    for first in range(count):
        reached = forward[:, first + 1 : first + 1 + LONGEST]
        np.logaddexp(reached, forward[:, first, None] + spans[:, first], out=reached)
    for first in reversed(range(count)):
        backward[:, first] = np.logaddexp.reduce(spans[:, first] + backward[:, ends[first]], axis=1)
    around = forward[:, :count, None] + backward[:, ends] - backward[:, :1, None]
    marginals: _Floats = np.exp(scores + around[..., None])
    return marginals
