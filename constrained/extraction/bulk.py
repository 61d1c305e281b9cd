"""Extract from many rows, into a file of results from which an interrupted run goes on.

The file is its own checkpoint: one JSON line for each row, only ever appended to. Each line names its
row, text and job, so a later run can tell what is done, and that it is the same work.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from constrained.errors import IncompleteOutput
from constrained.extraction.input import FileError, InputRow
from constrained.extraction.task import Attempt, ExtractionTask
from constrained.json_pointers import json_pointer
from constrained.quote import Quote

VERSION = 1
_OPENING = b'{"version": '

Record = dict[str, Any]


def records(
    task: ExtractionTask, rows: Sequence[InputRow], numbers: Sequence[int], job: str, batch_size: int
) -> Iterator[list[Record]]:
    """The results of the rows with these numbers, which count from 1, a batch at a time."""
    for start in range(0, len(numbers), batch_size):
        batch = {number: rows[number - 1] for number in numbers[start : start + batch_size]}
        texts = {number: row.text for number, row in batch.items() if row.text is not None}
        attempts = dict(zip(texts, task._settled(list(texts.values())), strict=True))
        yield [
            {"version": VERSION, "job": job, "row": number, "text": row.text}
            | (_outcome(attempts[number]) if number in attempts else _error("input", row.problem))
            for number, row in batch.items()
        ]


def json_line(value: Any) -> bytes:
    # A lone surrogate has no UTF-8, and its backslash form is also its JSON escape.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


@contextmanager
def open_results(
    path: Path, rows: Sequence[InputRow], job: str
) -> Iterator[tuple[dict[int, bool], Callable[[list[Record]], None]]]:
    """Give the rows that the file has, each with whether it failed, and a function that appends more."""
    if path.exists() and not path.is_file():
        raise FileError(f"{path} is not a plain file; without --output, results are printed")
    with path.open("a+b") as file:
        _lock(file, path)

        def append(batch: list[Record]) -> None:
            file.write(b"".join(map(json_line, batch)))
            file.flush()
            os.fsync(file.fileno())

        yield _resume(file, path, rows, job), append


def _outcome(attempt: Attempt) -> Record:
    if isinstance(attempt.error, IncompleteOutput):
        return _error("cut_off", attempt.error, output=attempt.error.text)
    if attempt.error is not None:
        return _error("failed", attempt.error)
    remarks = {"quotes": dict(_quote_spans(attempt.value, "")), "closed": attempt.was_closed}
    return {"value": attempt.value} | {name: remark for name, remark in remarks.items() if remark}


def _error(kind: str, reason: object, **more: str) -> Record:
    return {"error": {"kind": kind, "message": str(reason), **more}}


def _quote_spans(value: Any, pointer: str) -> Iterator[tuple[str, list[int]]]:
    """The JSON pointer of each quote in a value, with its offsets in the text."""
    if isinstance(value, Quote):
        yield pointer, [value.start, value.end]
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _quote_spans(inner, pointer + json_pointer(key))


def _lock(file: BinaryIO, path: Path) -> None:
    """Two runs on one file would double its rows. The lock goes with the process, however that ends."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FileError(f"another run is writing to {path}") from None


def _resume(file: BinaryIO, path: Path, rows: Sequence[InputRow], job: str) -> dict[int, bool]:
    """Check every line, and only then mend the last one, which an interruption may have torn."""
    failed: dict[int, bool] = {}
    file.seek(0)
    line = b"\n"
    for number, line in enumerate(file, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            if _is_torn(line):
                file.truncate(file.tell() - len(line))
                return failed
            record = None
        if problem := _mismatch(record, rows, job, failed):
            raise FileError(
                f"{path}, line {number} {problem}. The file is unchanged; choose another --output"
            )
        failed[record["row"]] = "error" in record
    if not line.endswith(b"\n"):
        file.write(b"\n")
    return failed


def _is_torn(line: bytes) -> bool:
    written = line.rstrip(b"\0")  # After a power cut, a file may end in zeros.
    return not line.endswith(b"\n") and _OPENING.startswith(written[: len(_OPENING)])


def _mismatch(record: Any, rows: Sequence[InputRow], job: str, seen: dict[int, bool]) -> str | None:
    if not isinstance(record, dict) or not record.keys() >= {"version", "job"}:
        return "is not a result of this command"
    if record["version"] != VERSION:
        return f"is in version {record['version']} of the format, and this release reads version {VERSION}"
    row = record.get("row")
    if type(row) is not int or not record.keys() & {"value", "error"}:
        return "is not a whole result"
    if record["job"] != job:
        return "was made with another schema, model, instructions, examples or quoted fields"
    if not 1 <= row <= len(rows) or record.get("text") != rows[row - 1].text:
        return f"is the result of another text than the input's row {row}"
    return f"repeats row {row}" if row in seen else None
