"""What a JSON Schema seems to say of each place in a value, without compiling it.

A view follows local references and combinators, and ignores the rest. It is for prompts, hints and early
errors. It never decides what is valid: the masks enforce the whole schema.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property, reduce
from typing import Any

from constrained.json_pointers import local_target

Path = tuple[str | int, ...]
"""The keys and indices that lead to a place in a value."""

_COMBINATORS = ("allOf", "anyOf", "oneOf", "then", "else")


class SchemaView:
    def __init__(self, root: Any, schemas: Iterable[Any] | None = None) -> None:
        self._root = root
        self.is_known = True
        """False if a reference leads to another document."""
        found: dict[int, dict[str, Any]] = {}
        pending = [root] if schemas is None else list(schemas)[::-1]
        while pending:
            schema = pending.pop()
            if isinstance(schema, dict) and id(schema) not in found:
                found[id(schema)] = schema
                target = local_target(root, schema.get("$ref"))
                self.is_known &= target is not None or "$ref" not in schema
                pending += reversed(
                    [target, *(part for key in _COMBINATORS for part in listed(schema.get(key)))]
                )
        self.schemas = list(found.values())
        """The schemas of this place, and all that they refer to or combine."""

    def of(self, schemas: Iterable[Any]) -> SchemaView:
        """The view of other schemas of the same document."""
        return SchemaView(self._root, schemas)

    def values(self, keyword: str) -> list[Any]:
        return [schema[keyword] for schema in self.schemas if keyword in schema]

    def has(self, *keywords: str) -> bool:
        return any(map(self.values, keywords))

    @cached_property
    def types(self) -> frozenset[str]:
        return frozenset(name for schema in self.schemas for name in types_of(schema))

    @cached_property
    def required(self) -> frozenset[str]:
        return frozenset(
            key for keys in self.values("required") for key in listed(keys) if isinstance(key, str)
        )

    @cached_property
    def properties(self) -> dict[str, SchemaView]:
        inner: dict[str, list[Any]] = {}
        for properties in self.values("properties"):
            for key, schema in properties.items() if isinstance(properties, dict) else ():
                if schema is not False:
                    inner.setdefault(key, []).append(schema)
        return {key: self.of(schemas) for key, schemas in inner.items()}

    @cached_property
    def items(self) -> SchemaView:
        items = [
            item for key in ("prefixItems", "items") for each in self.values(key) for item in listed(each)
        ]
        return self.of(items)

    @cached_property
    def through_lists(self) -> SchemaView:
        """This place together with its items, at any depth."""
        view = self
        while True:
            wider = self.of(view.schemas + view.items.schemas)
            wider.is_known = view.is_known and view.items.is_known
            if len(wider.schemas) == len(view.schemas):
                return wider
            view = wider

    def at(self, step: str | int) -> SchemaView:
        """The view of an item, or of a key's value."""
        if isinstance(step, int):
            return self.items
        return self.properties.get(step) or self.of(self.values("additionalProperties"))

    def down(self, path: Path) -> SchemaView:
        return reduce(SchemaView.at, path, self)


def types_of(schema: dict[str, Any]) -> list[str]:
    named = [name for name in listed(schema.get("type")) if isinstance(name, str)]
    return named or (["object"] if "properties" in schema else [])


def listed(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
