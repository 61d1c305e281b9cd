"""A schema is an object's fields, and a way to turn its JSON text into a value."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema, to_json

from constrained.quote import located

__all__ = ["FieldInfo", "Schema", "SubstringOf"]


class FieldInfo(ABC):
    """One field of a schema."""

    @property
    @abstractmethod
    def annotation(self) -> Any:
        """The field's type."""

    @property
    @abstractmethod
    def required(self) -> bool:
        """Whether the field must be written."""


class Schema(ABC):
    """Subclass this to describe an object by hand. Schemas are types, so they can nest in other types."""

    @classmethod
    @abstractmethod
    def fields(cls) -> dict[str, FieldInfo]:
        """The fields, in the order in which they are written."""

    @classmethod
    @abstractmethod
    def from_json(cls, json: str) -> Any:
        """The value to capture for an object's JSON text."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        reference = f"{cls.__name__}:{id(cls)}"
        # A schema whose fields lead back to it is met again while it is being built.
        started = _started.get()
        if reference in started:
            return core_schema.definition_reference_schema(reference)
        token = _started.set(started | {reference})
        try:
            fields = {
                name: core_schema.typed_dict_field(
                    handler.generate_schema(Any if field.annotation is None else field.annotation),
                    required=field.required,
                )
                for name, field in cls.fields().items()
            }
        finally:
            _started.reset(token)
        reader = _read_by(cls.from_json, core_schema.typed_dict_schema(fields, config={}), reference)
        return core_schema.definitions_schema(core_schema.definition_reference_schema(reference), [reader])


@dataclass(frozen=True)
class SubstringOf:
    """In `Annotated[str, SubstringOf(text)]`: the string is a part of the text, and is read as a `Quote`."""

    substring_of: str
    """The text that the string must quote."""

    def __post_init__(self) -> None:
        if not isinstance(self.substring_of, str):
            raise TypeError(f"SubstringOf takes a str, not {type(self.substring_of).__name__}")

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        locate = partial(located, source=self.substring_of)
        return core_schema.no_info_after_validator_function(locate, handler(source))

    def __get_pydantic_json_schema__(self, core: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler(core)
        if "substringOf" in schema:
            schema = {"allOf": [schema]}
        return {**schema, "substringOf": self.substring_of}


@dataclass(frozen=True)
class _Field(FieldInfo):
    _annotation: Any
    _required: bool

    @property
    def annotation(self) -> Any:
        return self._annotation

    @property
    def required(self) -> bool:
        return self._required


_started: ContextVar[frozenset[str]] = ContextVar("started", default=frozenset())


def _read_by(from_json: Callable[[str], Any], shape: CoreSchema, reference: str | None = None) -> CoreSchema:
    """A core schema that is generated like `shape`, and whose value `from_json` makes."""
    return core_schema.no_info_plain_validator_function(
        lambda value: from_json(to_json(value).decode()), json_schema_input_schema=shape, ref=reference
    )
