"""A validated object as JSON data again, under the keys that its schema has."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

_LISTS = (list, tuple, set, frozenset, deque)


def plain_data(value: Any) -> Any:
    """An object as JSON data that validates to it again."""
    from pydantic_core import PydanticSerializationError, to_jsonable_python

    try:
        return _as_input(value, to_jsonable_python(value, by_alias=True, round_trip=True))
    except PydanticSerializationError as error:
        raise TypeError(str(error)) from None


def has_iterator(value: Any) -> bool:
    """Whether `plain_data` would use up a part of the value, as it does an `Iterable` field."""
    if isinstance(value, dict):
        return any(map(has_iterator, value.values()))
    if isinstance(value, _LISTS):
        return any(map(has_iterator, value))
    fields = getattr(type(value), "__pydantic_fields__", None) or getattr(value, "__dataclass_fields__", ())
    return isinstance(value, Iterator) or any(has_iterator(getattr(value, name, None)) for name in fields)


def _as_input(value: Any, data: Any) -> Any:
    """pydantic writes a field under its serialization alias, and reads it under its validation alias."""
    if getattr(value, "__pydantic_root_model__", False):
        return _as_input(value.root, data)
    if isinstance(data, list) and isinstance(value, _LISTS) and len(value) == len(data):
        return list(map(_as_input, value, data))
    if not isinstance(data, dict):
        return data
    if isinstance(value, dict):
        is_parallel = len(value) == len(data)
        return (
            dict(zip(data, map(_as_input, value.values(), data.values()), strict=True))
            if is_parallel
            else data
        )
    from constrained.frontends.python_types.fields import lookups

    config = getattr(value, "model_config", None) or getattr(value, "__pydantic_config__", {})
    moves = {}
    for name, field in getattr(type(value), "__pydantic_fields__", {}).items():
        alias = field.validation_alias
        paths = alias.convert_to_aliases() if hasattr(alias, "convert_to_aliases") else alias
        moves[field.serialization_alias or name] = name, lookups(name, paths, config)[0]
    members = []
    for key, member in data.items():
        name, path = moves.get(key, (key, [key]))
        members.append((path, _as_input(getattr(value, name, None), member)))
    return _container_of(members)


def _container_of(members: Sequence[tuple[Sequence[str | int], Any]]) -> Any:
    """The object or list that has each value at its path, which an `AliasPath` may make longer than a key."""
    groups: dict[Any, list[tuple[Sequence[str | int], Any]]] = {}
    for path, member in members:
        if not path:
            return member
        groups.setdefault(path[0], []).append((path[1:], member))
    inner = {step: _container_of(group) for step, group in groups.items()}
    if not (indices := [step for step in inner if isinstance(step, int)]):
        return inner
    length = max(max(indices) + 1, 0) + max(-min(indices), 0)
    return [inner.get(index, inner.get(index - length)) for index in range(length)]
