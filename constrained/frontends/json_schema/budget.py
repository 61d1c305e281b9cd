"""The count of steps that turns a combinatorial blow-up into an error."""

from constrained.errors import LimitError
from constrained.limits import Limits


class Budget:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._left = limits.schema_work

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < 0:
            raise LimitError("the schema's parts combine in too many ways", limit="schema_work")
