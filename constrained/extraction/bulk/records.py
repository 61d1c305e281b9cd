"""The stored result of one row. It names its row, text and job, so a later run can tell what is done."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from constrained.errors import IncompleteOutput
from constrained.extraction.bulk.input import InputRow
from constrained.extraction.details import Details, fields_as_data
from constrained.extraction.plain_data import plain_data
from constrained.extraction.task import ExtractionTask
from constrained.json_pointers import json_pointer
from constrained.quote import Quote

VERSION = 1
"""A reader ignores keys that it does not know, so adding one makes no new version."""
_DIGITS = 4

Record = dict[str, Any]


class Stored(NamedTuple):
    """What a file has in the place of a record."""

    line: int
    record: Any
    data: bytes


def records(
    task: ExtractionTask[Any],
    rows: Sequence[InputRow],
    numbers: Sequence[int],
    job: str,
    advance: Callable[[float], object],
) -> Iterator[Record]:
    """The results of the rows with these numbers, which count from 1."""
    texts = [text for number in numbers if (text := rows[number - 1].text) is not None]
    with closing(task._outcomes(texts, advance, calibrates=True)) as outcomes:
        for number in numbers:
            row = rows[number - 1]
            head = {"version": VERSION, "job": job, "row": number} | ({"kept": row.kept} if row.kept else {})
            if row.text is None:
                advance(1)
                yield head | {"text": None} | _error("input", row.problem)
            else:
                yield head | {"text": row.text} | outcome_of(next(outcomes))


def outcome_of(details: Details[Any] | Exception, offset: int = 0) -> Record:
    """A value and what is known of it, or an error. `offset` is added to the places."""
    if isinstance(details, Exception):
        where = [note for note in getattr(details, "__notes__", ()) if note.startswith("in the piece")]
        message = ", ".join([str(details), *where])
        if isinstance(details, IncompleteOutput):
            return _error("cut_off", message, output=details.text)
        return _error("failed", message)
    try:
        outcome = {"value": plain_data(details.value)}
    except TypeError as error:
        return _error("failed", f"the value cannot be written as JSON: {error}")
    fields, quotes = fields_as_data(details.fields, _DIGITS), dict(_quote_spans(details.value, ""))
    for place in [*quotes.values(), *(field["place"] for field in fields.values() if "place" in field)]:
        place[:] = place[0] + offset, place[1] + offset
    outcome |= {
        name: remark for name, remark in {"quotes": quotes, "closed": details.closed}.items() if remark
    }
    if not math.isnan(details.confidence):
        outcome["confidence"] = round(details.confidence, _DIGITS)
    return outcome | {"fields": fields}


def flaw_of(record: Any) -> str | None:
    """Why something that was stored is no record."""
    if not isinstance(record, dict) or not record.keys() >= {"version", "job"}:
        return "is not a result of this command"
    if record["version"] != VERSION:
        return f"is in version {record['version']!r} of the format, and this release reads version {VERSION}"
    if type(record.get("row")) is not int or not record.keys() & {"value", "error"}:
        return "is not a whole result"
    return None


def _error(kind: str, reason: object, **more: str) -> Record:
    return {"error": {"kind": kind, "message": str(reason), **more}}


def _quote_spans(value: Any, pointer: str) -> Iterator[tuple[str, list[int]]]:
    """The JSON pointer of each quote in plain data, with its offsets in the text."""
    if isinstance(value, Quote):
        yield pointer, [value.start, value.end]
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _quote_spans(inner, pointer + json_pointer(key))
