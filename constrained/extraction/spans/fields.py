"""The fields whose value may be any run of a text's words, or any number or date that it mentions."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from constrained.frontends.json_schema.reading.assertions import LANGUAGE
from constrained.frontends.quoting import kinds_of
from constrained.frontends.schema_view import SchemaView
from constrained.grounding.source import Reading

_DEEPEST = 4
_CHOOSING = ("enum", "const", "substringOf", "not", "if", "multipleOf")
_NARROWING = (*_CHOOSING, "format", "pattern", LANGUAGE)
_READ_FIELDS = [
    {"integer"},
    {"number"},
    {"integer", "number"},
    {"number", "decimal"},
    {"date"},
    {"time"},
    {"date-time"},
]
_BOUNDS = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
}


@dataclass(frozen=True)
class SpanField:
    keys: tuple[str, ...]
    is_required: bool
    """Whether its key must be there."""
    is_nullable: bool
    kinds: frozenset[str]
    """See `kinds_of`."""
    lengths: range
    bounds: tuple[tuple[str, Decimal], ...]

    @property
    def may_be_absent(self) -> bool:
        return self.is_nullable or not self.is_required

    @property
    def is_string(self) -> bool:
        return "string" in self.kinds

    def is_in_bounds(self, reading: Reading) -> bool:
        return not isinstance(reading, Decimal) or all(
            _BOUNDS[name](reading, bound) for name, bound in self.bounds
        )


def span_fields(view: SchemaView, keys: tuple[str, ...] = ()) -> Iterator[SpanField]:
    """The plain strings, numbers and dates of an object, and of the objects that it always has."""
    if view.types != {"object"} or view.has("anyOf", "oneOf", *_NARROWING) or len(keys) > _DEEPEST:
        return
    for key, inner in view.properties.items():
        if _is_plain(inner):
            least, most = (
                max(inner.values("minLength"), default=1),
                min(inner.values("maxLength"), default=2**32),
            )
            yield SpanField(
                (*keys, key),
                is_required=key in view.required,
                is_nullable="null" in inner.types,
                kinds=kinds_of(inner),
                lengths=range(int(least), int(most) + 1),
                bounds=tuple(
                    (name, Decimal(str(bound)))
                    for name in _BOUNDS
                    for bound in inner.values(name)
                    if isinstance(bound, int | float | Decimal) and not isinstance(bound, bool)
                ),
            )
        elif key in view.required:
            yield from span_fields(inner, (*keys, key))


def _is_plain(view: SchemaView) -> bool:
    if not view.is_known or view.types & {"boolean", "array", "object"}:
        return False
    kinds = kinds_of(view)
    return (
        not view.has(*_NARROWING)
        if kinds == {"string"}
        else kinds in _READ_FIELDS and not view.has(*_CHOOSING)
    )
