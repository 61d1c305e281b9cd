"""Formats made to blow up end in a result or a LimitError. `benchmarks/limits.py` times them all."""

import sys
import time

import pytest
from support.hostile import HOSTILE, attempt
from support.texts import BYTES, build, matches

from constrained import GrammarError, LimitError, Limits, SchemaError
from constrained.formatter import builder as builder_module
from constrained.formatter.parts import part as part_module

# These are refused for what they say, and not for what they cost.
MALFORMED = {
    "an impossible value 10,000 deep",
    "YAML merges that double",
    "$refs that double in a unique array",
    "50 oneOf of numbers under allOf",
    "90 nested lookaheads",
    "lookaheads that double",
    "25,000 unknown names",
    "a long unknown name",
    "blank lines before an error",
    "blank lines in a string",
    "100,000 bad escapes",
    "unclosed comments",
}
if sys.version_info >= (3, 12):  # `repr` may get through the nesting, so the real fault is reported.
    MALFORMED.add("tuples for a type, 10,000 deep")
SLOW_TO_MAKE = ("1,000,000", "100 MB", "100 kB", "300,000", "20,000 obj", "20,000 keys", "a YAML file")


@pytest.fixture
def bystander():
    """A formatter in mid-output, which must not notice what else happens on its vocabulary."""
    formatter = build(lambda f: f.json({"type": "array", "items": {"pattern": "^(a|b)*a$"}}))
    formatter.accept_bytes(b'["ab')
    yield
    assert matches(formatter, 'a"]')
    assert not matches(formatter, 'b"]')
    assert matches(build(lambda f: f.regex("(a|b)*a(a|b){2}")), "baab")


@pytest.mark.parametrize(
    ("case", "limit"),
    [
        ("arrays 10,000 deep", None),
        ("allOf 10,000 deep", "nesting"),
        ("$refs that double under properties", None),
        ("$refs that double under allOf", None),
        ("(a|b)*a(a|b){40}", None),
        ("(a|b)*a(a|b){40} against its opposite", "engine_work"),
        ("nested counts", None),
        ("50 oneOf of keys under allOf", None),
        ("50 oneOf of patterns under allOf", "engine_work"),
        ("a regex of 100 MB", "source_size"),
        ("a const of 100 MB", "source_size"),
        ("a key of 100 MB", "source_size"),
    ],
)
def test_under_the_default_limits(case, limit, bystander):
    error = attempt(case, BYTES, steps=16)
    assert (error and error.limit) == limit


@pytest.mark.parametrize("case", [case for case in HOSTILE if not any(map(case.__contains__, SLOW_TO_MAKE))])
def test_no_loop_is_out_of_the_limits_sight(case, monkeypatch, bystander):
    with monkeypatch.context() as patch:
        low = Limits(compile_seconds=0.01, engine_work=200_000)
        for module in (builder_module, part_module):
            patch.setattr(module, "DEFAULT_LIMITS", low)
        start = time.thread_time()
        error = attempt(case, BYTES, steps=4)
        assert time.thread_time() - start < 5
    assert isinstance(error, LimitError | None) or (
        case in MALFORMED and isinstance(error, GrammarError | SchemaError)
    )
