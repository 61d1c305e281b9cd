"""The objects that providers' APIs put around a schema. As schemas, they would allow any JSON."""

import json
from typing import Any, get_origin

from constrained.errors import SchemaError
from constrained.frontends.json_schema.repairs.type_names import schema_of_type
from constrained.frontends.json_schema.subschemas import CONSTRAINING, Path, is_annotation
from constrained.json_pointers import json_pointer

SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
"""Where a tool's definition has its schema."""

LISTS_OF_TOOLS = ("functionDeclarations", "function_declarations", "tools")
"""Where Gemini, MCP and Bedrock list their tools."""

_DEFINITION_KEYS = ("function", "toolSpec", "custom")
_WRAPPER_KEYS = (
    *_DEFINITION_KEYS,
    *SCHEMA_KEYS,
    *("response_format", "output_format", "output_config", "text", "format", "json_schema", "jsonSchema"),
    *("responseSchema", "response_schema", "responseJsonSchema", "response_json_schema", "generationConfig"),
    *("generation_config", "extra_body", "structured_outputs", "guided_json", "outputConfig", "textFormat"),
    *("schema", "json", "outputSchema", "output_schema"),
)
_TYPED_WRAPPER_KEYS = ("structure", "value")
"""Bedrock's and TGI's. These words are so common that they count only beside a wrapper's `type`."""
_OTHER_CONSTRAINTS = ("guided_choice", "guided_regex", "guided_grammar")
_WRAPPER_TYPES = (None, "json_schema", "json_object", "json", "function", "custom")
_MOST_LAYERS = 8


def inside_wrappers(schema: Any) -> tuple[Any, Path]:
    """What is inside any wrappers, and the keys that lead to it."""
    path: Path = ()
    while len(path) < _MOST_LAYERS and (key := _wrapped_at(schema)):
        path, schema = (*path, key), _parsed(schema[key])
    return schema, path


def unwrapped(document: Any) -> tuple[Any, Path]:
    """The same, but a wrapper that can't be opened is refused."""
    schema, path = inside_wrappers(document)
    if isinstance(schema, dict) and "$schema" not in schema:
        strays = {"required"} if "name" in schema else set()  # Tools often have it beside their parameters.
        if CONSTRAINING.isdisjoint(schema.keys() - strays):
            _refuse_wrapper(schema, path)
    return schema, path


def _refuse_wrapper(rest: dict[str, Any], path: Path) -> None:
    """What is left constrains nothing. That is a mistake if it is still a wrapper, or a list of tools."""
    is_named = isinstance(rest.get("name"), str) or isinstance(rest.get("strict"), bool)
    for key, value in rest.items():
        if key in LISTS_OF_TOOLS and isinstance(value, list):
            reason = "this is a list of tools, not a schema; pass it to `tools`"
        elif key in _OTHER_CONSTRAINTS and value is not None:
            reason = f"{key!r} is no JSON Schema; pass its value to `choose`, `regex` or `grammar`"
        elif isinstance(value, type) or get_origin(value):
            reason = f"{key!r} holds a Python type, which no JSON Schema does; use a TypedDict"
        elif key in _WRAPPER_KEYS and key != "text" and (is_named or value is not None):
            reason = f"this looks like a wrapper, but {key!r} is not a schema that stands alone in it"
        elif is_named and isinstance(value, dict) and value.keys() & {"properties", "$ref", "items"}:
            reason = (
                f"this looks like a wrapper, but {key!r} is no known place for its schema; pass that alone"
            )
        elif path and not (value is None or key in ("name", "strict") or is_annotation(key)):
            reason = f"this wrapper holds {key!r}, which is no keyword, so any JSON would pass"
        else:
            continue
        raise SchemaError(reason, pointer=json_pointer(*path, key))
    if is_named and path and path[-1] in ("json_schema", "jsonSchema", "format", *_DEFINITION_KEYS):
        raise SchemaError("this wrapper holds no schema", pointer=json_pointer(*path))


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
    for key in _WRAPPER_KEYS + (_TYPED_WRAPPER_KEYS if schema.get("type") else ()):
        if key in schema and isinstance(_parsed(schema[key]), dict | bool):
            others = (name for name in schema if name not in ("type", key) and schema[name] is not None)
            return key if CONSTRAINING.isdisjoint(others) and not _lists_fields(schema) else None
    return None


def _lists_fields(schema: dict[str, Any]) -> bool:
    """As `{"text": {"type": "string"}, "size": {"type": "integer"}}` does, where `text` wraps nothing."""
    types = [value.get("type") for value in schema.values() if isinstance(value, dict)]
    return not isinstance(schema.get("name"), str) and sum(map(bool, map(schema_of_type, types))) > 1


def _parsed(value: Any) -> Any:
    """Some APIs send a schema as JSON text."""
    if not (isinstance(value, str) and value.lstrip().startswith("{")):
        return value
    try:
        return json.loads(value)
    except ValueError:
        return value
