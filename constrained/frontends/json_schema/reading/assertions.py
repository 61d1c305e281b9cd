"""The keywords that constrain one JSON type each, and `type`, `enum` and `const`."""

from dataclasses import replace
from functools import cache
from typing import Any

from constrained.errors import GrammarError
from constrained.frontends.decimals import LARGEST_MODULUS, places_of
from constrained.frontends.json_schema.algebra import numbers
from constrained.frontends.json_schema.algebra.arrays import ALL_ARRAYS, ArrayShape, Contains
from constrained.frontends.json_schema.algebra.formulas import FALSE, TRUE, Approximation, Formula, Subschema
from constrained.frontends.json_schema.algebra.numbers import (
    ALL_NUMBERS,
    HIGHEST,
    LOWEST,
    Bound,
    Interval,
)
from constrained.frontends.json_schema.algebra.objects import KeyRule, Keys, ObjectShape
from constrained.frontends.json_schema.algebra.strings import (
    ALL_STRINGS,
    NO_STRINGS,
    Strings,
    overlap,
    strings,
)
from constrained.frontends.json_schema.algebra.values import (
    ALL_LITERALS,
    ALL_VALUES,
    NO_VALUES,
    TYPE_NAMES,
    VALUES_OF_TYPE,
    Values,
    values_of_types,
)
from constrained.frontends.json_schema.faults import Fault
from constrained.frontends.json_schema.formats import string_format
from constrained.frontends.json_schema.reading.keywords import ARRAY, Keywords, exact, shown
from constrained.frontends.json_schema.work import WorkCounter
from constrained.frontends.regex import Dialect, parse_regex
from constrained.frontends.regex.readings import MAY_DIFFER
from constrained.frontends.source import check_size
from constrained.grammar.nodes import ANY_CHAR, ANY_TEXT, MAX_COUNT, Node, Substrings, repeat
from constrained.limits import Limits

LANGUAGE = "x-constrained-language"
"""A private keyword: a regular node of the IR that a string must match."""

BOUNDS = frozenset(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"])
_NUMBER = BOUNDS | {"multipleOf"}
_STRING = frozenset(["minLength", "maxLength", "substringOf", LANGUAGE])
_ARRAY = frozenset(
    ["items", "prefixItems", "minItems", "maxItems", "contains", "minContains", "maxContains", "uniqueItems"]
)
_OBJECT = frozenset(
    [
        "properties",
        "required",
        "additionalProperties",
        "patternProperties",
        "propertyNames",
        "minProperties",
        "maxProperties",
    ]
)
TYPED_KEYWORDS = _NUMBER | _STRING | _ARRAY | _OBJECT


def typed_values(schema: Keywords, nullable: bool, limits: Limits) -> Values:
    """What `type` and the keywords for each type allow."""
    given = schema.given
    types = _types(schema, nullable)
    if TYPED_KEYWORDS.isdisjoint(given):
        return types
    # Keywords for a type that is ruled out are still read, so that a mistake in one is reported.
    values = Values(types.literals, types.numbers, types.strings, types.arrays, types.objects)
    if not _NUMBER.isdisjoint(given):
        values.numbers = tuple(numbers.intersect(types.numbers, (_interval(schema),)))
    if not _STRING.isdisjoint(given):
        found = _strings(schema, limits)
        values.strings = found if types.strings is ALL_STRINGS else NO_STRINGS
    if not _ARRAY.isdisjoint(given):
        values.arrays = (_array(schema),)[: len(types.arrays)]
    if not _OBJECT.isdisjoint(given):
        values.objects = (_object(schema, limits),)[: len(types.objects)]
    return values


def listed_values(schema: Keywords, listed: list[Any], keyword: str, work: WorkCounter) -> Values:
    work.spend(len(listed) // 2)
    if set(map(type, listed)) == {str}:  # The usual enum needs no loop in Python.
        check_size(max(listed, key=len), "a string in the schema", work.limits)
        return Values(strings=strings(listed))
    literals, intervals, texts, arrays, objects = set(), {}, [], [], []

    def constant(value: object) -> Formula:
        return Subschema(schema.contents, value, lambda _, part: listed_values(schema, [part], keyword, work))

    for value in listed:
        if isinstance(value, str):
            check_size(value, "a string in the schema", work.limits)
            texts.append(str.__str__(value))
        elif value is None or isinstance(value, bool):
            literals.add("null" if value is None else "true" if value else "false")
        elif isinstance(value, ARRAY):
            work.spend(len(value))
            arrays.append(ArrayShape(tuple(map(constant, value)), TRUE, len(value), len(value)))
        elif isinstance(value, dict) and all(isinstance(key, str) for key in value):
            work.spend(1 + len(value))
            members = {key: constant(member) for key, member in value.items()}
            closed = KeyRule(Keys(names=frozenset(value)), FALSE)
            objects.append(ObjectShape(members, tuple(value), tuple(value), (closed,)))
        elif (number := exact(value)) is not None:
            work.spend()
            intervals[number] = numbers.point(number)
        else:
            raise schema.fault(f"{shown(value)} is not a JSON value", keyword)
    return Values(
        frozenset(literals), tuple(intervals.values()), strings(texts), tuple(arrays), tuple(objects)
    )


def formatted(name: str) -> Formula:
    languages = string_format(name)
    return TRUE if languages is None else _approximated_strings(*languages)


def patterned(schema: Keywords, limits: Limits) -> Formula:
    return _matching(schema, schema.get("pattern", str, ""), ALL_VALUES, limits, "pattern")


def key_patterns(schema: Keywords, limits: Limits) -> list[Formula]:
    patterns, known = schema.members("patternProperties"), schema.scope.keys_by_pattern
    for each in patterns:
        if each not in known:
            known[each] = _matching(schema, each, NO_VALUES, limits, "patternProperties", each)
    return [known[each] for each in patterns]


def tuple_keywords(schema: Keywords) -> tuple[str, str]:
    """The keywords for the first items and for the rest, which have changed names between drafts."""
    is_old_style = isinstance(schema.given.get("items"), ARRAY)
    if is_old_style and "prefixItems" in schema.given:
        raise schema.fault("beside prefixItems, items must be one schema", "items")
    return ("items", "additionalItems") if is_old_style else ("prefixItems", "items")


def objects_only(shape: ObjectShape) -> Values:
    """The objects of this shape, and all values that are not objects."""
    return Values(ALL_LITERALS, ALL_NUMBERS, ALL_STRINGS, ALL_ARRAYS, (shape,))


def _types(schema: Keywords, nullable: bool) -> Values:
    if "type" not in schema.given:
        return ALL_VALUES
    given = schema.given["type"]
    if type(given) is str and given in VALUES_OF_TYPE and not nullable:
        return VALUES_OF_TYPE[given]
    names = tuple(given) if isinstance(given, ARRAY) else (given,)
    for name in names:
        if name not in TYPE_NAMES:
            raise schema.fault(f"{shown(name)} is not one of the types {', '.join(TYPE_NAMES)}", "type")
    return values_of_types(frozenset((*names, "null") if nullable else names))


def _interval(schema: Keywords) -> Interval:
    step = schema.number("multipleOf")
    if step is not None and step <= 0:
        raise schema.fault("multipleOf must be above 0", "multipleOf")
    if step is not None and step * 10 ** places_of(step) > LARGEST_MODULUS:
        raise schema.fault("multipleOf may have at most 18 digits, not counting leading zeros", "multipleOf")
    low = max([LOWEST, *_bounds(schema, "minimum", "exclusiveMinimum", 1)])
    high = min([HIGHEST, *_bounds(schema, "maximum", "exclusiveMaximum", -1)])
    return Interval(low, high, step)


def _bounds(schema: Keywords, inclusive: str, exclusive: str, inwards: int) -> list[Bound]:
    plain, flag = schema.number(inclusive), schema.given.get(exclusive)
    bounds: list[Bound] = [] if plain is None else [(plain, inwards if flag is True else 0)]
    if not isinstance(flag, bool) and (strict := schema.number(exclusive)) is not None:
        bounds.append((strict, inwards))
    return bounds


def _counts(schema: Keywords, lower: str, upper: str) -> tuple[int, int | None]:
    """An upper bound beyond the engine's counters is dropped, since no output is that long."""
    if lower not in schema.given and upper not in schema.given:
        return 0, None
    least, most = schema.count(lower) or 0, schema.count(upper)
    if least >= MAX_COUNT - 1:
        raise schema.fault(f"{lower} must be below {MAX_COUNT - 1}", lower)
    return least, None if most is None or most >= MAX_COUNT - 1 else most


def _strings(schema: Keywords, limits: Limits) -> Strings:
    least, most = _counts(schema, "minLength", "maxLength")
    language = repeat(ANY_CHAR, least, most) if least or most is not None else ANY_TEXT
    if "substringOf" in schema.given:
        language = overlap(language, Substrings(schema.get("substringOf", str, "")))
    if isinstance(schema.given.get(LANGUAGE), Node):
        language = overlap(language, schema.given[LANGUAGE])
    return strings(language=language)


def _matching(schema: Keywords, pattern: str, others: Values, limits: Limits, *steps: str) -> Formula:
    """The strings with a match, and the `others` that are not strings. Validators disagree on some."""

    def read(contents: object, dialect: Dialect) -> Values:
        try:
            found = strings(language=parse_regex(pattern, dialect=dialect, search=True, limits=limits))
        except GrammarError as error:
            raise Fault(f"the pattern can't be enforced: {error}", contents, *steps) from None
        return Values(others.literals, others.numbers, found, others.arrays, others.objects)

    sure = read(schema.contents, "ecma lower bound")
    if not MAY_DIFFER.search(pattern):
        return sure
    return Approximation(sure, Subschema(schema.contents, "ecma upper bound", read))


@cache
def _approximated_strings(inner: Node, outer: Node) -> Formula:
    sure, possible = (replace(ALL_VALUES, strings=strings(language=each)) for each in (inner, outer))
    return sure if inner is outer else Approximation(sure, possible)


def _array(schema: Keywords) -> ArrayShape:
    first, rest = tuple_keywords(schema)
    least, most = _counts(schema, "minContains", "maxContains")
    contains: tuple[Contains, ...] = ()
    if "contains" in schema.given:
        contains = (Contains(schema.schema("contains"), least if "minContains" in schema.given else 1, most),)
    return ArrayShape(
        tuple(schema.schemas(first)),
        schema.schema(rest),
        *_counts(schema, "minItems", "maxItems"),
        contains,
        schema.get("uniqueItems", bool, False),
    )


def _object(schema: Keywords, limits: Limits) -> ObjectShape:
    properties = schema.schemas_by_name("properties")
    patterns, rules = [], []
    if "patternProperties" in schema.given:
        patterns = key_patterns(schema, limits)
        values = schema.schemas_by_name("patternProperties").values()
        rules += [KeyRule(Keys(pattern), value) for pattern, value in zip(patterns, values, strict=True)]
    if (additional := schema.schema("additionalProperties")) is not TRUE:
        rules.append(KeyRule(Keys(TRUE, tuple(patterns), frozenset(properties)), additional))
    if (names := schema.schema("propertyNames")) is not TRUE:
        rules.append(KeyRule(Keys(outside=(names,)), FALSE))
    return ObjectShape(
        properties,
        tuple(properties),
        schema.names(schema.given["required"], "required") if "required" in schema.given else (),
        tuple(rules),
        *_counts(schema, "minProperties", "maxProperties"),
    )
