"""What a stage works on: the tokens that can still be drawn, for some rows.

A stage is array code over this interface, and so is written once. On the CPU the rows come one at a
time and shrink as tokens are removed (cpu.py); on other devices a whole batch comes at its full width
(device.py). The guarantees are kept here rather than by each stage: no change brings a token back,
and none removes a row's last token.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from constrained.sampling.history import HistoryCache, StepHistory
from constrained.vocabulary import Vocabulary

Array: TypeAlias = Any
"""A NumPy array or a torch tensor."""

Amounts: TypeAlias = tuple[NDArray[np.int64], NDArray[Any]]
"""Distinct token ids, and a number for each."""

NAN_LOGITS = "the logits hold NaN"
NO_LIVE_TOKEN = "no token is left to draw"
NAN_FROM_STAGE = "a stage made the logits NaN"


class RowFailure(Exception):
    """One of the rows of some candidates cannot be drawn from."""

    def __init__(self, reason: str, position: int = 0) -> None:
        self.reason = reason
        self.position = position


@dataclass
class Row:
    """What a stage may know of one output. It is all on the host."""

    history: NDArray[np.int64]
    """The tokens so far, the prompt's included."""
    prompt_length: int
    """How many tokens of the history are the prompt."""
    vocabulary: Vocabulary | None
    """The one that `sample` was given, or else the formatter's; None without either."""
    end_tokens: tuple[int, ...]
    """The vocabulary's end tokens, and the sampler's stop tokens."""
    memory: dict[str, Any]
    """Where stages keep state from step to step. Write to it only in `Stage.observe`."""

    def _get_history(self) -> NDArray[np.int64]:
        return self._history.whole()

    def _set_history(self, tokens: NDArray[np.int64] | StepHistory) -> None:
        self._history = tokens if isinstance(tokens, StepHistory) else StepHistory(tokens, HistoryCache())


# Making an array of a long list is slow, so that waits until a stage asks for it. The built-in stages read
# `_history`. Inside the class, `dataclass` would take this property for the field's default.
Row.history = property(Row._get_history, Row._set_history)  # type: ignore[assignment]


class Candidates(ABC):
    """The live tokens of some rows. Arrays are `[rows, columns]`, and good until the next change.

    A column whose logit is minus infinity holds no live token. Columns ascend by token id.
    """

    xp: Any
    """The array API namespace of the arrays."""
    rows: Sequence[Row]
    """What is known of the output in each row."""
    width: int
    """The width of the model's logits."""

    @property
    @abstractmethod
    def logits(self) -> Array:
        """Float32; not to be written to."""

    @property
    @abstractmethod
    def ids(self) -> Array:
        """The token of each column."""

    @property
    @abstractmethod
    def peak(self) -> Array:
        """Each row's largest logit, `[rows, 1]`."""

    @property
    @abstractmethod
    def probabilities(self) -> Array:
        """The softmax of the logits."""

    @property
    def alive(self) -> Array:
        """Whether each column holds a live token."""
        return self.logits > -np.inf

    @property
    def count(self) -> Array:
        """How many tokens are alive, as floats, `[rows, 1]`."""
        return self.total(self.xp.astype(self.alive, self.xp.float32))

    @property
    def log_probabilities(self) -> Array:
        """The log-softmax of the logits."""
        return self.logits - self.peak + self.xp.log(self.xp.max(self.probabilities, axis=1, keepdims=True))

    @property
    def entropy(self) -> Array:
        """In nats, `[rows, 1]`."""
        p = self.probabilities
        return -self.total(self.xp.where(p > 0, p * self.log_probabilities, 0.0))

    def total(self, values: Array) -> Array:
        """The sum of each row, `[rows, 1]`."""
        return self.xp.sum(values, axis=1, keepdims=True)

    @abstractmethod
    def rescore(self, logits: Array) -> None:
        """Replace the logits. Minus infinity removes a token; a row that would lose all stays as it was."""

    @abstractmethod
    def adjust(self, find: Callable[[Row], Amounts], change: Callable[[Array, Array], Array]) -> None:
        """Rescore a few tokens: those that `find(row)` names get `change(their logits, their amounts)`."""

    @abstractmethod
    def keep(self, condition: Array) -> None:
        """Remove the tokens that fail a condition. If all of a row's do, its likeliest stays."""

    @abstractmethod
    def keep_top(self, count: int | Array) -> None:
        """Keep the likeliest, ties going to the lowest id. `count` may be `[rows, 1]`."""

    @abstractmethod
    def keep_mass(self, mass: float, keys: Array | None = None) -> None:
        """Going down by key, or else by logit, keep tokens until their probabilities sum to `mass`."""

    @abstractmethod
    def from_host(self, array: NDArray[Any]) -> Array:
        """A NumPy array, moved to where the logits are."""

    @abstractmethod
    def copy(self) -> Self:
        """Independent candidates with the same tokens and logits."""

    # The rest serves the chain and the cluster stage, and is not part of the public interface.

    @abstractmethod
    def _group_sums(self, groups: Array, values: Array, group_count: int) -> Array:
        """The sum of the values in each group, `[rows, group_count]`."""

    @abstractmethod
    def _group_peaks(self, groups: Array, values: Array, group_count: int) -> Array: ...

    @abstractmethod
    def _spread(self) -> Array:
        """The probabilities at the model's width, `[rows, width]`."""

    @abstractmethod
    def _restart(self, logits: Array) -> None:
        """Start over from logits of the model's width."""

    @abstractmethod
    def _draw(self, points: Sequence[float], likeliest_first: bool) -> list[tuple[int, float]]:
        """Each row's token at a point of its cumulative distribution, and that token's probability."""

    @abstractmethod
    def _check(self) -> None:
        """Raise `RowFailure` if a row cannot be drawn from."""
