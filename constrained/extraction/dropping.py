"""Take values out of an answer, as far as the schema lets them go."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from constrained.extraction.formats import AnswerFormat
from constrained.extraction.tree import Value, keys_of
from constrained.frontends.schema_view import Path, SchemaView
from constrained.grounding.words import Span


def optional_part(path: Path, view: SchemaView) -> Path | None:
    """The smallest optional part around a value: an item, or a member that may be left out or null."""
    for length in range(len(path), 0, -1):
        around, step = view.down(path[: length - 1]), path[length - 1]
        if isinstance(step, int):
            if not around.has("prefixItems"):
                return path[:length]
        elif step not in around.required or "null" in around.at(step).types:
            return path[:length]
    return None


def without(root: Value, paths: Iterable[Path], format: AnswerFormat) -> Value:
    """The answer without these optional parts. If the schema needs some of them, the later ones stay."""
    wanted = list(dict.fromkeys(paths))
    dropped: set[Path] = set()

    def drop_what_fits(group: list[Path]) -> None:
        if format.fits(_copy_without(root, (), dropped.union(group), format.view).as_json()):
            dropped.update(group)
        elif len(group) > 1:
            drop_what_fits(group[: len(group) // 2])
            drop_what_fits(group[len(group) // 2 :])

    if wanted:
        drop_what_fits(wanted)
    return _copy_without(root, (), dropped, format.view) if dropped else root


def without_doubtful(root: Value, min_confidence: float, format: AnswerFormat) -> Value:
    doubtful = [
        (path, leaf)
        for path, leaf in root.leaves()
        if leaf.confidence < min_confidence and leaf.says_something
    ]
    doubtful.sort(key=lambda pair: pair[1].confidence)
    return without(root, filter(None, (optional_part(path, format.view) for path, _ in doubtful)), format)


def repeated_quotes(root: Value, format: AnswerFormat) -> Iterator[Path]:
    """The items that equal an earlier one and quote the same places, as when a model loops."""
    quoted = {field.keys for field in format.quoted}
    places: dict[Path, list[Span]] = {}
    for path, leaf in root.leaves():
        if leaf.place and keys_of(path) in quoted:
            for length in (length for length, step in enumerate(path, 1) if isinstance(step, int)):
                places.setdefault(path[:length], []).append(leaf.place)
    seen = set()
    for path, value in root.walk():
        if path not in places:
            continue
        item = (path[:-1], value.as_json(), *places[path])
        if item in seen and not format.view.down(path[:-1]).has("prefixItems"):
            yield path
        seen.add(item)


def _copy_without(value: Value, path: Path, dropped: set[Path], view: SchemaView) -> Value:
    if isinstance(value.content, str):
        return value
    kept = {}
    for step, child in value.children.items():
        if (*path, step) not in dropped:
            kept[step] = _copy_without(child, (*path, step), dropped, view.at(step))
        elif step in view.required:
            kept[step] = Value("null", 1 - child.least_confidence(), is_closed=child.is_closed)
    content = kept if isinstance(value.content, dict) else list(kept.values())
    confidence = 1 - value.least_confidence() if value.content and not kept else value.confidence
    return Value(content, confidence, is_closed=value.is_closed)
