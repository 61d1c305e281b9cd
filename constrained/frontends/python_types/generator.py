"""pydantic's generator of JSON Schemas, made to describe only what pydantic will take."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, cast

from pydantic import EncodedBytes, EncodedStr, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticOmit

from constrained.errors import SchemaError
from constrained.frontends.python_types import literals, numbers, strings, times, urls
from constrained.frontends.python_types.defaults import has_invalid_default
from constrained.frontends.python_types.demands import (
    CONSTRAINTS,
    DISTINCT,
    HASHABLE,
    KEY,
    demand,
    require_enforceable,
    wrapped_constraints,
)
from constrained.frontends.python_types.fields import InputField, container_of, lookups, paths_of
from constrained.frontends.python_types.hashing import is_unhashable, without_unhashable
from constrained.frontends.python_types.marks import Core, JsonSchema, NoJsonForm, string_in
from constrained.frontends.python_types.set_members import as_set_member, without_equal_numbers
from constrained.json_pointers import json_pointer

_SCALAR = {"type": ["string", "number", "boolean", "null"]}
_LISTS = {"list", "deque", "set", "generator"}
_MAPPINGS = {"dict", "frozendict", "ordered-dict", "counter"}
_RECORDS = {"model", "dataclass", "typed-dict", "named-tuple", "call"}
_NEVER_KEYS = _LISTS | _MAPPINGS | _RECORDS | {"frozenset", "tuple", "none"}
_MANY_SPELLINGS = _MAPPINGS | {"typed-dict", "call", "frozenset", "complex", "json"}


class Generator(GenerateJsonSchema):
    ignored_warning_kinds: ClassVar[set[Any]] = {  # type: ignore[misc]
        "skipped-choice",
        "non-serializable-default",
        "skipped-discriminator",
    }

    def __init__(self, adapter: TypeAdapter[Any]) -> None:
        super().__init__()
        own = getattr(adapter, "_config", None) or {}
        self._configs: list[Core] = [{**own, "extra_fields_behavior": own.get("extra")}]
        self._core_definitions: dict[str, Core] = {}
        self._started: set[str] = set()

    @property
    def mode(self) -> Any:
        return "validation"  # Whatever `json_schema_mode_override` says.

    def build_schema_type_to_method(self) -> dict[Any, Callable[[Any], JsonSchema]]:
        methods: dict[Any, Callable[[Any], JsonSchema]] = {
            "int": numbers.integer,
            "float": numbers.real,
            "decimal": numbers.decimal,
            "fraction": numbers.fraction,
            "complex": numbers.complex_number,
            "date": times.calendar_date,
            "time": times.clock_time,
            "datetime": times.date_and_time,
            "timedelta": times.duration,
            "uuid": strings.uuid,
            "str": lambda core: strings.string(core, self._configs[-1]),
            "bytes": lambda core: strings.byte_string(core, self._configs[-1]),
            "url": lambda core: urls.url(core, self._configs[-1]),
            "multi-host-url": lambda core: urls.url(core, self._configs[-1]),
            "literal": lambda core: literals.one_of(core, core["expected"], self._configs[-1]),
            "enum": lambda core: literals.one_of(core, core["members"], self._configs[-1]),
            "is-subclass": lambda core: self.handle_invalid_for_json_schema(core, "a class"),
            **dict.fromkeys(_MAPPINGS, self._mapping),
            **dict.fromkeys(("set", "frozenset"), self._set),
        }
        return super().build_schema_type_to_method() | methods

    def generate_inner(self, schema: Any) -> JsonSchema:
        kind = schema["type"]
        if schema.get(KEY) and kind in _NEVER_KEYS:
            raise NoJsonForm(f"a {kind} cannot be the key of a JSON object")
        if schema.get(HASHABLE) and is_unhashable(schema):
            raise NoJsonForm(f"a set cannot hold this {kind}, which is not hashable")
        if schema.get(DISTINCT) and kind in _MANY_SPELLINGS:
            raise SchemaError(f"a min_length above 1 needs distinct items, and a {kind} has many spellings")
        require_enforceable(schema)
        if kind in ("model", "dataclass", "named-tuple"):
            schema = as_set_member(schema, self._demand)
        if constraints := wrapped_constraints(schema):
            schema = {**schema, "schema": self._demand(schema["schema"], constraints)}
        with self._configured(schema.get("config")):
            result = super().generate_inner(schema)
        if constraints:  # pydantic lists them under its own names, which are not keywords.
            result = {name: value for name, value in result.items() if name not in CONSTRAINTS}
        return result

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> JsonSchema:
        cls = schema.get("cls")
        subject = f"an instance of {cls.__qualname__}" if schema["type"] == "is-instance" else error_info
        raise NoJsonForm(f"pydantic cannot make {subject.replace('core_schema.', 'a ')} from JSON")

    @contextmanager
    def _configured(self, config: Core | None) -> Iterator[None]:
        self._configs.append(self._configs[-1] if config is None else config)
        try:
            yield
        finally:
            self._configs.pop()

    def _demand(self, core: Core, demands: Core) -> Any:
        return demand(core, demands, self._core_definitions)

    # Definitions are generated on first use, under the configuration that holds there.

    def definitions_schema(self, schema: Any) -> JsonSchema:
        self._core_definitions |= {core["ref"]: core for core in schema["definitions"]}
        return self.generate_inner(schema["schema"])

    def definition_ref_schema(self, schema: Any) -> JsonSchema:
        name = schema["schema_ref"]
        if name in self._core_definitions and name not in self._started:
            known, started = set(self.definitions), set(self._started)
            self._started.add(name)
            try:
                self.generate_inner(self._core_definitions[name])
            except (NoJsonForm, PydanticOmit):
                # What was generated meanwhile may refer to this definition.
                self._started = started
                for other in self.definitions.keys() - known:
                    del self.definitions[other]
                raise
        return super().definition_ref_schema(schema)

    # Single values.

    def any_schema(self, schema: Any) -> JsonSchema:
        if schema.get(KEY):
            return strings.string(schema, {})
        # Each constraint fails on the kinds of value that it is not meant for.
        if schema.keys() & {"min_length", "max_length"}:
            return {"anyOf": [strings.string(schema, {}), self.list_schema(schema)]}
        if schema.keys() & set(CONSTRAINTS):
            return numbers.real(schema)
        if schema.get(DISTINCT):
            return {"type": ["string", "integer", "null"]}
        return dict(_SCALAR) if schema.get(HASHABLE) else {}

    def bool_schema(self, schema: Any) -> JsonSchema:
        if schema.get(KEY):
            return {"type": "string", "enum": ["true", "false"]}
        if schema.keys() & set(CONSTRAINTS):
            literal = {**schema, "type": "literal", "expected": [True, False]}
            return literals.one_of(literal, [True, False], {})
        return {"type": "boolean"}

    # Validators.

    def function_plain_schema(self, schema: Any) -> JsonSchema:
        validator = schema["function"]["function"]
        if str(getattr(validator, "__module__", "")).startswith("pydantic.v1"):
            name = getattr(getattr(validator, "__self__", None), "__name__", "a field's type")
            raise SchemaError(f"{name} is from pydantic.v1; use pydantic 2, or pass the model's schema()")
        return self.generate_inner(schema.get("json_schema_input_schema", {"type": "any"}))

    def function_after_schema(self, schema: Any) -> JsonSchema:
        result = super().function_after_schema(schema)
        codec = getattr(schema["function"]["function"], "__self__", None)
        if isinstance(codec, EncodedBytes | EncodedStr):
            symbols = strings.BASE64_SYMBOLS.get(codec.encoder.get_json_format())
            if symbols:  # Lengths may count before or after decoding, so they hold for both.
                least, is_text = schema["schema"].get("min_length", 0), isinstance(codec, EncodedStr)
                return string_in(strings.base64(symbols, least, ascii_only=is_text), allOf=[result])
        return result

    def custom_error_schema(self, schema: Any) -> JsonSchema:
        if schema.get("custom_error_type") == "is_hashable":
            return dict(_SCALAR)
        return super().custom_error_schema(schema)

    def chain_schema(self, schema: Any) -> JsonSchema:
        """pydantic chains the string constraints that follow a validator."""
        first, *rest = schema["steps"]
        checks = [step["schema"] for step in rest if _is_string_check(step)]
        if not checks:
            return self.generate_inner(first)
        # Each step sees what the last one made, so none may change the text.
        steps = [self.generate_inner(self._demand(step, {DISTINCT: True})) for step in (first, *checks)]
        return {"type": "string", "allOf": steps}

    # Unions.

    def nullable_schema(self, schema: Any) -> JsonSchema:
        try:
            return super().nullable_schema(schema)
        except (NoJsonForm, PydanticOmit):
            return {"type": "null"}

    def union_schema(self, schema: Any) -> JsonSchema:
        if schema.get("custom_error_type") == "byte_size":
            return numbers.byte_size()
        choices = [each[0] if isinstance(each, tuple) else each for each in schema["choices"]]
        if any(each.get(DISTINCT) for each in choices):
            choices = without_equal_numbers(choices)
        return self._any_of(choices, in_set=bool(schema.get(HASHABLE)))

    def tagged_union_schema(self, schema: Any) -> JsonSchema:
        union = self._any_of(list(schema["choices"].values()))
        if callable(schema["discriminator"]):
            return union
        # A tag must be written even where its field has a default.
        keys = dict.fromkeys(path[0] for path in paths_of(schema["discriminator"]))
        tagged = [{"required": [key]} for key in keys]
        branches = union.get("anyOf", [union])
        return {"anyOf": branches} | (tagged[0] if len(tagged) == 1 else {"allOf": [{"anyOf": tagged}]})

    def _any_of(self, choices: list[Core], *, in_set: bool = False) -> JsonSchema:
        branches, failure = [], None
        for core in choices:
            try:
                others = [other for other in choices if other is not core] if in_set else []
                branches.append(without_unhashable(self.generate_inner(core), others, self._core_definitions))
            except (NoJsonForm, PydanticOmit) as error:
                failure = failure or error
        if failure and not branches:
            raise failure
        return self.get_flattened_anyof(branches)

    # Collections.

    def tuple_schema(self, schema: Any) -> JsonSchema:
        demands = {name: True for name in (HASHABLE, DISTINCT) if schema.get(name)}
        items = [self._demand(item, demands) if demands else item for item in schema["items_schema"]]
        core: dict[str, Any] = {"type": "tuple", "items_schema": items}
        if schema.get("variadic_item_index") == len(items) - 1:
            core["variadic_item_index"] = len(items) - 1
        result = super().tuple_schema(cast(Any, core))
        if "min_length" in schema:
            result["minItems"] = max(schema["min_length"], result.get("minItems", 0))
        if "max_length" in schema:
            result["maxItems"] = min(schema["max_length"], result.get("maxItems", schema["max_length"]))
        return result

    def _set(self, schema: Core) -> JsonSchema:
        counted = schema.get("min_length", 0) > 1
        demands = {HASHABLE: True, DISTINCT: True} if counted else {HASHABLE: True}
        items = self._demand(schema.get("items_schema", {"type": "any"}), demands)
        result = self.list_schema(cast(Any, {**schema, "items_schema": items}))
        # pydantic drops repeated items, so they are ruled out only where that is exact, or must be.
        if counted or self._is_enumerable(result["items"]):
            result["uniqueItems"] = True
        return result

    def _is_enumerable(self, schema: JsonSchema) -> bool:
        """Whether `uniqueItems` is exact for the values of a schema."""
        if "$ref" in schema:
            schema = self.get_schema_from_definitions(schema["$ref"]) or {}
        if "anyOf" in schema:
            return all(map(self._is_enumerable, schema["anyOf"]))
        return "enum" in schema or schema.get("type") in ("string", "integer", "boolean", "null")

    def _mapping(self, schema: Core) -> JsonSchema:
        values = self.generate_inner(schema.get("values_schema", {"type": "any"}))
        result: JsonSchema = {"type": "object", "additionalProperties": values or True}
        demands = {KEY: True, DISTINCT: True} if schema.get("min_length", 0) > 1 else {KEY: True}
        keys = self.generate_inner(self._demand(schema.get("keys_schema", {"type": "any"}), demands))
        if keys not in ({}, {"type": "string"}):
            result["propertyNames"] = keys
        self.update_with_validations(result, cast(Any, schema), self.ValidationsMapping.object)
        return result

    # Records.

    def model_fields_schema(self, schema: Any) -> JsonSchema:
        result = super().model_fields_schema(schema)
        if "extras_keys_schema" in schema:
            keys = self.generate_inner(self._demand(schema["extras_keys_schema"], {KEY: True}))
            result["allOf"] = [{"propertyNames": {"anyOf": [keys, {"enum": list(result["properties"])}]}}]
        return result

    def arguments_schema(self, schema: Any) -> JsonSchema:
        if schema.get("var_kwargs_mode") == "unpacked-typed-dict":
            raise SchemaError("**kwargs of an unpacked TypedDict cannot be enforced; name the parameters")
        return super().arguments_schema(schema)

    def kw_arguments_schema(self, arguments: Any, var_kwargs_schema: Any) -> JsonSchema:
        result = self._named_required_fields_schema(
            [(each["name"], each["schema"]["type"] != "default", _as_field(each)) for each in arguments]
        )
        result["additionalProperties"] = bool(var_kwargs_schema) and self.generate_inner(var_kwargs_schema)
        return result

    def _named_required_fields_schema(
        self, named_required_fields: Sequence[tuple[str, bool, Any]]
    ) -> JsonSchema:
        config = self._configs[-1]
        fields: list[InputField] = []
        taken: list[Any] = []
        places = {
            name: lookups(name, core.get("validation_alias"), config)
            for name, _, core in named_required_fields
        }
        written = [paths[0] for paths in places.values()]
        for name, has_no_default, core in named_required_fields:
            paths = places[name]
            # Left out, a field is looked for under its other names, where another's value may stand.
            is_shadowed = any(path in written for path in paths if path != paths[0])
            required = has_no_default or is_shadowed or has_invalid_default(core.get("schema", {}), config)
            taken += [name, *(path[0] for path in paths)]
            if (
                core.get("init", True)
                and (schema := self._field(core, str(paths[0][0]), required)) is not None
            ):
                fields.append(InputField(paths[0], schema, required))
        result = container_of(fields)
        if config.get("extra_fields_behavior") == "allow":
            result["additionalProperties"] = True
            # Under a field's other names, a value would not be an extra.
            if reserved := [name for name in dict.fromkeys(taken) if name not in result["properties"]]:
                result["propertyNames"] = {"not": {"enum": reserved}}
        return result

    def _field(self, core: Core, key: str, required: bool) -> JsonSchema | None:
        """A field's schema, or None if the field is optional and can't be written."""
        pointer = json_pointer("properties", key)
        try:
            return self.generate_inner(core)
        except PydanticOmit:
            if required:
                raise SchemaError(
                    "this field is left out of the schema but has no default", pointer=pointer
                ) from None
        except SchemaError as error:
            if required or not isinstance(error, NoJsonForm):
                raise type(error)(error.reason, pointer=pointer + error.pointer) from None
        return None


def _as_field(argument: Core) -> Core:
    return {"type": "model-field", "schema": argument["schema"], "validation_alias": argument.get("alias")}


def _is_string_check(step: Core) -> bool:
    function = step["function"]["function"] if step["type"] == "function-wrap" else None
    return getattr(function, "__module__", "").startswith("pydantic.") and step["schema"]["type"] == "str"
