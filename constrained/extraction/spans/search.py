"""The probability that the model gives to each run of a text's words, as the value of one field.

It is a search of the tree of token sequences that stay within the text, without regard to case. A branch ends
where it becomes unlikely, so a field costs about a dozen tokens however long the text is.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from constrained.extraction.tree import dumps
from constrained.generation.context import Context
from constrained.generation.probabilities import log_softmax, log_sum
from constrained.generation.scheduler import Steps
from constrained.grounding.source import Reading
from constrained.grounding.words import Span, words
from constrained.vocabulary import Vocabulary
from constrained.vocabulary.queries import prefix_tokens, tokens_starting_with

Run = tuple[int, int]
"""The numbers of a first and a last word."""
_Cursors = tuple[tuple[int, int], ...]
"""Each way in which some tokens match the text: the first word's number, and the offset that they reach."""
_Floats = NDArray[np.float32]

_UNLIKELY = -5.0
_UNLIKELY_PER_TOKEN = -0.25
"""The model's first choice is followed further, since a long value is less likely just for being long."""
_LONGEST = 48
_OWN_TOKENS = 8
"""So many tokens are enough to judge a value that is not in the text."""
_AT_A_LOSS = math.log(0.01)


class OwnValue(NamedTuple):
    """The model's first choice, where that is not a run of the text's words."""

    spelling: bytes
    """As it stands between JSON's quotation marks."""
    log_probability: float
    is_whole: bool


class Mention(NamedTuple):
    place: Span
    reading: Reading
    share: float = 1.0
    """Of the model's probability for all that the place may mean, as 03/04/2024 may mean two dates."""


@dataclass
class Findings:
    presence: float = 0.0
    """The log-probability of a string with something in it, as against null or an empty one."""
    runs: dict[Run, float] = field(default_factory=dict)
    """Log-probabilities, given that the value is a string."""
    own: OwnValue | None = None
    mentions: dict[Run, Mention] = field(default_factory=dict)
    """For a number or a date: what each of the runs means."""


class _Branch(NamedTuple):
    cursors: _Cursors
    log_probability: float
    depth: int
    greedy: bytes | None
    """The bytes so far, if each token was the likeliest."""


class _Continuations(NamedTuple):
    tokens: NDArray[np.intp]
    cursors: dict[int, _Cursors]
    """For each of the tokens."""
    endings: list[tuple[Run, list[int]]]
    """The runs that one more token can finish and close, with those tokens."""


class _TokenIndex:
    """Tokens by their bytes in lower case."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.spelling: dict[bytes, list[int]] = {}
        self.closing: dict[bytes, list[int]] = {}
        """Those that hold a quotation mark, by what comes before it."""
        for token, data in vocabulary.tokens.items():
            self.spelling.setdefault(data.lower(), []).append(token)
            if _closes(data):
                self.closing.setdefault(data.lower().partition(b'"')[0], []).append(token)


_indexes: WeakKeyDictionary[Vocabulary, _TokenIndex] = WeakKeyDictionary()
_LONGEST_TOKEN = 24


class SpanSearch:
    """One text, to be searched for many fields."""

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        if vocabulary not in _indexes:
            _indexes[vocabulary] = _TokenIndex(vocabulary)
        self._index = _indexes[vocabulary]
        self._text, self._words = text, words(text)
        data, starts = bytearray(), []
        self._word_ending_at: dict[int, int] = {}
        for number, (start, end) in enumerate(self._words):
            data += b" " * (number > 0 and self._words[number - 1][1] < start)
            starts.append((number, len(data)))
            data += dumps(text[start:end])[1:-1].encode().lower()
            self._word_ending_at[len(data)] = number
        self._data, self._starts = bytes(data), tuple(starts)
        self._known: dict[tuple[_Cursors, bytes], _Continuations] = {}

    def place(self, run: Run) -> Span:
        return self._words[run[0]][0], self._words[run[1]][1]

    def run_at(self, place: Span) -> Run:
        """The words that a place touches."""
        first = bisect_right(self._words, place[0], key=lambda word: word[1])
        return first, bisect_left(self._words, place[1], key=lambda word: word[0]) - 1

    def string(self, run: Run) -> str:
        """With single spaces."""
        return " ".join(self._text[slice(*self.place(run))].split())

    def search(self, after_key: Context, opening: int, may_leave: bool) -> Steps[Findings | None]:
        """None if the model has no idea of a string here.

        `opening` is the token that ends with the value's first quotation mark. With `may_leave`, the
        model's first choice is followed out of the text.
        """
        _, logits = yield [after_key]
        following, lead = log_softmax(logits)[0], self._vocabulary.tokens[opening]
        openings = tokens_starting_with(self._vocabulary, lead)
        is_string, is_null = log_sum(following[openings]), log_sum(following[self._nulls(lead)])
        is_empty = log_sum(following[tokens_starting_with(self._vocabulary, lead + b'"')])
        if not math.isfinite(is_string):
            return None
        # Only a string is in question, so the opening tokens share all the probability.
        given = np.full_like(following, -np.inf)
        given[openings] = following[openings] - is_string
        findings = Findings()
        root = _Branch(self._starts, 0.0, 0, b"")
        branches = self._grow(root, given, findings, may_leave, lead)
        is_first_choice = given.argmax() == opening
        bare = after_key.extended([opening])
        reading = {bare: _Branch(self._starts, float(given[opening]), 0, b"" if is_first_choice else None)}
        reading |= {after_key.extended([token]): each for token, each in branches.items() if token != opening}
        wanted, is_at_a_loss = list(reading), False
        while reading:
            finished, logits = yield wanted
            wanted = []
            for context, following in zip(finished, log_softmax(logits), strict=True):
                branch = reading.pop(context)
                if context is bare:
                    best = int(following.argmax())
                    is_at_a_loss = best not in self._vocabulary.tokens or not following[best] > _AT_A_LOSS
                    closed = is_string + branch.log_probability + log_sum(following[self._index.closing[b""]])
                    is_empty = float(np.logaddexp(is_empty, closed))
                for token, child in self._grow(branch, following, findings, may_leave).items():
                    wanted.append(context.extended([token]))
                    reading[wanted[-1]] = child
        is_filled = math.log(max(1e-9, 1 - math.exp(is_empty - is_string)))
        findings.presence = is_string + is_filled - float(np.logaddexp(is_string, is_null))
        return None if is_at_a_loss else findings

    def _grow(
        self, branch: _Branch, following: _Floats, findings: Findings, may_leave: bool, lead: bytes = b""
    ) -> dict[int, _Branch]:
        """Record the runs that end here, and return the branches that go on."""
        continuations, so_far = self._continuations(branch.cursors, lead), branch.log_probability
        for run, tokens in continuations.endings:
            total = so_far + log_sum(following[tokens])
            findings.runs[run] = float(np.logaddexp(findings.runs.get(run, -np.inf), total))
        likely = continuations.tokens[following[continuations.tokens] + so_far >= _UNLIKELY].tolist()
        depth = branch.depth + 1
        children = {
            token: _Branch(continuations.cursors[token], so_far + float(following[token]), depth, None)
            for token in (likely if depth < _LONGEST else ())
        }
        if branch.greedy is None:
            return children
        best = int(following.argmax())
        data = self._vocabulary.tokens.get(best, b"")[len(lead) :]
        total, cursors = so_far + float(following[best]), continuations.cursors.get(best, ())
        if _closes(data) and not branch.greedy.endswith(b"\\"):
            spelling = branch.greedy + data.partition(b'"')[0]
            if spelling and not any(best in tokens for _, tokens in continuations.endings):
                findings.own = OwnValue(
                    spelling, so_far + log_sum(following[self._closers(data, best)]), True
                )
        elif data and (may_leave or (cursors and total >= _UNLIKELY + _UNLIKELY_PER_TOKEN * depth)):
            if depth < (_LONGEST if cursors else _OWN_TOKENS):
                children[best] = _Branch(cursors, total, depth, branch.greedy + data)
            else:
                findings.own = OwnValue(branch.greedy + data, total, False)
        return children

    def _closers(self, data: bytes, token: int) -> list[int]:
        return list({token, *self._index.closing.get(data.lower().partition(b'"')[0], ())})

    def _nulls(self, lead: bytes) -> Sequence[int]:
        """The tokens with which null begins. A lone space, which may begin a number, is a last resort."""
        before = lead.removesuffix(b'"')
        starts = list(prefix_tokens(self._vocabulary, before + b"null"))
        return [token for token, length in starts if length > len(before)] or [token for token, _ in starts]

    def _continuations(self, cursors: _Cursors, lead: bytes) -> _Continuations:
        """The tokens that go on within the text. Each begins with `lead`, which is not part of the text."""
        if (known := self._known.get((cursors, lead))) is not None:
            return known
        onward: dict[int, list[tuple[int, int]]] = {}
        endings = []
        for first, offset in cursors:
            for end in range(offset, min(offset + _LONGEST_TOKEN, len(self._data)) + 1):
                piece = self._data[offset:end]
                for token in self._index.spelling.get(lead + piece, ()) if piece else ():
                    onward.setdefault(token, []).append((first, end))
                last = self._word_ending_at.get(end, -1)
                if last >= first and not lead and piece in self._index.closing:
                    endings.append(((first, last), self._index.closing[piece]))
        tokens = np.array(list(onward), dtype=np.intp)
        known = _Continuations(tokens, {token: tuple(each) for token, each in onward.items()}, endings)
        return self._known.setdefault((cursors, lead), known)


def _closes(data: bytes) -> bool:
    before, mark, _ = data.partition(b'"')
    return bool(mark) and not before.endswith(b"\\")
