"""On SmolLM2 the values are right, and not merely valid."""

import runpy
from pathlib import Path

import pytest
import transformers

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
