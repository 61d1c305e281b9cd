"""Fields that quote a source, and the offsets that they come back with."""

import copy
import json
import pickle
import random
import time
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import jsonschema
import pytest
from pydantic import BaseModel, ConfigDict, Field, RootModel
from support.texts import build, matches, random_walk

from constrained import GrammarError, Quote, SchemaError
from constrained.schemas import SubstringOf

SOURCE = 'Bestilling «A-123»: 12 "tall" cups\n🙂 for Åse'


@dataclass(frozen=True)
class Item:
    sku: str
    count: int = 1


class Pair(NamedTuple):
    left: str
    right: str


class Order(BaseModel):
    model_config = ConfigDict(frozen=True)
    order_id: str | None = Field(alias="id")
    note: str = ""
    items: list[Item] = []
    tags: RootModel[frozenset[str]] | None = None
    pair: Pair | None = None


def read(formatter, value):
    text = json.dumps(value)
    assert matches(formatter, text)
    formatter = formatter.clone()
    formatter.accept_bytes(text.encode())
    formatter.finish()
    return formatter.captures["value"]


def quoting(schema, *fields, source=SOURCE, engine="native", **options):
    quotes = dict.fromkeys(fields, source)
    return build(lambda f: f.json(schema, quotes=quotes, capture_name="value", **options), engine=engine)


def span(quote):
    assert SOURCE[quote.start : quote.end] == quote
    return quote.start, quote.end


def test_the_fields_of_a_type_come_back_with_offsets():
    formatter = quoting(Order, "id", "items.sku", "tags", "pair")
    items = [{"sku": '"tall" cups\n🙂'}, {"sku": "12"}]
    order = read(
        formatter, {"id": "A-123", "note": "Åse", "items": items, "tags": ["Åse"], "pair": ["B", "«"]}
    )
    assert span(order.order_id) == (12, 17)
    assert [span(item.sku) for item in order.items] == [(23, 36), (20, 22)]
    assert [span(quote) for quote in (*order.tags.root, *order.pair)] == [(41, 44), (0, 1), (11, 12)]
    assert type(order.note) is str
    assert json.loads(order.model_dump_json())["order_id"] == "A-123"
    assert read(formatter, {"id": None, "note": "made up"}).order_id is None
    assert not matches(formatter, '{"id": "A-124"}')
    assert not matches(formatter, '{"id": null, "items": [{"sku": "mugs"}]}')


STRING = {"type": "string"}
RECORD = {"type": "object", "properties": {"a": STRING, "b": STRING}, "required": ["a"]}
DRAFT_4 = "http://json-schema.org/draft-04/schema#"


@pytest.mark.parametrize(
    "schema",
    [
        RECORD,
        RECORD | {"$id": "https://example.com/record", "additionalProperties": False},
        RECORD | {"unevaluatedProperties": False},
        {"$schema": DRAFT_4, "$ref": "#/definitions/record", "definitions": {"record": RECORD}},
        {"allOf": [RECORD]},
        {"oneOf": [RECORD, {"type": "object", "required": ["b"]}]},
        {"anyOf": [RECORD, {"type": "object", "properties": {"c": STRING}}], "unevaluatedProperties": False},
        {"type": "array", "items": {"type": "array", "items": RECORD, "minItems": 1}, "minItems": 1},
    ],
)
def test_every_output_fits_the_schema_and_quotes_the_source(schema):
    original = copy.deepcopy(schema)
    formatter, rng = quoting(schema, "a", whitespace="spaced", extra_keys=False), random.Random(1)
    quotes = []
    for _ in range(20):
        written = json.loads(text := random_walk(formatter, rng))
        jsonschema.validate(written, schema)
        walked = formatter.clone()
        walked.accept_bytes(text.encode())
        value = walked.captures["value"]
        assert value == written
        records = [record for row in value for record in row] if isinstance(value, list) else [value]
        quotes += [span(record["a"]) for record in records if isinstance(record.get("a"), str)]
    assert len(set(quotes)) > 2
    assert schema == original


def test_keys_keep_their_order():
    formatter = quoting(RECORD, "b", "a")
    assert matches(formatter, '{"a": "12", "b": "cups"}')
    assert not matches(formatter, '{"b": "12", "a": "cups"}')


def test_a_schema_in_several_files(tmp_path):
    (tmp_path / "record.json").write_text(json.dumps(RECORD))
    (tmp_path / "main.json").write_text('{"properties": {"x.y": {"$ref": "record.json"}}}')
    formatter = quoting(tmp_path / "main.json", ("x.y", "a"))
    assert span(read(formatter, {"x.y": {"a": "cups"}})["x.y"]["a"]) == (30, 34)
    assert not matches(formatter, '{"x.y": {"a": "mugs"}}')


def test_an_annotation_gives_offsets_too():
    formatter = build(lambda f: f.json(list[Annotated[str, SubstringOf(SOURCE)]], capture_name="value"))
    assert [span(quote) for quote in read(formatter, ["12", "23", ""])] == [(20, 22), (15, 17), (0, 0)]


def test_a_quote_is_a_str_that_survives_copies():
    for twin in (pickle.loads(pickle.dumps(Quote("ab", 3))), copy.deepcopy(Quote("ab", 3))):
        assert (twin, twin.start, twin.end, json.dumps(twin)) == ("ab", 3, 5, '"ab"')


def large_source():
    rng = random.Random(0)
    return "".join(rng.choices("abcdefghijklmnop é\n", k=100_000))


def test_a_large_source_builds_quickly():
    source, before = large_source(), time.process_time()
    formatter = quoting(RECORD, "a", source=source)
    assert time.process_time() - before < 1
    assert read(formatter, {"a": source[90_000:90_200]})["a"].start == 90_000


def test_kbnf_takes_a_short_source_and_refuses_a_long_one():
    formatter = quoting(str, "", engine="kbnf", whitespace="compact")
    assert span(read(formatter, "🙂 for")) == (35, 40)
    assert not matches(formatter, '"for 🙂"')
    with pytest.raises(GrammarError, match="use engine='native'"):
        quoting(str, "", source=large_source()[:25_000], engine="kbnf")


@pytest.mark.parametrize(
    ("field", "error", "message"),
    [
        ("item.sku", SchemaError, "no field 'item' there; did you mean 'items'"),
        ("order_id", SchemaError, "no field 'order_id'"),
        ("items", SchemaError, "'items': only a string, number, date or time .* not array or object"),
        (3, TypeError, "a field to quote is a text"),
    ],
)
def test_a_field_that_cannot_be_a_quote_is_refused(field, error, message):
    with pytest.raises(error, match=message):
        quoting(Order, field)


def test_the_error_says_whether_the_source_or_the_schema_is_at_fault():
    with pytest.raises(SchemaError, match=r"#/properties/a: .* with a quote of its source"):
        quoting(RECORD | {"properties": {"a": {"enum": ["mugs"]}}}, "a")
    with pytest.raises(SchemaError, match=r"from 0 up$"):
        quoting(RECORD | {"properties": {"a": {"minLength": -1}}}, "a")


def test_a_reference_to_the_root_does_not_take_on_the_quotes():
    tree = {"properties": {"id": {"type": "string"}, "parent": {"$ref": "#"}, "foe": {"not": {"$ref": "#"}}}}
    formatter = build(lambda f: f.json(tree, quotes={"id": SOURCE}))
    assert matches(formatter, '{"id": "A-123", "parent": {"id": "elsewhere"}}')
    assert not matches(formatter, '{"id": "elsewhere"}')
    assert not matches(formatter, '{"id": "A-123", "foe": {"id": "elsewhere"}}')
