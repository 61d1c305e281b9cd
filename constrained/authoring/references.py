"""A rule's mentions in all the files of a project, and the edits that rename it."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from constrained.authoring.drafts import (
    GRAMMAR_LANGUAGES,
    LANGUAGES,
    Draft,
    is_bundled,
    language_of,
    real_path,
)
from constrained.authoring.symbols import Index, Meaning, Mention, Symbol, index_of
from constrained.errors import ConstrainedError
from constrained.frontends.source import read_source

_NAMES = {
    "kbnf": (r"[A-Za-z_][A-Za-z0-9_]*", "ASCII letters, digits and _, with no digit first"),
    "gbnf": (r"[A-Za-z0-9_-]+", "ASCII letters, digits, _ and -"),
    "lark rule": (r"_?[a-z][a-z0-9_]*", "lower-case letters, digits and _, with a letter first"),
    "lark terminal": (r"_?[A-Z][A-Z0-9_]*", "capital letters, digits and _, with a letter first"),
}
_NOT_SEARCHED = {"node_modules", "site-packages", "__pycache__"}


@dataclass(frozen=True)
class Project:
    """The grammars that are open in an editor, and those in some folders."""

    open_texts: Mapping[Path, str]
    """By their real paths."""
    folders: Sequence[Path]

    def draft(self, path: Path) -> Draft:
        text = self.open_texts[path] if path in self.open_texts else read_source(path)
        return Draft(path, text, unsaved=self.open_texts, may_lack_start=True)

    def index(self, path: Path) -> Index:
        return self.draft(path).run(index_of)

    def mentions(self, symbol: Symbol) -> list[tuple[Index, list[Mention]]]:
        """For each file that can see the rule, its mentions there."""
        found = []
        for path in dict.fromkeys([symbol.file, *self.open_texts, *self._files(symbol.file.parent)]):
            with suppress(ConstrainedError):  # A file that can't be read mentions nothing.
                if path != symbol.file and "%import" not in self.draft(path).text:
                    continue
                index = self.index(path)
                if path == symbol.file or any(each.symbol == symbol for each in _meanings(index)):
                    found.append((index, [each for each in index.mentions if each.symbol == symbol]))
        return found

    def renaming(self, path: Path, mention: Mention, new_name: str) -> list[tuple[Index, list[Mention]]]:
        """The mentions to replace. It raises where that could change the meaning of a grammar."""
        name, naming = mention.name, mention.meaning.naming
        _check_name(path, name, new_name)
        if (is_bundled(naming.file) and naming.file != path) or name in self.index(naming.file).built_in:
            raise ConstrainedError(f"`{name}` is built in; import it under another name instead")
        found = [
            (index, [each for each in mentions if each.meaning == mention.meaning])
            for index, mentions in self.mentions(mention.symbol)
            if mention.meaning in _meanings(index)
        ]
        for index, _ in found:
            if not index.is_whole:
                raise ConstrainedError(
                    f"fix the errors in {index.path.name} first; they may hide a use of `{name}`"
                )
            if new_name != name and new_name in {*index.scope, *index.words}:
                raise ConstrainedError(f"`{new_name}` is already a name in {index.path.name}")
        return found

    def _files(self, nearest: Path) -> Iterator[Path]:
        """A file outside the folders has only its siblings searched."""
        listings = [(nearest, os.listdir(nearest) if nearest.is_dir() else [])]
        for top in self.folders:
            for folder, inner, names in os.walk(top):
                inner[:] = [name for name in inner if not name.startswith(".") and name not in _NOT_SEARCHED]
                listings.append((Path(folder), names))
        for parent, names in listings:
            paths = (
                parent / name
                for name in names
                if LANGUAGES.get(Path(name).suffix.lower()) in GRAMMAR_LANGUAGES
            )
            yield from (real_path(path) for path in paths if path.is_file())


def _meanings(index: Index) -> set[Meaning]:
    return {*index.scope.values(), *(each.meaning for each in index.mentions)}


def _check_name(path: Path, old: str, new: str) -> None:
    kind = language_of(path)
    if kind == "lark":
        kind += " terminal" if old.isupper() else " rule"
    pattern, rule = _NAMES[kind]
    if not re.fullmatch(pattern, new):
        raise ConstrainedError(f"`{new}` can't stand for `{old}`: such a name holds {rule}")
