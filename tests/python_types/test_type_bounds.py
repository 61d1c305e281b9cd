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
        except SchemaError:
            assert not any(validates(adapter, text) for text in texts), bounds
            continue
        for text in texts:
            assert matches(formatter, text) == validates(adapter, text), (bounds, text)
        for _ in range(5):
            assert validates(adapter, text := random_walk(formatter, rng)), (bounds, text)


def spelled(value):
    if isinstance(value, timedelta):
        return json.dumps(f"{'-' * (value.days < 0)}PT{Decimal(abs(value) // TICK) / 10**6:f}S")
    return json.dumps(f"{value:f}" if isinstance(value, Decimal) else value.isoformat())
