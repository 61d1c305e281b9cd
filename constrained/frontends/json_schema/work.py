"""Counts the steps of compiling a schema against `Limits.schema_work`, to stop a combinatorial blow-up."""

from constrained.errors import LimitError
from constrained.grammar.deadline import check_deadline
from constrained.limits import Limits

_STEPS_PER_CHECK = 8


class WorkCounter:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._left = self._next_check = limits.schema_work

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < self._next_check:
            if self._left < 0:
                raise LimitError("the schema's parts combine in too many ways", limit="schema_work")
            check_deadline()
            self._next_check = max(self._left - _STEPS_PER_CHECK, 0)
