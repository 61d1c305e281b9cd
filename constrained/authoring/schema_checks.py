"""A schema's errors, and the keywords in it that look misspelled.

The compiler stops at its first error. To find the next, the faulty keyword is taken out of a copy.
"""

import difflib
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

from constrained.authoring.document import FormatDocument, start_state
from constrained.authoring.findings import Finding
from constrained.authoring.pointers import placed
from constrained.errors import ConstrainedError, SchemaError
from constrained.frontends.json_schema import compile_schema
from constrained.json_pointers import json_pointer, steps_of

_MOST_ERRORS = 20
_HOLD_BY_NAME = {"$defs", "definitions", "dependentSchemas", "patternProperties", "properties"}
_HOLD_SCHEMAS = {
    "additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "else", "if", "items", "not",
    "oneOf", "prefixItems", "propertyNames", "then", "unevaluatedItems", "unevaluatedProperties",
}  # fmt: skip
_ASSERT = {
    "$ref", "const", "dependencies", "dependentRequired", "enum", "exclusiveMaximum", "exclusiveMinimum",
    "format", "maxContains", "maxItems", "maxLength", "maxProperties", "maximum", "minContains", "minItems",
    "minLength", "minProperties", "minimum", "multipleOf", "pattern", "required", "substringOf", "type",
    "uniqueItems",
}  # fmt: skip
_KEYWORDS = _HOLD_BY_NAME | _HOLD_SCHEMAS | _ASSERT


def check_schema(document: FormatDocument) -> list[Finding]:
    findings = [Finding("error", "invalid", placed(error, document)) for error in _errors(document)]
    if not findings:
        start_state(document.root)
    for error in _misspellings(document.schema):
        findings.append(Finding("warning", "unknown-keyword", placed(error, document)))
    return findings


def _errors(document: FormatDocument) -> Iterator[SchemaError]:
    try:
        document.root  # noqa: B018
        return
    except SchemaError as first:
        error = first
    schema, seen = deepcopy(document.schema), set[str]()
    while error.pointer not in seen and len(seen) < _MOST_ERRORS:
        seen.add(error.pointer)
        yield error
        is_own = Path(error.file or document.path).resolve() == document.path.resolve()
        if not (is_own and _take_out(schema, steps_of(error.pointer))):
            return
        try:
            compile_schema(schema, file=document.path, **document.schema_options)
            return
        except SchemaError as following:
            error = following
        except ConstrainedError:
            return


def _take_out(schema: Any, steps: list[str]) -> bool:
    """Drop the innermost keyword on a path. A whole subschema stays, as `true`: others may refer to it."""
    for path, subschema in _subschemas(schema):
        if list(path) == steps and subschema and path:
            subschema.clear()
            return True
    holders = [(len(path), each) for path, each in _subschemas(schema) if list(path) == steps[: len(path)]]
    depth, holder = max(holders, key=lambda found: found[0], default=(0, {}))
    if depth == len(steps) or steps[depth] not in holder:
        return False
    keyword = steps[depth]
    if keyword in _HOLD_BY_NAME and len(steps) > depth + 1 and isinstance(holder[keyword], dict):
        holder[keyword][steps[depth + 1]] = True
    else:
        del holder[keyword]
    return True


def _misspellings(schema: Any) -> Iterator[SchemaError]:
    """JSON Schema ignores a keyword that it does not know, so a typo silently drops a constraint."""
    for path, subschema in _subschemas(schema):
        for key in subschema:
            if not isinstance(key, str) or key in _KEYWORDS or key.startswith(("x-", "_")):
                continue
            if similar := difflib.get_close_matches(key, _KEYWORDS - subschema.keys(), n=1, cutoff=0.8):
                reason = f"`{key}` is no keyword, so it constrains nothing; did you mean `{similar[0]}`?"
                yield SchemaError(reason, pointer=json_pointer(*path, key))


def _subschemas(root: Any) -> Iterator[tuple[tuple[str, ...], dict[Any, Any]]]:
    pending: list[tuple[tuple[str, ...], Any]] = [((), root)]
    seen: set[int] = set()  # YAML's aliases share objects, and can form cycles.
    for path, schema in pending:
        if not isinstance(schema, dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        yield path, schema
        for keyword, value in schema.items():
            if keyword in _HOLD_BY_NAME and isinstance(value, dict):
                pending += [((*path, keyword, str(name)), each) for name, each in value.items()]
            elif keyword in _HOLD_SCHEMAS and isinstance(value, list):
                pending += [((*path, keyword, str(index)), each) for index, each in enumerate(value)]
            elif keyword in _HOLD_SCHEMAS:
                pending.append(((*path, keyword), value))
