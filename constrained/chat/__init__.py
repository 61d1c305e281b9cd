"""Chat templates: how to render one, and what it shows about the way its model writes a turn."""

from constrained.chat.template import ChatTemplate

__all__ = ["ChatTemplate"]
