"""Turns a subschema into a formula, once, when it is first needed.

References, combinators and conditionals are handled here; `assertions` handles the other keywords.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from constrained.frontends.json_schema.algebra.formulas import (
    FALSE,
    TRUE,
    Approximation,
    Formula,
    OneOf,
    Subschema,
    all_of,
    any_of,
    conditional,
    negate,
)
from constrained.frontends.json_schema.algebra.normal_form import Algebra
from constrained.frontends.json_schema.algebra.objects import ObjectShape
from constrained.frontends.json_schema.algebra.values import ALL_VALUES, VALUES_OF_TYPE, Values
from constrained.frontends.json_schema.reading import assertions, unevaluated
from constrained.frontends.json_schema.reading.assertions import BOUNDS, TYPED_KEYWORDS, objects_only
from constrained.frontends.json_schema.reading.dialects import LENIENT
from constrained.frontends.json_schema.reading.keywords import Keywords
from constrained.frontends.json_schema.reading.references import References, Scope

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_DEPENDENCIES = ("dependencies", "dependentRequired", "dependentSchemas")
_UNEVALUATED = ("unevaluatedProperties", "unevaluatedItems")
_COMBINED = frozenset(
    [
        *_REFERENCES,
        *_DEPENDENCIES,
        *_UNEVALUATED,
        "allOf",
        "anyOf",
        "oneOf",
        "not",
        "if",
        "enum",
        "const",
        "format",
        "pattern",
    ]
)
"""The keywords that each give a formula of their own, which is intersected with the others."""
_CONSTRAINING = _COMBINED | TYPED_KEYWORDS | {"type"}
_BEYOND_TYPE = _COMBINED | TYPED_KEYWORDS | {"nullable", "$schema"}
_NULL = Values(literals=frozenset(["null"]))


class Reader:
    def __init__(self, references: References, algebra: Algebra) -> None:
        self._references = references
        self._algebra = algebra
        self._work = algebra.work
        self._unchecked: list[Subschema] = []

    def subschema(self, contents: Any, scope: Scope) -> Formula | None:
        """None if the contents are not a schema."""
        if not isinstance(contents, dict):
            return TRUE if contents is True else FALSE if contents is False else None
        if _CONSTRAINING.isdisjoint(contents):
            return TRUE
        known = scope.subschemas.get(id(contents))
        if known is None:
            name = contents.get("type")  # Most subschemas only name a type, and need no reading.
            if type(name) is str and name in VALUES_OF_TYPE and _BEYOND_TYPE.isdisjoint(contents):
                known = Subschema(contents, scope, VALUES_OF_TYPE[name])
            else:
                known = Subschema(contents, scope, self._read)
                self._unchecked.append(known)
            scope.subschemas[id(contents)] = known
        return known

    def check_unused(self) -> None:
        """Read the subschemas that no value depended on, since a mistake in one is still a mistake."""
        while self._unchecked:
            self._work.spend()
            self._unchecked.pop().definition()

    def _keywords(self, contents: dict[str, Any], scope: Scope) -> Keywords:
        given = contents
        if scope.dialect.id_keyword in contents:
            scope = scope.around(contents)
        if scope.dialect.ref_hides_siblings and "$ref" in contents:
            given = {"$ref": contents["$ref"]}
        return Keywords(contents, given, scope, self.subschema)

    def _read(self, contents: dict[str, Any], scope: Scope) -> Formula:
        schema = self._keywords(contents, scope)
        meant = self._meaning(schema)
        strict = _as_validators_read(schema)
        if strict is schema:
            return meant
        validated = self._meaning(strict)
        return Approximation(all_of(meant, validated), any_of(meant, validated))

    def _meaning(self, schema: Keywords) -> Formula:
        nullable = schema.given.get("nullable") is True and schema.scope.dialect is LENIENT
        own = assertions.typed_values(schema, nullable, self._work.limits)
        if _COMBINED.isdisjoint(schema.given):
            return own
        # The parts keep the order of their keywords, and so do the properties that they list.
        parts: list[Formula] = []
        for keyword in schema.given:
            if keyword in _COMBINED:
                parts.append(self._keyword_formula(schema, keyword))
            elif keyword == "properties":
                parts.append(own)
        whole = all_of(*parts) if own is ALL_VALUES else all_of(*parts, own)
        return any_of(whole, _NULL) if nullable and "type" not in schema.given else whole

    def _keyword_formula(self, schema: Keywords, keyword: str) -> Formula:
        match keyword:
            case "$ref" | "$dynamicRef" | "$recursiveRef":
                target = self.subschema(*self._references.follow(schema.contents, keyword, schema.scope))
                if target is None:
                    raise schema.fault(f"{schema.given[keyword]} does not lead to a schema", keyword)
                return target
            case "enum":
                return assertions.listed_values(schema, schema.get("enum", list, []), keyword, self._work)
            case "const":
                return assertions.listed_values(schema, [schema.given["const"]], keyword, self._work)
            case "format":
                return assertions.formatted(schema.get("format", str, ""))
            case "pattern":
                return assertions.patterned(schema, self._work.limits)
            case "allOf":
                return all_of(*schema.schemas(keyword))
            case "anyOf":
                return any_of(*schema.schemas(keyword))
            case "oneOf":
                return OneOf(tuple(schema.schemas(keyword)))
            case "not":
                return negate(schema.schema("not"))
            case "if":
                return conditional(schema.schema("if"), schema.schema("then"), schema.schema("else"))
            case "unevaluatedProperties" | "unevaluatedItems":
                if schema.schema(keyword) is TRUE:
                    return TRUE
                applied = list(self._applied(schema, TRUE, ()))
                if keyword == "unevaluatedItems":
                    return unevaluated.unevaluated_items(applied, self._work)
                return unevaluated.unevaluated_properties(applied, self._algebra.holds, self._work)
        return all_of(*(self._dependency(schema, keyword, name) for name in schema.members(keyword)))

    def _dependency(self, schema: Keywords, keyword: str, name: str) -> Formula:
        needed = schema.given[keyword][name]
        if keyword == "dependentRequired" or (keyword == "dependencies" and isinstance(needed, list | tuple)):
            return conditional(
                _having(name), objects_only(ObjectShape(required=schema.names(needed, keyword, name)))
            )
        return conditional(_having(name), schema.formula(needed, keyword, name))

    def _applied(
        self, schema: Keywords, condition: Formula, ancestors: tuple[int, ...]
    ) -> Iterator[tuple[Formula, Keywords]]:
        """The schema and all that apply to the same value, each with the condition under which it counts."""
        self._work.spend()
        if id(schema.contents) in ancestors:
            raise schema.fault("the schema refers to itself without going into a member or item")
        yield condition, schema
        for contents, scope, further in self._branches(schema):
            if isinstance(contents, dict):
                inner = self._keywords(contents, scope)
                if "unevaluatedItems" not in inner.scope.dialect.foreign:
                    inner = _as_validators_read(inner)
                yield from self._applied(inner, all_of(condition, further), (*ancestors, id(schema.contents)))

    def _branches(self, schema: Keywords) -> Iterator[tuple[Any, Scope, Formula]]:
        given, scope = schema.given, schema.scope
        for keyword in _REFERENCES:
            if keyword in given:
                yield *self._references.follow(schema.contents, keyword, scope), TRUE
        for keyword in ("allOf", "anyOf", "oneOf"):
            for contents, formula in zip(schema.get(keyword, list, []), schema.schemas(keyword), strict=True):
                yield contents, scope, TRUE if keyword == "allOf" else formula
        if "if" in given:
            holds = schema.schema("if")
            for keyword, condition in (("if", holds), ("then", holds), ("else", negate(holds))):
                yield given.get(keyword), scope, condition
        for keyword in ("dependencies", "dependentSchemas"):
            for name, contents in schema.members(keyword).items():
                yield contents, scope, _having(name)


def _as_validators_read(schema: Keywords) -> Keywords:
    """Validators skip other drafts' keywords, and may read 1e23 as the nearest double, which is less."""
    given, foreign = schema.given, schema.scope.dialect.foreign
    if not foreign.isdisjoint(given):
        given = {keyword: value for keyword, value in given.items() if keyword not in foreign}
    if not BOUNDS.isdisjoint(given):
        for keyword in BOUNDS.intersection(given):
            if isinstance(given[keyword], float) and 2**53 < abs(given[keyword]) < math.inf:
                given = given | {keyword: int(given[keyword])}
    return schema if given is schema.given else schema.with_only(given)


def _having(name: str) -> Formula:
    return Values(objects=(ObjectShape(required=(name,)),))
