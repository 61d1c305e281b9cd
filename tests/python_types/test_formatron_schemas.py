"""Formatron's ways to make a schema."""

import json
import random
from datetime import date
from typing import Annotated

import pytest
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from referencing import Registry
from referencing.jsonschema import DRAFT202012
from support.texts import build, matches, random_walk

from constrained import SchemaError
from constrained.schemas.dict_inference import infer_mapping
from constrained.schemas.json_schema import create_schema
from constrained.schemas.pydantic import ClassSchema, callable_schema
from constrained.schemas.schema import FieldInfo, Schema, SubstringOf


def formatter_for(schema):
    return build(lambda builder: builder.json(schema, capture_name="value"))


def captured(schema, text):
    formatter = formatter_for(schema)
    formatter.accept_bytes(text.encode())
    formatter.finish()
    return formatter.captures["value"]


def summary(schema):
    return {name: (field.annotation, field.required) for name, field in schema.fields().items()}


class Goods(ClassSchema):
    name: str
    price: float = 1


def test_class_schema():
    assert captured(Goods, '{"name": "tea"}') == Goods(name="tea")
    assert summary(Goods) == {"name": (str, True), "price": (float, False)}
    assert issubclass(Goods, Schema)


def test_a_callable_schema_is_called_once_with_typed_arguments():
    calls = []

    @callable_schema
    def book(day: date, /, model_config: int = Field(2, gt=0), *rest, _note="", to: str = Field(alias="for")):
        calls.append((day, model_config, _note, to))
        return "booked"

    formatter = formatter_for(book)
    assert not matches(formatter, '{"day": "2024-02-30", "for": ""}')
    assert not matches(formatter, '{"day": "2024-02-29", "model_config": 0, "for": ""}')
    formatter.accept_bytes(b'{"day": "2024-02-29", "_note": [], "for": "Ada"}')
    assert formatter.captures == formatter.captures == {"value": "booked"}
    assert calls == [(date(2024, 2, 29), 2, [], "Ada")]
    assert list(book.fields()) == ["day", "model_config", "_note", "to"]


def test_a_callable_schema_stays_a_validating_function():
    @callable_schema(config=ConfigDict(str_max_length=2), validate_return=True)
    def number(text: str) -> int:
        """Read a number."""
        return text

    assert (number("12"), number.__name__, number.__doc__) == (12, "number", "Read a number.")
    with pytest.raises(ValidationError):
        number("123")
    assert captured(number, '{"text": "12"}') == 12
    assert not matches(formatter_for(number), '{"text": "123"}')
    assert captured(list[number], '[{"text": "1"}, {"text": "2"}]') == [1, 2]


def test_a_callables_own_error_is_not_wrapped():
    @callable_schema
    def fail(x: int):
        raise ValueError("mine")

    with pytest.raises(ValueError, match="mine") as caught:
        captured(fail, '{"x": 1}')
    assert caught.type is ValueError


def test_infer_mapping():
    example = {"name": "a", "ok": True, "tags": [], "rows": [{"n": 1}, {"n": 2}, 0.5], "at": {"x": None}}
    schema = infer_mapping(example)
    assert captured(schema, json.dumps(example)) == example
    formatter = formatter_for(schema)
    assert matches(formatter, json.dumps(example | {"tags": [1, {}], "rows": []}))
    for change in ({"ok": 1}, {"rows": [{"n": "a"}]}, {"at": {}}, {"more": 1}):
        assert not matches(formatter, json.dumps(example | change))
    assert summary(schema)["name"] == (str, True)


@pytest.mark.parametrize(("example", "pointer"), [({"a": {1: 2}}, "/a"), ({"a": [0, b"x"]}, "/a/1")])
def test_infer_mapping_names_what_json_cannot_hold(example, pointer):
    with pytest.raises(SchemaError) as caught:
        infer_mapping(example)
    assert caught.value.pointer == pointer


def test_create_schema_alone_and_inside_a_model():
    registry = Registry().with_resource("urn:small", DRAFT202012.create_resource({"enum": [1, 2]}))
    document = {
        "type": "object",
        "properties": {"n": {"$ref": "urn:small"}, "quote": {"$ref": "#/$defs/quote"}},
        "required": ["n"],
        "$defs": {"quote": {"type": "string", "substringOf": "a rose"}},
    }
    schema = create_schema(document, registry)

    class Holder(BaseModel):
        held: schema

    assert captured(schema, '{"n": 2, "quote": "ros"}') == {"n": 2, "quote": "ros"}
    assert captured(Holder, '{"held": {"n": 1}}').held == {"n": 1}
    for text in ('{"n": 3}', '{"n": 1, "quote": "tulip"}'):
        assert not matches(formatter_for(schema), text)
        assert not matches(formatter_for(Holder), f'{{"held": {text}}}')
    assert [field.required for field in schema.fields().values()] == [True, False]


def test_substring_of():
    source = 'He said "né\\e",\nand left.'

    class Quote(ClassSchema):
        words: Annotated[str, SubstringOf(source), Field(min_length=2)]
        both: Annotated[str | None, SubstringOf("abc"), SubstringOf("bcd")]

    formatter, rng = formatter_for(Quote), random.Random(0)
    assert matches(formatter, json.dumps({"words": source, "both": None}))
    for _ in range(30):
        quote = Quote.from_json(random_walk(formatter, rng))
        assert quote.words in source
        assert quote.both in (None, "", "b", "c", "bc")


def test_a_schema_written_by_hand_may_hold_itself():
    class Optional(FieldInfo):
        required = False

        @property
        def annotation(self):
            return Chain

    class Chain(Schema):
        @classmethod
        def fields(cls):
            return {"next": Optional()}

        @classmethod
        def from_json(cls, text):
            return text.count("{")

    assert captured(Chain, '{"next": {"next": {}}}') == 3
    assert captured(list[Chain], '[{}, {"next": {}}]') == [1, 2]
    assert not matches(formatter_for(Chain), '{"next": 1}')
