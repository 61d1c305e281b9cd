"""A format as it stands in an editor, saved or not."""

import codecs
import errno
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import constrained
from constrained import grammars
from constrained.authoring.document import FormatDocument
from constrained.authoring.matching import Matcher
from constrained.errors import GrammarError
from constrained.formatter import FormatterBuilder
from constrained.frontends.regex import parse_regex
from constrained.frontends.source import Source, reading_with
from constrained.grammar.nodes import Node

_Result = TypeVar("_Result")
LANGUAGES = {
    ".kbnf": "kbnf",
    ".gbnf": "gbnf",
    ".lark": "lark",
    ".regex": "regex",
    ".json": "schema",
    ".yaml": "schema",
    ".yml": "schema",
}
GRAMMAR_LANGUAGES = ("kbnf", "gbnf", "lark")


def language_of(path: Path) -> str:
    return LANGUAGES.get(path.suffix.lower(), "kbnf")


@dataclass(frozen=True)
class Draft:
    """All that a job needs to read a format. It pickles, so that the job can run in a `Worker`."""

    path: Path
    """The file need not exist. Its suffix gives the language, and imports are found beside it."""
    text: str
    """With `\\n` between its lines."""
    start: str | None = None
    schema_options: dict[str, Any] = field(default_factory=dict)
    unsaved: Mapping[Path, str] = field(default_factory=dict)
    """The texts of other open files, by their real paths."""
    refusal: Callable[[Path], str | None] | None = None
    """Gets the real path of an import, and says why it may not be read, if so."""
    may_lack_start: bool = False
    """Whether a grammar needs no start rule, since it may be there only to be imported."""

    def run(self, job: Callable[..., _Result], *arguments: object) -> _Result:
        """Calls `job(document, *arguments)`. The document stays compiled until it or an import changes."""
        global _latest
        if _latest is None or _latest.draft != self or _latest.is_stale():
            kind = RegexDocument if language_of(self.path) == "regex" else DraftDocument
            _latest = kind(self)
        with reading_with(_latest.read_bytes):
            return job(_latest, *arguments)


class DraftDocument(FormatDocument):
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft.path, draft.start, draft.schema_options)
        self.draft = draft
        self.imports: dict[Path, bytes | None] = {}
        """The other files that have been read; None for those that could not be."""

    @property
    def is_grammar(self) -> bool:
        return language_of(self.path) in GRAMMAR_LANGUAGES

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.root, self.rules if self.is_grammar else None)

    def read_bytes(self, path: Path) -> bytes:
        path = real_path(path)
        if path == real_path(self.path):
            return _encoded(self.draft.text)
        self.imports[path] = None
        if reason := self.draft.refusal and self.draft.refusal(path):
            raise PermissionError(errno.EACCES, reason)
        self.imports[path] = data = self._current_bytes(path)
        return data

    def is_stale(self) -> bool:
        try:
            return any(
                data is None or self._current_bytes(path) != data for path, data in self.imports.items()
            )
        except OSError:
            return True

    def _current_bytes(self, path: Path) -> bytes:
        return _encoded(self.draft.unsaved[path]) if path in self.draft.unsaved else path.read_bytes()


class RegexDocument(DraftDocument):
    """One regex in Python's dialect, as `builder.regex` takes it. Newlines at its end are not part of it."""

    @property
    def pattern(self) -> str:
        return self.text.rstrip("\n")

    @cached_property
    def root(self) -> Node:
        try:
            return parse_regex(self.pattern)
        except GrammarError as error:
            offset = Source(self.text).offset_of(error)
            raise GrammarError(error.reason, source=self.text, offset=offset, file=str(self.path)) from None

    def builder(self) -> FormatterBuilder:
        builder = FormatterBuilder()
        builder.append_str(f"{builder.regex(self.pattern)}")
        return builder


_latest: DraftDocument | None = None


def real_path(path: str | Path) -> Path:
    """Like `Path.resolve`, which raises on a loop of links."""
    return Path(os.path.realpath(path))


def is_bundled(path: Path) -> bool:
    """Whether a real path is that of a format which comes with this package."""
    folders = (real_path(Path(package.__file__ or "").parent) for package in (constrained, grammars))
    return path.suffix in LANGUAGES and any(map(path.is_relative_to, folders))


def _encoded(text: str) -> bytes:
    return codecs.BOM_UTF8 + text.encode(errors="surrogatepass")
