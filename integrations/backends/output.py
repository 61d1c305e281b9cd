"""One request's output, as a server's scheduler follows it.

An exception on the scheduler's thread would end every request, so a mask that fails allows only an end token,
and `accept` then refuses that token. Both servers answer a refused token with an error for its request alone.
"""

import logging
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from constrained.bitmask import allows, set_allowed, zeros
from constrained.errors import GrammarError, LimitError, TokenRejected
from constrained.formatter import Formatter

_logger = logging.getLogger(__name__)


class ServedOutput:
    """`stop_tokens` are those at which the server ends the request. They may follow only a whole output."""

    def __init__(self, start: Formatter, stop_tokens: Iterable[int] = ()) -> None:
        vocabulary = start.vocabulary
        self._start = start
        self._formatter = start.clone()
        self._ends = vocabulary.eos_token_ids
        self._other_stops = {token for token in stop_tokens if 0 <= token < vocabulary.size} - {*self._ends}
        self._length = 0
        self._length_at_end: int | None = None
        """Up to and including the stop token. The formatter sees neither it nor any later token."""
        self._failures: dict[int, Exception] = {}
        """Why the mask at a length failed. A rollback keeps it, since the draft may yet be accepted."""
        self._limit: int | None = None

    @property
    def is_over(self) -> bool:
        return self._length_at_end is not None

    @property
    def was_closed(self) -> bool:
        """Whether the output is whole, and the budget has kept a token from the model."""
        ended = self._formatter.clone()
        if self._limit is None or not (self.is_over or ended.can_stop()):
            return False
        if ended.can_stop():
            ended.finish()
        return ended.budget_forced

    def limit_to(self, tokens: int) -> None:
        """Make the output whole within so many tokens. Once it has begun, this changes nothing.

        One token is kept for the stop token, unless the format needs them all. If they are too few,
        this raises `LimitError`, and the output has no budget.
        """
        if self._length or tokens == self._limit:
            return
        self._formatter, self._limit = self._start.clone(), None
        try:
            self._formatter = self._start._with_budget(max(tokens - 1, 0))
        except LimitError:
            self._formatter = self._start._with_budget(max(tokens, 0))
        self._limit = tokens

    def prepare(self) -> None:
        """Compute the first mask, which is often the costliest, so that the scheduler finds it cached."""
        self._formatter.fill_bitmask(zeros(self._formatter.vocabulary.size))

    def fill(self, row: NDArray[np.int32]) -> None:
        """Write the allowed tokens to a row of a bitmask. This never raises."""
        if not self.is_over:
            try:
                self._fill(row)
                return
            except Exception as error:
                _logger.exception("a request's format has failed")
                self._failures[self._length] = error
        row[:] = 0
        set_allowed(row, self._ends[0], True)

    def accept(self, tokens: Sequence[int]) -> None:
        """Take all the tokens, or raise `ValueError` and take none. Any after a stop token are ignored."""
        before = self._length
        try:
            for token in tokens:
                self._take(token)
        except Exception as error:
            self.rollback(self._length - before)
            if isinstance(error, ValueError):
                raise
            raise ValueError(f"the format has failed: {error!r}") from error

    def count_allowed(self, draft: Sequence[int]) -> int:
        """How many tokens of a draft could be taken, up to and including a stop token."""
        trial = object.__new__(ServedOutput)
        vars(trial).update(vars(self), _formatter=self._formatter.clone())
        for count, token in enumerate(draft):
            if trial.is_over:
                return count
            try:
                trial.accept([token])
            except ValueError:
                return count
        return len(draft)

    def rollback(self, count: int) -> None:
        length = self._length - count
        seen = self._length if self._length_at_end is None else self._length_at_end - 1
        self._formatter.rollback(max(seen - length, 0))
        if length <= seen:
            self._length_at_end = None
        self._length = length

    def reset(self) -> None:
        self.rollback(self._length)
        self._failures.clear()

    def _fill(self, row: NDArray[np.int32]) -> None:
        self._formatter.fill_bitmask(row)
        has_removed = False
        for token in self._other_stops:
            was_allowed, is_allowed = allows(row, token), self._is_whole_at(token)
            if was_allowed != is_allowed:
                set_allowed(row, token, is_allowed)
                has_removed |= was_allowed
        if has_removed and not row.any():
            raise GrammarError(f"the format needs one of the request's stop tokens: {self._formatter!r}")

    def _take(self, token: int) -> None:
        if token == self._ends[0] and self._length in self._failures:
            raise self._failures[self._length]
        if self.is_over:
            pass
        elif token in self._ends or token in self._other_stops:
            if not self._is_whole_at(token):
                raise TokenRejected(f"stop token {token} comes too soon, after {self._length} tokens")
            self._length_at_end = self._length + 1
        elif self._is_next(token):
            self._formatter.accept_token(token)
        else:
            raise TokenRejected(f"the format does not allow token {token} after {self._length} tokens")
        self._length += 1

    def _is_next(self, token: int) -> bool:
        """Wrong drafts are common, and the formatter's own error takes time in the length of the output."""
        return self._formatter._state.after_token(token) is not None

    def _is_whole_at(self, stop: int) -> bool:
        """A stop token is left out of the text, but a format may end with a special one, as `<|call|>`."""
        formatter = self._formatter
        if formatter.can_stop():
            return True
        if stop in formatter.vocabulary.tokens or not self._is_next(stop):
            return False
        after = formatter.clone()
        after.accept_token(stop)
        return after.can_stop()
