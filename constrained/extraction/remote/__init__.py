"""Models behind OpenAI's chat API. A server gets the strongest constraint that it takes, and no trust."""

from constrained.extraction.remote.responder import RemoteResponder

__all__ = ["RemoteResponder"]
