"""Small model-labelled cases, after faults that users have reported against other engines."""

import json
from pathlib import Path

import pytest
from support.texts import build, matches

CASES = json.loads(Path(__file__).with_name("report-cases.json").read_text("utf-8"))


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_reported_fault(case):
    method = {"json_schema": "json", "regex": "regex", "kbnf": "grammar"}[case["kind"]]
    formatter = build(lambda f: getattr(f, method)(case["spec"]))
    assert [text for text in case["accept"] + case["reject"] if matches(formatter, text)] == case["accept"]
