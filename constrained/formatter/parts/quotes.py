"""JSON in which some fields quote a source."""

from __future__ import annotations

import dataclasses
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from constrained.errors import SchemaError
from constrained.formatter.parts.basic import JsonPart
from constrained.formatter.parts.part import checked_text
from constrained.frontends.json_schema.repairs import repaired
from constrained.frontends.quoting import QuotedField, quoting_schema
from constrained.frontends.schema_view import SchemaView
from constrained.grammar.nodes import Node, Substrings
from constrained.grounding.source import Source
from constrained.limits import Limits
from constrained.quote import Quoter


class QuotingJsonPart(JsonPart):
    def __init__(
        self, source: Any, options: dict[str, Any], capture_name: str | None, quotes: Mapping[Any, str]
    ) -> None:
        super().__init__(source, options, capture_name)
        if not isinstance(quotes, Mapping):
            raise TypeError(f"quotes maps each field to its source, and is not a {type(quotes).__name__}")
        view = SchemaView(repaired(self._schema()).schema)
        sources = {
            checked_text(text, f"the source of {name!r}"): Source(text) for name, text in quotes.items()
        }
        self._quotes = [(QuotedField.named(name, view), sources[text]) for name, text in quotes.items()]

    def _compile(self, limits: Limits, **changes: Any) -> Node:
        also = quoting_schema((field, source, Substrings(source.text)) for field, source in self._quotes)
        try:
            return super()._compile(limits, **changes, also=also)
        except SchemaError as error:
            super()._compile(limits, **changes)  # Raises if the fault is the schema's own.
            reason = f"{error.reason} with a quote of its source"
            raise SchemaError(reason, pointer=error.pointer, file=error.file) from None

    def _value(self, text: str) -> Any:
        value = super()._value(text)
        quoters = {source: Quoter(source.text) for _, source in self._quotes}
        for field, source in self._quotes:
            value = replaced_at(value, field.keys, partial(field.quoted, source, quoters[source]))
        return value


def replaced_at(value: Any, keys: tuple[str, ...], change: Callable[[Any], Any]) -> Any:
    """The value, with all that stands at these keys changed, through lists. Records are changed in place."""
    if type(value) in (list, tuple, set, frozenset, deque):
        items = [replaced_at(item, keys, change) for item in value]
        return deque(items, value.maxlen) if isinstance(value, deque) else type(value)(items)
    if getattr(value, "__pydantic_root_model__", False):
        value.__dict__["root"] = replaced_at(value.root, keys, change)
    elif isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*(replaced_at(item, keys, change) for item in value))  # JSON has it as a list.
    elif not keys:
        return change(value)
    elif isinstance(value, dict):
        if keys[0] in value:
            value[keys[0]] = replaced_at(value[keys[0]], keys[1:], change)
    elif (name := _attribute(value, keys[0])) is not None:
        object.__setattr__(value, name, replaced_at(getattr(value, name), keys[1:], change))
    return value


def _attribute(record: Any, key: str) -> str | None:
    """The field of a model or dataclass that is read from a JSON key."""
    for name, field in getattr(type(record), "__pydantic_fields__", {}).items():
        alias = field.validation_alias
        if key in getattr(alias, "choices", [alias or name]):
            return str(name)
    is_record = dataclasses.is_dataclass(record) or hasattr(record, "__pydantic_fields__")
    return key if is_record and hasattr(record, key) else None
