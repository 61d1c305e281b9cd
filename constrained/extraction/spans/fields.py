"""The fields whose value may be any run of a text's words."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from constrained.frontends.json_schema.reading.assertions import LANGUAGE
from constrained.frontends.schema_view import SchemaView

_DEEPEST = 4
_NARROWING = ("enum", "const", "format", "pattern", "substringOf", "not", "if", LANGUAGE)


@dataclass(frozen=True)
class SpanField:
    keys: tuple[str, ...]
    is_required: bool
    """Whether its key must be there."""
    is_nullable: bool
    lengths: range

    @property
    def may_be_absent(self) -> bool:
        return self.is_nullable or not self.is_required


def span_fields(view: SchemaView, keys: tuple[str, ...] = ()) -> Iterator[SpanField]:
    """The plain strings of an object, and of the objects that it always has."""
    if view.types != {"object"} or view.has("anyOf", "oneOf", *_NARROWING) or len(keys) > _DEEPEST:
        return
    for key, inner in view.properties.items():
        if inner.types - {"null"} == {"string"} and inner.is_known and not inner.has(*_NARROWING):
            least, most = (
                max(inner.values("minLength"), default=1),
                min(inner.values("maxLength"), default=2**32),
            )
            yield SpanField(
                (*keys, key), key in view.required, "null" in inner.types, range(int(least), int(most) + 1)
            )
        elif key in view.required:
            yield from span_fields(inner, (*keys, key))
