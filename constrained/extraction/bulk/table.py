"""Results as CSV, in the input's order: a column for each field, and last the record for resuming."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from constrained.extraction.bulk.input import FileError, decode, read_table
from constrained.extraction.bulk.json_lines import parsed
from constrained.extraction.bulk.records import Record, Stored
from constrained.extraction.tree import dumps
from constrained.frontends.schema_view import SchemaView

_OWN_COLUMNS = ("row", "text", "confidence", "closed", "error", "record")
_DEEPEST = 3
_END = b"\r\n"
"""Of a record. A cell's own line breaks are bare newlines."""
_FORMULA = re.compile(r"(?!-\d+(?:\.\d+)?\Z)'*\s*[-=+@＝＋－＠]|'*\t")
"""What a spreadsheet would run. It gets an apostrophe, and so does what looks as if it had got one."""


class Table:
    is_ordered = True

    def __init__(self, view: SchemaView, keep: Sequence[str], like: Path) -> None:
        """Excel needs a byte order mark, and others trip on it. So there is one if `like` has one."""
        self._keep = keep
        self._fields = list(_field_columns(view, ()))
        kept = [f"kept.{name}" if name in _OWN_COLUMNS else name for name in keep]
        fields = [".".join(keys) or "value" for keys in self._fields]
        fields = [f"value.{name}" if name in (*_OWN_COLUMNS, *kept) else name for name in fields]
        self._names = [_cell(name) for name in (*kept, *_OWN_COLUMNS[:2], *fields, *_OWN_COLUMNS[2:])]
        self.header = (codecs.BOM_UTF8 if _has_mark(like) else b"") + _line(self._names)

    def spell(self, record: Record) -> bytes:
        text, error = _cell(record["text"]), record.get("error", {}).get("message")
        # The text is not stored twice, unless its cell would not give it back.
        is_in_cell = _text(text) == record["text"] and not re.search("[\ufeff\ud800-\udfff]", text)
        rest = {name: part for name, part in record.items() if name != "text" or not is_in_cell}
        kept = [record["kept"][name] for name in self._keep]
        fields = [_at(record.get("value"), keys) for keys in self._fields]
        remarks = [record.get("confidence"), record.get("closed"), error, rest]
        return _line([*map(_cell, [*kept, record["row"]]), text, *map(_cell, [*fields, *remarks])])

    def read(self, data: bytes, path: Path) -> list[Stored]:
        """A last record that an interruption has torn is left out."""
        if self.header.startswith(data.rstrip(b"\0")):
            return []
        if data.startswith(self.header) and not data.endswith(_END):
            with suppress(FileError):
                if (stored := read_records(data, path, self._names)) and stored[-1].record is not None:
                    return stored
            data = data[: data.rindex(_END) + len(_END)]
        return read_records(data, path, self._names)


def read_records(data: bytes, path: Path, names: list[str] | None = None) -> list[Stored]:
    """A spreadsheet may have saved the table since. It must have these columns, if they are given."""
    advice = ", so it is not a result of this command"
    (header_line, header), *body = read_table(decode(data, str(path)), "record", path, advice)
    if names is not None and header != names:
        raise FileError(
            f"{path}, line {header_line} has other columns than this job writes: {', '.join(names)}"
        )
    stored = []
    for line, cells in body:
        named = dict(zip(header, cells, strict=False))
        record = parsed(named.get("record", ""))
        if isinstance(record, dict):
            record.setdefault("text", _text(named.get("text", "")))
        stored.append(Stored(line, record, _line(cells)))
    return stored


def _field_columns(view: SchemaView, keys: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """An object with known keys gets a column for each. Anything else has one, as JSON if it is nested."""
    has_other_keys = view.has("patternProperties") or any(view.values("additionalProperties"))
    if view.types - {"null"} != {"object"} or not view.properties or has_other_keys or len(keys) == _DEEPEST:
        yield keys
    else:
        for key, inner in view.properties.items():
            yield from _field_columns(inner, (*keys, key))


def _at(value: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _cell(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else dumps(value)
    text = re.sub("\r\n?", "\n", value).replace("\0", "\ufffd")
    return f"'{text}" if _FORMULA.match(text) else text


def _text(cell: str) -> str | None:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell or None


def _line(cells: Sequence[str]) -> bytes:
    # Under another delimiter, a spreadsheet would start a cell, and perhaps a formula, in an unquoted one.
    needs_quotes = any(re.search(r"[;\t|]|^ ", cell) for cell in cells[:-1])
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL if needs_quotes else csv.QUOTE_MINIMAL).writerow(cells)
    return line.getvalue().encode(errors="backslashreplace")


def _has_mark(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(3).startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
