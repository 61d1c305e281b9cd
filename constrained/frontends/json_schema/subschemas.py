"""The keywords by what they hold, and a walk over the subschemas of a document."""

from collections.abc import Iterator
from typing import Any

from constrained.json_pointers import local_target, steps_of

HOLD_BY_NAME = frozenset(["$defs", "definitions", "dependentSchemas", "patternProperties", "properties"])
HOLD_SCHEMAS = frozenset([
    "additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "else", "if", "items", "not",
    "oneOf", "prefixItems", "propertyNames", "then", "unevaluatedItems", "unevaluatedProperties",
])  # fmt: skip
_ASSERT = frozenset([
    "$ref", "const", "dependencies", "dependentRequired", "enum", "exclusiveMaximum", "exclusiveMinimum",
    "format", "maxContains", "maxItems", "maxLength", "maxProperties", "maximum", "minContains", "minItems",
    "minLength", "minProperties", "minimum", "multipleOf", "pattern", "required", "substringOf", "type",
    "uniqueItems", "$dynamicRef", "$recursiveRef",
])  # fmt: skip
KEYWORDS = HOLD_BY_NAME | HOLD_SCHEMAS | _ASSERT
CONSTRAINING = KEYWORDS - {"$defs", "definitions"}
_ANNOTATE = frozenset([
    "default", "definitions", "deprecated", "description", "example", "examples", "id", "title",
])  # fmt: skip

Path = tuple[str, ...]


def is_annotation(key: Any) -> bool:
    """Whether a key that constrains nothing is meant that way, and is no misplaced name of a field."""
    return key in _ANNOTATE or str(key).startswith(("x-", "$"))


def subschemas(root: Any) -> Iterator[tuple[Path, dict[Any, Any]]]:
    """Each subschema once, outer before inner. The caller may change one before the walk goes into it."""
    pending: list[tuple[Path, Any]] = [((), root)]
    seen: set[int] = set()  # YAML's aliases share objects, and can form cycles.
    referred: list[tuple[Path, Any]] = []  # They may lie under any key, as in OpenAPI's `components`.
    for path, schema in _until_both_end(pending, referred):
        if not isinstance(schema, dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        yield path, schema
        for keyword, value in schema.items():
            if (keyword in HOLD_BY_NAME or keyword == "dependencies") and isinstance(value, dict):
                pending += [((*path, keyword, str(name)), each) for name, each in value.items()]
            elif keyword in HOLD_SCHEMAS and isinstance(value, list | tuple):
                pending += [((*path, keyword, str(index)), each) for index, each in enumerate(value)]
            elif keyword in HOLD_SCHEMAS:
                pending.append(((*path, keyword), value))
            elif keyword == "$ref" and (target := local_target(root, value)) is not None:
                referred.append((tuple(steps_of(value[1:])), target))


def _until_both_end(first: list[Any], second: list[Any]) -> Iterator[Any]:
    """The items of two growing lists. Those of the second come only when the first has no more."""
    for number, item in enumerate(first):
        yield item
        if number + 1 == len(first):
            first += second
            second.clear()
