"""Results as JSON Lines: one line for each row, in the order in which they were done."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from constrained.extraction.bulk.records import Record, Stored

_OPENING = b'{"version": '


class JsonLines:
    header = b""
    is_ordered = False

    def spell(self, record: Record) -> bytes:
        return json_line(record)

    def read(self, data: bytes, path: Path) -> Iterator[Stored]:
        """A last line that an interruption has torn is left out."""
        *lines, last = re.split(rb"\n|\r(?=\{)", data)
        for number, line in enumerate([*lines, last], 1):
            record = parsed(line)
            is_torn = record is None and number > len(lines) and begins_results(line)
            if line.strip() and not is_torn:
                yield Stored(number, record, line + b"\n")


def begins_results(data: bytes) -> bool:
    """After a power cut, a file may end in zeros."""
    return _OPENING.startswith(data.rstrip(b"\0")[: len(_OPENING)])


def parsed(text: str | bytes) -> Any:
    """None if it is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def json_line(value: Any) -> bytes:
    # A lone surrogate has no UTF-8, and its backslash form is also its JSON escape.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
