"""The repairs of one subschema. Each changes it in place, and yields the keyword and what it was read as."""

import json
import re
from collections.abc import Iterator
from typing import Any

from constrained.frontends.json_schema.repairs.type_names import is_standard, schema_of_type
from constrained.frontends.json_schema.subschemas import HOLD_BY_NAME, HOLD_SCHEMAS, KEYWORDS
from constrained.json_pointers import local_target

_Schema = dict[str, Any]
_Notes = Iterator[tuple[tuple[str, ...], str]]

_LISTS = frozenset(["allOf", "anyOf", "oneOf", "prefixItems"])
_ONE_SCHEMA = HOLD_SCHEMAS - _LISTS
_MAPS = HOLD_BY_NAME | {"dependencies", "dependentRequired"}
_NULLABLE = KEYWORDS - {"const"} | {"$schema"}
_NUMBERS = frozenset(key for key in KEYWORDS if re.match("min|max|exclusive|multiple", key))
_FLAGS = frozenset(["additionalProperties", "nullable", "required", "uniqueItems"])
_NUMERAL = re.compile(r"-?(0|[1-9][0-9]{0,40})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_BY_SNAKE_CASE = {re.sub("[A-Z]", r"_\g<0>", key).lower(): key for key in KEYWORDS if not key.islower()}


def repair(schema: _Schema, root: Any) -> _Notes:
    yield from _unset(schema)
    yield from _empty_containers(schema)
    yield from _quoted_values(schema)
    yield from _required(schema, root)
    yield from _types(schema)


def rename_snake_case(schema: _Schema) -> _Notes:
    """These are unknown keywords in a valid schema, so they count only in one that needs other repairs."""
    for key in [key for key in schema if key in _BY_SNAKE_CASE and schema[key] is not None]:
        if schema.get(_BY_SNAKE_CASE[key]) is None:
            schema[_BY_SNAKE_CASE[key]] = schema.pop(key)
            yield (key,), f"`{key}` is read as `{_BY_SNAKE_CASE[key]}`"


def _unset(schema: _Schema) -> _Notes:
    unset = [key for key, value in schema.items() if value is None and key in _NULLABLE]
    kind = schema.get("type")
    if unset and schema.get("const", ...) is None and isinstance(kind, str) and kind.lower() != "null":
        unset.append("const")
    for key in unset:
        del schema[key]
        yield (key,), f"`{key}` is null, which is read as not set"


def _empty_containers(schema: _Schema) -> _Notes:
    """PHP writes an empty map as `[]`, and Lua an empty list as `{}`."""
    for key, value in schema.items():
        if value == [] and key != "items" and (key in _MAPS or key in _ONE_SCHEMA):
            schema[key] = {}
            yield (key,), "`[]` is read as `{}`"
        elif key == "required" and value == {}:
            schema[key] = []
            yield (key,), "`{}` is read as `[]`"
        elif key in HOLD_BY_NAME and isinstance(value, dict):
            for name in [name for name, each in value.items() if each == [] and name != "required"]:
                value[name] = {}
                yield (key, str(name)), "`[]` is read as `{}`"


def _quoted_values(schema: _Schema) -> _Notes:
    for key, value in schema.items():
        if not isinstance(value, str):
            continue
        is_number = key in _NUMBERS and _NUMERAL.fullmatch(value)
        if is_number or (key in _FLAGS and value.lower() in ("true", "false")):
            schema[key] = json.loads(value.lower())
            yield (key,), f"the text {json.dumps(value)} is read as {value.lower()}"


def _required(schema: _Schema, root: Any) -> _Notes:
    """A property's own `required` is read here, with its parent, and dropped when the walk reaches it."""
    properties, required = schema.get("properties"), schema.get("required", [])
    if isinstance(required, bool):
        del schema["required"]
        yield ("required",), f"this marks the property itself as {'required' if required else 'optional'}"
        required = []
    if not isinstance(properties, dict):
        return
    if isinstance(required, str) and required in properties:
        required = schema["required"] = [required]
        yield ("required",), "one name is read as a list of it"
    if not isinstance(required, list | tuple):
        return
    names = [name for name, each in properties.items() if _is_flagged(each, root)]
    misplaced = properties.get("required")
    if isinstance(misplaced, list) and all(
        isinstance(name, str) and name in properties for name in misplaced
    ):
        names += properties.pop("required")
        yield ("properties", "required"), "this list is read as the `required` of the object"
    if added := [name for name in names if name not in required]:
        schema["required"] = [*required, *added]


def _is_flagged(schema: Any, root: Any) -> bool:
    if not isinstance(schema, dict):
        return False
    holders = [schema, local_target(root, schema["$ref"]) if "$ref" in schema else None]
    flags = [holder.get("required") for holder in holders if isinstance(holder, dict)]
    return any(flag is True or flag in ("true", "True") for flag in flags)


def _types(schema: _Schema) -> _Notes:
    given = schema.get("type", "null")
    if not is_standard(given) and (meant := schema_of_type(given)) is not None:
        del schema["type"]
        if meant.keys().isdisjoint(schema):
            schema |= meant
        else:
            schema["allOf"] = [*schema.get("allOf", []), meant]
        yield ("type",), f"the type {json.dumps(given)} is read as {json.dumps(meant)}"
    places: list[tuple[_Schema, tuple[str, ...]]] = [
        (schema, ("items",)),
        (schema, ("additionalProperties",)),
    ]
    if isinstance(properties := schema.get("properties"), dict):
        places += [(properties, ("properties", name)) for name in properties]
    for holder, path in places:
        if isinstance(name := holder.get(path[-1]), str) and (meant := schema_of_type(name)) is not None:
            holder[path[-1]] = meant
            yield path, f"the type {json.dumps(name)} is read as {json.dumps(meant)}"
