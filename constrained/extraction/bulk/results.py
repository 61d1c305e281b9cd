"""A file of results, which is its own checkpoint. It is appended to, or else replaced in one step."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from constrained.extraction.bulk.input import FileError, InputRow, decode
from constrained.extraction.bulk.json_lines import JsonLines, begins_results
from constrained.extraction.bulk.records import Record, flaw_of
from constrained.extraction.bulk.table import Table, read_records


@contextmanager
def open_results(
    path: Path, rows: Sequence[InputRow], job: str, table: Table
) -> Iterator[tuple[dict[int, bool], Callable[[Record], None]]]:
    """Give the rows that the file has, each with whether it failed, and a function that adds one more."""
    if path.exists() and not path.is_file():
        raise FileError(f"{path} is not a plain file; without --output, results are printed")
    with ExitStack() as opened:
        file = _File(path, opened)
        data = file.read()
        # A file that holds JSON Lines stays so, whatever it is called.
        format = table if path.suffix.lower() == ".csv" and not _holds_json_lines(data) else JsonLines()
        failed: dict[int, bool] = {}
        spelled: dict[int, bytes] = {}
        for line, record, written in format.read(data, path):
            if problem := flaw_of(record) or _mismatch(record, rows, job, failed):
                raise FileError(
                    f"{path}, line {line} {problem}. The file is unchanged; choose another --output"
                )
            if _is_current(record, rows):
                failed[record["row"]], spelled[record["row"]] = "error" in record, written
        file.change(data, format.header + b"".join(spelled.values()))

        def add(record: Record) -> None:
            spelled[record["row"]] = format.spell(record)
            file.append(spelled[record["row"]])

        try:
            yield failed, add
        finally:
            if format.is_ordered and list(spelled) != sorted(spelled):
                file.replace(format.header + b"".join(spelled[row] for row in sorted(spelled)))


def read_results(path: Path) -> list[Record]:
    """The records of a file in either format."""
    data = path.read_bytes()
    if not data.strip():
        return []
    if _holds_json_lines(data):
        stored = list(JsonLines().read(data, path))
    elif (text := decode(data, str(path))).lstrip().startswith("{"):  # Saved again in another encoding.
        stored = list(JsonLines().read(text.encode(), path))
    else:
        stored = read_records(data, path)
    for line, record, _ in stored:
        if problem := flaw_of(record):
            raise FileError(f"{path}, line {line} {problem}")
    return [each.record for each in stored]


def _holds_json_lines(data: bytes) -> bool:
    start = data.removeprefix(b"\xef\xbb\xbf").lstrip(b" \r\n").rstrip(b"\0")
    return bool(start) and (begins_results(start) or start.startswith(b'{"'))


def _is_current(record: Record, rows: Sequence[InputRow]) -> bool:
    row = rows[record["row"] - 1]
    return record.get("text") == row.text and repr(record.get("kept", {})) == repr(row.kept)


def _mismatch(record: Record, rows: Sequence[InputRow], job: str, seen: dict[int, bool]) -> str | None:
    """A row that failed may have been mended since, and is then done again."""
    row = record["row"]
    if record["job"] != job:
        return "was made with another schema, model, instructions, examples or options"
    if not 1 <= row <= len(rows) or not (_is_current(record, rows) or "error" in record):
        is_same_text = 1 <= row <= len(rows) and record.get("text") == rows[row - 1].text
        other = "other kept values" if is_same_text else "another text"
        return f"is the result of {other} than the input's row {row}"
    return f"repeats row {row}" if row in seen else None


class _File:
    """Two runs on one file would double its rows, so it is locked. The lock goes with the process."""

    def __init__(self, path: Path, opened: ExitStack) -> None:
        self._name, self._path, self._opened = path, path.resolve(), opened
        self._file = self._locked(path)

    def read(self) -> bytes:
        self._file.seek(0)
        return self._file.read()

    def append(self, data: bytes) -> None:
        _write(self._file, data)

    def change(self, old: bytes, new: bytes) -> None:
        if new.startswith(old):
            self.append(new[len(old) :])
        elif old.startswith(new):
            self._file.truncate(len(new))
        else:
            self.replace(new)

    def replace(self, data: bytes) -> None:
        temporary = self._path.with_name(f".{self._path.name}.new")
        try:
            file = self._locked(temporary)
            file.truncate(0)
            shutil.copymode(self._path, temporary)
            _write(file, data)
            if sys.platform == "win32":  # It renames no open file.
                self._file.close()
                file.close()
            temporary.replace(self._path)
        finally:
            temporary.unlink(missing_ok=True)
        self._file = self._locked(self._path) if file.closed else file

    def _locked(self, path: Path) -> BinaryIO:
        file = self._opened.enter_context(path.open("a+b"))
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise FileError(f"another run is writing to {self._name}") from None
        return file


def _write(file: BinaryIO, data: bytes) -> None:
    file.write(data)
    file.flush()
    os.fsync(file.fileno())
