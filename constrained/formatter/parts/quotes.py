"""JSON in which some fields quote a source.

The quoting is a second schema that the value must fit as well, so the user's schema is left as it is.
"""

from __future__ import annotations

import dataclasses
import difflib
from collections import deque
from collections.abc import Mapping
from typing import Any

from constrained.errors import SchemaError
from constrained.formatter.parts.basic import JsonPart
from constrained.formatter.parts.part import checked_text
from constrained.frontends.json_schema.repairs import repaired
from constrained.grammar.nodes import Node
from constrained.json_pointers import local_target
from constrained.limits import Limits
from constrained.quote import located

_Path = tuple[str, ...]


class QuotingJsonPart(JsonPart):
    def __init__(
        self, source: Any, options: dict[str, Any], capture_name: str | None, quotes: Mapping[Any, str]
    ) -> None:
        super().__init__(source, options, capture_name)
        if not isinstance(quotes, Mapping):
            raise TypeError(f"quotes maps each field to its source, and is not a {type(quotes).__name__}")
        self._quotes = [
            (_path(field), checked_text(text, f"the source of {field!r}")) for field, text in quotes.items()
        ]
        for path, _ in self._quotes:
            _require_string_field(repaired(self._schema()).schema, path)
        definitions: dict[str, Any] = {}
        schemas = [_quoting_schema(path, text, definitions) for path, text in self._quotes]
        self._options = options | {"also": {"allOf": schemas, "$defs": definitions}}

    def _compile(self, limits: Limits, **changes: Any) -> Node:
        try:
            return super()._compile(limits, **changes)
        except SchemaError as error:
            unquoted = JsonPart(self._source, self._options | {"also": None}, None)
            unquoted._compile(limits)  # Raises if the fault is the schema's own.
            reason = f"{error.reason} with a quote of its source"
            raise SchemaError(reason, pointer=error.pointer, file=error.file) from None

    def _value(self, text: str) -> Any:
        value = super()._value(text)
        for path, source in self._quotes:
            value = _with_quotes(value, path, source)
        return value


def _path(field: Any) -> _Path:
    if isinstance(field, str):
        return tuple(field.split(".")) if field else ()
    if not (isinstance(field, tuple) and all(isinstance(key, str) for key in field)):
        raise TypeError(f"a field to quote is a text such as 'items.sku' or a tuple of keys, not {field!r}")
    return field


def _quoting_schema(path: _Path, source: str, definitions: dict[str, Any]) -> dict[str, Any]:
    """A schema under which the strings at a path, through lists of any depth, quote the source."""
    here = (
        {"properties": {path[0]: _quoting_schema(path[1:], source, definitions)}}
        if path
        else {"substringOf": source}
    )
    name = str(len(definitions))
    reference = {"$ref": f"#/$defs/{name}"}
    definitions[name] = here | {"items": reference}
    return reference


def _require_string_field(root: Any, path: _Path) -> None:
    """Refuse a misspelled field, which would constrain nothing. Other documents are not checked."""
    place = ".".join(path)
    schemas = _applying(root, [root])
    for key in path:
        if schemas is None:
            return
        fields = [each["properties"] for each in schemas if isinstance(each.get("properties"), dict)]
        if not (inner := [each[key] for each in fields if key in each]):
            similar = difflib.get_close_matches(key, [name for each in fields for name in each], n=1)
            hint = f"; did you mean {similar[0]!r}?" if similar else ""
            raise SchemaError(f"cannot quote {place!r}: the schema has no field {key!r} there{hint}")
        schemas = _applying(root, inner)
    kinds = {str(kind) for each in schemas or () for kind in _listed(each.get("type"))}
    if kinds - {"array", "null"} and "string" not in kinds:
        raise SchemaError(
            f"cannot quote {place!r}: only a string can be a quote, not {' or '.join(sorted(kinds))}"
        )


def _applying(root: Any, schemas: list[Any]) -> list[dict[str, Any]] | None:
    """The schemas, their combined subschemas and their items; None if a `$ref` leaves the document."""
    found: dict[int, dict[str, Any]] = {}
    pending = list(schemas)
    while pending:
        schema = pending.pop()
        if not isinstance(schema, dict) or id(schema) in found:
            continue
        found[id(schema)] = schema
        for keyword in ("allOf", "anyOf", "oneOf", "then", "else", "items", "prefixItems"):
            pending += _listed(schema.get(keyword))
        if "$ref" in schema:
            if (target := local_target(root, schema["$ref"])) is None:
                return None
            pending.append(target)
    return list(found.values())


def _listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def _with_quotes(value: Any, path: _Path, source: str) -> Any:
    """The value, with a `Quote` for each string at the path. Records are changed in place."""
    if type(value) in (list, tuple, set, frozenset, deque):
        items = [_with_quotes(item, path, source) for item in value]
        return deque(items, value.maxlen) if isinstance(value, deque) else type(value)(items)
    if getattr(value, "__pydantic_root_model__", False):
        value.__dict__["root"] = _with_quotes(value.root, path, source)
    elif isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*(_with_quotes(item, path, source) for item in value))  # JSON has it as a list.
    elif not path:
        return located(value, source)
    elif isinstance(value, dict):
        if path[0] in value:
            value[path[0]] = _with_quotes(value[path[0]], path[1:], source)
    elif (name := _attribute(value, path[0])) is not None:
        object.__setattr__(value, name, _with_quotes(getattr(value, name), path[1:], source))
    return value


def _attribute(record: Any, key: str) -> str | None:
    """The field of a model or dataclass that is read from a JSON key."""
    for name, field in getattr(type(record), "__pydantic_fields__", {}).items():
        alias = field.validation_alias
        if key in getattr(alias, "choices", [alias or name]):
            return str(name)
    is_record = dataclasses.is_dataclass(record) or hasattr(record, "__pydantic_fields__")
    return key if is_record and hasattr(record, key) else None
