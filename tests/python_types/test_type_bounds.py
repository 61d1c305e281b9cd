"""Random bounds on values that are written as strings: near each bound, the masks agree with pydantic."""

import json
import random
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import Field, TypeAdapter, ValidationError
from support.texts import build, matches, random_walk

from constrained import SchemaError

TICK = timedelta(microseconds=1)
ROUNDS = 15


def round_number(rng, digits):
    """Ends in zeros as often as not, since those are the bounds that comparisons get wrong."""
    unit = 10 ** rng.randrange(digits)
    return rng.randrange(10 ** rng.randint(1, digits)) // unit * unit


def a_moment(rng):
    return datetime(1999, 12, 31) + round_number(rng, 14) * TICK


# A name: the type, a random value of it, and its smallest step.
KINDS = {
    "decimal": (
        Decimal,
        lambda rng: Decimal(rng.choice([-1, 1]) * round_number(rng, 7)) / 1000,
        Decimal("1e-9"),
    ),
    "date": (date, lambda rng: date.fromordinal(2 + round_number(rng, 6)), timedelta(1)),
    "naive": (datetime, a_moment, TICK),
    "aware": (
        datetime,
        lambda rng: a_moment(rng).replace(tzinfo=timezone(timedelta(hours=rng.randint(-9, 9)))),
        TICK,
    ),
    "time": (time, lambda rng: a_moment(rng).time(), None),
    "timedelta": (timedelta, lambda rng: rng.choice([-1, 1]) * round_number(rng, 15) * TICK, TICK),
}


def validates(adapter, text):
    try:
        adapter.validate_json(text)
    except ValidationError:
        return False
    return True


@pytest.mark.parametrize("kind", KINDS)
def test_bounds(kind):
    base, draw, step = KINDS[kind]
    rng = random.Random(kind)
    for _ in range(ROUNDS):
        low, high = sorted([draw(rng), draw(rng)])
        bounds = {rng.choice(["ge", "gt"]): low, rng.choice(["le", "lt"]): high}
        adapter = TypeAdapter(Annotated[base, Field(**bounds)])
        near = [low, high, *(bound + side * step for bound in (low, high) for side in (-1, 1) if step)]
        texts = list(map(spelled, near))
        try:
            formatter = build(lambda builder, adapter=adapter: builder.json(adapter))
        except SchemaError as error:
            assert error.reason.startswith("no value")
            assert not any(validates(adapter, text) for text in texts), bounds
            continue
        for text in texts:
            assert matches(formatter, text) == validates(adapter, text), (bounds, text)
        for _ in range(5):
            assert validates(adapter, text := random_walk(formatter, rng)), (bounds, text)


def test_a_decimal_may_have_a_step_of_18_digits():
    adapter = TypeAdapter(Annotated[Decimal, Field(multiple_of=10**17)])
    formatter = build(lambda builder: builder.json(adapter))
    for number in (0, 1, 10**17, 10**17 + 1, -3 * 10**17):
        assert matches(formatter, f'"{number}"') == (number % 10**17 == 0), number


def test_decimal_ranges_agree_with_arithmetic():
    rng = random.Random(0)
    for _ in range(40):
        low = rng.randrange(-1200, 1200)
        high, step = low + rng.randrange(25, 300), rng.choice([1, 3, 10, 25])
        ge, le, multiple_of = (Decimal(hundredths) / 100 for hundredths in (low, high, step))
        adapter = TypeAdapter(Annotated[Decimal, Field(ge=ge, le=le, multiple_of=multiple_of)])
        formatter = build(lambda builder, adapter=adapter: builder.json(adapter))
        for hundredths in range(low - 30, high + 30):
            number, is_valid = Decimal(hundredths) / 100, low <= hundredths <= high and hundredths % step == 0
            for text in (f'"{number:f}"', f'"{number:.3f}"'):
                assert matches(formatter, text) == is_valid, (low, high, step, text)


def test_a_step_with_too_many_digits_is_refused():
    adapter = TypeAdapter(dict[Annotated[int, Field(multiple_of=10**19)], int])
    with pytest.raises(SchemaError, match="more than 18 digits"):
        build(lambda builder: builder.json(adapter))


def spelled(value):
    if isinstance(value, timedelta):
        return json.dumps(f"{'-' * (value.days < 0)}PT{Decimal(abs(value) // TICK) / 10**6:f}S")
    return json.dumps(f"{value:f}" if isinstance(value, Decimal) else value.isoformat())
