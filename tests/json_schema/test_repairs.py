"""Schemas as they arrive: each is enforced as it was meant, or refused with its place."""

import copy
import json

import pytest
from pydantic import create_model
from support.texts import build, matches

from constrained import SchemaError
from constrained.schemas.json_schema import create_schema

SHAPE = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}
NAMED = {"name": "p", "strict": True, "schema": SHAPE}


def taken(schema, values):
    given = copy.deepcopy(schema)
    formatter = build(lambda f: f.json(schema))
    assert schema == given
    return [value for value in values if matches(formatter, json.dumps(value))]


@pytest.mark.parametrize(
    "wrapped",
    [
        NAMED,
        {"type": "json_schema", "json_schema": NAMED},
        {"response_format": {"type": "json_schema", "json_schema": NAMED}},
        {"text": {"format": {"type": "json_schema", **NAMED}}},
        {"type": "json_object", "schema": SHAPE},
        {"type": "function", "function": {"name": "p", "parameters": SHAPE}},
        {"name": "p", "description": "", "input_schema": SHAPE},
        {"toolSpec": {"name": "p", "inputSchema": {"json": SHAPE}}},
        {"generationConfig": {"responseMimeType": "application/json", "responseSchema": SHAPE}},
        {"name": "p", "schema": json.dumps(SHAPE)},
        {"extra_body": {"guided_json": SHAPE}},
        {"type": "json", "value": SHAPE},
        {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": {"schema": json.dumps(SHAPE)}}}},
        {"name": "p", "inputSchema": SHAPE, "outputSchema": {"type": "object"}},
        {"outputSchema": SHAPE},
    ],
)
def test_a_wrapper_stands_for_its_schema(wrapped):
    assert taken(wrapped, [{"a": 1}, {"a": "1"}, {}, 1]) == [{"a": 1}]


def test_a_wrapped_schema_as_the_type_of_a_field():
    model = create_model("Outer", inner=(create_schema(NAMED), ...))
    assert taken(model, [{"inner": {"a": 1}}, {"inner": {"a": "1"}}]) == [{"inner": {"a": 1}}]


@pytest.mark.parametrize(
    ("schema", "right", "wrong"),
    [
        ({"type": "STRING"}, ["a"], [1]),
        ({"type": ["int", "None"]}, [1, None], [1.5]),
        ({"type": "List[str]"}, [["a"]], [[1], "a"]),
        ({"type": "number[]"}, [[1.5]], [["a"]]),
        ({"type": "Map<String, Boolean>"}, [{"a": True}], [{"a": 1}]),
        ({"type": "Optional[tuple[int, str]]"}, [None, [1, "a"]], [[1], ["a", 1]]),
        ({"type": "u8", "maximum": 300}, [255], [256, -1]),
        ({"type": "any", "enum": [1, "a"]}, [1, "a"], [2]),
        ({"type": "array", "items": "str"}, [["a"]], [[1]]),
        ({"type": "dict", "properties": {"a": "int"}}, [{"a": 1}], [{"a": "1"}, []]),
        ({"type": "string", "enum": None, "pattern": None, "const": None}, ["a"], [None]),
        (
            {"type": "object", "properties": [], "required": {}, "additionalProperties": False},
            [{}],
            [{"a": 1}],
        ),
        (
            {"type": "object", "properties": {"a": {"required": True}, "b": {"required": False}}},
            [{"a": 1}],
            [{}],
        ),
        ({"type": "object", "properties": {"a": {}}, "required": "a"}, [{"a": 1}], [{}]),
        ({"type": "object", "properties": {"a": {}, "required": ["a"]}}, [{"a": 1}], [{}]),
        ({"type": "array", "maxItems": "2", "uniqueItems": "true"}, [[1, 2]], [[1, 1], [1, 2, 3]]),
        ({"type": "ARRAY", "min_items": 1, "max_items": None}, [[1]], [[]]),
        ({"dependencies": {"a": {"properties": {"b": {"type": "int"}}}}}, [{"b": ""}], [{"a": 1, "b": ""}]),
        ({"$ref": "#/components/a", "components": {"a": {"type": "bool"}}}, [True], [1]),
    ],
)
def test_what_is_plainly_meant_is_enforced(schema, right, wrong):
    assert taken(schema, right + wrong) == right


@pytest.mark.parametrize(
    ("schema", "right", "wrong"),
    [
        ({"const": None}, [None], [1]),
        ({"required": ["a"], "schema": "v2"}, [{"a": 1}], [{}]),
        ({"type": "array", "min_items": 1}, [[]], [1]),
        ({"type": "object", "schema": SHAPE}, [{}], [1]),
        ({"properties": {"schema": SHAPE, "required": {"type": "null"}}}, [{}], [{"required": 1}]),
        (
            {"type": "dict", "enum": [{"type": "int", "required": None}]},
            [{"type": "int", "required": None}],
            [{}],
        ),
        ({"name": "anything", "description": "A value."}, [1, {}], []),
        ({"value": SHAPE}, [1, {}], []),
        ({"text": {"type": "string"}, "size": {"type": "integer"}}, [1, {}], []),
        ({"name": "p", "schema": {"description": "A value."}}, [1, {}], []),
    ],
)
def test_what_is_valid_keeps_its_meaning(schema, right, wrong):
    assert taken(schema, right + wrong) == right


@pytest.mark.parametrize(
    ("schema", "pointer"),
    [
        ({"type": "Widget"}, "/type"),
        ({"type": "List[Widget]"}, "/type"),
        ({"properties": {"a": None}}, "/properties/a"),
        ({"name": "p", "schema": {"properties": {"a": {"type": "text"}}}}, "/schema/properties/a/type"),
        ({"type": "json_schema", "json_schema": {"name": "p"}}, "/json_schema"),
        ({"name": "p", "schema": None}, "/schema"),
        ({"name": "p", "schema": "{not JSON"}, "/schema"),
        ({"name": "p", "parameters": SHAPE, "required": ["a"]}, "/parameters"),
        ({"name": "p", "args_schema": SHAPE}, "/args_schema"),
        ({"tools": [{"name": "p", "parameters": SHAPE}]}, "/tools"),
        ({"structured_outputs": {"choice": ["a"]}}, "/structured_outputs/choice"),
        ({"name": "p", "schema": SHAPE["properties"]}, "/schema/a"),
        ({"guided_regex": "a+"}, "/guided_regex"),
        ({"a": int}, "/a"),
        ({"a": list[int]}, "/a"),
    ],
)
def test_what_is_not_plain_is_refused(schema, pointer):
    with pytest.raises(SchemaError) as refusal:
        taken(schema, [])
    assert refusal.value.pointer == pointer
