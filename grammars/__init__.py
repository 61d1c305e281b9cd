"""Ready grammars, by name. docs/built-in-grammars.md describes each."""

from constrained.grammars.catalog import NAMES, path
from constrained.grammars.database import sql_for

__all__ = ["NAMES", "path", "sql_for"]
