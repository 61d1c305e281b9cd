"""One format for the tests of every host, with a judge that shares no code with it."""

import re

from constrained import FormatterBuilder, IncompleteOutput

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_ORDER = re.compile(r"(?P<drink>tea|café 🙂): (?P<count>[0-9]{1,40})")


def order():
    """It splits characters across tokens, and only an end token can end it early."""
    f = FormatterBuilder()
    drink, count = (
        f.choose("tea", "café 🙂", capture_name="drink"),
        f.regex("[0-9]{1,40}", capture_name="count"),
    )
    f.append_str(f"{drink}: {count}")
    return f


def template(make_text):
    f = FormatterBuilder()
    f.append_str(f"{make_text(f)}")
    return f


def assert_is_order(text, captures):
    match = _ORDER.fullmatch(text)
    assert match, text
    assert (captures["drink"], captures["count"][0]) == (match["drink"], match["count"])


def assert_whole_or_reported(generations):
    """Each is a text and a function that gives its captures. Both outcomes must occur."""
    outcomes = set()
    for text, read_captures in generations:
        try:
            captures = read_captures()
        except IncompleteOutput as error:
            assert error.text == text.rstrip("\ufffd")
            assert _ORDER.fullmatch(error.text) or any(
                start.startswith(error.text) for start in ("tea: ", "café 🙂: ")
            )
            outcomes.add("cut off")
        else:
            assert_is_order(text, captures)
            outcomes.add("whole")
    assert outcomes == {"whole", "cut off"}
