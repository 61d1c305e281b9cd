"""The JSON of a structural tag: its outer forms, and fields that are checked as they are read."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from constrained.errors import SchemaError
from constrained.frontends.json_schema.reading.keywords import shown
from constrained.frontends.json_schema.writing.spelling import can_be_written
from constrained.grammar.nodes import MAX_COUNT
from constrained.json_pointers import json_pointer

_Value = TypeVar("_Value")
_KINDS: dict[type, str] = {
    str: "a string",
    bool: "true or false",
    int: "an integer",
    list: "an array",
    dict: "an object",
}


def read_structural_tag(spec: Any) -> dict[str, Any]:
    """A copy that is plain JSON data."""
    if not isinstance(spec, str | bytes | Mapping) and not hasattr(spec, "model_dump"):
        raise TypeError(f"a structural tag is a dict or its JSON text, not a {type(spec).__name__}")
    try:
        data = json.loads(spec if isinstance(spec, str | bytes) else json.dumps(spec, default=_as_data))
    except (ValueError, TypeError, RecursionError) as error:
        raise SchemaError(f"the structural tag is not JSON: {error}") from None
    if not isinstance(data, dict):
        raise SchemaError(f"a structural tag is an object, not {shown(data)}")
    return data


def _as_data(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, type) and hasattr(value, "model_json_schema"):
        return value.model_json_schema()
    if hasattr(value, "model_dump"):
        return value.model_dump(by_alias=True)
    raise TypeError(f"it holds a {type(value).__name__}")


class Field:
    """A value in the spec, and its place. A member that is null counts as absent."""

    def __init__(self, value: Any, path: tuple[str | int, ...] = ()) -> None:
        self.value, self.path = value, path
        self._asked: set[str] = set()

    def __getitem__(self, name: str) -> Field:
        self._asked.add(name)
        return Field(self.of_type(dict).get(name), (*self.path, name))

    def __contains__(self, name: str) -> bool:
        return self.of_type(dict).get(name) is not None

    def error(self, reason: str, pointer: str = "") -> SchemaError:
        return SchemaError(reason, pointer=json_pointer(*self.path) + pointer)

    def of_type(self, kind: type[_Value], default: _Value | None = None) -> _Value:
        if self.value is None and default is not None:
            return default
        if type(self.value) is not kind:
            found = "missing" if self.value is None else shown(self.value)
            raise self.error(f"this must be {_KINDS[kind]}, but is {found}")
        return self.value

    def text(self, *, may_be_empty: bool = True) -> str:
        text = self.of_type(str)
        if not (text or may_be_empty):
            raise self.error("this cannot be empty")
        if not can_be_written(text):
            raise self.error("this holds a lone surrogate, which UTF-8 cannot spell")
        return text

    def count(self) -> int:
        if not 0 <= (count := self.of_type(int)) < MAX_COUNT:
            raise self.error(f"this must be from 0 to {MAX_COUNT - 1}, not {count}")
        return count

    def items(self, *, is_optional: bool = False) -> list[Field]:
        listed = self.of_type(list, [] if is_optional else None)
        if not (listed or is_optional):
            raise self.error("this needs at least one item")
        return [Field(item, (*self.path, index)) for index, item in enumerate(listed)]

    def check_all_read(self) -> None:
        """A member that a later XGrammar adds may constrain the output, so none is skipped."""
        for name, value in self.value.items():
            if name not in self._asked and value is not None:
                known = ", ".join(sorted(self._asked))
                raise self[name].error(f"{name!r} is not a field here; there are {known}")
