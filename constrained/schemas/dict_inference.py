"""A schema from one example."""

from collections.abc import Hashable, Mapping
from functools import reduce
from operator import or_
from typing import Any

from constrained.errors import SchemaError
from constrained.frontends.json_schema import read_output
from constrained.json_pointers import json_pointer
from constrained.schemas.schema import FieldInfo, Schema, _Field

__all__ = ["infer_mapping"]


def infer_mapping(mapping: Mapping[str, Any]) -> type[Schema]:
    """The schema of the objects that have this example's keys, with values of the same types.

    A list takes any number of items of the types that the example's has; an empty one takes any
    items. The capture is a dict.
    """
    if not isinstance(mapping, Mapping):
        raise TypeError(f"infer_mapping takes a mapping, not {type(mapping).__name__}")
    try:
        inferred: type[Schema] = _type_of(mapping, "", {})
    except RecursionError:
        raise SchemaError("the example holds itself, or nests too deeply") from None
    return inferred


def _type_of(example: Any, pointer: str, known: dict[Hashable, type[Schema]]) -> Any:
    if isinstance(example, Mapping):
        types = {}
        for key, value in example.items():
            if not isinstance(key, str):
                raise SchemaError(f"the key {key!r} is not a string", pointer=pointer)
            types[key] = _type_of(value, pointer + json_pointer(key), known)
        # Objects of one shape share a type, so that a list of n of them is not a union of n types.
        shape = tuple(types.items())
        if shape not in known:
            known[shape] = _schema_with(types)
        return known[shape]
    if isinstance(example, list | tuple | set | frozenset):
        items = [_type_of(item, f"{pointer}/{index}", known) for index, item in enumerate(example)]
        return list[reduce(or_, dict.fromkeys(items)) if items else Any]  # type: ignore[misc]
    for kind in (bool, int, float, str, type(None)):
        if isinstance(example, kind):
            return kind
    raise SchemaError(f"JSON has no value of the type {type(example).__name__}", pointer=pointer)


def _schema_with(types: dict[str, Any]) -> type[Schema]:
    class Inferred(Schema):
        @classmethod
        def fields(cls) -> dict[str, FieldInfo]:
            return {name: _Field(annotation, True) for name, annotation in types.items()}

        @classmethod
        def from_json(cls, json: str) -> Any:
            return read_output(json)

    return Inferred
