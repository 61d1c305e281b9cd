"""A model's reply with tool calls in it. The calls are read and validated, and never run."""

from constrained.formatter.parts.tools.definitions import definitions_of
from constrained.formatter.parts.tools.reply import Reply, ToolCall

__all__ = ["Reply", "ToolCall", "definitions_of"]
