"""The one file that the playground may write, and the files that it may read."""

import hashlib
import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from constrained.authoring.drafts import LANGUAGES, Draft, DraftDocument, is_bundled, real_path
from constrained.errors import ConstrainedError, GrammarError
from constrained.frontends.source import encoded_like, read_source, reading_with


class Saved(NamedTuple):
    text: str | None
    """None if there is no such file."""
    version: str
    """A hash of the file's bytes, and of its path, since a page may outlive the server that it came from."""


class ChangedOnDisk(ConstrainedError):
    """The file is no longer the version that the page started from."""


@dataclass(frozen=True)
class EditedFile:
    path: Path
    is_built_in: bool = False

    def read(self) -> Saved:
        data = self._bytes()
        if data is None:
            return Saved(None, self._version(data))
        with reading_with(lambda path: data):
            return Saved(read_source(self.path), self._version(data))

    def save(self, text: str, version: str) -> Saved:
        """Replaces that version, and no other. The encoding, line ending, permissions and any link stay."""
        target = real_path(self.path)
        if self.is_built_in or (target.exists() and not os.access(target, os.W_OK)):
            raise GrammarError("is read-only; download a copy instead", file=self.path.name)
        old = self._bytes()
        new = encoded_like(text, old or b"")
        try:
            with tempfile.TemporaryDirectory(prefix=".saving-", dir=target.parent) as folder:
                copy = Path(folder, target.name)
                with copy.open("wb") as stream:
                    stream.write(new)
                    stream.flush()
                    os.fsync(stream.fileno())
                # As late as possible, since fsync can take a while.
                if self._version(self._bytes()) != version:
                    raise ChangedOnDisk(f"{self.path.name} has changed on disk, so nothing was saved")
                if old is not None:
                    shutil.copymode(target, copy)
                copy.replace(target)
        except OSError as error:
            raise GrammarError(f"can't be saved: {error.strerror}", file=self.path.name) from None
        return Saved(text, self._version(new))

    def refusal(self, path: Path) -> str | None:
        """Unsaved text may import formats from this file's folder and below, and what the saved text does."""
        is_near = path.suffix.lower() in LANGUAGES and path.is_relative_to(real_path(self.path.parent))
        if is_near or is_bundled(path) or path in _imports(self.path, self.read().text or ""):
            return None
        return f"save {self.path.name} first, to import anything but a format in its own folder"

    def _version(self, data: bytes | None) -> str:
        return hashlib.sha256(repr((self.path, data)).encode()).hexdigest()

    def _bytes(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise GrammarError(f"can't be read: {error.strerror}", file=str(self.path)) from None


def refusal_without_a_file(path: Path) -> str | None:
    return None if is_bundled(path) else "to import files, start the playground with a FILE beside them"


def _imports(path: Path, text: str) -> set[Path]:
    document = DraftDocument(Draft(path, text))
    with reading_with(document.read_bytes), suppress(ConstrainedError):
        document.root  # noqa: B018
    return set(document.imports)
