from abc import ABC, abstractmethod
from typing import ClassVar

from constrained.sampling.candidates import Candidates, Row
from constrained.sampling.settings import CheckedSettings


class Stage(CheckedSettings, ABC):
    """One step of the sampler chain. Rows and clones share it, so its state belongs in `Row.memory`."""

    is_penalty: ClassVar[bool] = False
    """True for penalties and biases, which `Sampler.greedy_clone` keeps."""

    @property
    def chance(self) -> float:
        """The probability of applying; 0 is off."""
        return 1.0

    @abstractmethod
    def apply(self, candidates: Candidates) -> None:
        """Rescore or remove candidates."""

    def observe(self, row: Row, token: int, probability: float) -> None:
        """Learn which token was drawn."""
