"""Results as one page, for a person to check: each text with its values marked, the least certain first.

The page has no script and loads nothing, which its content security policy enforces.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

import jinja2

from constrained.extraction.bulk.records import Record
from constrained.extraction.details import FieldDetails, fields_from_data
from constrained.extraction.placing import place_values
from constrained.extraction.tree import dumps, keys_of, tree_of
from constrained.frontends.schema_view import SchemaView
from constrained.grounding.source import Source
from constrained.json_pointers import json_pointer

SIGNATURE = '<meta name="generator" content="constrained review">'
_COLOURS = 8


class _Field(NamedTuple):
    name: str
    key: str
    """The last key of its name, which is short enough to stand in the text."""
    shown: str
    details: FieldDetails
    colour: int


class _Row(NamedTuple):
    record: Record
    error: str | None
    confidence: float
    fields: list[_Field]
    segments: list[tuple[str, list[_Field], list[_Field]]]
    """The text in parts, each with the fields that cover it, and those that end with it."""


def review_page(records: Sequence[Record], title: str) -> str:
    """Raises `ValueError` for a record that is malformed."""
    colours: dict[tuple[str, ...], int] = {}
    rows = []
    for record in records:
        try:
            rows.append(_row(record, colours))
        except (TypeError, ValueError, AttributeError, KeyError) as error:
            raise ValueError(f"the result of row {record['row']} is malformed: {error!r}") from None
    rows.sort(key=_urgency)
    source = files("constrained.extraction.bulk").joinpath("review.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page: str = template.render(rows=rows, title=title, isnan=math.isnan, dumps=dumps)
    return page


def _urgency(row: _Row) -> tuple[bool, bool, float, int]:
    confidence = math.inf if math.isnan(row.confidence) else row.confidence
    return row.error is None, not row.record.get("closed"), confidence, row.record["row"]


def _row(record: Record, colours: dict[tuple[str, ...], int]) -> _Row:
    text = record.get("text") or ""
    if not isinstance(text, str) or not isinstance(record.get("kept", {}), dict):
        raise TypeError("its text or kept columns are of another type")
    if "error" in record:
        return _Row(record, str(record["error"]["message"]), math.nan, [], [(text, [], [])])
    fields = list(_fields(record, text, colours))
    confidence = float(record.get("confidence", math.nan))
    return _Row(record, None, confidence, fields, list(_segments(text, fields)))


def _fields(record: Record, text: str, colours: dict[tuple[str, ...], int]) -> Iterator[_Field]:
    tree, known = tree_of(dumps(record["value"])), fields_from_data(record.get("fields", {}))
    if "fields" not in record:  # Results need not have places.
        place_values(tree, Source(text), SchemaView({}))
    for path, leaf in tree.leaves():
        pointer = json_pointer(*path)
        details = known.get(pointer) or FieldDetails(math.nan, leaf.place, False)
        if path and leaf.is_null and pointer not in known:
            continue
        colour = colours.setdefault(keys_of(path), len(colours) % _COLOURS)
        if path or isinstance(leaf.content, str):
            key = ("value", *keys_of(path))[-1]
            yield _Field(pointer[1:] or "value", key, leaf.string or leaf.as_json(), details, colour)


def _segments(text: str, fields: list[_Field]) -> Iterator[tuple[str, list[_Field], list[_Field]]]:
    starting: dict[int, list[_Field]] = {}
    edges = {0, len(text)}
    for field in fields:
        if (place := field.details.place) and 0 <= place[0] < place[1] <= len(text):
            starting.setdefault(place[0], []).append(field)
            edges.update(place)
    covering: list[_Field] = []
    for start, end in pairwise(sorted(edges)):
        covering = covering + starting.get(start, [])
        ending = [field for field in covering if field.details.place and field.details.place[1] == end]
        yield text[start:end], covering, ending
        covering = [field for field in covering if field not in ending]
