"""Formatron's schema classes, under the module names that its programs import."""

from constrained.schemas import dict_inference, json_schema, pydantic, schema
from constrained.schemas.dict_inference import infer_mapping
from constrained.schemas.json_schema import create_schema
from constrained.schemas.pydantic import ClassSchema, callable_schema
from constrained.schemas.schema import FieldInfo, Schema, SubstringOf

__all__ = [
    "ClassSchema",
    "FieldInfo",
    "Schema",
    "SubstringOf",
    "callable_schema",
    "create_schema",
    "dict_inference",
    "infer_mapping",
    "json_schema",
    "pydantic",
    "schema",
]
