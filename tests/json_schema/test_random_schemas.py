import json
import random
from decimal import localcontext

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.schemas import judge_of, random_schema, random_value
from support.texts import allowed, build, matches, random_walk

from constrained import SchemaError, TokenRejected, Vocabulary

seeds = st.integers(0, 2**32).map(random.Random)


def compiled(schema, **options):
    """None if the schema is unsatisfiable."""
    try:
        return build(lambda f: f.json(schema, **options))
    except SchemaError as error:
        assert "no value" in error.reason or "no array" in error.reason
        return None


@pytest.fixture(autouse=True, scope="module")
def _room_for_long_numbers():
    with localcontext(prec=1000):
        yield


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(seeds)
def test_exactly_the_valid_values_are_accepted(rng):
    schema = random_schema(rng, without=["uniqueItems"])
    formatter, is_valid = compiled(schema, key_order="any"), judge_of(schema)
    for _ in range(25):
        text = json.dumps(random_value(rng))
        assert (formatter is not None and matches(formatter, text)) == is_valid(text), (schema, text)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(seeds)
def test_walks_meet_no_dead_end_and_end_in_valid_values(rng):
    schema = random_schema(rng)
    options = {
        "key_order": rng.choice(["schema", "any"]),
        "whitespace": rng.choice(["flexible", "spaced", "compact"]),
        "extra_keys": rng.random() < 0.8,
    }
    formatter, is_valid = compiled(schema, **options), judge_of(schema)
    if formatter is None:
        return
    texts = [random_walk(formatter, rng, most_steps=300) for _ in range(5)]
    texts += [text for _ in range(15) if matches(formatter, text := json.dumps(random_value(rng)))]
    for text in filter(None, texts):
        assert is_valid(text), (schema, options, text)


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(seeds)
def test_a_token_is_allowed_if_and_only_if_its_bytes_are(rng):
    schema = random_schema(rng) if rng.random() < 0.8 else {"uniqueItems": True, "minProperties": 3}
    options = {"key_order": rng.choice(["schema", "any"])}
    by_bytes = compiled(schema, **options)
    if by_bytes is None:
        return
    texts = [json.dumps(random_value(rng), ensure_ascii=False) for _ in range(10)] + ['["a", "a", 1, 1]']
    texts += filter(None, (random_walk(by_bytes, rng, most_steps=60) for _ in range(4)))
    whole = [text.encode() for text in texts]
    tokens = [bytes([byte]) for byte in range(256)]
    tokens += [text[(at := rng.randrange(len(text))) : at + rng.randint(2, 12)] for text in whole * 12]
    vocabulary = Vocabulary(dict(enumerate(tokens)), eos_token_ids=[len(tokens)])
    pristine = build(lambda f: f.json(schema, **options), vocabulary)

    for text in whole[-5:]:
        formatter, judge = pristine.clone(), by_bytes.clone()
        for byte in text[:20]:
            expected = allowed(judge) - {256} | ({len(tokens)} if judge.can_stop() else set())
            expected |= {token for token in range(256, len(tokens)) if accepts(judge, tokens[token])}
            assert allowed(formatter) == expected, (schema, formatter.text)
            if byte not in expected:
                break
            formatter.accept_token(byte)
            judge.accept_token(byte)


def accepts(formatter, data):
    try:
        formatter.clone().accept_bytes(data)
    except TokenRejected:
        return False
    return True
