"""JSON Schema's string formats, as regular languages over the decoded string."""

from constrained.frontends.json_schema.formats.catalog import string_format

__all__ = ["string_format"]
