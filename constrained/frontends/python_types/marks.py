"""What rides in a schema while pydantic builds it, until `finish` unpacks it.

pydantic copies, compares and searches the schemas that it is given. A mark hides its content from that.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from referencing import Registry

from constrained.errors import SchemaError
from constrained.frontends.regex import parse_regex
from constrained.grammar.nodes import Intersection, Node, Terminal

JsonSchema = dict[str, Any]
Core = Mapping[str, Any]
"""One of pydantic's core schemas, which are what it validates by."""

LANGUAGE = "x-constrained-language"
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


def all_of(*languages: Node) -> Node:
    return Intersection(languages) if len(languages) > 1 else languages[0]


def string_in(language: Node, **keywords: Any) -> JsonSchema:
    """The schema of the strings in a regular language."""
    terminal = language if isinstance(language, Terminal) else Terminal(language)
    return {"type": "string", **keywords, LANGUAGE: Language(terminal)}
