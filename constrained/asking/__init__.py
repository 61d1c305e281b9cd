"""One typed call for a prompt, a chat or an agent's step."""

from constrained.asking.calls import ask, ask_async, ask_stream, ask_stream_async

__all__ = ["ask", "ask_async", "ask_stream", "ask_stream_async"]
