import json
import math
import random
from decimal import Decimal, localcontext

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.schemas import judge_of
from support.texts import build, matches, random_walk

from constrained import SchemaError


def random_number(rng):
    number = Decimal(rng.choice([0, 1, 9, 10, 99, 100, rng.randrange(2000), rng.randrange(10**6)]))
    return rng.choice([1, -1]) * number.scaleb(-rng.choice([0, 0, 1, 2, 3]))


def plain(number):
    return int(number) if number == int(number) else float(number)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32).map(random.Random))
def test_bounds_and_multiples_are_exact(rng):
    low, high = sorted([random_number(rng), random_number(rng)])
    schema = {"type": rng.choice(["number", "integer"])}
    for keywords, bound in ((["minimum", "exclusiveMinimum"], low), (["maximum", "exclusiveMaximum"], high)):
        if rng.random() < 0.8:
            schema[rng.choice(keywords)] = plain(bound)
    step = Decimal(rng.choice(["1", "3", "7", "0.01", "0.25", "2.5", "1000", "0.003"]))
    schema |= rng.choice(
        [{}, {"multipleOf": plain(step)}, {"not": {"type": "number", "multipleOf": plain(step)}}]
    )
    is_valid = judge_of(schema)
    try:
        formatter = build(lambda f: f.json(schema, whitespace="compact"))
    except SchemaError as error:
        assert error.reason.startswith("no value")
        formatter = None

    nearby = [
        bound + Decimal(offset).scaleb(-places)
        for bound in (low, high)
        for offset in (-1, 0, 1)
        for places in range(5)
    ]
    multiples = [
        (bound // step + offset) * step for bound in (low, high, (low + high) / 2) for offset in (-1, 0, 1)
    ]
    with localcontext(prec=1000):
        for number in [*nearby, *multiples, *(random_number(rng) for _ in range(10))]:
            texts = [json.dumps(plain(number))]
            if schema["type"] == "number" and number and low < high:
                texts.append(f"{number:.5f}")
            for text in texts:
                assert (formatter is not None and matches(formatter, text)) == is_valid(text), (schema, text)
        for _ in range(10 if formatter else 0):
            text = random_walk(formatter, rng)
            assert is_valid(text), (schema, text)
            double = float(text)
            assert (
                schema.get("exclusiveMinimum", -math.inf) < double < schema.get("exclusiveMaximum", math.inf)
            )


@pytest.mark.parametrize(
    ("schema", "accepted", "rejected"),
    [
        (
            {},
            ["1e-07", "1E5", "12.5e+3", "1.7976931348623157e+308", "-0.0"],
            ["1e309", "1.8e308", "01", "1.", "9" * 70],
        ),
        ({"exclusiveMinimum": 0}, ["1e-300", "0.0000001"], ["0", "0.0", "1e-400", "-0.0"]),
        ({"exclusiveMaximum": 1}, ["0.9999999999999999", "9e-1"], ["0.99999999999999999", "1e0"]),
        ({"minimum": 2e-5, "maximum": 3e20}, ["2e-05", "2.5e10", "3e+20"], ["1.9e-05", "3.1e20", "1e21"]),
        ({"minimum": 1e100}, ["2e+100", "2" + "0" * 100], ["9e99", "5"]),
        ({"type": "integer", "maximum": 2**63 - 1}, [str(2**63 - 1)], [str(2**63), "1.0", "-0"]),
        ({"multipleOf": 1048576, "minimum": 1, "maximum": 3e6}, ["1048576", "2097152.0"], ["0", "3145728"]),
        ({"const": 1}, ["1", "1.0"], ["2", "true"]),
        ({"not": {"type": "integer"}}, ["1.5"], ["1", "1.0", "1e0", "1.00000000000000000001"]),
    ],
)
def test_spellings(schema, accepted, rejected):
    formatter = build(lambda f: f.json({"type": "number"} | schema))
    assert [text for text in accepted + rejected if matches(formatter, text)] == accepted
