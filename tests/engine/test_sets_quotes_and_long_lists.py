"""Seen keys, quotes and long lists of texts have automata of their own. The judge lists every sentence."""

import itertools
import json
import re
from random import Random

import pytest
from support.budgets import least_budget
from support.schemas import judge_of
from support.texts import allowed, build, builder_of, matches

from constrained import SchemaError, TokenRejected, Vocabulary

PIECES = ['"', '",', '","', '","a', '","a"', '","b","', 'a"', 'a",', 'a","a', '"]', '["', '["a"', '""', '"",']
PIECES += ["ab", "ba", "aab", "1,", ",1", "1,1", "12", "],[", "1],[1", '":', '":1,"', '{"a', "é", "b b"]
TOKENS = [bytes([byte]) for byte in range(256)] + [piece.encode() for piece in PIECES]
END = len(TOKENS)
VOCABULARY = Vocabulary(TOKENS, eos_token_ids=[END])
UNESCAPED = {token for token, data in enumerate(TOKENS) if data != b"\\"}


def check_masks(formatter, sentences, rng, walks=6):
    sentences = {sentence.encode() for sentence in sentences}
    prefixes = {sentence[:length] for sentence in sentences for length in range(len(sentence) + 1)}
    for _ in range(walks):
        walker, text = formatter.clone(), b""
        while True:
            expected = {token for token in UNESCAPED if text + TOKENS[token] in prefixes}
            assert allowed(walker) & (UNESCAPED | {END}) == expected | (
                {END} if text in sentences else set()
            ), text
            if not expected:
                break
            walker.accept_token(token := rng.choice(sorted(expected)))
            text += TOKENS[token]


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def sets_of(items, least, most):
    return [
        compact(list(each)) for size in range(least, most + 1) for each in itertools.permutations(items, size)
    ]


@pytest.mark.parametrize(
    ("item", "values"),
    [
        ({"type": "string", "pattern": "^[ab]{0,2}$"}, ["", "a", "b", "aa", "ab", "ba", "bb"]),
        ({"type": "string", "pattern": "^(a|[b-z]|[A-D])$"}, [*"abcdefghijklmnopqrstuvwxyzABCD"]),
        ({"type": "array", "items": {"enum": ["a", 1]}, "maxItems": 1}, [[], ["a"], [1]]),
    ],
    ids=["few strings", "many strings", "arrays"],
)
def test_the_masks_of_a_set(item, values):
    schema = {"type": "array", "items": item, "uniqueItems": True, "minItems": 2, "maxItems": 3}
    formatter = build(lambda f: f.json(schema, whitespace="compact"), VOCABULARY)
    check_masks(formatter, sets_of(values, 2, 3), Random(0), walks=30)


@pytest.mark.parametrize(
    ("item", "first", "again", "other"),
    [
        ({"type": "string"}, '"a/é😀"', r'"\u0061\/\u00E9\ud83d\ude00"', '"a/é😀 "'),
        ({"type": "string"}, r'"\""', r'"\u0022"', '""'),
        ({"type": "integer"}, "12", "12", "123"),
        (
            {"items": {"type": "string"}, "type": "array"},
            r'["a\",\"b"]',
            '[ "\\u0061\\",\\"b"\n]',
            '["a","b"]',
        ),
        ({"items": {"type": "string"}, "type": "array"}, '["a b"]', '["a\\u0020b" ]', '["ab"]'),
    ],
)
def test_no_spelling_of_an_item_comes_twice(item, first, again, other):
    formatter = build(lambda f: f.json({"type": "array", "items": item, "uniqueItems": True}))
    assert matches(formatter, f"[{first},{other}]") and matches(formatter, f"[{other},{again}]")
    assert not matches(formatter, f"[{first},{other},{again}]")


@pytest.mark.parametrize("seed", range(40))
def test_the_masks_of_a_quote(seed):
    rng = Random(seed)
    source = "".join(rng.choices(["a", "b", "ab", "aab", "é", " ", "abababab"], k=rng.randint(0, 25)))
    pattern, least = rng.choice(["", "é", "^a", "b$", "^[ab]*$", "^a.*é.*b$"]), rng.choice([0, 0, 2, 11])
    most = least + rng.choice([0, 3, 2000])
    schema = {
        "type": "string",
        "substringOf": source,
        "pattern": pattern,
        "minLength": least,
        "maxLength": most,
    }
    runs = {source[start:end] for end in range(len(source) + 1) for start in range(end + 1)}
    sentences = [compact(run) for run in runs if least <= len(run) <= most and re.search(pattern, run)]
    if not sentences:
        with pytest.raises(SchemaError):
            build(lambda f: f.json(schema, whitespace="compact"), VOCABULARY)
        return
    builder = builder_of(lambda f: f.json(schema, whitespace="compact"))
    check_masks(builder.build(VOCABULARY), sentences, rng)
    for text in budgeted_texts(builder, rng):
        assert compact(json.loads(text)) in sentences


def test_the_masks_of_a_long_list_of_texts():
    rng = Random(0)
    texts = ["".join(rng.choices('abé ",', k=rng.randint(0, 6))) for _ in range(600)]
    builder = builder_of(lambda f: f.choose(*texts))
    check_masks(builder.build(VOCABULARY), texts, rng, walks=40)
    longer = [text + "ab" for text in texts]
    assert set(budgeted_texts(builder_of(lambda f: f.choose(*longer)), rng)) <= set(longer)


def budgeted_texts(builder, rng):
    """Random outputs under tight budgets. At each step, the mask has just the tokens that are accepted."""
    least = least_budget(builder, VOCABULARY)
    for budget in (least, least + 1, least + 4, 2 * least + 12):
        formatter = builder.build(VOCABULARY, max_tokens=budget)
        while not formatter.is_completed():
            mask = allowed(formatter)
            assert mask == {token for token in range(END + 1) if formatter.check_draft([token])}
            longer = [token for token in sorted(mask) if token >= 256 or TOKENS[token] in b'ab1",']
            formatter.accept_token(rng.choice(longer or sorted(mask)))
        with pytest.raises(TokenRejected):
            formatter.accept_token(ord(" "))
        yield formatter.text


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "array", "items": {"type": "string"}, "uniqueItems": True, "minItems": 3},
        {
            "type": "array",
            "items": {"type": "string", "pattern": "^[ab]*$"},
            "uniqueItems": True,
            "minItems": 14,
        },
        {
            "type": "array",
            "items": {"type": "string", "pattern": "^[ab]{0,2}$"},
            "uniqueItems": True,
            "minItems": 7,
        },
        {"type": "array", "items": {"type": "integer"}, "uniqueItems": True, "minItems": 12},
        {
            "type": "array",
            "items": {"type": "array", "items": {"type": "integer"}},
            "uniqueItems": True,
            "minItems": 3,
        },
        {
            "type": "object",
            "minProperties": 3,
            "additionalProperties": {"type": "object", "minProperties": 2},
        },
    ],
)
def test_a_budget_never_counts_on_a_key_that_a_token_has_used(schema):
    builder, is_valid = builder_of(lambda f: f.json(schema, whitespace="compact")), judge_of(schema)
    for text in budgeted_texts(builder, Random(0)):
        assert is_valid(text), text
        json.loads(text, object_pairs_hook=distinct_keys)


def distinct_keys(pairs):
    assert len(dict(pairs)) == len(pairs)
