"""Describe a format with a `FormatterBuilder`, and follow one output through it with a `Formatter`."""

from constrained.formatter.builder import FormatterBuilder
from constrained.formatter.following.formatter import AcceptTokenResult, Formatter, fill_bitmasks
from constrained.formatter.parts.tools import Reply, ToolCall
from constrained.printer.gbnf import Gbnf

FormatterBase = Formatter
"""Formatron's name for the type of a formatter."""

__all__ = [
    "AcceptTokenResult",
    "Formatter",
    "FormatterBase",
    "FormatterBuilder",
    "Gbnf",
    "Reply",
    "ToolCall",
    "fill_bitmasks",
]
