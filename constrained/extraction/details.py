"""A value together with the evidence for it."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, overload

from constrained.extraction.tree import Value, dumps
from constrained.formatter.parts.basic import JsonPart
from constrained.json_pointers import json_pointer

_T = TypeVar("_T")


@dataclass(frozen=True)
class FieldDetails:
    """What is known of one field, item or nested object."""

    confidence: float
    """From 0 to 1. A list or an object has that of the least certain value in it."""
    place: tuple[int, int] | None
    """Where it stands: `text[place[0] : place[1]]`. None if the text does not have it in so many words."""
    closed: bool
    """Whether the token budget may have cut it short."""


@dataclass(frozen=True)
class Details(Generic[_T]):
    """What `extract` returns with `details=True`."""

    value: _T
    """The validated object."""
    fields: dict[str, FieldDetails]
    """By JSON pointer, such as `/items/0/sku`. A field that was left out has no entry."""
    confidence: float
    """That of the least certain field."""
    closed: bool
    """Whether the token budget may have cut some of the value short."""

    def to_json(self) -> str:
        """One line of JSON, which `from_json` reads."""
        data = {"value": plain_data(self.value), "fields": fields_as_data(self.fields)}
        return dumps(data | {"confidence": self.confidence, "closed": self.closed})

    @overload
    @staticmethod
    def from_json(text: str, schema: type[_T], /) -> Details[_T]: ...
    @overload
    @staticmethod
    def from_json(text: str, schema: Any = True, /) -> Details[Any]: ...
    @staticmethod
    def from_json(text: str, schema: Any = True, /) -> Details[Any]:
        """Read what `to_json` wrote. Given a type, the value is validated as one; else it is plain data."""
        try:
            data = json.loads(text)
            rest = fields_from_data(data["fields"]), float(data["confidence"]), bool(data["closed"])
            value = dumps(data["value"])
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise ValueError(f"this is not what Details.to_json writes: {error!r}") from None
        return Details(JsonPart(schema, {}, None)._value(value), *rest)


def details_of(value: _T, tree: Value) -> Details[_T]:
    values = dict(tree.walk())
    least: dict[Value, float] = {}
    for each in reversed(values.values()):
        least[each] = min((least[child] for child in each.children.values()), default=each.confidence)
    fields = {
        json_pointer(*path): FieldDetails(least[each], each.place, each.is_closed)
        for path, each in values.items()
        if path or isinstance(each.content, str)
    }
    return Details(value, fields, least[tree], tree.is_closed)


def fields_as_data(fields: dict[str, FieldDetails], digits: int | None = None) -> dict[str, dict[str, Any]]:
    """Only what is known and so: no place, a NaN confidence and `closed=False` are left out."""
    data: dict[str, dict[str, Any]] = {pointer: {} for pointer in fields}
    for entry, field in zip(data.values(), fields.values(), strict=True):
        if not math.isnan(field.confidence):
            entry["confidence"] = field.confidence if digits is None else round(field.confidence, digits)
        if field.place:
            entry["place"] = list(field.place)
        if field.closed:
            entry["closed"] = True
    return data


def fields_from_data(data: dict[str, dict[str, Any]]) -> dict[str, FieldDetails]:
    def field(entry: dict[str, Any]) -> FieldDetails:
        start, end = entry.get("place") or (0, 0)
        place = (int(start), int(end)) if end else None
        return FieldDetails(float(entry.get("confidence", math.nan)), place, bool(entry.get("closed")))

    return {pointer: field(entry) for pointer, entry in data.items()}


def plain_data(value: Any) -> Any:
    """An object as JSON data that validates to it again."""
    from pydantic_core import PydanticSerializationError, to_jsonable_python

    try:
        return to_jsonable_python(value, by_alias=True, round_trip=True)
    except PydanticSerializationError as error:
        raise TypeError(str(error)) from None
