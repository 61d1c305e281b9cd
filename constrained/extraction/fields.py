"""A schema as a short list of fields. Small models read that far better than the schema itself.

The list only guides the model, so it may leave things out: the masks enforce the whole schema.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from constrained.frontends.schema_view import SchemaView, listed, types_of

_MAX_DEPTH = 4
_MAX_LINES = 200
_MAX_CHOICES = 30
_NAMES = {"boolean": "true or false", "array": "list"}


class Outline:
    """What a prompt says about a schema."""

    def __init__(self, schema: Any) -> None:
        view = SchemaView(schema)
        self._lines_left = _MAX_LINES
        self.description = _description(view)
        self.kind = _kind(view, depth=0)
        self.keys = list(view.properties)
        self.fields = "\n".join(self._lines(view, depth=0, around=set()))

    def _lines(self, view: SchemaView, depth: int, around: set[int]) -> Iterator[str]:
        """A line for each field of these objects, or of the objects in these lists, unless they recur."""
        objects = [
            schema
            for schema in view.through_lists.schemas
            if "properties" in schema and id(schema) not in around
        ]
        for name, inner in view.of(objects).properties.items():
            if depth > _MAX_DEPTH or not self._lines_left:
                return
            self._lines_left -= 1
            line = f"{'  ' * depth}- {name} ({_kind(inner, depth=0)})"
            yield f"{line}: {description}" if (description := _description(inner)) else line
            yield from self._lines(inner, depth + 1, around | set(map(id, objects)))


def _kind(view: SchemaView, depth: int) -> str:
    kinds: list[str] = []
    for schema in view.schemas:
        values = [schema["const"]] if "const" in schema else listed(schema.get("enum"))
        if 0 < len(values) <= _MAX_CHOICES:
            kinds += (json.dumps(value, ensure_ascii=False, default=str) for value in values)
            continue
        for kind in types_of(schema):
            if kind == "array" and depth < _MAX_DEPTH and (items := view.of([schema]).items).schemas:
                kinds.append(f"list of {_kind(items, depth + 1)}")
            elif kind == "string" and isinstance(schema.get("format"), str):
                kinds.append("date, YYYY-MM-DD" if schema["format"] == "date" else schema["format"])
            else:
                kinds.append(_NAMES.get(kind, kind))
    return " or ".join(dict.fromkeys(kinds)) or "any value"


def _description(view: SchemaView) -> str:
    """The first description, on one line."""
    return next((" ".join(text.split()) for text in view.values("description") if isinstance(text, str)), "")


def has_free_form_object(schema: Any) -> bool:
    """Whether some object says nothing of its keys, so that without extra keys it could only be empty."""
    pending, seen = [schema], set()
    while pending:
        part = pending.pop()
        if not isinstance(part, dict | list) or id(part) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, dict) and "object" in types_of(part) and not part.keys() & _ABOUT_KEYS:
            return True
        pending += part.values() if isinstance(part, dict) else part
    return False


_ABOUT_KEYS = {"properties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf"}
