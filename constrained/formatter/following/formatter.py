"""A formatter follows one output: an engine's current state, and a log of what was accepted.

States never change, and the log is a linked list that clones share, so `clone` copies pointers.
The rules for how an output ends are here, once for all engines.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from operator import index
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from constrained import _native
from constrained.bitmask import allowed_tokens, allows, as_array, zeros
from constrained.engines.native import budgeted
from constrained.engines.state import State
from constrained.errors import GrammarError, IncompleteOutput, TokenRejected
from constrained.formatter.captures.parser import Output
from constrained.formatter.captures.reader import CaptureReader
from constrained.formatter.captures.trees import ParseTree
from constrained.formatter.following.history import (
    CHECKPOINT_INTERVAL,
    Checkpoint,
    Log,
    steps_since,
    with_checkpoint,
)
from constrained.formatter.following.messages import rejection, situation
from constrained.grammar.nodes import Node
from constrained.masking import apply_bitmask
from constrained.vocabulary import Vocabulary

_Logits = TypeVar("_Logits")


class AcceptTokenResult(IntEnum):
    """Whether the output has ended. The members equal those of `kbnf.AcceptTokenResult`."""

    Ongoing = 0
    """More text may follow."""
    Finished = 1
    """The output is complete, and only end tokens are allowed."""


_ONGOING, _FINISHED = AcceptTokenResult  # A global is quicker to look up than a member.


@dataclass(slots=True)
class CompiledFormat:
    """What a formatter and its clones share."""

    grammar: Node
    vocabulary: Vocabulary
    start: State
    eager: bool
    reader: CaptureReader


class Formatter:
    """Says which tokens may come next in one output. `FormatterBuilder.build` makes it."""

    __slots__ = ("__weakref__", "_captures", "_checkpoints", "_format", "_length", "_log", "_state")

    def __init__(self, format: CompiledFormat) -> None:
        self._format = format
        self._state = format.start
        self._log: Log = None
        self._length = 0
        self._checkpoints: tuple[Checkpoint, ...] = ()
        self._captures: dict[str, Any] | Exception | None = None

    def accept_token(self, token_id: int) -> AcceptTokenResult:
        """Add a token to the output, or raise `TokenRejected` and change nothing."""
        token_id = index(token_id)  # The log must not hold a tensor, which could change.
        state = self._state.after_token(token_id)
        if state is None:
            raise rejection(token_id, self._state, self.text, self.vocabulary)
        if self._format.eager and state.can_stop:
            state = state.stopped(eagerly=True)
        self._state = state
        self._log = (token_id, self._log)
        self._length += 1
        return _ONGOING if self._length % CHECKPOINT_INTERVAL and state.can_continue else self._take_stock()

    def accept_bytes(self, _bytes: bytes) -> AcceptTokenResult:
        """Add bytes to the output, or raise `TokenRejected` and change nothing."""
        if not isinstance(_bytes, bytes | bytearray | memoryview):
            raise TypeError(f"accept_bytes takes bytes, not {type(_bytes).__name__}")
        data, before = bytes(_bytes), self._state
        state = before.after_bytes(data) if data else before
        if state is None:
            raise rejection(data, before, self.text, self.vocabulary)
        if data and self._format.eager and state.can_stop:
            state = state.stopped(eagerly=True)
        self._state = state
        self._log = (data, self._log)
        self._length += 1
        return self._take_stock()

    def fill_bitmask(self, row: NDArray[np.int32]) -> None:
        """Write the allowed tokens to an int32 row: token `t` is bit `t % 32` of word `t // 32`."""
        if not self._state.fill_bitmask(row):
            self._require_completed()

    def check_draft(self, tokens: Iterable[int], bitmask: NDArray[np.int32] | None = None) -> int:
        """How many of a draft's tokens are allowed, one after another. The formatter does not change.

        A `bitmask` of `len(tokens) + 1` rows gets, in row `i`, the mask after `i` tokens of the draft.
        The rows past the one that refuses a token allow everything.
        """
        # `tolist` copies a tensor from a GPU in one transfer.
        draft = list(map(index, tokens.tolist() if hasattr(tokens, "tolist") else tokens))
        trial = self.clone()
        if bitmask is None:
            for count, token in enumerate(draft):
                try:
                    trial.accept_token(token)
                except TokenRejected:
                    return count
            return len(draft)
        rows, needed = as_array(bitmask), len(draft) + 1
        if rows.ndim != 2 or len(rows) < needed:
            raise ValueError(
                f"a draft of {len(draft)} tokens needs a bitmask of {needed} rows, "
                f"not one of shape {rows.shape}"
            )
        count = 0
        trial.fill_bitmask(row := rows[0])
        for token in draft:
            # To test the bit is cheaper than to build the message of a rejection.
            if not allows(row, token):
                break
            trial.accept_token(token)
            count += 1
            trial.fill_bitmask(row := rows[count])
        rows[count + 1 : needed] = -1
        return count

    def mask_logits(self, logits: _Logits) -> _Logits:
        """Set the logits of forbidden tokens to minus infinity, in place, and return the logits."""
        shape, vocabulary = getattr(logits, "shape", ()), self._format.vocabulary
        if shape and shape[-1] < vocabulary.size and not vocabulary._fits(shape[-1]):
            raise ValueError(
                f"the logits are {shape[-1]} wide, too few for a vocabulary of {vocabulary.size}"
            )
        apply_bitmask(logits, self._bitmask())
        return logits

    def compute_allowed_tokens(self) -> None:
        """Does nothing, since masks always reflect the current state. Formatron programs call it."""

    def get_allowed_tokens_since_last_computation(self) -> list[int]:
        """The ids of the tokens that are allowed now, ascending."""
        return allowed_tokens(self._bitmask())

    def forced_bytes(self) -> bytes:
        """The bytes with which every continuation begins; none where the output may stop."""
        return self._state.forced_bytes()

    def can_stop(self) -> bool:
        """Whether the output so far is a whole sentence of the format."""
        return self._state.can_stop

    def is_completed(self) -> bool:
        """Whether the output is whole and has ended, so that only end tokens are allowed."""
        return not self._state.can_continue

    def finish(self) -> None:
        """End the output without an end token, or raise `IncompleteOutput` if it is not whole."""
        if not self._state.can_stop:
            raise IncompleteOutput(f"the output stops too soon: {self._situation()}", text=self.text)
        self._state, self._log, self._checkpoints = self._state.stopped(), (None, self._log), ()

    def clone(self) -> Formatter:
        """An independent formatter at the same point."""
        twin = Formatter.__new__(Formatter)
        twin._format = self._format
        twin._state = self._state
        twin._log = self._log
        twin._length = self._length
        twin._checkpoints = self._checkpoints
        twin._captures = self._captures
        return twin

    def rollback(self, n: int = 1) -> None:
        """Undo the last `n` calls of `accept_token` and `accept_bytes`, and any `finish` since."""
        if n < 0:
            raise ValueError(f"cannot roll back {n} steps")
        if n > self._length:
            raise ValueError(f"cannot roll back {n} steps: there have been only {self._length}")
        if n == 0:
            return
        length, replay = self._length - n, Formatter(self._format)
        replay._checkpoints = tuple(each for each in self._checkpoints if each[0] <= length)
        if replay._checkpoints:
            replay._length, replay._state, replay._log = replay._checkpoints[-1]
        for step in steps_since(replay._log, self._log):
            if step is None:
                replay.finish()
            elif replay._length == length:
                break
            elif isinstance(step, bytes):
                replay.accept_bytes(step)
            else:
                replay.accept_token(step)
        replay._captures = self._captures if replay.is_completed() else None
        self._move_to(replay)

    def reset(self) -> None:
        """Go back to the beginning, for another output."""
        self._state, self._log, self._captures = self._format.start, None, None
        self._length, self._checkpoints = 0, ()

    @property
    def captures(self) -> dict[str, Any]:
        """The values of the named parts; empty until the output is completed.

        The values are made once, at the first read. An error from a validator, a callable schema or
        a custom extractor is raised at every read, with the text in a note.
        """
        if self._state.can_continue:
            return {}
        if self._captures is None:
            try:
                self._captures = self._format.reader.read(self._output())
            except Exception as error:
                self._captures = error
        if isinstance(self._captures, Exception):
            raise self._captures
        return self._captures

    def parse_tree(self) -> ParseTree:
        """The rules and literals of the output, with offsets into `text`. The output must be whole."""
        if not self._state.can_stop:
            raise IncompleteOutput(f"the output has no parse tree yet: {self._situation()}", text=self.text)
        return self._format.reader.trees.tree(self._output())

    @property
    def text(self) -> str:
        """The output so far, without special tokens or a last character that is not yet whole."""
        return self._output().text()

    @property
    def budget_forced(self) -> bool:
        """Whether `max_tokens` has kept a token from the model, so that the output may be cut short."""
        return isinstance(self._state, _native.State) and self._state.was_forced

    @property
    def vocabulary(self) -> Vocabulary:
        """The vocabulary that the formatter was built for."""
        return self._format.vocabulary

    @property
    def grammar_str(self) -> str:
        """The format as KBNF. Raises `GrammarError` where KBNF cannot express it."""
        from constrained.printer.kbnf import to_kbnf

        return to_kbnf(self._format.grammar)

    def __copy__(self) -> Formatter:
        return self.clone()

    def __deepcopy__(self, memo: object) -> Formatter:
        return self.clone()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Formatter does not pickle; pickle its builder and vocabulary, and build it again")

    def __repr__(self) -> str:
        return f"<Formatter: {self._situation()}>"

    def _take_stock(self) -> AcceptTokenResult:
        """Bring the checkpoints up to date after a step, and say whether the output has ended."""
        if not self._state.can_continue:
            self._checkpoints = ()  # A finished output holds nothing in the engine.
            return _FINISHED
        if self._length % CHECKPOINT_INTERVAL == 0:
            self._checkpoints = with_checkpoint(self._checkpoints, (self._length, self._state, self._log))
        return _ONGOING

    def _move_to(self, clone: Formatter) -> None:
        """Take on the output of one of this formatter's clones."""
        if clone._log is not self._log or clone._state is not self._state:
            self._state, self._log, self._captures = clone._state, clone._log, clone._captures
            self._length, self._checkpoints = clone._length, clone._checkpoints

    def _with_budget(self, max_tokens: int) -> Formatter:
        """A formatter at the start of the same format, under a token budget. Nothing is compiled again."""
        start = self._format.start
        assert isinstance(start, _native.State)
        return Formatter(replace(self._format, start=budgeted(start, max_tokens, self.vocabulary)))

    def _bitmask(self) -> NDArray[np.int32]:
        row = zeros(self.vocabulary.size)
        self.fill_bitmask(row)
        return row

    def _output(self) -> Output:
        tokens, ends = self.vocabulary.tokens, self.vocabulary.eos_token_ids
        steps = [step for step in steps_since(None, self._log) if step is not None]
        return Output(
            [
                step if isinstance(step, bytes) else tokens.get(step, step)
                for step in steps
                if isinstance(step, bytes) or step not in ends
            ]
        )

    def _require_completed(self) -> None:
        """An empty mask is right only at the end of a format, in a vocabulary without end tokens."""
        if self._state.can_continue:
            raise GrammarError(f"the vocabulary has no token to go on with: {self._situation()}")

    def _situation(self) -> str:
        return situation(self._state, self.text)


def fill_bitmasks(formatters: Sequence[Formatter | None], bitmask: NDArray[np.int32]) -> None:
    """Fill one row of an int32 matrix for each formatter; None allows every token.

    On the native engine this is one call, which releases the GIL.
    """
    states = [formatter and formatter._state for formatter in formatters]
    native = [state if isinstance(state, _native.State) else None for state in states]
    empty_rows = _native.fill_bitmasks(native, bitmask)
    for row, formatter in enumerate(formatters):
        if formatter is None:
            continue
        if native[row] is None:
            formatter.fill_bitmask(bitmask[row])
        elif row in empty_rows:
            formatter._require_completed()
