"""The entry point: gives a type its schema, and the function that parses an output into that type."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic import BaseModel, PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticOmit
from pydantic_core import SchemaError as CoreSchemaError
from referencing import Registry

from constrained.errors import SchemaError
from constrained.frontends.python_types.finish import finish
from constrained.frontends.python_types.generator import Generator
from constrained.frontends.python_types.marks import Document, JsonSchema
from constrained.frontends.python_types.strings import whole_match


@dataclass(frozen=True)
class Described:
    """What to generate for a type, and how to read it."""

    schema: JsonSchema
    registry: Registry[Any] | None
    _read: Callable[[str], Any] = field(repr=False)
    publish: Callable[[], JsonSchema] = field(repr=False)
    """Makes the schema to show a model. Unlike `schema`, it is plain JSON."""

    def parse(self, text: str) -> Any:
        """The object that a JSON text stands for. A validator's error gets the text as a note."""
        try:
            return self._read(text)
        except Exception as error:
            error.add_note(f"The output was: {text}")
            raise


def describe(python_type: Any) -> Described:
    """Describe a `TypeAdapter`, any type that one takes, a regex, or a schema of `constrained.schemas`."""
    if isinstance(python_type, re.Pattern):
        schema = whole_match(python_type)
        return Described(schema, finish(schema), json.loads, {"type": "string"}.copy)
    if type(python_type) in (list, tuple, set, int, float):
        raise SchemaError(f"expected a type, not {python_type!r:.60}; for fixed values, use Literal")
    if isinstance(python_type, BaseModel):
        raise SchemaError(f"expected a type, not an instance of {type(python_type).__name__}")
    is_schema = isinstance(python_type, type) or hasattr(python_type, "__get_pydantic_core_schema__")
    is_schema = is_schema and all(callable(getattr(python_type, n, None)) for n in ("fields", "from_json"))
    if is_schema and isinstance(document := getattr(python_type, "_document", None), Document):
        return Described(document.schema, document.registry, python_type.from_json, document.schema.copy)
    try:
        adapter = python_type if isinstance(python_type, TypeAdapter) else TypeAdapter(python_type)
        adapter.rebuild(raise_errors=True)
        schema = Generator(adapter).generate(adapter.core_schema)
    except (PydanticUserError, PydanticUndefinedAnnotation) as error:
        raise SchemaError(f"pydantic does not take {python_type!r}: {error.message}") from error
    except CoreSchemaError as error:
        raise SchemaError(f"pydantic does not take {python_type!r}: {error}") from error
    except PydanticOmit:
        raise SchemaError(f"{python_type!r} is left out of JSON Schemas, so nothing remains") from None
    registry = finish(schema)
    read = python_type.from_json if is_schema else adapter.validate_json
    return Described(schema, registry, read, partial(_published, adapter))


def _published(adapter: TypeAdapter[Any]) -> JsonSchema:
    return adapter.json_schema(schema_generator=_WithoutFieldTitles)


class _WithoutFieldTitles(GenerateJsonSchema):
    """A field's title only repeats its name."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False
