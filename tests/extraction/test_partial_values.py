"""Streamed values, against pydantic's reading of each prefix as a whole."""

import copy
import json
import random
import re
from itertools import accumulate, islice, pairwise

import pytest
from pydantic_core import from_json
from support.toy_models import Dictation
from support.work import peak_bytes

from constrained import extract_stream
from constrained.extraction.partial import partial_values

SCALARS = ["true", "false", "null", "0", "-12", "1.50", "2e-3", "1E400", "123456789012345678901234567890"]
CHARACTERS = ["a", "7", " ", "é", "🙂", ",", "]", "\\\\", '\\"', "\\n", "\\u00e9", "\\ud83d\\uDE42", "u"]


def random_json(rng, depth):
    def string():
        return '"' + "".join(rng.choices(CHARACTERS, k=rng.randrange(5))) + '"'

    kind, space = rng.randrange(6 if depth else 2), rng.choice(["", " ", "\n\t"])
    if kind < 2:
        return string() if kind else rng.choice(SCALARS)
    items = [random_json(rng, depth - 1) for _ in range(rng.randrange(4))]
    if kind < 4:
        return f"[{space}" + f"{space},{space}".join(items) + "]"
    members = [f"{rng.choice([string(), json.dumps('k')])}{space}:{space}{item}" for item in items]
    return "{" + f",{space}".join(members + members[-1:] * rng.randrange(2)) + space + "}"


def by_whole_prefixes(pieces):
    values = []
    for text in accumulate(pieces):
        text = re.sub(r'("(?:[^"\\]|\\.)*+"?)|[-0-9][-+.0-9eE]*\Z', lambda match: match[1] or "", text)
        text = re.sub(r"(?:\\u[dD][89abAB]\w\w)?(?:\\(?:u\w{0,3})?)?\Z|(\\.)", r"\1", text)
        try:
            value = from_json(text, allow_partial="trailing-strings")
        except ValueError:
            continue
        if [value] != values[-1:]:
            values.append(value)
    return values


@pytest.mark.parametrize("piece_length", [1, 3, 12])
def test_each_value_is_that_of_its_prefix_and_stays_so(piece_length):
    rng = random.Random(piece_length)
    for _ in range(500):
        text = random_json(rng, 3)
        cuts = sorted(rng.choices(range(len(text)), k=len(text) // piece_length))
        pieces = [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]
        assert repr(list(partial_values(pieces))) == repr(by_whole_prefixes(pieces)), pieces


def test_a_value_that_cannot_be_read_ends_the_values_but_not_the_pieces():
    pieces = iter(["[1,", "9" * 5000, ",2", "]"])
    assert list(partial_values(pieces)) == [[1]]
    assert next(pieces, None) is None


def test_a_change_to_what_is_still_open_does_not_reach_later_values():
    text = json.dumps({"a": [1, 2, {"b": [3, 4]}]})
    seen = []
    for value in partial_values(text[:-4]):
        seen.append(copy.deepcopy(value))
        value.get("a", []).clear()
        value.clear()
    assert seen == by_whole_prefixes(text[:-4])


def test_a_step_of_a_stream_copies_only_the_open_list():
    rows = [{"name": f"row {number:05}", "tags": ["a", "b"]} for number in range(220)]
    model = Dictation(json.dumps(rows))
    values = extract_stream(list[dict], "text", model=model, max_tokens=10_000)

    def step_bytes(position):
        while model.position < position:
            next(values)
        return sorted(peak_bytes(next, values) for _ in range(20))[10]

    assert step_bytes(2000) + 2000 > step_bytes(8000) - 8 * len(rows)
    earlier, later = islice(values, 2)
    assert len(earlier) > 180 and all(a is b for a, b in zip(earlier[:-1], later, strict=False))
