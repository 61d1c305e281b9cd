"""How `json` takes its schema and gives its value. What schemas mean is tested with the front end."""

import json
import pickle
from datetime import date

import pydantic
import pytest
from support.texts import BYTES, build, matches

from constrained import FormatterBuilder, SchemaError
from constrained.schemas import create_schema

PAIR = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "null"}}}


class Visit(pydantic.BaseModel):
    day: date

    @pydantic.field_validator("day")
    @classmethod
    def not_on_sunday(cls, day):
        assert day.weekday() != 6, "closed on Sundays"
        return day


def after(make_template, text):
    formatter = build(make_template)
    formatter.accept_bytes(text.encode())
    formatter.finish()
    return formatter


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        (int, "120", 120),
        (list[int], "[1, 2]", [1, 2]),
        (date | None, "null", None),
        (Visit, '{"day": "2024-02-29"}', Visit(day=date(2024, 2, 29))),
        (PAIR, '{"a": 1}', {"a": 1}),
        (True, '["é\\n"]', ["é\n"]),
    ],
)
def test_the_value_is_read_from_its_own_span(schema, text, value):
    formatter = after(lambda f: f"0{f.json(schema, capture_name='v')}0", f"0{text}0")
    assert formatter.captures == {"v": value}


def test_a_schema_file_finds_its_neighbours(tmp_path):
    (tmp_path / "list.json").write_text(json.dumps({"items": {"$ref": "item.json"}}), encoding="utf-8-sig")
    (tmp_path / "item.json").write_text(json.dumps({"type": "integer"}))
    formatter = build(lambda f: f.json(tmp_path / "list.json"))
    assert [matches(formatter, text) for text in ["[1]", '["1"]']] == [True, False]


@pytest.mark.parametrize(
    ("options", "text", "is_allowed"),
    [
        ({"key_order": "any"}, '{"b": null, "a": 1}', True),
        ({"whitespace": "compact"}, '{"a": 1}', False),
        ({"whitespace": "spaced"}, '{"a":1}', False),
        ({"extra_keys": False}, '{"c": 1}', False),
    ],
)
def test_each_option_changes_the_format(options, text, is_allowed):
    assert matches(build(lambda f: f.json(PAIR, **options)), text) == is_allowed
    assert matches(build(lambda f: f.json(PAIR)), text) != is_allowed


def test_a_choice_of_types_captures_the_one_that_was_written():
    def template(f):
        return f.choose(f.json(int), f.json(Visit), "unknown", capture_name="v")

    assert after(template, '{"day": "2024-01-01"}').captures == {"v": Visit(day=date(2024, 1, 1))}


def test_a_validators_error_comes_with_the_text():
    formatter = after(lambda f: f.json(Visit, capture_name="v"), '{"day": "2024-01-07"}')
    with pytest.raises(pydantic.ValidationError, match="closed on Sundays") as caught:
        _ = formatter.captures
    assert [note.endswith(formatter.text) for note in caught.value.__notes__] == [True]


def test_a_builder_of_types_pickles():
    f = FormatterBuilder()
    f.append_str(f"{f.json(Visit, capture_name='v')}")
    formatter = pickle.loads(pickle.dumps(f)).build(BYTES)
    formatter.accept_bytes(b'{"day":"2024-01-01"}')
    assert formatter.captures == {"v": Visit(day=date(2024, 1, 1))}


def test_json_text_is_not_a_schema():
    with pytest.raises(SchemaError, match=r"use json\.loads"):
        FormatterBuilder().json('{"type": "integer"}')


@pytest.mark.parametrize("schema", [{}, create_schema({})])
def test_data_too_deep_for_the_json_module_is_captured(schema):
    core = {"a": [1, -2.5e3, None, True, {}], 'b"]': "\\ é{:,"}
    formatter = build(lambda f: f.json(schema, capture_name="value"))
    formatter.accept_bytes(('[ {"k": ' * 800 + json.dumps(core) + "}, 0]" * 800).encode())
    value = formatter.captures["value"]
    for _ in range(800):
        assert value[1:] == [0]
        value = value[0]["k"]
    assert value == core
