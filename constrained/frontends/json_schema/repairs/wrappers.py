"""The objects that providers' APIs put around a schema. As schemas, they would allow any JSON."""

import json
from typing import Any

from constrained.frontends.json_schema.subschemas import CONSTRAINING, Path

SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
"""Where a tool's definition has its schema."""

_DEFINITION_KEYS = ("function", "toolSpec", "custom")
_WRAPPER_KEYS = (
    *_DEFINITION_KEYS,
    *SCHEMA_KEYS,
    *("response_format", "output_format", "output_config", "text", "format", "json_schema", "jsonSchema"),
    *("responseSchema", "response_schema", "responseJsonSchema", "response_json_schema", "generationConfig"),
    *("structured_outputs", "guided_json", "schema", "json"),
)
_WRAPPER_TYPES = (None, "json_schema", "json_object", "json", "function", "custom")
_MOST_LAYERS = 8


def unwrapped(schema: Any) -> tuple[Any, Path]:
    """The schema inside any wrappers, and the keys that lead to it."""
    path: Path = ()
    while len(path) < _MOST_LAYERS and (key := _wrapped_at(schema)):
        path, schema = (*path, key), _parsed(schema[key])
    return schema, path


def unwrapped_definition(tool: dict[str, Any]) -> dict[str, Any]:
    """A tool's definition without OpenAI's or Bedrock's outer object. Keywords that strayed there stay."""
    for key in _DEFINITION_KEYS:
        if isinstance(inner := tool.get(key), dict) and "name" in inner:
            strays = {name: tool[name] for name in (*SCHEMA_KEYS, "required") if name in tool}
            return strays | {"type": tool.get("type")} | inner
    return tool


def _wrapped_at(schema: Any) -> str | None:
    if not isinstance(schema, dict) or schema.get("type") not in _WRAPPER_TYPES or "$schema" in schema:
        return None
    for key in _WRAPPER_KEYS:
        if key in schema and isinstance(_parsed(schema[key]), dict | bool):
            others = (name for name in schema if name not in ("type", key) and schema[name] is not None)
            return key if CONSTRAINING.isdisjoint(others) else None
    return None


def _parsed(value: Any) -> Any:
    """Some APIs send a schema as JSON text."""
    if not (isinstance(value, str) and value.lstrip().startswith("{")):
        return value
    try:
        return json.loads(value)
    except ValueError:
        return value
