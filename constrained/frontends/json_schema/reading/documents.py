"""Schemas by URI: those embedded in one another, the caller's, the metaschemas, and files.

Nothing here touches a network. Most schemas refer only to their own pointers, and never load this module.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import referencing.jsonschema
from referencing import Registry, Resource
from referencing.exceptions import NoSuchResource, Unresolvable, Unretrievable

from constrained.frontends.json_schema.files import read_schema
from constrained.frontends.json_schema.reading.dialects import Dialect, dialect_of
from constrained.frontends.json_schema.repairs import repaired

# What the library raises when it walks a schema that has another draft's form.
_MALFORMED = (AttributeError, TypeError, ValueError, referencing.jsonschema.UnknownDialect)


class Documents:
    def __init__(
        self, given: Registry[Any] | Mapping[str, Any] | None, file: Path | None, root_uri: str, repairs: bool
    ) -> None:
        self.loaded: dict[str | None, object] = {}
        """The retrieved documents, by the name that an error should give."""
        self._given = given if given is not None else {}
        self._file = file
        self._repairs = repairs
        self._root_folder = root_uri[: root_uri.rfind("/") + 1]
        self._indexes: list[tuple[Registry[Any], Dialect]] = []

    def add(self, uri: str, contents: Any, dialect: Dialect) -> None:
        """Index a document's identifiers and anchors."""
        for name in dialect.specifications:
            resource = getattr(referencing.jsonschema, name).create_resource(contents)
            index: Registry[Any] = Registry().with_resource(uri, resource)
            try:
                self._indexes.append((index.crawl(), dialect))
            except _MALFORMED:
                self._indexes.append((Registry({uri: resource}), dialect))  # type: ignore[call-arg]

    def resource(self, uri: str, dialect: Dialect) -> tuple[Any, Dialect] | None:
        for index, its_dialect in self._indexes:
            if uri in index:
                return index.contents(uri), dialect_of(index.contents(uri), its_dialect)
        name, contents = self._retrieve(uri)
        if contents is None:
            return None
        contents = self.loaded[name] = repaired(contents).schema if self._repairs else contents
        dialect = dialect_of(contents, dialect)
        self.add(uri, contents, dialect)
        return contents, dialect

    def anchor(self, uri: str, name: str) -> Any:
        for index, _ in self._indexes:
            try:
                return index.anchor(uri, name).value.resource.contents
            except (Unresolvable, NoSuchResource, *_MALFORMED):
                continue
        return None

    def _retrieve(self, uri: str) -> tuple[str, Any]:
        if isinstance(self._given, Registry):
            try:
                return uri, self._given.get_or_retrieve(uri).value.contents
            except (NoSuchResource, Unretrievable):
                pass
        elif uri in self._given:
            found = self._given[uri]
            return uri, found.contents if isinstance(found, Resource) else found
        if uri.startswith(("http://json-schema.org/", "https://json-schema.org/")):
            from jsonschema_specifications import REGISTRY

            return uri, REGISTRY.contents(uri) if uri in REGISTRY else None
        path = self._path(uri)
        return (str(path), read_schema(path)) if path and path.is_file() else (uri, None)

    def _path(self, uri: str) -> Path | None:
        """Only a schema that came from a file may name others. URIs near its $id map to files near it."""
        if self._file is None:
            return None
        if uri.startswith("file:///"):
            from urllib.request import url2pathname

            return Path(url2pathname(uri.removeprefix("file://")))
        folder, way_up = self._root_folder, ""
        while folder.count("/") > 2:
            if uri.startswith(folder):
                return self._file.parent / way_up / unquote(uri.removeprefix(folder))
            folder, way_up = folder[: folder.rfind("/", 0, -1) + 1], way_up + "../"
        return None
