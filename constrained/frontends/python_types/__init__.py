"""Python types, as JSON Schemas whose every instance pydantic accepts.

pydantic's own schema for a type is often loose: it leaves out the bounds of a date, the version of a UUID
and the keys of a dict. `generator` extends pydantic's generator, so that the hooks of users' types still
run, and what JSON Schema can't say becomes a regular language.
"""

from constrained.frontends.python_types.description import Described, describe

__all__ = ["Described", "describe"]
