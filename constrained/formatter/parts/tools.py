"""Free text with tool calls in it. The calls are read and validated, and never run."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from constrained.errors import GrammarError, SchemaError
from constrained.formatter.captures.reader import Child
from constrained.formatter.parts.basic import JsonPart
from constrained.formatter.parts.compound import Compound, check_count, check_range
from constrained.formatter.parts.markers import GAP, Markers, Prose, prose
from constrained.formatter.parts.part import LinkContext, checked_text, fresh_nonterminal
from constrained.frontends.json_schema.writing.spelling import PUNCTUATION, listed_string
from constrained.grammar import nodes
from constrained.grammar.nodes import EMPTY, Node, Sealed, Text
from constrained.limits import Limits

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_METADATA_KEYS = {"name", "type", "title", "description", "strict", "annotations", "outputSchema"}
_MAY_NAME_MORE_KEYS = {"$ref", "allOf", "anyOf", "oneOf", "if", "dependencies", "dependentSchemas"} | {
    "additionalProperties",
    "dependentRequired",
    "minProperties",
    "patternProperties",
    "unevaluatedProperties",
}


@dataclass(frozen=True)
class ToolCall:
    """A call that the model asks for."""

    name: str
    """The name of the tool."""
    arguments: Any
    """For a function, a dict by parameter; for a class, an instance; for a JSON Schema, plain data."""


@dataclass(frozen=True)
class Reply:
    """What `FormatterBuilder.tools` captures."""

    text: str
    """All the text outside the calls."""
    calls: list[ToolCall]
    """The calls, in the order in which they were written."""


class ToolsPart(Compound):
    def __init__(
        self,
        tools: Iterable[Any] | Mapping[str, Any],
        *,
        trigger: Markers,
        end: Markers,
        calls: tuple[int, int | None],
        max_length: int | None,
        arguments_key: str,
        options: dict[str, Any],
        capture_name: str | None,
    ) -> None:
        super().__init__(fresh_nonterminal("tools"), capture_name)
        check_range("min_calls", calls[0], "max_calls", calls[1])
        check_count("max_length", max_length)
        if not trigger:
            raise GrammarError("tools need a trigger, which tells a call from free text")
        if checked_text(arguments_key, "arguments_key") == "name":
            raise GrammarError("arguments_key cannot be 'name', which is the key of the tool's name")
        self._pieces = self._tools = [
            _ToolArguments(name, tool, dict(options)) for name, tool in _by_name(tools).items()
        ]
        self._trigger, self._end = trigger, end
        self._calls, self._max_length = calls, max_length
        self._arguments_key, self._whitespace = arguments_key, options["whitespace"]

    def _link(self, context: LinkContext) -> Node:
        trigger, (least, most) = self._trigger.spellings(context), self._calls
        before = prose(trigger.text_through(self._max_length), trigger.texts)
        after = nodes.sequence(GAP, self._end.spellings(context).node()) if self._end else EMPTY
        call = nodes.sequence(before, GAP, self._call(context), after)
        closing_words = prose(trigger.text_without(self._max_length))
        if not most:
            return nodes.sequence(nodes.repeat(call, least, most), closing_words)
        fewer = nodes.sequence(nodes.repeat(call, least, most - 1), closing_words)
        return nodes.choice([fewer, nodes.repeat(call, most, most)])

    def _call(self, context: LinkContext) -> Node:
        marks = PUNCTUATION[self._whitespace]
        between = Sealed(nodes.sequence(marks.comma, listed_string(self._arguments_key), marks.colon))
        named = [
            nodes.sequence(listed_string(tool.name), between, context.node_of(tool)) for tool in self._tools
        ]
        opening = Sealed(nodes.sequence(marks.open_object, Text('"name"'), marks.colon))
        return nodes.sequence(opening, nodes.choice(named), Sealed(marks.close_object))

    def _combined(self, text: str, inner: list[Child]) -> Any:
        said = "".join(child.value() for child in inner if isinstance(child.part, Prose))
        return Reply(said, [child.value() for child in inner if isinstance(child.part, _ToolArguments)])


class _ToolArguments(JsonPart):
    """One tool's arguments, whose value is the whole call."""

    def __init__(self, name: str, tool: Any, options: dict[str, Any]) -> None:
        super().__init__(tool, options, None)
        self.name = name

    def _description(self) -> Any:
        if self._described is None and _is_function(self._source):
            from constrained.schemas.pydantic import describe_arguments  # It loads pydantic.

            self._described = describe_arguments(self._source)
        return super()._description()

    def _schema(self) -> Any:
        """The schema of an object, closed to unlisted keys: the tool could not use such arguments."""
        schema = super()._schema()
        if schema is True:
            return {"type": "object"}
        if not isinstance(schema, dict) or self._description():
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

    def _compile(self, limits: Limits) -> Node:
        try:
            return super()._compile(limits)
        except SchemaError as error:
            reason = f"{error.reason} (in the arguments of the tool {self.name!r})"
            raise SchemaError(reason, pointer=error.pointer, file=error.file) from error

    def _value(self, text: str) -> Any:
        return ToolCall(self.name, super()._value(text))


def _is_function(tool: Any) -> bool:
    """A `callable_schema` counts: read as a type, it would be run."""
    return inspect.isroutine(tool) or isinstance(tool, partial) or inspect.isroutine(inspect.unwrap(tool))


def _by_name(tools: Iterable[Any] | Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(tools, str) or not isinstance(tools, Iterable):
        raise TypeError(f"tools takes a list of tools, or a dict of them by name, not {tools!r}")
    found: dict[str, Any] = {}
    for name, tool in tools.items() if isinstance(tools, Mapping) else map(_named, tools):
        if isinstance(tool, str):
            raise SchemaError(f"the tool {name!r} is a text; a single definition goes in a list too")
        if checked_text(name, "a tool's name") in found:
            raise SchemaError(f"two tools are named {name!r}; pass them in a dict, under other names")
        found[name] = tool
    if not found:
        raise GrammarError("there are no tools to call")
    return found


def _named(tool: Any) -> tuple[str, Any]:
    if isinstance(tool, dict):
        return _defined(tool["function"] if isinstance(tool.get("function"), dict) else tool)
    name = getattr(tool.func if isinstance(tool, partial) else tool, "__name__", "")
    if not name.isidentifier():
        raise SchemaError(f"{tool!r} has no name; pass the tools in a dict, by name")
    return name, tool


def _defined(tool: dict[str, Any]) -> tuple[str, Any]:
    """A definition as chat APIs and MCP write it, or a schema with a title."""
    if "name" not in tool:
        if "title" in tool:
            return tool["title"], tool
        raise SchemaError(
            f"a tool needs a name, or a title if it is a schema: {json.dumps(tool, default=str):.80}"
        )
    for key in _SCHEMA_KEYS:
        if key in tool:
            return tool["name"], tool[key]
    if unknown := tool.keys() - _METADATA_KEYS:
        raise SchemaError(
            f"the tool {tool['name']!r} has {min(unknown)!r}; its schema goes under 'parameters'"
        )
    return tool["name"], {"properties": {}}
