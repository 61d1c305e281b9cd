"""Where in an object pydantic looks for each field, and the object that has them all there."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from constrained.errors import SchemaError
from constrained.frontends.python_types.marks import Core, JsonSchema

Path = list[str | int]


class InputField(NamedTuple):
    path: Path
    schema: JsonSchema
    required: bool


def paths_of(alias: Any) -> list[Path]:
    """An alias or a discriminator as a list of paths. It may be given as a key, a path or such a list."""
    if isinstance(alias, str):
        return [[alias]]
    return alias if isinstance(alias[0], list) else [alias]


def lookups(name: str, alias: Any, config: Core) -> list[Path]:
    """The places that pydantic tries for a field, the best one to write first."""
    if alias is None or not config.get("validate_by_alias", True):
        return [[name]]
    by_name = config.get("validate_by_name", config.get("populate_by_name"))
    return sorted(paths_of(alias) + ([[name]] if by_name else []), key=len)


def container_of(fields: Iterable[InputField]) -> JsonSchema:
    """The closed object, or the array, that holds each field at its path."""
    groups: dict[str | int, list[InputField]] = {}
    for field in fields:
        groups.setdefault(field.path[0], []).append(field._replace(path=field.path[1:]))
    members = {step: _member(group) for step, group in groups.items()}
    required = [step for step, group in groups.items() if any(field.required for field in group)]
    indexes = [step for step in groups if isinstance(step, int)]
    if not indexes:
        schema = {"type": "object", "properties": members, "additionalProperties": False}
        return schema | {"required": required} if required else schema
    if len(indexes) < len(groups):
        raise SchemaError("one alias path takes a value for an object, and another for an array")
    length = max(max(indexes) + 1, 0) + max(-min(indexes), 0)
    items = [members.get(index, members.get(index - length, {})) for index in range(length)]
    return {"type": "array", "prefixItems": items, "minItems": length, "maxItems": length}


def _member(group: list[InputField]) -> JsonSchema:
    schemas = [field.schema for field in group if not field.path]
    if deeper := [field for field in group if field.path]:
        schemas.append(container_of(deeper))
    return schemas[0] if len(schemas) == 1 else {"allOf": schemas}
