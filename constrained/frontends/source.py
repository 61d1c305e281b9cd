"""Source texts: decoding their files, scanning them, and pointing at a place in them for an error."""

import codecs
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from constrained.errors import GrammarError, LimitError
from constrained.grammar.nodes import MAX_COUNT
from constrained.limits import Limits

CURLY_QUOTES = "[“”„‘’«»]"
CURLY_QUOTE = "this is a curly quote; use a straight one, \" or '"
UNCLOSED_QUOTE = "this quote is never closed"

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_read_bytes: ContextVar[Callable[[Path], bytes]] = ContextVar("read_bytes", default=Path.read_bytes)


@dataclass(frozen=True)
class Source:
    """A text that errors can point into."""

    text: str
    file: str | None = None

    def error(self, reason: str, offset: int) -> GrammarError:
        return GrammarError(reason, source=self.text, offset=offset, file=self.file)

    def place(self, offset: int) -> str:
        line = self.text.count("\n", 0, offset) + 1
        return f"{self.file}, line {line}" if self.file else f"line {line}"

    def offset_of(self, error: GrammarError) -> int:
        """The inverse of `error`."""
        lines_before = self.text.split("\n")[: (error.line or 1) - 1]
        return sum(len(line) + 1 for line in lines_before) + (error.column or 1) - 1

    def counts(self, least: int, most: int | None, offset: int) -> tuple[int, int | None]:
        """The counts of a repetition, once they are checked."""
        if most is not None and most < least:
            raise self.error("the least count is above the most", offset)
        if least < 0 or (most or least) >= MAX_COUNT:
            raise self.error(
                f"a count must be below {MAX_COUNT}" + ", and not negative" * (least < 0), offset
            )
        return least, most

    def check_depth(self, depth: int, offset: int, limits: Limits) -> None:
        if depth > limits.nesting:
            raise LimitError(
                f"{self.place(offset)}: brackets nest over {limits.nesting} deep", limit="nesting"
            )


class Scanner:
    """A cursor in a text, for parsers that have no lexer. `take` and `accept` advance past a match."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def accept(self, text: str) -> bool:
        if found := self.text.startswith(text, self.at):
            self.at += len(text)
        return found


def check_size(text: str, role: str, limits: Limits) -> None:
    if len(text) > limits.source_size:
        reason = f"{role} has {len(text):,} characters, and the most is {limits.source_size:,}"
        raise LimitError(reason, limit="source_size")


def read_source(path: str | os.PathLike[str]) -> str:
    """A file's text, without a BOM and with `\\n` between its lines."""
    try:
        data = _read_bytes.get()(Path(path))
    except OSError as error:
        raise GrammarError(f"can't be read: {error.strerror}", file=os.fspath(path)) from error
    return _with_plain_newlines(decoded(data, os.fspath(path)))


@contextmanager
def reading_with(read_bytes: Callable[[Path], bytes]) -> Iterator[None]:
    """Inside, `read_source` calls this function for every file, so that an editor can supply unsaved text."""
    token = _read_bytes.set(read_bytes)
    try:
        yield
    finally:
        _read_bytes.reset(token)


@contextmanager
def remembering(files: dict[Path, bytes]) -> Iterator[None]:
    """Inside, `read_source` takes a file from `files`, and adds to those any that it has to read."""
    read_bytes = _read_bytes.get()
    with reading_with(
        lambda path: files[path] if path in files else files.setdefault(path, read_bytes(path))
    ):
        yield


def encoded_like(text: str, original: bytes) -> bytes:
    """The inverse of `read_source`: the text with the encoding, BOM and line ending of a file's bytes."""
    encoding, data = _split_encoding(original)
    ending = re.search(r"\r\n?|\n", data.decode(encoding, "replace"))
    return original.removesuffix(data) + text.replace("\n", ending[0] if ending else "\n").encode(encoding)


def decoded(data: bytes, file: str) -> str:
    """The text of a file's bytes, without a BOM."""
    encoding, data = _split_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise GrammarError(
            f"the byte 0x{data[error.start]:02X} is not valid {encoding.upper()}; save the file as UTF-8",
            source=_with_plain_newlines(data.decode(encoding, "replace")),
            offset=len(_with_plain_newlines(data[: error.start].decode(encoding))),
            file=file,
        ) from None


def _split_encoding(data: bytes) -> tuple[str, bytes]:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return encoding, data[len(mark) :]
    # Sources begin with an ASCII character, and in UTF-16 half of that is zero.
    return {0: "utf-16-be", 1: "utf-16-le"}.get(data.find(0, 0, 2), "utf-8"), data


def _with_plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
