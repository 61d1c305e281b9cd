"""Schemas from pydantic models and from the signatures of functions."""

import inspect
import sys
from collections.abc import Callable, Container
from dataclasses import replace
from functools import partial, update_wrapper
from types import SimpleNamespace
from typing import Annotated, Any, Generic, ParamSpec, Self, TypeVar, get_type_hints, overload

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    PydanticUserError,
    TypeAdapter,
    create_model,
    validate_call,
)
from pydantic.fields import FieldInfo as PydanticField
from pydantic_core import CoreSchema

from constrained.errors import SchemaError
from constrained.frontends.python_types import Described, describe
from constrained.schemas.schema import FieldInfo, Schema, _Field, _read_by

__all__ = ["CallableSchema", "ClassSchema", "callable_schema"]

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


@Schema.register
class ClassSchema(BaseModel):
    """A pydantic model with the methods of a `Schema`. Any other model works in its place."""

    @classmethod
    def fields(cls) -> dict[str, FieldInfo]:
        """The model's fields, in the order of their definition."""
        return {name: _field_of(field) for name, field in cls.model_fields.items()}

    @classmethod
    def from_json(cls, json: str) -> Self:
        """A validated instance, from an object's JSON text."""
        return cls.model_validate_json(json)


@Schema.register
class CallableSchema(Generic[_Parameters, _Result]):
    """A function whose parameters are the fields of a schema. Make one with `callable_schema`."""

    def __init__(
        self, function: Callable[_Parameters, _Result], config: ConfigDict | None, validate_return: bool
    ) -> None:
        update_wrapper(self, function)
        self._function = function
        self._validated = validate_call(config=config, validate_return=validate_return)(function)
        self._arguments = _ArgumentsModel(function, config)
        self._result = TypeAdapter(
            _hints(function, ["return"]).get("return", Any) if validate_return else Any
        )

    def __call__(self, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        """Validate the arguments and call the function."""
        return self._validated(*args, **kwargs)

    def fields(self) -> dict[str, FieldInfo]:
        """The function's named parameters, in order."""
        fields, parameters = self._arguments.model.model_fields, self._arguments.parameters
        return {parameter.name: _field_of(fields[name]) for name, parameter in parameters.items()}

    def from_json(self, json: str) -> _Result:
        """Call the function, once, with the arguments in a JSON object."""
        named = self._arguments.read(json)
        parameters = self._arguments.parameters.values()
        positional = [named.pop(each.name) for each in parameters if each.kind is each.POSITIONAL_ONLY]
        function: Callable[..., _Result] = self._function
        result: _Result = self._result.validate_python(function(*positional, **named))
        return result

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return _read_by(self.from_json, handler.generate_schema(self._arguments.model))


@overload
def callable_schema(
    func: Callable[_Parameters, _Result],
    /,
    *,
    config: ConfigDict | None = None,
    validate_return: bool = False,
) -> CallableSchema[_Parameters, _Result]: ...
@overload
def callable_schema(
    *, config: ConfigDict | None = None, validate_return: bool = False
) -> Callable[[Callable[_Parameters, _Result]], CallableSchema[_Parameters, _Result]]: ...
def callable_schema(
    func: Callable[..., Any] | None = None,
    /,
    *,
    config: ConfigDict | None = None,
    validate_return: bool = False,
) -> Any:
    """Make a function a schema: its parameters are the fields, and its result is the capture.

    It can still be called, and then validates its arguments as `pydantic.validate_call` does.
    """
    if func is None:
        return partial(CallableSchema, config=config, validate_return=validate_return)
    if not (inspect.isroutine(func) or isinstance(func, partial)):
        raise SchemaError(f"callable_schema takes a function, not {func!r}")
    return CallableSchema(func, config, validate_return)


def describe_arguments(function: Callable[..., Any]) -> Described:
    """The arguments of a function, which are read into a dict and not passed to it.

    What a `partial` has bound is not among them: that is not the model's to choose.
    """
    if isinstance(function, CallableSchema):
        arguments = function._arguments
    else:
        try:
            arguments = _ArgumentsModel(
                function, None, function.keywords if isinstance(function, partial) else ()
            )
        except (NameError, PydanticUserError, ValueError) as error:
            raise SchemaError(f"the parameters cannot be read: {getattr(error, 'message', error)}") from error
    return replace(describe(arguments.model), _read=arguments.read)


class _ArgumentsModel:
    """A function's named parameters, as the fields of a model."""

    def __init__(
        self, function: Callable[..., Any], config: ConfigDict | None, bound: Container[str] = ()
    ) -> None:
        self.parameters = {
            # pydantic reserves some names, so the fields are numbered and have aliases.
            f"field_{index}": parameter
            for index, parameter in enumerate(_signature(function).parameters.values())
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            and parameter.name not in bound
        }
        hints = _hints(function, [parameter.name for parameter in self.parameters.values()])
        fields: dict[str, Any] = {}
        for name, parameter in self.parameters.items():
            annotation = hints.get(parameter.name, Any)
            default = ... if parameter.default is parameter.empty else parameter.default
            if PydanticField.from_annotated_attribute(annotation, default).validation_alias is None:
                annotation = Annotated[annotation, Field(validation_alias=parameter.name)]
            fields[name] = (annotation, default)
        name = getattr(function, "__name__", "arguments")
        doc = inspect.getdoc(function.func if isinstance(function, partial) else function)
        self.model = create_model(name, __config__=config, __doc__=doc, **fields)

    def read(self, json: str) -> dict[str, Any]:
        arguments = self.model.model_validate_json(json)
        return {parameter.name: getattr(arguments, name) for name, parameter in self.parameters.items()}


def _hints(function: Callable[..., Any], names: Container[str]) -> dict[str, Any]:
    """Only these are evaluated, since the others may name what is imported under `TYPE_CHECKING`."""
    while isinstance(function, partial):
        function = function.func
    function = inspect.unwrap(function)
    if not inspect.isroutine(function):
        owner, method = (function, "__init__") if isinstance(function, type) else (type(function), "__call__")
        function = inspect.unwrap(getattr(owner, method))
    signature = _signature(function)
    written = {name: each.annotation for name, each in signature.parameters.items()}
    written["return"] = signature.return_annotation
    wanted = {name: hint for name, hint in written.items() if name in names and hint is not signature.empty}
    type_parameters = {each.__name__: each for each in getattr(function, "__type_params__", ())}
    scope = getattr(function, "__globals__", {})
    return get_type_hints(
        SimpleNamespace(__annotations__=wanted), scope, type_parameters, include_extras=True
    )


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    if sys.version_info >= (3, 14):  # There, annotations are evaluated when they are first read.
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def _field_of(field: PydanticField) -> FieldInfo:
    return _Field(field.rebuild_annotation(), field.is_required())
