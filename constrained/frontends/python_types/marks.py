"""Shared types and helpers, and the marks: wrappers for the nodes and documents that we put in a schema.

pydantic copies, compares and searches the schemas that it builds. A mark hides its content from that,
until `finish` unwraps it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from referencing import Registry

from constrained.errors import SchemaError
from constrained.frontends.json_schema.reading.assertions import LANGUAGE
from constrained.frontends.regex import parse_regex
from constrained.grammar.nodes import Intersection, Node, Terminal

JsonSchema = dict[str, Any]
Core = Mapping[str, Any]
"""One of pydantic's core schemas, which are what it validates by."""

DOCUMENT = "x-constrained-document"


class _Mark:
    def __deepcopy__(self, memo: object) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class Language(_Mark):
    node: Node


@dataclass(frozen=True, eq=False)
class Document(_Mark):
    """A JSON Schema from the user, with references of its own."""

    schema: JsonSchema
    registry: Registry[Any] | None


class NoJsonForm(SchemaError):
    """No JSON value fits a type. A union or an optional field can do without it."""


def regex(pattern: str) -> Node:
    return parse_regex(pattern, dialect="ecma")


def intersection(*languages: Node) -> Node:
    return Intersection(languages) if len(languages) > 1 else languages[0]


def without_trailing_zeros(numerals: Node) -> Node:
    """The numerals whose fraction does not end in 0: 2.5, but not 2.50."""
    return intersection(numerals, regex(r"[^.]*(?:\.\d*[1-9])?"))


def string_in(language: Node, **keywords: Any) -> JsonSchema:
    """The schema of the strings in a regular language."""
    terminal = language if isinstance(language, Terminal) else Terminal(language)
    return {"type": "string", **keywords, LANGUAGE: Language(terminal)}
