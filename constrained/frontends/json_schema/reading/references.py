"""Where `$ref`, `$dynamicRef` and `$recursiveRef` lead."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urldefrag, urljoin

from constrained.frontends.json_schema.algebra.formulas import Formula, Subschema
from constrained.frontends.json_schema.faults import Fault
from constrained.frontends.json_schema.reading.dialects import LENIENT, Dialect, dialect_of
from constrained.json_pointers import steps_of

if TYPE_CHECKING:
    from constrained.frontends.json_schema.reading.documents import Documents

Place = tuple[Any, "Scope"]

_RECURSIVE = "$recursiveAnchor"  # Kept with the dynamic anchors, none of which can have this name.
_INDEX = re.compile("0|[1-9][0-9]{0,17}")
_DATA_KEYWORDS = frozenset(["const", "default", "enum", "examples"])


class Scope:
    """A schema resource and its dynamic scope: `before` is the resource that it was reached from."""

    def __init__(self, root: Any, dialect: Dialect, before: Scope | None, uri: str | None = None) -> None:
        self.root = root
        self.dialect = dialect
        self._before = before
        self._retrieved_as = uri
        self._inner: dict[int, Scope] = {}
        self.subschemas: dict[int, Subschema] = {}
        """Those that were met in this scope, by the `id` of their contents."""
        self.keys_by_pattern: dict[str, Formula] = before.keys_by_pattern if before else {}
        """One for the whole schema, so that equal patterns are seen to be the same set of keys."""

    def around(self, contents: Any) -> Scope:
        """The scope of a schema that lies directly in this one."""
        if contents is self.root or not _own_id(contents, self.dialect):
            return self
        if id(contents) not in self._inner:
            self._inner[id(contents)] = Scope(contents, dialect_of(contents, self.dialect), self)
        return self._inner[id(contents)]

    def close(self) -> list[Scope]:
        """Break this scope's reference cycles, and return the scopes directly in it."""
        for subschema in self.subschemas.values():
            subschema.close()
        inner = list(self._inner.values())
        vars(self).clear()
        return inner

    @cached_property
    def uri(self) -> str:
        own = _own_id(self.root, self.dialect) or ""
        if self._retrieved_as is None and self._before:
            return _joined(self._before.uri, own)
        retrieved = self._retrieved_as or ""
        return retrieved if retrieved.endswith(own.rstrip("#")) else _joined(retrieved, own)

    @cached_property
    def dynamic_anchors(self) -> dict[str, Place]:
        """For each name, the outermost anchor on the way here."""
        found = {name: (contents, self) for name, contents in self._own_dynamic_anchors().items()}
        return found | self._before.dynamic_anchors if self._before else found

    def _own_dynamic_anchors(self) -> dict[str, Any]:
        if self.dialect.ref_hides_siblings or not isinstance(self.root, dict):
            return {}
        found = {_RECURSIVE: self.root} if self.root.get(_RECURSIVE) is True else {}
        pending, seen = [self.root], set()
        while pending:
            value = pending.pop()
            if id(value) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, list):
                pending += value
            elif isinstance(value, dict) and (value is self.root or not _own_id(value, self.dialect)):
                if isinstance(value.get("$dynamicAnchor"), str):
                    found[value["$dynamicAnchor"]] = value
                pending += [part for key, part in value.items() if key not in _DATA_KEYWORDS]
        return found


class References:
    def __init__(self, root: Any, registry: Any, file: Path | None, *, repairs: bool = False) -> None:
        """With `repairs`, other documents are repaired as they are loaded."""
        self.root = root
        self._repairs = repairs
        self._registry = registry
        self._file = file
        self._file_uri = file.absolute().as_uri() if file else ""
        self._scopes: dict[object, Scope] = {}

    @property
    def root_scope(self) -> Scope:
        if None not in self._scopes:
            self._scopes[None] = Scope(self.root, dialect_of(self.root, LENIENT), None, self._file_uri)
        return self._scopes[None]

    def close(self) -> None:
        """Free all that was read. Left in reference cycles, it would cost long garbage collections."""
        scopes = list(self._scopes.values())
        for scope in scopes:
            scopes += scope.close()

    def documents(self) -> dict[str | None, object]:
        """All that has been read, by the name that an error should give."""
        others = self._documents.loaded if "_documents" in self.__dict__ else {}
        return {str(self._file) if self._file else None: self.root} | others

    def follow(self, schema: dict[str, Any], keyword: str, scope: Scope) -> Place:
        reference = schema[keyword]
        if not isinstance(reference, str):
            raise Fault(f"{keyword} must be a string", schema, keyword)
        uri, _, fragment = reference.partition("#")
        home = self._resource(uri, scope) if uri else scope
        if home is None:
            reason = (
                f"{reference} is not here, beside the schema's file or in the registry, and is not fetched"
            )
            raise Fault(reason, schema, keyword)
        place = self._within(home, unquote(fragment))
        if place is None and not uri:
            # Generated schemas often give every part an id, and still mean the document by "#".
            place = self._within(self.root_scope, unquote(fragment))
        if place is None:
            raise Fault(f"{reference} leads nowhere", schema, keyword)
        if keyword != "$ref" and isinstance(place[0], dict):
            if keyword == "$dynamicRef" and place[0].get("$dynamicAnchor") == fragment:
                return scope.dynamic_anchors.get(fragment, place)
            if keyword == "$recursiveRef" and place[0].get(_RECURSIVE) is True:
                return scope.dynamic_anchors.get(_RECURSIVE, place)
        return place

    @cached_property
    def _documents(self) -> Documents:
        from constrained.frontends.json_schema.reading.documents import Documents

        root = self.root_scope
        documents = Documents(self._registry, self._file, root.uri, self._repairs)
        documents.add(self._file_uri, root.root, root.dialect)
        return documents

    def _resource(self, relative: str, scope: Scope) -> Scope | None:
        uri = _joined(scope.uri, relative)
        if uri == scope.uri:
            return scope
        # Paths to a resource differ only in their dynamic anchors, so there are finitely many scopes.
        key = (uri, frozenset((name, id(place[0])) for name, place in scope.dynamic_anchors.items()))
        if key not in self._scopes:
            found = self._documents.resource(uri, scope.dialect)
            if found is None:
                return None
            self._scopes[key] = Scope(*found, scope, uri)
        return self._scopes[key]

    def _within(self, scope: Scope, fragment: str) -> Place | None:
        if fragment and not fragment.startswith("/"):
            anchored = self._documents.anchor(scope.uri, fragment)
            return None if anchored is None else (anchored, scope)
        contents = scope.root
        for step in steps_of(fragment):
            if isinstance(contents, dict) and step in contents:
                if scope.dialect.id_keyword in contents:
                    scope = scope.around(contents)
                contents = contents[step]
            elif isinstance(contents, list) and _INDEX.fullmatch(step) and int(step) < len(contents):
                contents = contents[int(step)]
            else:
                return None
        return contents, scope


def _own_id(contents: Any, dialect: Dialect) -> str | None:
    """An id that is only a fragment names an anchor, not a resource."""
    if not isinstance(contents, dict):
        return None
    own = contents.get(dialect.id_keyword)
    if not isinstance(own, str) or own.startswith("#") or (dialect.ref_hides_siblings and "$ref" in contents):
        return None
    return own


def _joined(base: str, relative: str) -> str:
    try:
        return urldefrag(urljoin(base, relative)).url
    except ValueError:
        return relative
