"""Read the texts of a file, as people save them: lines, JSON Lines, or a column of a table.

A fault in one row stays with that row. A fault that leaves the rows themselves in doubt is an error.
"""

from __future__ import annotations

import codecs
import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from constrained.errors import ConstrainedError

FORMATS = ("lines", "jsonl", "csv")
_FORMAT_OF_SUFFIX = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".csv": "csv", ".tsv": "csv"}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\0"
_HEADER_WITHIN = 30


class FileError(ConstrainedError, ValueError):
    """A file of texts or of results can't be used. The message names it."""


@dataclass(frozen=True)
class InputRow:
    """A text, or why the row has none."""

    text: str | None
    problem: str | None = None
    kept: dict[str, Any] = field(default_factory=dict)
    """The other columns that its result is to carry."""


def read_rows(
    path: Path,
    *,
    format: str | None = None,
    column: str | None = None,
    encoding: str | None = None,
    keep: Sequence[str] = (),
) -> list[InputRow]:
    """The rows that are not blank. The format goes by the file's suffix, and the column is "text"."""
    content = decode(path.read_bytes(), str(path), encoding)
    format = format or _FORMAT_OF_SUFFIX.get(path.suffix.lower(), "lines")
    if format == "lines":
        if column is not None or keep:
            raise FileError(f"{path} is read as lines of text, which have no columns; give --format")
        return [InputRow(line) for _, line in _lines(content)]
    read = _json_rows if format == "jsonl" else _table_rows
    rows = list(read(content, "text" if column is None else column, keep, path))
    if rows and all(row.text is None for row in rows):
        raise FileError(f"{path} has no row with a text; {rows[0].problem}")
    return rows


def read_examples(path: Path) -> list[tuple[str, Any]]:
    """Worked examples: JSON Lines with a `text` and a `value`, or results, less the failed rows."""
    examples = []
    for number, line in _lines(decode(path.read_bytes(), str(path))):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict) and record.keys() >= {"job", "error"} and "value" not in record:
            continue
        if not (isinstance(record, dict) and isinstance(record.get("text"), str) and "value" in record):
            raise FileError(f'{path}, line {number}: expected {{"text": "...", "value": ...}} on one line')
        examples.append((record["text"], record["value"]))
    return examples


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """The text, with no byte order mark and with plain newlines."""
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"%PDF-")):
        raise FileError(f"{name} is a spreadsheet, document or archive; save it as text or CSV")
    encoding = next((known for mark, known in _MARKS.items() if data.startswith(mark)), encoding)
    encoding = encoding or _unmarked_encoding(data)
    try:
        text = data.decode(encoding)
    except LookupError:
        raise FileError(f"there is no encoding named {encoding!r}") from None
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise FileError(
            f"{name}, line {line}: byte {data[error.start]:#04x} is not {encoding}; "
            "save the file as UTF-8, or name its encoding, as in --encoding cp1252"
        ) from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise FileError(f"{name}, line {line}: a zero byte, so the file is not text in {encoding}")
    # Files that were joined have a mark at the start of each part. Ctrl-Z ends some files of Windows tools.
    return re.sub("^\ufeff+", "", re.sub("\r+\n|\r", "\n", text), flags=re.MULTILINE).removesuffix("\x1a")


def _unmarked_encoding(data: bytes) -> str:
    """UTF-16 shows in the zero halves of its ASCII characters."""
    even, odd = data[:4096:2].count(0), data[1:4096:2].count(0)
    if max(even, odd) * 10 <= min(len(data), 4096):
        return "utf-8"
    return "utf-16-be" if even > odd else "utf-16-le"


def _lines(content: str) -> Iterator[tuple[int, str]]:
    return ((number, line.strip()) for number, line in enumerate(content.split("\n"), 1) if line.strip())


def _text_row(text: str, line: int, kept: dict[str, Any]) -> InputRow:
    text = re.sub("\r+\n|\r", "\n", text).strip()
    return InputRow(text, kept=kept) if text else InputRow(None, f"line {line}: the text is empty", kept)


def _json_rows(content: str, key: str, keep: Sequence[str], path: Path) -> Iterator[InputRow]:
    if content.lstrip().startswith(("[", "{\n")):
        raise FileError(f"{path} is not JSON Lines, in which each line is one object or string")
    unseen = set(keep)
    for number, line in _lines(content):
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            yield InputRow(
                None, f"line {number}: not JSON ({getattr(error, 'msg', error)})", dict.fromkeys(keep)
            )
            continue
        members = record if isinstance(record, dict) else {key: record}
        kept = {name: members.get(name) for name in keep}
        unseen -= members.keys()
        if key not in members:
            yield InputRow(None, f"line {number}: no key {key!r} among {list(members)}; give --column", kept)
        elif isinstance(members[key], str):
            yield _text_row(members[key], number, kept)
        else:
            yield InputRow(None, f"line {number}: {json.dumps(members[key])[:60]} is not a string", kept)
    if unseen and content.strip():
        raise FileError(f"no line of {path} has the key {min(unseen)!r} to keep")


def _table_rows(content: str, column: str, keep: Sequence[str], path: Path) -> Iterator[InputRow]:
    if not content.strip():
        return
    (header_line, header), *body = read_table(content, column, path, advice="; give --column")
    place, *others = (_place_of(name, header, f"{path}, line {header_line}") for name in (column, *keep))
    for line, cells in body:
        kept = {
            name: cells[other] if other < len(cells) else None
            for name, other in zip(keep, others, strict=True)
        }
        if any(cell.strip() for cell in cells[len(header) :]) or len(cells) <= place:
            # A stray delimiter has moved the cells after it, which may then look like another row's id.
            kept |= {name: None for name, other in zip(keep, others, strict=True) if other > place}
            yield InputRow(None, f"line {line}: {len(cells)} cells, but the header has {len(header)}", kept)
        else:
            yield _text_row(cells[place], line, kept)


def read_table(content: str, column: str, path: Path, advice: str = "") -> list[tuple[int, list[str]]]:
    """The line and the cells of the header that names a column, and of each record after it."""
    csv.field_size_limit(max(csv.field_size_limit(), len(content)))
    delimiter, header_line, header = _find_header(content, column, path, advice)
    body = [
        (line, cells)
        for line, cells in _records(content, delimiter, path)
        if line > header_line and (cells != header or len(header) == 1)  # Joined files repeat the header.
    ]
    return [(header_line, header), *body]


def _place_of(column: str, header: list[str], where: str) -> int:
    places = [place for place, name in enumerate(header) if name.strip() == column]
    places = places or [place for place, name in enumerate(header) if _same_name(name, column)]
    if len(places) > 1:
        raise FileError(f"{where}: {len(places)} columns are named {column!r}")
    if not places:
        raise FileError(f"{where}: there is no column {column!r} among {header}")
    return places[0]


def _find_header(content: str, column: str, path: Path, advice: str) -> tuple[str, int, list[str]]:
    """The delimiter, line and cells of the first record that names the column. A title may come before."""
    found = []
    for delimiter in _DELIMITERS:
        with suppress(FileError):  # Under a wrong delimiter, the quotes may make no sense.
            for line, cells in islice(_records(content, delimiter, path), _HEADER_WITHIN):
                if any(_same_name(cell, column) for cell in cells):
                    found.append((delimiter if len(cells) > 1 else _NO_DELIMITER, line, cells))
                    break
    if not found:
        first_line = next(_lines(content))[1][:200]
        raise FileError(f"{path} has no column {column!r}; it begins {first_line!r}{advice}")
    return min(found, key=lambda header: (header[1], -len(header[2])))


def _records(content: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """The first line and the cells of each record that is not blank."""
    reader = csv.reader(io.StringIO(content), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise FileError(
            f"{path}, line {line}: a quoted cell is never closed, or has text after its closing quote"
        ) from None


def _same_name(cell: str, column: str) -> bool:
    return cell.strip().casefold() == column.strip().casefold()
