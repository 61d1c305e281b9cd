"""Which JSON values pydantic may read as something that a set cannot hold.

In a union, pydantic picks the choice, and it takes `[]` for a list even where a tuple was meant. So
each choice must exclude the values that the others would read as unhashable.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from constrained.frontends.python_types.marks import Core, JsonSchema, NoJsonForm

_ARRAYS = {"list", "deque", "set"}
_OBJECTS = {"dict", "ordered-dict", "counter", "typed-dict"}
_SCALARS = ("string", "integer", "number", "boolean", "null")
_ARRAY, _OBJECT = {"type": "array"}, {"type": "object"}


def is_unhashable(core: Core) -> bool:
    """Whether no value of a schema has a hash."""
    return core["type"] in _ARRAYS or core["type"] in _OBJECTS or not core.get("cls", object).__hash__


def can_be_unhashable(core: Core) -> bool:
    """Whether some value of a schema may have no hash."""
    return bool(_unhashable_inputs(core, {}))


def hashes_its_fields(cls: Any) -> bool:
    """Whether the hash is the one that tuple, pydantic or dataclasses makes, and not the user's own."""
    code = getattr(cls.__hash__, "__code__", None)
    if code is None:
        return issubclass(cls, tuple)
    is_generated = dataclasses.is_dataclass(cls) and code.co_qualname.startswith("__create_fn__")
    return is_generated or str(cls.__hash__.__module__).startswith("pydantic.")


def without_unhashable(
    schema: JsonSchema, others: Iterable[Core], definitions: Mapping[str, Core]
) -> JsonSchema:
    """One choice's schema, without the values that the other choices may read as unhashable."""
    unsafe = [each for other in others for each in _unhashable_inputs(other, definitions)]
    if not unsafe or schema.get("type") in _SCALARS:
        return schema
    if {"type": schema.get("type")} in unsafe:
        raise NoJsonForm(f"a set cannot hold this union, which may read an {schema['type']} as not hashable")
    return {"allOf": [schema, {"not": {"anyOf": unsafe}}]}


def _unhashable_inputs(core: Core, definitions: Mapping[str, Core]) -> list[JsonSchema]:
    """Schemas that cover the values from which `core` may make something unhashable."""

    def of(cores: Iterable[Any]) -> list[JsonSchema]:
        unlabelled = (each[0] if isinstance(each, tuple) else each for each in cores)
        return [schema for each in unlabelled for schema in _unhashable_inputs(each, definitions)]

    kind = core["type"]
    if kind == "definition-ref":
        # A cycle ends at a schema that has no such inputs.
        name = core["schema_ref"]
        return _unhashable_inputs(
            definitions.get(name, {"type": "any"}), {**definitions, name: {"type": "none"}}
        )
    if kind == "any" or (core.get("root_model") and is_unhashable(core)):
        return [_ARRAY, _OBJECT]
    if is_unhashable(core):
        return [_ARRAY if kind in _ARRAYS else _OBJECT]
    if kind == "union":
        return of(core["choices"])
    if kind == "tagged-union":
        return of(core["choices"].values())
    if kind in ("model", "dataclass") and not hashes_its_fields(core["cls"]):
        return []
    if kind in ("tuple", "named-tuple"):
        items = of(core["items_schema"] if kind == "tuple" else core["fields"])
        return [{**_ARRAY, "contains": {"anyOf": items}}] if items else []
    if kind in ("model-fields", "dataclass-args"):
        fields = core["fields"]
        named = fields.items() if isinstance(fields, dict) else [(each["name"], each) for each in fields]
        return [
            {**_OBJECT, "required": [key], "properties": {key: {"anyOf": values}}}
            for name, field in named
            if (values := of([field]))
            for key in (name, field.get("validation_alias"))
            if isinstance(key, str)
        ]
    if kind.startswith("function-"):  # It may well turn a list into a tuple.
        return []
    return of(core[name] for name in ("schema", "json_schema", "lax_schema") if name in core)
