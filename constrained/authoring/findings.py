"""What `check` reports."""

from typing import Literal, NamedTuple

from constrained.errors import GrammarError


class Finding(NamedTuple):
    severity: Literal["error", "warning"]
    code: str
    error: GrammarError
    """The reason and its place."""
