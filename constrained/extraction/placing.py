"""Find where each value of an answer stands in the text. Equal values get places of their own."""

from __future__ import annotations

from constrained.extraction.tree import Value
from constrained.frontends.quoting import kinds_of
from constrained.frontends.schema_view import Path, SchemaView
from constrained.grounding.source import READ_KINDS, Source, reading_of
from constrained.grounding.words import Span


def place_values(root: Value, source: Source, view: SchemaView) -> None:
    """Values with one mention are placed first. The others go near the rest of their object, or in order."""
    leaves = [(path, leaf, _mentions(leaf, source, view.down(path))) for path, leaf in root.leaves()]
    is_taken = bytearray(len(source.text))
    anchors: dict[Path, int] = {}

    def take(path: Path, leaf: Value, span: Span) -> None:
        leaf.place = span
        is_taken[slice(*span)] = b"\1" * (span[1] - span[0])
        if path and isinstance(path[-1], str):
            anchors[path[:-1]] = span[0]

    for path, leaf, spans in leaves:
        if leaf.place or len(spans) == 1:
            take(path, leaf, leaf.place or spans[0])
    latest: dict[Path, int] = {}
    """For each list, where its latest item with a place stands."""
    for path, leaf, spans in leaves:
        indices = [depth for depth, step in enumerate(path) if isinstance(step, int)]
        own_list = path[: indices[-1]] if indices else None
        if spans and not leaf.place:
            free = [(start, end) for start, end in spans if 1 not in is_taken[start:end]] or spans
            if (anchor := anchors.get(path[:-1])) is not None:
                take(path, leaf, min(free, key=lambda span: abs(span[0] - anchor)))
            else:
                after = -1 if own_list is None else latest.get(own_list, -1)
                take(path, leaf, next((span for span in free if span[0] > after), free[0]))
        if leaf.place and own_list is not None:
            latest[own_list] = leaf.place[0]


def _mentions(leaf: Value, source: Source, view: SchemaView) -> list[Span]:
    if leaf.is_number:
        return _readings("number", leaf.content, source)
    if (string := leaf.string) is None:
        return []
    kinds = kinds_of(view)
    for kind in ["number"] if "decimal" in kinds else sorted(kinds & READ_KINDS - {"number", "integer"}):
        if spans := _readings(kind, string, source):
            return spans
    return source.mentions(string) or source.mentions(string, any_case=True)


def _readings(kind: str, data: object, source: Source) -> list[Span]:
    reading = reading_of(kind, data)
    places = {} if reading is None else source.readings(kind).get(reading, {})
    return [span for span, meanings in places.items() if len(meanings) == 1] or list(places)
