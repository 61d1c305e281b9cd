"""A tool's parameters that are listed where their schema should be, as in `{"days": {"type": "integer"}}`."""

from typing import Any

from constrained.errors import SchemaError
from constrained.frontends.json_schema.repairs.type_names import schema_of_type
from constrained.frontends.json_schema.repairs.wrappers import inside_wrappers
from constrained.frontends.json_schema.subschemas import (
    CONSTRAINING,
    HOLD_BY_NAME,
    HOLD_SCHEMAS,
    KEYWORDS,
    is_annotation,
)
from constrained.json_pointers import json_pointer

_OF_OBJECTS = HOLD_BY_NAME | HOLD_SCHEMAS - {"items", "contains"} | {"dependencies", "dependentRequired"}
_DESCRIBE_KEYS = _OF_OBJECTS - {"$defs", "definitions", "additionalProperties"} | {"$ref"}


def parameters_schema(given: dict[str, Any]) -> Any:
    """Arguments are an object, so `{"text": {"type": "string"}}` lists a parameter and wraps no schema."""
    inner = inside_wrappers(given)[0]
    kind = schema_of_type(inner.get("type", "object")) if isinstance(inner, dict) else None
    return _with_properties(inner if kind == {"type": "object"} else given)


def _with_properties(schema: Any) -> Any:
    """Read as JSON Schema, such parameters are unknown keywords, and would constrain nothing."""
    if not isinstance(schema, dict) or any(schema.get(key) for key in _DESCRIBE_KEYS):
        return schema
    found: dict[str, Any] = {}
    for key, value in schema.items():
        if key in _OF_OBJECTS or str(key).startswith(("x-", "$")) or value is None:
            continue
        if (
            isinstance(value, dict)
            and (value.keys() & (CONSTRAINING | {"description"}))
            and key not in ("default", "example")
        ):
            found[key] = value
        elif not (key in KEYWORDS or key == "strict" or is_annotation(key)):
            if isinstance(value, str) and schema_of_type(value) is not None:
                found[key] = value
            elif schema.keys().isdisjoint(CONSTRAINING):
                reason = (
                    f"{key!r} is neither a keyword nor a parameter's schema; list parameters in `properties`"
                )
                raise SchemaError(reason, pointer=json_pointer(key))
    if not found or schema.get("type") == "array":
        return schema
    return {key: value for key, value in schema.items() if key not in found} | {"properties": found}
