"""A value together with the evidence for it."""

from __future__ import annotations

import json
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, overload

from constrained.extraction.plain_data import has_iterator, plain_data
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
    has_items = any(isinstance(each.content, list) and len(each.content) > 1 for _, each in tree.walk())
    with suppress(TypeError, ValueError, RecursionError):  # A value that has no JSON keeps the written order.
        if has_items and not has_iterator(value):
            _order_like(tree, plain_data(value))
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


def _order_like(tree: Value, data: Any) -> None:
    """A set or a validator may have put a list's items in another order, which their pointers must follow."""
    if isinstance(tree.content, dict) and isinstance(data, dict):
        for key in tree.content.keys() & data.keys():
            _order_like(tree.content[key], data[key])
    elif isinstance(tree.content, list) and isinstance(data, list) and len(tree.content) == len(data):
        written = {item: json.loads(item.as_json()) for item in tree.content}
        ordered = []
        for wanted in data:
            if (item := next((each for each in written if _became(written[each], wanted)), None)) is None:
                break
            ordered.append(item)
            del written[item]
        else:
            tree.content = ordered
        for item, wanted in zip(tree.content, data, strict=True):
            _order_like(item, wanted)


def _became(written: Any, data: Any) -> bool:
    """Validation adds defaults, and may reorder lists."""
    if written == data:
        return True
    if isinstance(written, dict) and isinstance(data, dict):
        return all(key in data and _became(member, data[key]) for key, member in written.items())
    if isinstance(written, list) and isinstance(data, list):
        return len(written) == len(data) and all(any(_became(a, b) for b in data) for a in written)
    return str(written) == str(data)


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
