"""One format for the tests of every host, with a judge that shares no code with it."""

import json
import re

import jsonschema
from huggingface_hub import snapshot_download

from constrained import FormatterBuilder

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STORY = {
    "type": "object",
    "properties": {"s": {"type": "string", "pattern": "^[a-z é]*$"}, "n": {"type": "integer"}},
    "required": ["s", "n"],
}
BUDGET = 16
_ORDER = re.compile(r"(?P<drink>tea|café 🙂): (?P<count>[0-9]{1,40})")


def tokenizer_folder():
    return snapshot_download(SMOL, allow_patterns=["*.json"])


def order():
    """It splits characters across tokens, and only an end token can end it early."""
    f = FormatterBuilder()
    drink, count = (
        f.choose("tea", "café 🙂", capture_name="drink"),
        f.regex("[0-9]{1,40}", capture_name="count"),
    )
    f.append_str(f"{drink}: {count}")
    return f


def story():
    """A model of random weights all but never closes the string, so only a budget can end it."""
    return template(lambda f: f.json(STORY, capture_name="story"))


def assert_closed_by_budget(text, formatter):
    jsonschema.validate(json.loads(text), STORY)
    assert formatter.captures == {"story": json.loads(text)}
    assert formatter.budget_forced


def template(make_text):
    f = FormatterBuilder()
    f.append_str(f"{make_text(f)}")
    return f


def assert_is_order(text, captures):
    match = _ORDER.fullmatch(text)
    assert match, text
    assert (captures["drink"], captures["count"][0]) == (match["drink"], match["count"])


def assert_whole_or_reported(generations):
    """Each is the host's text and the formatter that followed it. Both outcomes must occur."""
    outcomes = set()
    for text, formatter in generations:
        outcomes.add(formatter.is_completed())
        if formatter.is_completed():
            assert_is_order(text, formatter.captures)
        else:
            whole = text.rstrip("\ufffd")
            assert (formatter.text, formatter.captures) == (whole, {})
            assert _ORDER.fullmatch(whole) or "tea: ".startswith(whole) or "café 🙂: ".startswith(whole)
    assert outcomes == {True, False}
