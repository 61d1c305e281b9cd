from abc import ABC, abstractmethod
from typing import ClassVar

from constrained.sampling.candidates import Candidates, Row
from constrained.sampling.settings import Settings


class Stage(Settings, ABC):
    """One link of the chain. Rows and clones share it, so whatever changes belongs in `Row.memory`."""

    is_penalty: ClassVar[bool] = False
    """Whether it is a penalty or a bias, which `Sampler.greedy_clone` keeps."""

    @property
    def chance(self) -> float:
        """How likely the stage is to apply at a step; 0 is off."""
        return 1.0

    @abstractmethod
    def apply(self, candidates: Candidates) -> None:
        """Rescore or remove some of the candidates."""

    def observe(self, row: Row, token: int, probability: float) -> None:
        """Learn which token was drawn."""
