"""One tool's arguments, in JSON or in a template's notation, and the call that they belong to."""

from __future__ import annotations

from typing import Any

from constrained.errors import ConstrainedError
from constrained.formatter.captures.reader import Child
from constrained.formatter.parts.basic import JsonPart
from constrained.formatter.parts.markers import Prose
from constrained.formatter.parts.part import LinkContext
from constrained.formatter.parts.tools.definitions import Tool, closed, described, naming_the_tool
from constrained.formatter.parts.tools.reply import ToolCall
from constrained.frontends.json_schema.notations.notation import Notation
from constrained.frontends.json_schema.notations.reader import to_json
from constrained.frontends.markup import Markup
from constrained.grammar.nodes import Node
from constrained.grammar.queries import Recognizer
from constrained.limits import DEFAULT_LIMITS, Limits


class Arguments(JsonPart):
    """Its value is a whole `ToolCall`."""

    def __init__(self, tool: Tool, options: dict[str, Any], notation: Notation | None = None) -> None:
        super().__init__(tool.parameters, options | {"notation": notation}, None)
        self.name = tool.name
        self._notation = notation
        self._is_leaf = notation is None

    def _description(self) -> Any:
        if self._described is None and not isinstance(self._source, dict | bool):
            self._described = described(self._source)
        return self._described

    def _schema(self) -> Any:
        schema = super()._schema()
        return schema if self._description() else closed(schema)

    def _compile(self, limits: Limits, **changes: Any) -> Node:
        with naming_the_tool(self.name):
            return super()._compile(limits, **changes)

    def _link(self, context: LinkContext) -> Node:
        changes: dict[str, Any] = {}
        if not context.is_native and self._options["optional_anywhere"]:
            changes |= {"key_order": "schema", "optional_anywhere": False}  # Rules can't track many orders.
        markup = Markup.of(context.vocabulary)
        if self._notation and markup.has_tokens(self._notation.text):
            changes["markup"] = markup
        node = self._compile(context.limits, **changes) if changes else self._grammar(context.limits)
        return Prose.around(node, token_names=markup.names) if self._notation else node

    def _combined(self, text: str, inner: list[Child]) -> Any:
        if self._notation is None:
            return super()._combined(text, inner)
        written = inner[0].value()
        if (as_json := to_json(written, self._notation, self._json_recognizer)) is None:
            raise ConstrainedError(f"cannot read the arguments of the tool {self.name!r}: {written!r}")
        return super()._combined(as_json, [])

    def _json_recognizer(self) -> Recognizer:
        return Recognizer(
            self._compile(DEFAULT_LIMITS, notation=None, whitespace="flexible", key_order="any")
        )

    def _value(self, text: str) -> Any:
        return ToolCall(self.name, super()._value(text), arguments_json=text.strip())
