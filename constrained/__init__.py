"""Make a language model's output fit a format, always."""

from constrained.errors import (
    ConstrainedError,
    GrammarError,
    IncompleteOutput,
    LimitError,
    SchemaError,
    TokenRejected,
)
from constrained.extraction import classify, extract, extract_stream
from constrained.formatter import Formatter, FormatterBuilder
from constrained.limits import Limits
from constrained.masking import apply_bitmask
from constrained.quote import Quote
from constrained.sampling import Sampler
from constrained.vocabulary import Vocabulary

__all__ = [
    "ConstrainedError",
    "Formatter",
    "FormatterBuilder",
    "GrammarError",
    "IncompleteOutput",
    "LimitError",
    "Limits",
    "Quote",
    "Sampler",
    "SchemaError",
    "TokenRejected",
    "Vocabulary",
    "apply_bitmask",
    "classify",
    "extract",
    "extract_stream",
]
