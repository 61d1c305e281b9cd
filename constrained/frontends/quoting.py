"""Fields that quote a source. A string is copied from it; a number, date or time is read from it.

The quoting is a second schema that the value must fit as well, so the user's schema is left as it is.
"""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple

from constrained.errors import SchemaError
from constrained.frontends.json_schema.reading.assertions import LANGUAGE
from constrained.frontends.schema_view import SchemaView, types_of
from constrained.grammar.nodes import EMPTY, Node, Terminal, Text, choice, sequence
from constrained.grounding.source import READ_KINDS, Source, reading_of, spelling_of
from constrained.grounding.words import words

_KIND_OF_CLASS = {
    int: "integer",
    float: "number",
    Decimal: "number",
    date: "date",
    time: "time",
    datetime: "date-time",
}


@dataclass(frozen=True)
class QuotedField:
    keys: tuple[str, ...]
    """They lead to the field through lists of any depth."""
    kinds: frozenset[str]
    """See `kinds_of`."""

    @classmethod
    def named(cls, name: Any, view: SchemaView) -> QuotedField:
        """A misspelt field is refused, since it would constrain nothing. Other documents are not checked."""
        keys = _keys(name)
        refusal = f"cannot quote {'.'.join(keys)!r}"
        view = view.through_lists
        for key in keys:
            if not view.is_known:
                break
            if key not in view.properties:
                similar = difflib.get_close_matches(key, view.properties, n=1)
                hint = f"; did you mean {similar[0]!r}?" if similar else ""
                raise SchemaError(f"{refusal}: the schema has no field {key!r} there{hint}")
            view = view.properties[key].through_lists
        if not view.is_known or not view.types - {"array", "null"}:
            return cls(keys, frozenset(["string", "number"]))
        kinds = kinds_of(view)
        if not kinds or "duration" in kinds:
            found = "duration" if kinds else " or ".join(sorted(view.types - {"null"}))
            raise SchemaError(
                f"{refusal}: only a string, number, date or time can be found in a text, not {found}"
            )
        return cls(keys, kinds)

    def schema(self, source: Source, strings: Node) -> dict[str, Any]:
        """What may stand in the field."""
        values: list[Any] = []
        for kind in sorted(self.kinds & READ_KINDS):
            for reading in source.readings(kind):
                values += json_values(reading, self.kinds)
        alternatives: list[Any] = [{"type": ["null", "boolean", "array", "object"]}]
        if values:
            alternatives.append({"enum": values})
        if "string" in self.kinds:
            alternatives.append({"type": "string", LANGUAGE: strings})
        return {"anyOf": alternatives}

    def quoted(self, source: Source, quoter: Callable[[Any], Any], value: Any) -> Any:
        """A string as a `Quote`, and a Decimal with the source's digits. What is ambiguous is an error."""
        kind = _KIND_OF_CLASS.get(type(value))
        if kind is None and isinstance(value, str) and "string" in self.kinds:
            return quoter(value)
        for candidate in [kind] if kind else sorted(self.kinds & READ_KINDS):
            if (reading := reading_of(candidate, value)) is not None:
                try:
                    places = source.certain_places(candidate, reading)
                except ValueError as error:
                    raise ValueError(f"cannot read {'.'.join(self.keys) or 'the value'}: {error}") from None
                if places and type(value) is Decimal:
                    return source.readings(candidate)[reading][places[0]][0]
        return value


def json_values(reading: Any, kinds: frozenset[str]) -> Iterator[Any]:
    """The ways in which a field of these kinds can hold a number, date or time."""
    if not isinstance(reading, Decimal) or "decimal" in kinds:
        yield spelling_of(reading)
    if isinstance(reading, Decimal):
        if reading == int(reading):
            yield int(reading)
        elif "decimal" not in kinds or Decimal(repr(float(reading))) == reading:
            yield reading  # pydantic reads a JSON number by way of a float.


def kinds_of(view: SchemaView) -> frozenset[str]:
    """The `READ_KINDS`, "string", "duration", and "decimal" for a number in a string."""
    kinds = set(view.types & {"integer", "number"})
    for schema in view.schemas:
        if "string" in types_of(schema):
            format = str(schema.get("format")).removeprefix("iso-")  # Our formats for pydantic's types.
            is_read = format in ("date", "time", "date-time", "duration")
            kinds.add(format if is_read or (format == "decimal" and "number" in kinds) else "string")
    return frozenset(kinds)


def quoting_schema(quotes: Iterable[tuple[QuotedField, Source, Node]]) -> dict[str, Any]:
    """A schema that binds each field to its source, and its strings to those of a regular node."""
    definitions: dict[str, Any] = {}
    bindings = []
    for field, source, strings in quotes:
        schema = field.schema(source, strings)
        for key in (*reversed(field.keys), None):
            reference = {"$ref": f"#/$defs/{len(definitions)}"}
            definitions[str(len(definitions))] = schema | {"items": reference}
            schema = {"properties": {key: reference}}
        bindings.append(reference)
    return {"allOf": bindings, "$defs": definitions}


class _Runs(NamedTuple):
    """Sets of runs of words, within one part of a text."""

    whole: Node
    beginnings: Node
    endings: Node
    any: Node


def runs_of_words(text: str) -> Node:
    """The empty string, and any run of a text's words. A single space may stand for other whitespace.

    A run lies in one half of the text, or else is an ending of the first half and a beginning of the second.
    So n words need O(n) nodes, at a depth of log n.
    """
    spans = words(text)

    def runs(first: int, stop: int) -> _Runs:
        if stop - first == 1:
            return _Runs(*[Text(text[slice(*spans[first])])] * 4)
        middle = (first + stop) // 2
        left, right = runs(first, middle), runs(middle, stop)
        between = text[spans[middle - 1][1] : spans[middle][0]]
        gap = choice(map(Text, dict.fromkeys([" ", between]))) if between else EMPTY
        return _Runs(
            sequence(left.whole, gap, right.whole),
            choice([left.beginnings, sequence(left.whole, gap, right.beginnings)]),
            choice([right.endings, sequence(left.endings, gap, right.whole)]),
            choice([left.any, right.any, sequence(left.endings, gap, right.beginnings)]),
        )

    return Terminal(choice([EMPTY, runs(0, len(spans)).any])) if spans else EMPTY


def _keys(name: Any) -> tuple[str, ...]:
    if isinstance(name, str):
        return tuple(name.split(".")) if name else ()
    if not (isinstance(name, tuple) and all(isinstance(key, str) for key in name)):
        raise TypeError(f"a field to quote is a text such as 'items.sku' or a tuple of keys, not {name!r}")
    return name
