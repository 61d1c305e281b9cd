"""The ways to give tools: functions, classes, and definitions in each provider's wrapping."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from constrained.errors import GrammarError, SchemaError
from constrained.formatter.parts.part import checked_text
from constrained.frontends.json_schema.repairs import repaired
from constrained.frontends.json_schema.repairs.parameters import parameters_schema
from constrained.frontends.json_schema.repairs.wrappers import (
    LISTS_OF_TOOLS,
    SCHEMA_KEYS,
    unwrapped_definition,
)
from constrained.frontends.json_schema.subschemas import CONSTRAINING, KEYWORDS

Tools = Iterable[Any] | Mapping[str, Any]

_MAY_NAME_MORE_KEYS = {"$ref", "allOf", "anyOf", "oneOf", "if", "dependencies", "dependentSchemas"} | {
    "additionalProperties",
    "dependentRequired",
    "minProperties",
    "patternProperties",
    "unevaluatedProperties",
}


class Tool(NamedTuple):
    name: str
    parameters: Any
    """A schema, a type or a function."""
    description: str = ""


def tools_in(tools: Tools) -> list[Tool]:
    if isinstance(tools, str) or not isinstance(tools, Iterable):
        raise TypeError(f"tools takes a list of tools, or a dict of them by name, not {tools!r}")
    found: dict[str, Tool] = {}
    if isinstance(tools, Mapping):
        listed = _each([tools]) if _listed_in(tools) is not None else map(_with_name, tools.items())
    else:
        listed = _each(tools)
    for tool in listed:
        if checked_text(tool.name, "a tool's name") in found:
            raise SchemaError(f"two tools are named {tool.name!r}; pass them in a dict, under other names")
        found[tool.name] = tool
    if not found:
        raise GrammarError("there are no tools to call")
    return list(found.values())


def definitions_of(tools: Tools) -> list[dict[str, Any]]:
    """The tools in OpenAI's form, which is what chat templates take."""
    return [{"type": "function", "function": _definition(tool)} for tool in tools_in(tools)]


def _definition(tool: Tool) -> dict[str, Any]:
    schema = tool.parameters
    if not isinstance(schema, dict | bool):
        with naming_the_tool(tool.name):
            schema = described(schema).publish()
    schema = dict(schema) if isinstance(schema, dict) else {}
    schema.pop("title", None)
    description = schema.pop("description", "")
    parameters = {"type": "object", "properties": {}} | schema
    return {"name": tool.name, "description": tool.description or description, "parameters": parameters}


def described(parameters: Any) -> Any:
    """The schema and the parser of a function's parameters, or of a type."""
    from constrained.frontends.python_types import describe  # These load pydantic.
    from constrained.schemas.pydantic import describe_arguments

    return describe_arguments(parameters) if _is_function(parameters) else describe(parameters)


def closed(schema: Any) -> Any:
    """The schema of an object, closed to unlisted keys: the tool could not use such arguments."""
    if schema is True:
        return {"type": "object"}
    if not isinstance(schema, dict):
        return schema
    names, required = schema.get("properties"), schema.get("required", [])
    lists_all = (
        isinstance(names, dict)
        and isinstance(required, list)
        and all(str(name) in names for name in required)
    )
    if lists_all and not schema.keys() & _MAY_NAME_MORE_KEYS:
        schema = schema | {"additionalProperties": False}
    return {"type": "object"} | schema


def _is_function(tool: Any) -> bool:
    """Any callable that is not a type. A `callable_schema` counts: read as a type, it would be run."""
    is_type = isinstance(tool, type) or type(tool).__module__ in ("typing", "types", "typing_extensions")
    return inspect.isroutine(tool) or (callable(tool) and not is_type)


def _listed_in(group: Mapping[str, Any]) -> list[Any] | None:
    """The tools in Gemini's declarations, or in MCP's or Bedrock's answer."""
    return next((group[key] for key in LISTS_OF_TOOLS if isinstance(group.get(key), list)), None)


def _each(tools: Iterable[Any]) -> Iterator[Tool]:
    for tool in tools:
        if hasattr(tool, "model_dump") and not callable(tool):  # The providers' clients use pydantic models.
            tool = tool.model_dump(by_alias=True, exclude_none=True)
        if not isinstance(tool, Mapping):
            yield Tool(_name_of(tool), tool)
        elif (listed := _listed_in(tool)) is not None:
            yield from _each(listed)
        else:
            yield _defined(unwrapped_definition(dict(tool)))


def _with_name(named: tuple[str, Any]) -> Tool:
    name, tool = named
    if isinstance(tool, str):
        raise SchemaError(f"the tool {name!r} is a text; a single definition goes in a list too")
    if isinstance(tool, dict) and not unwrapped_definition(tool).keys().isdisjoint(SCHEMA_KEYS):
        return _defined(unwrapped_definition(tool) | {"name": name})
    return Tool(name, _parameters(name, tool))


def _name_of(tool: Any) -> str:
    function = tool.func if isinstance(tool, partial) else tool
    name = getattr(function, "__name__", type(function).__name__ if callable(function) else "")
    if not name.isidentifier():
        raise SchemaError(f"{tool!r} has no name; pass the tools in a dict, by name")
    return name


def _defined(tool: dict[str, Any]) -> Tool:
    """A definition as chat APIs and MCP write it, or a schema with a title."""
    if "name" not in tool:
        if "title" in tool:
            return Tool(tool["title"], _parameters(tool["title"], tool))
        raise SchemaError(
            f"a tool needs a name, or a title if it is a schema: {json.dumps(tool, default=str):.80}"
        )
    name, description = tool["name"], tool.get("description") or ""
    given = {key: value for key, value in tool.items() if value is not None}
    if given.get("type") == "custom" and "format" in given:
        raise SchemaError(f"the tool {name!r} takes free text, not arguments with a schema")
    keys = [key for key in SCHEMA_KEYS if key in given]
    if len(keys) > 1 and given[keys[0]] != given[keys[1]]:
        raise SchemaError(f"the tool {name!r} has both {keys[0]!r} and {keys[1]!r}, and they differ")
    if not keys and (unknown := [key for key, value in given.items() if _may_be_schema(key, value)]):
        raise SchemaError(f"the tool {name!r} has {min(unknown)!r}; its schema goes under 'parameters'")
    if not keys and re.search(r"_\d{8}$", kind := str(given.get("type"))):  # As Anthropic's `bash_20250124`.
        raise SchemaError(f"the tool {name!r} is a provider's own {kind!r}, whose parameters are not given")
    schema = _parameters(name, given[keys[0]] if keys else None)
    if beside := {
        key: value for key, value in given.items() if key in CONSTRAINING - {"type"} or key == "$defs"
    }:
        schema = _joined(name, schema, beside)
    return Tool(name, schema, description)


def _may_be_schema(key: str, value: Any) -> bool:
    is_metadata = re.fullmatch(
        "(?i)annotations|_?meta(data)?|cache_?control|icons|execution|(out|re)\\w+", key
    )
    return isinstance(value, dict | list) and key not in KEYWORDS and not is_metadata


def _parameters(name: str, given: Any) -> Any:
    if isinstance(given, str):
        try:
            given = json.loads(given)
        except ValueError as error:
            raise SchemaError(
                f"the parameters of the tool {name!r} are a text, but not JSON: {error}"
            ) from None
    if given is None or (isinstance(given, list) and not given):
        return {"properties": {}}
    if isinstance(given, list):
        raise SchemaError(f"the parameters of the tool {name!r} are a list, and must be a JSON Schema")
    if not isinstance(given, dict):
        return given
    with naming_the_tool(name):
        return repaired(parameters_schema(given)).schema


@contextmanager
def naming_the_tool(name: str) -> Iterator[None]:
    try:
        yield
    except SchemaError as error:
        reason = f"{error.reason} (in the arguments of the tool {name!r})"
        raise SchemaError(reason, pointer=error.pointer, file=error.file) from error


def _joined(name: str, schema: Any, beside: dict[str, Any]) -> Any:
    """Keywords such as `required` that stand beside the parameters, and were meant to be among them."""
    joined = dict(schema) if isinstance(schema, dict) else None
    for keyword, value in beside.items():
        if joined is not None and joined.get(keyword) in (None, [], {}, value):
            joined[keyword] = value
        elif joined and keyword == "required" and type(value) is type(joined[keyword]) is list:
            joined[keyword] = [*joined[keyword], *value]
        else:
            raise SchemaError(f"the tool {name!r} has {keyword!r} beside its parameters; move it among them")
    return repaired(joined).schema
