"""A schema as a short list of fields. Small models read that far better than the schema itself.

The list only guides the model, so it may leave things out: the masks enforce the whole schema.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from constrained.json_pointers import local_target

_MAX_DEPTH = 4
_MAX_LINES = 200
_MAX_CHOICES = 30
_NAMES = {"boolean": "true or false", "array": "list"}

_Schema = dict[str, Any]


class Outline:
    """What a prompt says about a schema."""

    def __init__(self, schema: Any) -> None:
        self._root = schema
        self._lines_left = _MAX_LINES
        alternatives = self._alternatives(schema)
        self.description = _description(alternatives)
        self.kind = self._kind(alternatives, depth=0)
        self.keys = list(self._properties(alternatives))
        self.fields = "\n".join(self._lines(alternatives, depth=0, around=set()))

    def _lines(self, alternatives: list[_Schema], depth: int, around: set[int]) -> Iterator[str]:
        """A line for each field of these objects, or of the objects in these lists, unless they recur."""
        objects = [schema for schema in alternatives + self._items(alternatives) if id(schema) not in around]
        for name, schema in self._properties(objects).items():
            if depth > _MAX_DEPTH or not self._lines_left:
                return
            self._lines_left -= 1
            inner = self._alternatives(schema)
            line = f"{'  ' * depth}- {name} ({self._kind(inner, depth=0)})"
            yield f"{line}: {description}" if (description := _description(inner)) else line
            yield from self._lines(inner, depth + 1, around | set(map(id, objects)))

    def _kind(self, alternatives: list[_Schema], depth: int) -> str:
        kinds: list[str] = []
        for schema in alternatives:
            values = [schema["const"]] if "const" in schema else _listed(schema.get("enum"))
            if 0 < len(values) <= _MAX_CHOICES:
                kinds += (json.dumps(value, ensure_ascii=False, default=str) for value in values)
                continue
            for kind in _types(schema):
                if kind == "array" and depth < _MAX_DEPTH and (items := self._items([schema])):
                    kinds.append(f"list of {self._kind(items, depth + 1)}")
                elif kind == "string" and isinstance(schema.get("format"), str):
                    kinds.append("date, YYYY-MM-DD" if schema["format"] == "date" else schema["format"])
                else:
                    kinds.append(_NAMES.get(kind, kind))
        return " or ".join(dict.fromkeys(kinds)) or "any value"

    def _properties(self, alternatives: list[_Schema]) -> _Schema:
        properties: _Schema = {}
        for schema in alternatives:
            if isinstance(schema.get("properties"), dict):
                for name, inner in schema["properties"].items():
                    if inner is not False:
                        properties.setdefault(name, inner)
        return properties

    def _items(self, alternatives: list[_Schema]) -> list[_Schema]:
        items = [
            item for s in alternatives for key in ("prefixItems", "items") for item in _listed(s.get(key))
        ]
        return self._alternatives(*items)

    def _alternatives(self, *schemas: Any) -> list[_Schema]:
        """The schemas, and all that they refer to or combine."""
        found: dict[int, _Schema] = {}
        pending = list(reversed(schemas))
        while pending:
            schema = pending.pop()
            if isinstance(schema, dict) and id(schema) not in found:
                found[id(schema)] = schema
                parts = [part for key in ("allOf", "anyOf", "oneOf") for part in _listed(schema.get(key))]
                pending += reversed([local_target(self._root, schema.get("$ref")), *parts])
        return list(found.values())


def has_free_form_object(schema: Any) -> bool:
    """Whether some object says nothing of its keys, so that without extra keys it could only be empty."""
    pending, seen = [schema], set()
    while pending:
        part = pending.pop()
        if not isinstance(part, dict | list) or id(part) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, dict) and "object" in _types(part) and not part.keys() & _ABOUT_KEYS:
            return True
        pending += part.values() if isinstance(part, dict) else part
    return False


_ABOUT_KEYS = {"properties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf"}


def _types(schema: _Schema) -> list[str]:
    named = [kind for kind in _listed(schema.get("type")) if isinstance(kind, str)]
    return named or (["object"] if "properties" in schema else [])


def _description(alternatives: list[_Schema]) -> str:
    """The first description, on one line."""
    descriptions = (schema.get("description") for schema in alternatives)
    return next((" ".join(text.split()) for text in descriptions if isinstance(text, str)), "")


def _listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
