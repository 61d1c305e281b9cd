"""The count of steps that turns a combinatorial blow-up into an error."""

from constrained.errors import LimitError
from constrained.grammar.deadline import check_deadline
from constrained.limits import Limits

_STEPS_PER_LOOK = 8


class Budget:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._left = self._look_again_at = limits.schema_work

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < self._look_again_at:
            if self._left < 0:
                raise LimitError("the schema's parts combine in too many ways", limit="schema_work")
            check_deadline()
            self._look_again_at = max(self._left - _STEPS_PER_LOOK, 0)
