"""Make a language model's output fit a format, always."""

from importlib import import_module
from typing import TYPE_CHECKING

from constrained.errors import (
    ConstrainedError,
    GrammarError,
    IncompleteOutput,
    LimitError,
    SchemaError,
    ServerError,
    TokenRejected,
)
from constrained.formatter import Formatter, FormatterBuilder
from constrained.formatter.captures.trees import ParseTree
from constrained.limits import Limits
from constrained.masking import apply_bitmask
from constrained.quote import Quote
from constrained.vocabulary import Vocabulary

__all__ = [
    "ConstrainedError",
    "Formatter",
    "FormatterBuilder",
    "GrammarError",
    "IncompleteOutput",
    "LimitError",
    "Limits",
    "ParseTree",
    "Quote",
    "Sampler",
    "SchemaError",
    "ServerError",
    "TokenRejected",
    "Vocabulary",
    "apply_bitmask",
    "ask",
    "ask_async",
    "ask_stream",
    "ask_stream_async",
    "classify",
    "extract",
    "extract_async",
    "extract_stream",
    "extract_stream_async",
    "parse",
]

# A host with a sampler of its own needs none of these, and they would double the time to import.
_LOADED_ON_USE = {
    "Sampler": "sampling",
    "ask": "asking",
    "ask_async": "asking",
    "ask_stream": "asking",
    "ask_stream_async": "asking",
    "classify": "extraction",
    "extract": "extraction",
    "extract_async": "extraction",
    "extract_stream": "extraction",
    "extract_stream_async": "extraction",
    "parse": "authoring.trees",
}

if TYPE_CHECKING:
    from constrained.asking import ask, ask_async, ask_stream, ask_stream_async
    from constrained.authoring.trees import parse
    from constrained.extraction import classify, extract, extract_async, extract_stream, extract_stream_async
    from constrained.sampling import Sampler
else:

    def __getattr__(name: str) -> object:
        if name not in _LOADED_ON_USE:
            raise AttributeError(f"module 'constrained' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"constrained.{_LOADED_ON_USE[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
