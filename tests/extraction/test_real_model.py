"""On SmolLM2 the values are right, and not merely valid."""

import runpy
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
import transformers
from pydantic import create_model

from constrained import classify, extract
from constrained.extraction import DEFAULT_MODEL
from constrained.extraction.hosts import text_model

DEMO = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "demo.py"))


def test_the_demo_reads_its_texts_right(capsys):
    DEMO["main"]()
    person, invoice = DEMO["Person"], DEMO["invoice"]
    expected = [
        person(name="Ada", age=36, city="Oslo"),
        person(name="Bill Hayes", age=67, city="Chicago"),
        person(name="Yusuf Demir", age=45, city="Ankara"),
        invoice("2024-118", "Acme Corp", (2, "printers", 199), (6, "cables", 4.75)),
        invoice("X9", "Pine School", (30, "books", 8), (2, "globes", 25.5), (7, "maps", 3)),
    ]
    printed = [line.strip() for line in capsys.readouterr().out.splitlines() if line.startswith(" ")]
    assert printed == list(map(repr, expected))


@pytest.mark.parametrize(
    "host",
    [
        lambda model, tokenizer: model,
        lambda model, tokenizer: (model, tokenizer),
        lambda model, tokenizer: transformers.pipeline("text-generation", model=model, tokenizer=tokenizer),
    ],
    ids=["model", "pair", "pipeline"],
)
def test_a_loaded_model_needs_no_example_for_an_easy_text(host):
    loaded = text_model(DEFAULT_MODEL)
    person = extract(DEMO["Person"], "Ada, 36, lives in Oslo.", model=host(loaded.model, loaded.tokenizer))
    assert dict(person) == {"name": "Ada", "age": 36, "city": "Oslo"}


def test_classify_picks_the_right_label():
    examples = [("Great value.", "positive"), ("It broke in a day.", "negative")]
    texts = ["I love this phone, it works perfectly.", "The soup was cold and awful."]
    found = classify(texts, ["positive", "negative"], examples=examples)
    assert [next(iter(chances)) for chances in found] == ["positive", "negative"]


@pytest.mark.parametrize(
    ("name", "kind", "text", "value", "written"),
    [
        ("total", Decimal, "We paid $1,249.90 for the sofa.", Decimal("1249.90"), "1,249.90"),
        ("day", date | None, "The parcel came on 3 March 2024.", date(2024, 3, 3), "3 March 2024"),
        ("company", str, "We hired North\nHarbour Logistics last week.", *["North\nHarbour Logistics"] * 2),
    ],
)
def test_a_quote_is_read_as_people_write_it(name, kind, text, value, written):
    found = extract(create_model("Form", **{name: (kind, ...)}), text, quote=name, details=True)
    assert getattr(found.value, name) == value
    assert text[slice(*found.fields[f"/{name}"].place)] == written


@pytest.mark.parametrize("is_quoted", [False, True])
def test_what_a_mail_lacks_is_not_made_up(is_quoted):
    present = {"sender_name": "Maria Lopez", "email": "maria.lopez@brightway.com", "order_id": "KX-48213"}
    absent = {"phone": str, "street_address": str, "order_date": date, "delivery_date": date, "amount": float}
    fields = {name: (kind | None, None) for name, kind in (dict.fromkeys(present, str) | absent).items()}
    text = (
        "Hello,\n\nThe desk from order KX-48213 arrived with a cracked top. Could you send a new one?\n"
        "You can reach me at maria.lopez@brightway.com.\n\nBest regards,\nMaria Lopez"
    )
    found = extract(create_model("Mail", **fields), text, quote=list(fields) if is_quoted else [])
    assert found.model_dump(exclude_none=True) == present
