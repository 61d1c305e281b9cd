"""A JSON Schema as a type."""

from copy import deepcopy
from typing import Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema
from referencing import Registry

from constrained.frontends.json_schema import read_output
from constrained.frontends.json_schema.repairs import repaired
from constrained.frontends.python_types.generator import Generator
from constrained.frontends.python_types.marks import DOCUMENT, Document
from constrained.schemas.schema import FieldInfo, Schema, _Field

__all__ = ["create_schema"]

_TYPES = {
    "array": list,
    "boolean": bool,
    "integer": int,
    "null": type(None),
    "number": float,
    "object": dict,
    "string": str,
}


def create_schema(schema: dict[str, Any], registry: Registry[Any] | None = None) -> type[Schema]:
    """A type for the values that fit a JSON Schema. The capture is plain data.

    Args:
        schema: A JSON Schema of any draft.
        registry: The other schemas that `$ref` may name.
    """
    if not isinstance(schema, dict):
        raise TypeError(f"create_schema takes a dict, not {type(schema).__name__}")

    class FromJsonSchema(Schema):
        _document = Document(deepcopy(repaired(schema).schema), registry)

        @classmethod
        def fields(cls) -> dict[str, FieldInfo]:
            required = cls._document.schema.get("required", ())
            properties = cls._document.schema.get("properties", {})
            return {name: _Field(_annotation(value), name in required) for name, value in properties.items()}

        @classmethod
        def from_json(cls, json: str) -> Any:
            return read_output(json)

        @classmethod
        def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
            return core_schema.any_schema()

        @classmethod
        def __get_pydantic_json_schema__(cls, core: CoreSchema, handler: GetJsonSchemaHandler) -> Any:
            is_ours = isinstance(getattr(handler, "generate_json_schema", None), Generator)
            return {DOCUMENT: cls._document} if is_ours else deepcopy(cls._document.schema)

    return FromJsonSchema


def _annotation(schema: Any) -> Any:
    return _TYPES.get(str(schema.get("type")), Any) if isinstance(schema, dict) else Any
