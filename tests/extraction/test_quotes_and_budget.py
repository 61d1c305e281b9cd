import pickle
from typing import Annotated

import jsonschema
import pytest
from pydantic import BaseModel, Field
from support.toy_models import Answerer, babbler

from constrained import IncompleteOutput, LimitError, Sampler, SchemaError, extract, extract_stream
from constrained.extraction import ExtractionTask


class Item(BaseModel):
    sku: Annotated[str, Field(min_length=1)]


class Order(BaseModel):
    order_id: Annotated[str, Field(pattern="^K-[0-9]{2}$")]
    items: list[Item]


class Note(BaseModel):
    words: str
    count: int


ENDLESS = {"": '{"words": "' + "la " * 200}


def test_each_text_is_the_source_of_its_own_quotes():
    model = Answerer({"": '{"order_id": "K-17", "items": [{"sku": "mug"}]}'})
    texts = ["K-17: a mug", "Für K-42, a mug"]
    task = pickle.loads(pickle.dumps(ExtractionTask(Order, model=model, quote=["order_id", "items.sku"])))
    first, second = task(texts)
    assert first == Order(order_id="K-17", items=[Item(sku="mug")])
    assert (first.items[0].sku.start, first.items[0].sku.end) == (8, 11)
    assert (second.order_id, second.order_id.start) == ("K-42", 4)
    assert list(task.stream(texts[0]))[-1].order_id.end == 4


def test_a_model_that_writes_at_random_still_quotes():
    texts = ['say "é😀"\n\\', "yesterday", "Ada"] * 4
    options = {"model": babbler(), "sampler": Sampler(temperature=3, seed=0)}
    for text, quote in zip(texts, extract(str, texts, quote="", **options), strict=True):
        assert text[quote.start : quote.end] == quote


def test_a_text_with_nothing_to_quote_fails_alone():
    model = Answerer({"": '{"order_id": "K-17", "items": []}'})
    missing, found = ExtractionTask(Order, model=model, quote="order_id")(
        ["No id", "K-17"], return_errors=True
    )
    assert "/order_id: the text has nothing to quote" in str(missing) and found.order_id == "K-17"


def test_a_misspelt_field_is_refused_before_the_model_loads():
    with pytest.raises(SchemaError, match="did you mean 'order_id'"):
        ExtractionTask(Order, model="no such model", quote=["orderid"])


@pytest.mark.parametrize("jump_forward", [False, True])
def test_a_runaway_answer_is_closed_only_on_request(jump_forward):
    options = {"model": Answerer(ENDLESS), "max_tokens": 30, "jump_forward": jump_forward}
    with pytest.raises(IncompleteOutput, match="max_tokens=30"):
        extract(Note, "text", **options)
    note = extract(Note, "text", on_limit="close", **options)
    assert note.words.startswith("la la")
    assert list(extract_stream(Note, "text", on_limit="close", **options))[-1] == note


def test_an_answer_that_fits_is_unchanged_by_the_budget():
    model = Answerer({"": '{"words": "la", "count": 12}'})
    assert extract(Note, "text", model=model, on_limit="close") == Note(words="la", count=12)


@pytest.mark.parametrize("jump_forward", [False, True])
def test_every_budget_from_the_least_gives_a_valid_value(jump_forward):
    schema = {
        "type": "object",
        "properties": {"name": {"type": "string"}, "city": {"type": "array", "items": {"type": "number"}}},
        "required": ["name", "city"],
    }
    options = {"model": babbler(), "on_limit": "close", "jump_forward": jump_forward}
    with pytest.raises(LimitError) as raised:
        ExtractionTask(schema, max_tokens=1, **options)(["text"], return_errors=True)
    for budget in range(raised.value.enough, raised.value.enough + 8):
        sampler = Sampler(temperature=2, seed=budget)
        for value in extract(
            schema, ["text"] * 4, max_tokens=budget, sampler=sampler, quote="name", **options
        ):
            jsonschema.validate(value, schema)
            assert value["name"] in "text"


def test_the_end_of_the_context_closes_an_answer_too():
    model = Answerer(ENDLESS)
    task = ExtractionTask(Note, model=model, on_limit="close")
    model.context_length = len(model.encode_chat(task.messages("text"))) + 30
    closed, crowded = task(["text", "text" + "x" * 28], return_errors=True)
    assert closed.words.startswith("la la")
    assert "too little room for an answer" in str(crowded)
