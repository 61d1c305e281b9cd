import json
import pickle
import re
from datetime import date
from typing import Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field, ValidationError, field_validator
from support.toy_models import Answerer, babbler

from constrained import IncompleteOutput, Sampler, SchemaError, extract, extract_stream
from constrained.extraction import ExtractionTask


class Person(BaseModel):
    name: str
    age: int = Field(description="in years")


class Adult(Person):
    @field_validator("age")
    @classmethod
    def grown_up(cls, age):
        if age < 18:
            raise ValueError("too young")
        return age


class Item(BaseModel):
    kind: Literal["tool", "toy"]
    parts: list["Item"] = []


class Box(BaseModel):
    """What was packed."""

    sent_on: date | None = Field(alias="sentOn")
    items: list[Item]


ADA, BO = Person(name="Ada", age=36), Person(name="Bö 😀", age=7)
ANSWERS = {"Ada": '{"name": "Ada", "age": 36}', "Bo": '{"name": "Bö 😀", "age": 7}'}


@pytest.fixture
def model():
    return Answerer(ANSWERS)


@pytest.mark.parametrize("jump_forward", [False, True])
def test_texts_become_objects_in_their_order(model, jump_forward):
    options = {"model": model, "jump_forward": jump_forward, "batch_size": 2}
    assert extract(Person, "Ada", **options) == ADA
    assert extract(Person, iter(["Bo", "Ada", "Ada", "Bo", "Bo"]), **options) == [BO, ADA, ADA, BO, BO]
    assert extract(Person, [], **options) == []
    assert max(map(len, model.feeds)) == 2


def test_a_schema_or_its_file_gives_plain_data(model, tmp_path):
    (tmp_path / "person.json").write_text(json.dumps(Person.model_json_schema()))
    for schema in Person.model_json_schema(), tmp_path / "person.json":
        assert extract(schema, "Ada", model=model) == {"name": "Ada", "age": 36}


@pytest.mark.parametrize(
    ("schema", "answer", "value"),
    [
        (int, "42", 42),
        (list[date], '["2024-02-29"]', [date(2024, 2, 29)]),
        (Person | None, "null", None),
        ({"type": "object"}, '{"any": 1}', {"any": 1}),
        (
            {"type": "object", "properties": {"a": {}}, "minProperties": 2},
            '{"a": 1, "b": 2}',
            {"a": 1, "b": 2},
        ),
        ({"type": "object", "properties": {"a": {"const": 1}}}, '{"a": 1, "b": 2}', {"a": 1}),
    ],
)
def test_other_shapes(schema, answer, value):
    assert extract(schema, "text", model=Answerer({"text": answer})) == value


def test_any_sampler_gives_valid_values_whatever_the_batch_size():
    schema = {
        "type": "array",
        "items": {"type": "integer", "minimum": 0, "maximum": 999},
        "minItems": 2,
        "maxItems": 3,
    }
    runs = [
        extract(
            schema, ["text"] * 6, model=babbler(), sampler=Sampler(temperature=3, seed=1), batch_size=size
        )
        for size in (1, 4)
    ]
    assert runs[0] == runs[1] and len(set(map(tuple, runs[0]))) == 6
    for value in runs[0]:
        jsonschema.validate(value, schema)


def test_cut_off_output_raises_even_if_it_would_parse():
    with pytest.raises(IncompleteOutput, match="max_tokens=3") as raised:
        extract(int, "text", model=Answerer({"text": "123456"}), max_tokens=3)
    assert raised.value.text == "123"


def test_one_bad_text_leaves_the_others(model):
    model.context_length = 200
    task = ExtractionTask(Adult, model=model)
    found = task(["Ada", "Bo", " ", "Ada" * 300, "Ada\ud800", "Ada"], return_errors=True)
    assert found[0] == found[5] == Adult(name="Ada", age=36)
    for error, words in zip(found[1:5], ["too young", "empty", "context of 200", "surrogate"], strict=True):
        assert words in str(error)
    with pytest.raises(ValidationError) as raised:
        task(["Ada", "Bo"])
    assert ANSWERS["Bo"] in raised.value.__notes__[0] and raised.value.__notes__[-1] == "in text 1"


def test_a_retry_tells_the_model_what_was_wrong():
    model = Answerer({"age: Value error, too young": '{"name": "Bo", "age": 70}', **ANSWERS})
    assert [adult.age for adult in extract(Adult, ["Bo", "Ada"], model=model, retries=1)] == [70, 36]
    assert len(model.chats) == 3
    assert max(model.chats, key=len)[-2] == {"role": "assistant", "content": ANSWERS["Bo"]}


def test_retries_run_out():
    model = Answerer({"": ANSWERS["Bo"]})
    with pytest.raises(ValidationError, match="too young"):
        extract(Adult, "Bo", model=model, retries=2)
    assert len(model.chats) == 3


def test_the_prompt_lists_the_fields_and_ends_with_the_text():
    example = {"items": [], "sentOn": date(2024, 1, 2)}
    chat = ExtractionTask(Box, examples=[("Empty.", example)], instructions="Be brief.").messages("A {toy}.")
    assert chat[0]["content"].splitlines() == [
        "What was packed.",
        "",
        "Extract these fields from the user's text as JSON:",
        "- sentOn (date, YYYY-MM-DD or null)",
        "- items (list of object)",
        '  - kind ("tool" or "toy")',
        "  - parts (list of object)",
        "",
        "Be brief.",
    ]
    assert [(turn["role"], turn["content"]) for turn in chat[1:]] == [
        ("user", "Empty."),
        ("assistant", '{"sentOn": "2024-01-02", "items": []}'),
        ("user", "A {toy}."),
    ]


def test_a_users_prompt_replaces_the_wording():
    task = ExtractionTask(Person, prompt='{fields}\nLike {"a": 1}: {text}')
    content = '- name (string)\n- age (integer): in years\nLike {"a": 1}: {fields} \\1'
    assert task.messages("{fields} \\1") == [{"role": "user", "content": content}]
    task = ExtractionTask(Person, prompt=str.upper, examples=[("bo", BO)])
    assert [turn["content"] for turn in task.messages("ada")] == ["BO", ANSWERS["Bo"], "ADA"]


def test_a_task_pickles_after_use(model):
    task = ExtractionTask(Person, model=model, sampler=Sampler(seed=1), examples=[("Bo", BO)])
    assert task("Ada") == pickle.loads(pickle.dumps(task))("Ada") == ADA


def test_a_stream_grows_and_ends_with_the_validated_object():
    model = Answerer({"text": r'{"name": "7\"é\n", "age": 365}'})
    assert list(extract_stream(Person, "text", model=model)) == [
        {},
        *({"name": '7"é\n'[:length]} for length in range(5)),
        Person(name='7"é\n', age=365),
    ]


def test_a_stream_shows_a_number_only_once_it_is_whole():
    values = list(extract_stream(list[float], "text", model=Answerer({"text": "[12.5, -30, 7]"})))
    assert values == [[], [12.5], [12.5, -30], [12.5, -30, 7]]


def test_a_stream_comes_before_the_model_is_done_and_raises_if_cut_off(model):
    values = extract_stream(Person, "Bo", model=model, max_tokens=9)
    assert next(values) == {} and len(model.feeds) <= 1
    with pytest.raises(IncompleteOutput):
        list(values)


def test_a_stream_starts_anew_for_a_retry():
    model = Answerer({"too young": ANSWERS["Ada"], **ANSWERS})
    values = list(extract_stream(Adult, "Bo", model=model, retries=1))
    assert values.count({}) == 2 and values[-1] == Adult(name="Ada", age=36)


@pytest.mark.parametrize(
    ("schema", "text", "options", "error", "message"),
    [
        ("Ada", Person, {}, SchemaError, "text comes second"),
        ({"type": "text"}, "Ada", {}, SchemaError, "/type"),
        (Person, None, {}, TypeError, "a text or a list"),
        (Person, ["Ada", b"Bo"], {}, TypeError, "text 1 must be a str"),
        (Person, "Ada", {"model": 3}, TypeError, "model must be"),
        (Person, "Ada", {"prompt": "Read this."}, ValueError, "{text}"),
        (Person, "Ada", {"examples": ["Bo"]}, TypeError, r"examples\[0\]"),
        (Person, "Ada", {"examples": [("Bo", object())]}, TypeError, "example's answer"),
        (Person, "Ada", {"retries": -1}, ValueError, "retries"),
        (Person, "Ada", {"on_limit": "cut"}, ValueError, "on_limit"),
        (Person, "Ada", {"quote": {"name": "Bo"}}, TypeError, "quote lists the fields"),
        (Person, "Ada", {"instructions": ["Be brief."]}, TypeError, "instructions must be a str"),
        (Person, "Ada", {"batch_size": 0}, ValueError, "batch_size"),
        (Person, "Ada", {"temperature": 1}, TypeError, "temperature"),
    ],
)
def test_bad_input_is_named(model, schema, text, options, error, message):
    with pytest.raises(error, match=message):
        extract(schema, text, **{"model": model, **options})


@pytest.mark.parametrize(
    "pattern", [re.compile(r"kx-\d{5}", re.IGNORECASE), re.compile(r'(?x) "[ab]" | \\c  # Escaped.')]
)
def test_a_compiled_regex_gives_a_string_that_it_matches_whole(pattern):
    for seed in range(5):
        found = extract(pattern, "A text.", model=babbler(), sampler=Sampler(temperature=3, seed=seed))
        assert pattern.fullmatch(found)
