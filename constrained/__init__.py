"""Make a language model's output fit a format, always."""

from constrained.errors import (
    ConstrainedError,
    GrammarError,
    IncompleteOutput,
    LimitError,
    SchemaError,
    TokenRejected,
)
from constrained.formatter import Formatter, FormatterBuilder
from constrained.limits import Limits
from constrained.vocabulary import Vocabulary

__all__ = [
    "ConstrainedError",
    "Formatter",
    "FormatterBuilder",
    "GrammarError",
    "IncompleteOutput",
    "LimitError",
    "Limits",
    "SchemaError",
    "TokenRejected",
    "Vocabulary",
]
