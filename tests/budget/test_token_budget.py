import json
import re
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.budgets import least_budget, stubborn_walk
from support.recognizer import SlowRecognizer, as_kbnf, grammars, pieces
from support.schemas import judge_of, random_schema, random_value
from support.texts import BYTES, END, allowed, build, builder_of

from constrained import FormatterBuilder, GrammarError, LimitError, SchemaError, TokenRejected, Vocabulary

LONGER = [
    '{"',
    '":',
    '": ',
    '",',
    '", "',
    '"}',
    '"]',
    '["',
    '""',
    '":"',
    "ab",
    "true",
    "null",
    "],",
    "},{",
    "1,",
    "10",
]
LONGER += ['a","b', '","a":', ' "', "  ", "é", "\\u", "\\u00", '\\"', "}}", "]]", "[[", "0.", "abc", ',"a"']
TOKENS = [bytes([byte]) for byte in range(256)] + [text.encode() for text in LONGER]
JSON_LIKE = Vocabulary(TOKENS, eos_token_ids=[len(TOKENS)])
PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "tags": {"type": "array", "items": {"type": "string"}}},
    "required": ["name", "tags"],
}


def check_walks(schema, rng, walks, **options):
    builder, is_valid = builder_of(lambda f: f.json(schema, **options)), judge_of(schema)
    least = least_budget(builder, JSON_LIKE)
    for budget in [least, *(rng.randint(least, 4 * least + 20) for _ in range(walks - 1))]:
        formatter = builder.build(JSON_LIKE, max_tokens=budget)
        assert len(stubborn_walk(formatter, rng)) <= budget
        assert is_valid(formatter.text), (schema, formatter.text)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32))
def test_stubborn_walks_end_in_time_on_random_schemas(seed):
    rng = Random(seed)
    schema = random_schema(rng)
    key_order = rng.choice(["schema", "any"])
    try:
        build(lambda f: f.json(schema, key_order=key_order))
    except SchemaError as error:
        assert error.reason.startswith(("no value", "no array"))
        if error.reason == "no value satisfies this schema":
            is_valid = judge_of(schema)
            assert not any(is_valid(json.dumps(random_value(rng))) for _ in range(25)), schema
        return
    # What builds without a budget must build, and end in time, with one.
    check_walks(schema, rng, 3, key_order=key_order)


@pytest.mark.parametrize(
    "schema",
    [
        PERSON,
        {"type": "array", "items": {"type": "string"}, "uniqueItems": True, "minItems": 4},
        {"type": "array", "items": {"enum": ["a", "b", "the long one"]}, "uniqueItems": True, "minItems": 2},
        {"type": "array", "items": {"type": "integer"}, "uniqueItems": True, "minItems": 12},
        {"type": "object", "minProperties": 3},
        {"type": "integer", "multipleOf": 1_000_000_007, "minimum": 1},
        {"type": "string", "minLength": 40, "pattern": "^[é-ü]+x$"},
        {"type": "string", "pattern": "^[a-c]+-[0-9]$", "maxLength": 9},
        {"type": "string", "format": "date-time"},
        {"type": "array", "items": {"$ref": "#"}},
    ],
)
def test_stubborn_walks_end_in_time_on_hard_schemas(schema):
    check_walks(schema, Random(0), 8)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(grammars, st.lists(pieces, min_size=4, max_size=10), st.booleans(), st.randoms(use_true_random=False))
def test_masks_and_accepts_agree_on_random_grammars_and_vocabularies(grammar, tokens, has_bytes, rng):
    tokens = tokens + [bytes([byte]) for byte in set("abéè".encode()) if has_bytes]
    vocabulary, judge = Vocabulary(tokens, eos_token_ids=[len(tokens)]), SlowRecognizer(grammar)
    builder = builder_of(lambda f: f.grammar(as_kbnf(grammar))) if not judge.is_empty else None
    try:
        budget = least_budget(builder, vocabulary) + rng.randrange(4) if builder else None
    except GrammarError:
        assert not has_bytes
        return
    if budget is None:
        return

    formatter, text = builder.build(vocabulary, max_tokens=budget), b""
    for _ in range(budget):
        mask = allowed(formatter)
        for token in set(range(len(tokens))) - mask:
            with pytest.raises(TokenRejected):
                formatter.accept_token(token)
        for token in mask:
            formatter.clone().accept_token(token)
        if not (options := sorted(mask - {len(tokens)})):
            break
        formatter.accept_token(token := rng.choice(options))
        text += tokens[token]
    assert allowed(formatter) == {len(tokens)}
    assert judge.judge(text)[1]


@pytest.mark.parametrize("schema", [PERSON, {"type": "array", "uniqueItems": True, "minItems": 3}, {}])
def test_an_ample_budget_changes_no_mask(schema):
    rng, builder = Random(1), builder_of(lambda f: f.json(schema))
    for _ in range(5):
        usual, budgeted = builder.build(JSON_LIKE), builder.build(JSON_LIKE, max_tokens=200)
        for _ in range(60):
            assert allowed(budgeted) == allowed(usual)
            token = rng.choice(sorted(allowed(usual)))
            usual.accept_token(token)
            budgeted.accept_token(token)
        assert not budgeted.budget_forced


def test_a_small_budget_is_refused_with_one_that_would_do():
    builder = builder_of(lambda f: f.json(PERSON))
    with pytest.raises(LimitError, match="max_tokens=21 would do") as raised:
        builder.build(BYTES, max_tokens=20)
    assert raised.value.enough == len('{"name":"","tags":[]}')
    formatter = builder.build(BYTES, max_tokens=21)
    stubborn_walk(formatter, Random(0))
    assert json.loads(formatter.text) == {"name": "", "tags": []}


def test_tokens_that_span_terminals_lower_the_least_budget():
    assert least_budget(builder_of(lambda f: f.json(PERSON)), JSON_LIKE) < 21


def test_a_class_is_priced_by_the_character_whose_runs_are_tokens():
    vocabulary = Vocabulary([*(bytes([byte]) for byte in range(256)), b"cccc"], eos_token_ids=[257])
    builder = builder_of(lambda f: f.regex("[0-9a-f]{32}"))
    assert least_budget(builder, vocabulary) == 8
    formatter = builder.build(vocabulary, max_tokens=14)
    assert len(stubborn_walk(formatter, Random(0))) <= 14 and re.fullmatch("[0-9a-f]{32}", formatter.text)


def test_an_ending_too_long_to_write_out_still_gets_a_number_that_does():
    builder = builder_of(lambda f: f.regex("é{6000}"))
    assert least_budget(builder, BYTES) == 12000
    assert allowed(build(lambda f: f.regex("a|b{4000000000}"), max_tokens=10)) == {ord("a")}


def test_a_long_string_costs_nothing_until_it_is_needed():
    long_text = {"type": "string", "minLength": 500_000}
    formatter = build(lambda f: f.json({"properties": {"a": long_text}, "type": "object"}), max_tokens=10**6)
    formatter.accept_bytes(b"{}")
    check_walks({"type": "array", "items": {"type": "string", "minLength": 700}, "minItems": 1}, Random(0), 2)


def test_it_says_whether_the_budget_forced_the_ending():
    for text, is_forced in [(b"<abc>", False), (b"<abcdef>", True)]:
        formatter = build(lambda f: f.regex("<[a-z]*>"), max_tokens=8)
        for byte in text:
            formatter.accept_token(byte)
        assert formatter.is_completed()
        assert formatter.budget_forced == is_forced
    formatter.rollback(2)
    assert not formatter.budget_forced
    assert not build(lambda f: f.regex("a")).budget_forced


def test_an_open_ended_format_completes_when_the_tokens_are_used_up():
    formatter = build(lambda f: f.regex("[0-9]+", capture_name="n"), max_tokens=3)
    for byte in b"123":
        formatter.accept_token(byte)
    assert formatter.is_completed() and formatter.budget_forced
    assert allowed(formatter) == {END}
    with pytest.raises(TokenRejected, match="0 tokens left"):
        formatter.accept_token(ord("4"))
    formatter.accept_token(END)
    assert formatter.budget_forced and formatter.captures["n"].group() == "123"
    formatter.reset()
    assert not formatter.budget_forced and ord("4") in allowed(formatter)


def test_bytes_cost_no_token_but_must_leave_a_way_to_finish():
    formatter = build(lambda f: f.regex("a*b|c{9}"), max_tokens=1)
    with pytest.raises(TokenRejected, match="no way to finish"):
        formatter.accept_bytes(b"c")
    formatter.accept_bytes(b"aaaa")
    assert allowed(formatter) == {ord("b")}


def test_the_witness_is_one_that_the_vocabulary_can_spell():
    vocabulary = Vocabulary([b"aa", b"b", b"c"], eos_token_ids=[3])
    formatter = build(lambda f: f.regex("a{3,}b|cd"), vocabulary, max_tokens=3)
    stubborn_walk(formatter, Random(0))
    assert re.fullmatch("a{3,}b", formatter.text)
    with pytest.raises(GrammarError, match="can spell"):
        build(lambda f: f.regex("cd"), vocabulary, max_tokens=50)


def test_a_special_token_counts_as_one():
    vocabulary = Vocabulary([b"a"], eos_token_ids=[1], special_tokens={"<done>": 2})
    builder = FormatterBuilder()
    builder.append_str(f"{builder.regex('a*')}{builder.token('<done>')}")
    assert least_budget(builder, vocabulary) == 1
    assert stubborn_walk(builder.build(vocabulary, max_tokens=1), Random(0)) == [2]
    formatter = builder.build(vocabulary, max_tokens=3)
    formatter.accept_token(0)
    formatter.accept_token(0)
    assert allowed(formatter) == {2}


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({"max_tokens": -1}, ValueError),
        ({"max_tokens": 2.5}, TypeError),
        ({"max_tokens": True}, TypeError),
        ({"max_tokens": 9, "engine": "kbnf"}, ValueError),
    ],
)
def test_a_bad_budget_is_refused_by_name(options, kind):
    with pytest.raises(kind, match="max_tokens"):
        build(lambda f: f.regex("a"), **options)


@pytest.mark.parametrize(
    ("pattern", "text", "is_forced"), [("[0-9]+", "7", False), ("a|bc", "a", True), ("ab+", "ab", False)]
)
@pytest.mark.parametrize("ends", [[], [256]])
def test_an_eager_ending_is_not_blamed_on_the_budget(pattern, text, is_forced, ends):
    builder = FormatterBuilder()
    builder.append_str(f"{builder.regex(pattern)}")
    formatter = builder.build(Vocabulary(TOKENS[:256], eos_token_ids=ends), eager=True, max_tokens=len(text))
    for token in [*text.encode(), *ends]:
        formatter.accept_token(token)
    assert formatter.is_completed()
    assert formatter.budget_forced == is_forced


def test_a_vocabulary_that_spells_no_sentence_has_its_gaps_named():
    builder = FormatterBuilder()
    builder.append_str(f"{builder.json(PERSON)}")
    vocabulary = Vocabulary([token for token in TOKENS[:256] if token not in b"{}"], eos_token_ids=[256])
    with pytest.raises(GrammarError, match=re.escape("no token for the bytes b'{}'")):
        builder.build(vocabulary, max_tokens=100)
