"""Join the answers for the pieces of a text into one. Their places already refer to the whole text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from constrained.extraction.tree import Value, keys_of
from constrained.frontends.schema_view import SchemaView
from constrained.grounding.words import Span


class Found(NamedTuple):
    value: Value
    piece: Span


def joined(found: Sequence[Found], view: SchemaView) -> Value:
    """Objects are joined key by key, and lists one after another. Of single values, the best is kept."""
    best = max((each.value for each in found), key=lambda value: _merit(value, view))
    alike = [each for each in found if type(each.value.content) is type(best.content)]
    if isinstance(best.content, str) or view.has("prefixItems"):
        return best
    is_closed = any(each.value.is_closed for each in alike)
    if isinstance(best.content, list):
        return Value(_joined_items(alike, view), best.confidence, is_closed=is_closed)
    if view.has("anyOf", "oneOf") and len(view.values("properties")) > 1:
        alike = [each for each in alike if _variant(each.value, view) == _variant(best, view)]
    members: dict[str, list[Found]] = {key: [] for key in view.properties}
    for value, piece in alike:
        for key, member in value.children.items():
            members.setdefault(key, []).append(Found(member, piece))
    content = {key: joined(each, view.at(key)) for key, each in members.items() if each}
    return Value(content, best.confidence, is_closed=is_closed)


def _merit(value: Value, view: SchemaView) -> tuple[bool, bool, float]:
    """A piece that lacks a value says null, or makes one up, and may be sure of either."""
    says_something = bool(value.content) and value.content not in ("null", '""')
    stands_in_text = bool(_places(value)) and not view.has("enum")
    return says_something, stands_in_text, value.least_confidence()


def _variant(value: Value, view: SchemaView) -> dict[str, object]:
    """What tells the members of a union apart: their keys and their tags."""
    return {key: view.at(key).has("const") and member.content for key, member in value.children.items()}


def _joined_items(lists: Sequence[Found], view: SchemaView) -> list[Value]:
    items: list[Value] = []
    previous: list[int] = []
    """The indices of what the piece before this one found."""
    overlap_end = 0
    for value, (start, end) in lists:
        current = []
        for item in value.children.values():
            candidates = previous if start < overlap_end or not _places(item) else []
            twins = [each for each in candidates if _is_same(items[each], item, overlap_end)]
            # Of equal items, the piece before may have found one in the overlap, and others before it.
            twin = max(twins, key=lambda each: _share_places(items[each], item), default=None)
            if twin is None:
                twin = len(items)
                items.append(item)
            else:
                previous.remove(twin)
                items[twin] = max(
                    items[twin], item, key=lambda each: (len(_places(each)), each.least_confidence())
                )
            current.append(twin)
        previous, overlap_end = current, end
    if True in view.values("uniqueItems"):
        distinct: dict[str, Value] = {}
        return [item for item in items if distinct.setdefault(item.as_json(), item) is item]
    return items


def _is_same(earlier: Value, later: Value, overlap_end: int) -> bool:
    """Whether two pieces have read the same mention. A cut may have hidden some of it from one of them."""
    if earlier.as_json() == later.as_json():
        return all(end <= overlap_end for _, end in _places(later).values())
    return _share_places(earlier, later)


def _share_places(earlier: Value, later: Value) -> bool:
    first, second = _places(earlier), _places(later)
    shared = [(first[keys], second[keys]) for keys in first.keys() & second.keys()]
    return bool(shared) and all(a[0] < b[1] and b[0] < a[1] for a, b in shared)


def _places(value: Value) -> dict[tuple[str, ...], Span]:
    return {keys_of(path): leaf.place for path, leaf in value.leaves() if leaf.place}
