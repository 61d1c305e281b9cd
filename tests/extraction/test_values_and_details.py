"""Which values `extract` chooses from a model's beliefs, and what it reports of them."""

import json
import pickle
import subprocess
import sys
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, AliasChoices, AliasPath, BaseModel, Field
from support.pages import ROOT
from support.toy_models import Answerer, Believer, ragged

from constrained import Sampler, extract, extract_stream
from constrained.extraction import Details, ExtractionTask


class Trip(BaseModel):
    city: str | None = None
    country: str | None = None
    day: str | None = None


TEXT = "Off to New York on Monday."


def believing(words=None, blank=None, **beliefs):
    """`blank` has the beliefs for any text but TEXT."""
    model = Believer(
        lambda text: beliefs if text == TEXT else beliefs | (blank or {}), *[words][: words is not None]
    )
    return ragged(model)


@pytest.mark.parametrize("words", [None, []], ids=["merged tokens", "single bytes"])
@pytest.mark.parametrize("is_ragged", [True, False])
def test_fields_compete_for_spans_and_the_loser_is_absent(words, is_ragged):
    beliefs = {
        "city": {"New York": 0.8, "Monday": 0.2},
        "country": {"New York": 0.3, "Peru": 0.25, "Chad": 0.25, "Mali": 0.2},
        "day": {"monday": 0.7, "New York": 0.3},
    }
    model = Believer(lambda _: beliefs, *[words][: words is not None])
    found = extract(Trip, TEXT, model=ragged(model) if is_ragged else model, details=True)
    assert found.value == Trip(city="New York", day="Monday")
    assert found.value.model_fields_set == {"city", "day"}
    assert {pointer: field.place for pointer, field in found.fields.items()} == {
        "/city": (7, 15),
        "/day": (19, 25),
    }


def test_a_whole_value_beats_the_likeliest_first_token():
    model = believing(city={"Monday": 0.4, "Off": 0.2, "Oslo": 0.2, "Oz": 0.2})
    schema = {"properties": {"city": {"type": "string"}}, "required": ["city"], "type": "object"}
    assert extract(schema, TEXT, model=model) == {"city": "Monday"}
    assert extract(schema, TEXT, model=model, sampler=Sampler(top_k=1))["city"].startswith("O")


def test_a_model_that_says_null_is_believed():
    model = believing(city={"New York": 1}, country={None: 0.95, "Off": 0.05}, day={"": 0.95, "Monday": 0.05})
    assert extract(Trip, TEXT, model=model) == Trip(city="New York")


def test_a_model_that_is_sure_may_give_the_same_words_to_two_fields():
    model = believing(city={"New York": 1}, country={"New York": 1}, day={None: 1})
    assert extract(Trip, TEXT, model=model) == Trip(city="New York", country="New York")


def test_a_value_that_follows_from_the_text_stays_and_one_that_is_made_up_goes():
    others = {"Peru": 0.3, "Chad": 0.2}
    beliefs = {"city": {"New York": 1}, "country": {"USA": 0.5, **others}, "day": {None: 1}}
    assert extract(Trip, TEXT, model=believing(**beliefs)).country is None
    assert (
        extract(Trip, TEXT, model=believing(**beliefs, blank={"country": {"USA": 1e-3, **others}})).country
        == "USA"
    )


def test_examples_can_show_that_a_field_is_not_copied():
    model = believing(city={"New York": 1}, country={"USA": 0.5, "Peru": 0.3, "Chad": 0.2}, day={None: 1})
    examples = [("To Oslo.", Trip(city="Oslo", country="Norway"))]
    assert extract(Trip, TEXT, model=model, examples=examples).country == "USA"


class Mail(BaseModel):
    sent: date | None = None
    count: int | None
    mood: Literal["glad", "sad"] | None = None
    stars: int | None = Field(None, ge=1, le=5)


def test_made_up_dates_and_numbers_go_but_choices_and_scores_stay():
    model = believing(
        sent={"3012-01-01": 0.4, "2012-01-01": 0.3, "1012-01-01": 0.3},
        count={7: 0.4, 8: 0.3, 9: 0.3},
        mood={"glad": 0.55, "sad": 0.45},
        stars={4: 0.4, 3: 0.3, 2: 0.3},
    )
    assert extract(Mail, TEXT, model=model) == Mail(count=None, mood="glad", stars=4)


def test_a_drawn_value_has_the_probability_of_its_tokens():
    model = believing(sent={None: 1}, count={12: 0.7, 34: 0.3}, mood={"sad": 0.8, "glad": 0.2}, stars={1: 1})
    found = extract(Mail, TEXT, model=model, details=True)
    confidences = {pointer: round(field.confidence, 3) for pointer, field in found.fields.items()}
    assert confidences == {"/sent": 1, "/count": 0.7, "/mood": 0.8, "/stars": 1}
    assert found.confidence == pytest.approx(0.7, abs=1e-3) and not found.closed
    assert extract(Mail, TEXT, model=model, min_confidence=0.75) == Mail(count=None, mood="sad", stars=1)


def test_min_confidence_leaves_what_the_schema_needs():
    model = believing(a={1: 0.7, 2: 0.3}, b={1: 0.65, 2: 0.35}, c={1: 0.8, 2: 0.2})
    schema = {
        "type": "object",
        "properties": {key: {"type": "integer"} for key in "abc"},
        "required": ["a"],
        "minProperties": 2,
    }
    assert extract(schema, TEXT, model=model, min_confidence=0.9) == {"a": 1, "c": 1}


class Line(BaseModel):
    name: str = Field(alias="a/b")
    count: int


ANSWER = '[{"a/b": "mug", "count": 2}, {"a/b": "Mug", "count": 12}, {"a/b": "urn", "count": 2}]'


def test_details_have_pointers_and_places_and_survive_as_json():
    text = "Two of the mug.  Then: 12.50 for a MUG x 12, or 2 vases"
    found = extract(list[Line], text, model=Answerer({"": ANSWER}), details=True)
    places = {pointer: text[slice(*field.place)] for pointer, field in found.fields.items() if field.place}
    assert places == {
        "/0/a~1b": "mug",
        "/0/count": "Two",
        "/1/a~1b": "MUG",
        "/1/count": "12",
        "/2/count": "2",
    }
    assert found.fields["/1/count"].place == (41, 43)
    assert found.fields["/2"].confidence == min(
        found.fields[f"/2/{key}"].confidence for key in ["a~1b", "count"]
    )
    assert Details.from_json(found.to_json(), list[Line]) == pickle.loads(pickle.dumps(found)) == found
    assert Details.from_json(found.to_json()).value[2] == {"a/b": "urn", "count": 2}
    assert list(extract_stream(list[Line], text, model=Answerer({"": ANSWER}), details=True))[-1] == found
    with pytest.raises(ValueError, match=r"not what Details\.to_json writes"):
        Details.from_json('{"value": 1}')


def test_details_say_which_values_the_budget_closed():
    model = Answerer({"": '[{"a/b": "mug", "count": 2}, {"a/b": "' + "la " * 99})
    found = extract(list[Line], "text", model=model, details=True, on_limit="close", max_tokens=60)
    assert found.closed
    assert [pointer for pointer, field in found.fields.items() if field.closed] == [
        "/1",
        "/1/a~1b",
        "/1/count",
    ]


@pytest.mark.parametrize(("label", "low", "high"), [(1, 0.85, 1), (2, 0, 0.3)])
def test_examples_calibrate_the_confidence(label, low, high):
    model = Believer(lambda _: {"a": {1: 0.7, 2: 0.3}})
    schema = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]}
    examples = [(f"text {letter}", {"a": label}) for letter in "abcdefghijklmnop"]
    assert low < extract(schema, TEXT, model=ragged(model), examples=examples, details=True).confidence < high


def test_examples_teach_where_values_stand():
    model = ragged(
        Believer(lambda _: {key: {"Zzz": 0.3, "Yyy": 0.3, "Xxx": 0.3} for key in Trip.model_fields})
    )
    cities, days = ["Oslo", "Lima", "San Jose", "Cairo", "La Paz"], ["Friday", "Sunday", "Tuesday"]
    examples = [(f"Off to {city} on {day}.", Trip(city=city, day=day)) for city in cities for day in days]
    assert extract(Trip, TEXT, model=model, examples=examples) == Trip(city="New York", day="Monday")


def test_of_many_examples_the_nearest_are_shown_without_their_absent_fields():
    examples = [(f"Trip number {number}.", Trip(day=str(number))) for number in range(30)]
    examples.insert(7, ("New York again.", Trip(city="New York")))
    chat = ExtractionTask(Trip, examples=examples).messages(TEXT)
    assert len(chat) == 22
    assert [turn["content"] for turn in chat[-3:]] == ["New York again.", '{"city": "New York"}', TEXT]


def test_what_all_prompts_share_is_read_once():
    model = believing(city={"New York": 1}, country={None: 1}, day={"Monday": 1})
    task = ExtractionTask(Trip, model=model, instructions="§", batch_size=2)
    assert task([TEXT] * 5) + task([TEXT]) == [Trip(city="New York", day="Monday")] * 6
    assert sum("§".encode() in model.spell(row) for feed in model.feeds for row in feed) == 1


def test_mypy_knows_the_result(tmp_path):
    (tmp_path / "use.py").write_text("""
from typing import Annotated, Any, assert_type
from constrained.extraction import Details, ExtractionTask, extract, extract_stream

class Person: ...

assert_type(ExtractionTask(Person)("x"), Person)
assert_type(ExtractionTask(Person, details=True)(["x"]), list[Details[Person]])
assert_type(ExtractionTask(Person)("x", return_errors=True), Person | Exception)
assert_type(ExtractionTask({"type": "object"})("x"), Any)
assert_type(extract(Person, "x", details=True).value, Person)
assert_type(next(extract_stream(Person, "x")), Person | dict[str, Any] | list[Any])
""")
    options = [
        "--follow-imports=silent",
        "--no-site-packages",
        "--ignore-missing-imports",
        "--cache-dir=/dev/null",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, tmp_path / "use.py"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


class Invoice(BaseModel):
    items: int | None = Field(None, le=100)
    total: Decimal | None = None
    due: date | None = None


BILL = "Bill 4711: 3 chairs, $1,249.90, due 3 March 2024."


def billed(**beliefs):
    return extract(Invoice, BILL, model=ragged(Believer(lambda _: beliefs)), details=True)


def test_numbers_and_dates_compete_for_what_the_text_mentions():
    found = billed(items={4711: 0.6, 3: 0.4}, total={3: 0.3, 1249.9: 0.7}, due={"3 March 2024": 1})
    assert found.value == Invoice(items=3, total=Decimal("1249.90"), due=date(2024, 3, 3))
    places = {pointer: field.place for pointer, field in found.fields.items()}
    assert places == {"/items": (11, 12), "/total": (22, 30), "/due": (36, 48)}


def test_a_number_that_the_model_works_out_is_not_replaced_by_one_in_the_text():
    assert billed(items={3: 1}, total={3749.7: 0.9, 1249.9: 0.1}).value.total == Decimal("3749.7")


def test_an_unlikely_number_is_left_out_though_a_quote_allows_it():
    model = ragged(Believer(lambda _: {"items": {7: 0.6, 9: 0.38, 1: 0.02}}))
    assert extract(Invoice, "Send me a new one.", model=model, quote="items") == Invoice()


def test_a_number_of_any_size_in_the_text_does_no_harm():
    model = ragged(Believer(lambda _: {"items": {3: 1}}))
    assert extract(Invoice, f"3 of 1e999999999 or {'9' * 5000}", model=model).items == 3


def test_details_and_examples_have_the_keys_that_the_schema_reads():
    class Home(BaseModel):
        city: str = Field(serialization_alias="City")
        street: str = Field(validation_alias=AliasPath("lines", 0))

    class Person(BaseModel):
        name: str = Field(validation_alias=AliasChoices("n", "nom"))
        homes: dict[str, list[Home]]

    answer = '{"n": "Ada", "homes": {"old": [{"city": "Oslo", "lines": ["Kaia"]}]}}'
    found = extract(Person, "Ada, Kaia, Oslo", model=Answerer({"": answer}), details=True)
    assert json.loads(found.to_json())["value"] == json.loads(answer)
    assert Details.from_json(found.to_json(), Person) == found
    assert ExtractionTask(Person, examples=[("Ada", found.value)]).messages("Bo")[2]["content"] == answer


@pytest.mark.parametrize("kind", [set[int], Annotated[list[int], AfterValidator(sorted)]])
def test_pointers_follow_items_that_validation_reorders(kind):
    text = "3, 1, 2"
    found = extract(kind, text, model=Answerer({"": f"[{text}]"}), details=True)
    assert [text[slice(*found.fields[f"/{index}"].place)] for index in range(3)] == ["1", "2", "3"]
    assert list(found.value) == [1, 2, 3]


def test_a_lazy_field_is_not_used_up():
    class Counts(BaseModel):
        each: Iterable[int]

    found = extract(Counts, "1, 2", model=Answerer({"": '{"each": [1, 2]}'}), details=True)
    assert list(found.value.each) == [1, 2]


def test_a_date_with_two_meanings_is_no_surer_than_the_choice_between_them():
    schema = {"type": "object", "properties": {"day": {"type": "string", "format": "date"}}}
    model = Believer(lambda _: {"day": {"2024-03-04": 0.55, "2024-04-03": 0.45}})
    doubtful, sure = extract(schema, ["On 03/04/2024.", "On 4 March 2024."], model=model, details=True)
    assert doubtful.value == sure.value == {"day": "2024-03-04"}
    assert doubtful.confidence == pytest.approx(0.55, abs=0.02) and sure.confidence > 0.8


def test_a_time_that_its_field_refuses_leaves_the_other_fields_their_spans():
    fields = {"name": {"type": "string"}, "at": {"type": "string", "format": "time"}}  # It needs a zone.
    model = Believer(lambda _: {"name": {"Ada": 0.4, "zzz": 0.6}, "at": {"19:30:00": 1}})
    found = extract({"type": "object", "properties": fields}, "Ada at 19:30", model=model)
    assert found["name"] == "Ada"


def test_a_separator_that_python_takes_for_whitespace_is_no_word():
    model = Believer(lambda _: {"city": {"\x1f": 0.5, "New York": 0.5}})
    assert extract(Trip, "To New\x1fYork", model=model).city == "New York"


def test_empty_answers_are_shown_first():
    examples = [("A", {"tags": ["a"]}), ("B", {"tags": []}), ("C", {"tags": ["c"]}), ("D", {})]
    chat = ExtractionTask(dict[str, list[str]], examples=examples).messages("E")
    assert [turn["content"] for turn in chat if turn["role"] == "user"] == list("BDACE")


def test_a_misspelt_key_in_an_example_gets_a_warning():
    with pytest.warns(UserWarning, match="example 1 has the key 'cty'"):
        ExtractionTask(list[Trip], examples=[("A", [{"city": "A"}]), ("B", [{"cty": "B"}])])


def test_a_quote_comes_no_more_often_than_the_text_has_it():
    items = [("Mo", 1), ("Li", 1), ("Li", 1), ("Li", 1), ("Mo", 1), ("Mo", 2)]
    model = Answerer({"": json.dumps([{"a/b": name, "count": count} for name, count in items])})
    found = extract(list[Line], "Mo rang Li. Li sang.", model=model, quote="a/b")
    assert [(line.name.start, line.count) for line in found] == [(0, 1), (8, 1), (12, 1), (0, 2)]
    assert len(extract(list[Line], "Mo rang Li. Li sang.", model=model)) == len(items)
