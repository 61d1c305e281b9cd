"""Engines turn a grammar and a vocabulary into a start state; states do the rest."""

from constrained.engines.state import State

__all__ = ["State"]
