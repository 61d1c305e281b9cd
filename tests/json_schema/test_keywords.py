"""Each keyword, and the places where engines are known to go wrong."""

import json
import random

import pytest
from support.schemas import judge_of
from support.texts import allowed, build, matches, random_walk

DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
DRAFT_2019 = {"$schema": "https://json-schema.org/draft/2019-09/schema"}
DRAFT_2020 = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
INTEGER, STRING = {"type": "integer"}, {"type": "string"}
POINT = {"properties": {"x": INTEGER, "tag": STRING}, "required": ["x"], "type": "object"}

CASES = {
    "a declared key comes once, under any escape": (
        {"properties": {"a": INTEGER}},
        ['{"a": 1, "b": "x"}', '{"b": "x", "a": 1}', '{"\\u0062": 1}'],
        ['{"a": 1, "a": 2}', '{"\\u0061": "x"}', '{"a": 1, "\\u0061": 2}'],
    ),
    "counted keys are distinct": (
        {"type": "object", "minProperties": 2},
        ['{"a": 1, "b": 1}'],
        ['{"a": 1, "a": 2}', '{"a": 1, "\\u0061": 2}'],
    ),
    "a key that a negation needs is not overwritten": (
        {"not": {"additionalProperties": INTEGER}},
        ['{"a": "x", "b": 1}'],
        ['{"a": "x", "a": 1}', "{}"],
    ),
    "overlapping patterns": (
        {"patternProperties": {"^a": {"minimum": 5}, "z$": {"maximum": 7}}, "additionalProperties": False},
        ['{"a": 9, "z": 1, "az": 6}'],
        ['{"az": 9}', '{"az": 1}', '{"m": 6}'],
    ),
    "unique records": (
        {"items": POINT, "uniqueItems": True, "minItems": 2, "type": "array"},
        ['[{"x": 1}, {"x": 2}, {"x": 1, "tag": "a"}, {"x": 1, "tag": "a "}]'],
        ['[{"x": 1}, { "x" : 1 }]', '[{"x": 1, "tag": "a"}, {"x": 1, "tag": "\\u0061"}]', '[{"x": 1}]'],
    ),
    "unique pairs": (
        {
            "items": {"type": "array", "items": {"type": "boolean"}, "minItems": 2, "maxItems": 2},
            "uniqueItems": True,
        },
        ["[[true, true], [true, false], [false, true], [false, false]]"],
        ["[[true, true], [true,true]]"],
    ),
    "unique numbers": (
        {"items": {"type": "number"}, "uniqueItems": True},
        ["[1, 10, 1.5, -1, 0]"],
        ["[1, 1.0]", "[0, -0]", "[10, 1e1]", "[1.5, 1.50]"],
    ),
    "unique strings": (
        {"items": STRING, "uniqueItems": True},
        ['["é", "e", ""]'],
        ['["é", "\\u00e9"]', '["🐟", "\\ud83d\\udc1f"]', '["/", "\\/"]'],
    ),
    "counted contains": (
        {"contains": {"const": 1}, "minContains": 2, "maxContains": 3, "maxItems": 4, "type": "array"},
        ["[1, 1]", "[0, 1, 1, 1]"],
        ["[1]", "[1, 1, 1, 1]", "[1, 1, 1, 1.0]", "[0, 0, 0, 1, 1]"],
    ),
    "lengths count code points": (
        {"type": "string", "minLength": 2, "maxLength": 2},
        ['"🐟é"', '"\\ud83d\\udc1f\\n"'],
        ['"\\ud83d\\udc1f"', '"abc"'],
    ),
    "a pattern sees the decoded value": (
        {"type": "string", "pattern": '\\bto"$'},
        ['"go to\\""', '"\\u0074o\\u0022"'],
        ['"into\\""', '"to\\\\"'],
    ),
    "a whole number is an integer under not": ({"not": INTEGER}, ["1.5", '"1"'], ["1", "1.0", "1e0"]),
    "unevaluated keys depend on the branch": (
        {
            "oneOf": [{"properties": {key: INTEGER}, "required": [key]} for key in "ab"],
            "unevaluatedProperties": False,
        },
        ['{"a": 1}', '{"b": 1}'],
        ['{"a": 1, "b": "x"}', '{"a": 1, "c": 1}'],
    ),
    "unevaluated items": (
        {
            "allOf": [{"prefixItems": [STRING]}],
            "contains": {"const": 0},
            "unevaluatedItems": {"type": "null"},
        },
        ['["a", 0, null]'],
        ['["a", 0, 1]'],
    ),
    "draft 4": (
        DRAFT_4 | {"items": [{"minimum": 1, "exclusiveMinimum": True}], "additionalItems": False},
        ["[1.5]"],
        ["[1]", "[2, 2]"],
    ),
    "before 2019 a reference hides its siblings": (
        DRAFT_7 | {"definitions": {"n": INTEGER}, "items": {"$ref": "#/definitions/n", "maximum": 1}},
        ["[5]"],
        ['["a"]'],
    ),
    "since 2019 it does not": (
        {"$defs": {"n": INTEGER}, "items": {"$ref": "#/$defs/n", "maximum": 1}},
        ["[1]"],
        ["[5]"],
    ),
    "another draft's keyword evaluates nothing": (
        DRAFT_2019 | {"allOf": [{"prefixItems": [True]}], "unevaluatedItems": False},
        ["[]"],
        ["[1]"],
    ),
    "a dynamic reference": (
        DRAFT_2020
        | {
            "$id": "https://example.com/words",
            "$ref": "list",
            "$defs": {
                "word": {"$dynamicAnchor": "item", "type": "string"},
                "list": {
                    "$id": "list",
                    "items": {"$dynamicRef": "#item"},
                    "$defs": {"any": {"$dynamicAnchor": "item"}},
                },
            },
        },
        ['["a"]'],
        ["[1]"],
    ),
    "recursion through contains": (
        {"contains": {"$ref": "#"}, "unevaluatedItems": {"enum": ["x"]}},
        ['[[1], "x"]'],
        ["[]", "[[]]"],
    ),
    "an unsatisfiable optional property": (
        {"properties": {"a": {"type": "string", "pattern": "^a$", "minLength": 2}}, "type": "object"},
        ["{}"],
        ['{"a": "a"}', '{"a": "aa"}'],
    ),
    "sixty conditions on one key": (
        {
            "allOf": [
                {"if": {"properties": {"k": {"const": n}}}, "then": {"required": [f"r{n}"]}}
                for n in range(60)
            ]
        },
        ['{"k": 7, "r7": 0}', '{"k": 60}'],
        ['{"k": 7, "r8": 0}', "{}"],
    ),
    "forty dependencies": (
        {"dependentRequired": {f"a{n}": [f"b{n}"] for n in range(40)}},
        ['{"a3": 0, "b3": 0, "b9": 0}'],
        ['{"a3": 0, "b3": 0, "a9": 0}'],
    ),
    "a thousand titled constants": (
        {"oneOf": [{"const": n, "title": "n"} for n in range(1000)]},
        ["999"],
        ["1000"],
    ),
    "long lists of numbers": (
        {"enum": [*range(3000)], "not": {"enum": [*range(0, 3000, 2)]}},
        ["2999"],
        ["2"],
    ),
}


@pytest.mark.parametrize(("schema", "accepted", "rejected"), CASES.values(), ids=CASES)
def test_keywords(schema, accepted, rejected):
    formatter, is_valid = build(lambda f: f.json(schema)), judge_of(schema)
    assert [text for text in accepted + rejected if matches(formatter, text)] == accepted
    walks = [random_walk(formatter, random.Random(seed), most_steps=300) for seed in range(4)]
    assert [text for text in accepted + walks if text and not is_valid(text)] == []


@pytest.mark.parametrize(
    ("schema", "accepted", "rejected"),
    [
        ({"type": "string", "nullable": True}, ["null", '"a"'], ["1"]),
        ({"allOf": [STRING], "nullable": True}, ["null", '"a"'], ["1"]),
        (DRAFT_7 | {"type": "string", "nullable": True}, ['"a"'], ["null"]),
        (DRAFT_4 | {"const": 1}, ["1"], ["2"]),
        (DRAFT_4 | {"anyOf": [{"not": {"const": 1}}, STRING]}, ['"a"'], ["1", "2"]),
        (
            {"items": [INTEGER], "dependencies": {"a": ["b"]}},
            ['[1, "a"]', '{"a": 1, "b": 1}'],
            ['["a"]', '{"a": 1}'],
        ),
        ({"type": "integer", "maximum": 2.0**63}, [str(2**63)], [str(2**63 + 1)]),
        ({"type": "string", "not": {"format": "date"}}, ['"soon"'], ['"2024-02-29"']),
        ({"type": "string", "format": "colour", "title": "x"}, ['"anything"'], ["1"]),
        (STRING, ['"\\ud83d\\udc1f"'], ['"\\ud83d"', '"\\udc1f"', b'"\xed\xa0\xbd"', '"\n"']),
        ({"enum": ["\ud83d", "é"]}, ['"é"', '"\\u00e9"'], ['"\\ud83d"']),
    ],
)
def test_where_validators_differ_or_say_nothing(schema, accepted, rejected):
    formatter = build(lambda f: f.json(schema))
    assert [text for text in accepted + rejected if matches(formatter, text)] == accepted


def test_a_set_that_has_run_out_offers_no_comma():
    schema = {"items": {"type": "integer", "minimum": 1, "maximum": 2}, "uniqueItems": True}
    formatter = build(lambda f: f.json(schema, whitespace="compact"))
    formatter.accept_bytes(b"[2,1")
    assert allowed(formatter) == {ord("]")}


def test_two_hundred_properties_in_any_order():
    keys = [f"key{number}" for number in range(200)]
    schema = {"properties": dict.fromkeys(keys, INTEGER), "required": keys}
    random.Random(0).shuffle(keys)
    any_order, in_order = (
        build(lambda f, each=each: f.json(schema, key_order=each)) for each in ("any", "schema")
    )
    assert matches(any_order, json.dumps(dict.fromkeys(keys, 1)))
    assert not matches(any_order, json.dumps(dict.fromkeys(keys[1:], 1)))
    assert not matches(in_order, json.dumps(dict.fromkeys(keys, 1)))


def test_without_extra_keys_only_open_objects_are_closed():
    schema = {"properties": {"open": {"properties": {"a": {}}}, "map": {"additionalProperties": INTEGER}}}
    formatter = build(lambda f: f.json(schema, extra_keys=False))
    assert matches(formatter, '{"open": {"a": 1}, "map": {"any": 1}}')
    assert not matches(formatter, '{"open": {"b": 1}}')
    assert not matches(formatter, '{"other": 1}')


@pytest.mark.parametrize(
    ("whitespace", "accepted"),
    [("compact", [0]), ("spaced", [1]), ("flexible", [0, 1, 2])],
)
def test_whitespace(whitespace, accepted):
    texts = ['{"a":[1,2]}', '{"a": [1, 2]}', ' {\n\t"a" : [ 1 ,2 ]\r\n}', '{"a":' + " " * 65 + "1}"]
    formatter = build(lambda f: f.json(True, whitespace=whitespace))
    assert [index for index, text in enumerate(texts) if matches(formatter, text)] == accepted
