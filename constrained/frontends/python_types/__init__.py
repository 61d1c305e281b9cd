"""Python types, as JSON Schemas whose every instance pydantic takes."""

from constrained.frontends.python_types.description import Described, describe

__all__ = ["Described", "describe"]
