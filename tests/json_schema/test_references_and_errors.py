import json
import sys

import pytest
from referencing import Registry
from referencing.jsonschema import DRAFT202012
from support.texts import build, matches

from constrained import LimitError, Limits, SchemaError

WORD = {"type": "string", "maxLength": 2}
# From Python 3.13, `json` points at a trailing comma, and not at the brace after it.
TRAILING_COMMA_COLUMN = 9 if sys.version_info >= (3, 13) else 10


def takes_short_words(schema, **options):
    formatter = build(lambda f: f.json(schema, **options))
    return matches(formatter, '"ab"') and not matches(formatter, '"abc"')


@pytest.mark.parametrize(
    "schema",
    [
        {"$ref": "#/$defs/a~1b%20c", "$defs": {"a/b c": WORD}},
        {"$ref": "#/list/1", "list": [False, WORD]},
        {"$ref": "#word", "$defs": {"w": WORD | {"$anchor": "word"}}},
        {"$ref": "#word", "definitions": {"w": WORD | {"$id": "#word"}}},
        {
            "$id": "https://example.com/a/b",
            "$ref": "c",
            "$defs": {"w": WORD | {"$id": "https://example.com/a/c"}},
        },
        {"$ref": "urn:w", "$defs": {"w": {"$id": "urn:w", "$ref": "#/$defs/w", "$defs": {"w": WORD}}}},
    ],
)
def test_references_within_a_schema(schema):
    assert takes_short_words(schema)


def test_a_registry_or_a_dict_of_schemas():
    schema = {"$ref": "https://example.com/word"}
    registry = Registry().with_resource("https://example.com/word", DRAFT202012.create_resource(WORD))
    assert takes_short_words(schema, registry=registry)
    assert takes_short_words(schema, registry={"https://example.com/word": WORD})


@pytest.mark.parametrize("identity", [{}, {"$id": "https://example.com/schemas/main/root.json"}])
def test_files_are_found_beside_the_schema(tmp_path, identity):
    (tmp_path / "main").mkdir()
    (tmp_path / "main/root.json").write_text(json.dumps(identity | {"$ref": "../near%20by.json#/$defs/a"}))
    (tmp_path / "near by.json").write_text(json.dumps({"$defs": {"a": {"$ref": "word.yaml"}}}), "utf-16")
    (tmp_path / "word.yaml").write_text("type: string\nmaxLength: 2\n")
    assert takes_short_words(tmp_path / "main/root.json")


def test_a_schema_that_is_not_from_a_file_reads_none(tmp_path):
    (tmp_path / "word.json").write_text(json.dumps(WORD))
    with pytest.raises(SchemaError, match="is not fetched"):
        build(lambda f: f.json({"$ref": (tmp_path / "word.json").as_uri()}))


def test_an_error_in_another_file_names_it(tmp_path):
    (tmp_path / "root.json").write_text('{"items": {"$ref": "other.json"}}')
    (tmp_path / "other.json").write_text('{"items": {"minLength": "two"}}')
    with pytest.raises(SchemaError) as caught:
        build(lambda f: f.json(tmp_path / "root.json"))
    assert (caught.value.file, caught.value.pointer) == (str(tmp_path / "other.json"), "/items/minLength")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"type":\n"string",}', f"line 2, column {TRAILING_COMMA_COLUMN}: not JSON"),
        ("a.json", '{"type": "string", "type": "null"}', "'type' twice"),
        ("a.json", "[]", "object or a boolean"),
        ("a.yaml", "type: [", "not YAML"),
    ],
)
def test_malformed_files(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(SchemaError, match=message):
        build(lambda f: f.json(tmp_path / name))


def requiring(value):
    return {"type": "object", "properties": {"a/b": value}, "required": ["a/b"]}


@pytest.mark.parametrize(
    ("schema", "pointer", "reason"),
    [
        (False, "", "no value"),
        (requiring({"type": "integer", "minimum": 1.2, "maximum": 1.8}), "/properties/a~1b", "no value"),
        (requiring(requiring({"$ref": "#"})), "/properties/a~1b/properties/a~1b", "no value"),
        (
            {"type": "array", "items": {"type": "boolean"}, "uniqueItems": True, "minItems": 3},
            "",
            "all different",
        ),
        ({"items": {"$ref": "#/$defs/missing"}}, "/items/$ref", "leads nowhere"),
        ({"if": {"$ref": "#/missing"}}, "/if/$ref", "leads nowhere"),
        ({"x": [{}], "$ref": "#/x/0000000000000000005"}, "/$ref", "leads nowhere"),
        ({"$ref": "#/title", "title": "x"}, "/$ref", "does not lead to a schema"),
        ({"$ref": "https://example.com/elsewhere"}, "/$ref", "is not fetched"),
        ({"$ref": "http://[x"}, "/$ref", "is not fetched"),
        ({"$ref": "#"}, "", "refers to itself"),
        ({"items": {"anyOf": [{"type": "null"}, {"$ref": "#/items"}]}}, "/items", "refers to itself"),
        ({"oneOf": [{"type": "null"}, {"not": {"$ref": "#"}}]}, "", "refers to itself"),
        ({"type": "text"}, "/type", "not one of the types"),
        ({"properties": {"a": {"required": 1}}}, "/properties/a/required", "must list"),
        ({"properties": {"a": "a name"}}, "/properties/a", "object or a boolean"),
        ({"anyOf": {"type": "null"}}, "/anyOf", "must be an array"),
        ({"maxItems": -1}, "/maxItems", "whole number"),
        ({"minContains": "one"}, "/minContains", "finite number"),
        ({"minimum": float("nan")}, "/minimum", "finite number"),
        ({"multipleOf": 0}, "/multipleOf", "above 0"),
        ({"multipleOf": 1e19}, "/multipleOf", "18 digits"),
        ({"enum": [{1, 2}]}, "/enum", "not a JSON value"),
        ({"pattern": "(a)\\1"}, "/pattern", "column 4"),
        ({"patternProperties": {"(": {}}}, "/patternProperties/(", "can't be enforced"),
        ({"$schema": "http://json-schema.org/draft-03/schema#", "type": "null"}, "/$schema", "draft 4"),
    ],
)
def test_errors_name_the_cause_and_the_place(schema, pointer, reason):
    with pytest.raises(SchemaError) as caught:
        build(lambda f: f.json(schema))
    assert reason in caught.value.reason
    assert caught.value.pointer == pointer


def test_a_huge_number_is_refused():
    with pytest.raises(SchemaError, match="huge number"):
        build(lambda f: f.json({"maximum": 10**5000}))


def nested(wrap, levels):
    schema = {"type": "null"}
    for _ in range(levels):
        schema = wrap(schema)
    return schema


def test_members_may_nest_to_any_depth():
    formatter = build(lambda f: f.json(nested(lambda inner: {"type": "array", "items": inner}, 10_000)))
    formatter.accept_bytes(b"[" * 10_000 + b"null" + b"]" * 10_000)
    assert formatter.is_completed()


def test_combinators_may_not_unless_the_limit_is_lifted():
    with pytest.raises(LimitError, match="nesting"):
        build(lambda f: f.json(nested(lambda inner: {"allOf": [inner]}, 10_000)))
    schema = nested(lambda inner: {"allOf": [inner]}, 120)
    with pytest.raises(LimitError, match="nesting"):
        build(lambda f: f.json(schema))
    assert matches(build(lambda f: f.json(schema), limits=Limits(nesting=130)), "null")


def test_references_that_double_at_each_step_are_shared():
    definitions = {f"d{n}": {"prefixItems": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(200)}
    formatter = build(lambda f: f.json({"$defs": definitions | {"d200": False}, "$ref": "#/$defs/d0"}))
    assert matches(formatter, "[[[], 1], []]")


def test_a_blow_up_is_a_limit_error():
    branches = [[{"contains": {"const": 2 * n + side}} for side in (0, 1)] for n in range(50)]
    with pytest.raises(LimitError, match=r"schema_work|compile_seconds"):
        build(lambda f: f.json({"allOf": [{"oneOf": pair} for pair in branches]}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"type": "string",}', "comma"),
        ('{\n// a note\n"type": "string"}', "no comments"),
        ('```json\n{"type": "string"}\n```', "Markdown fence"),
        ("{“type”: “string”}", "curly"),
        ('{"type":\u00a0"string"}', "no-break space"),
    ],
)
def test_a_usual_slip_in_a_schema_file_is_named(text, cause, tmp_path):
    (path := tmp_path / "schema.json").write_text(text, encoding="utf-8")
    with pytest.raises(SchemaError, match=cause):
        build(lambda f: f.json(path))
