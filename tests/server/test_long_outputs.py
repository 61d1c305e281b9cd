"""Ordinary work, however long it goes on, meets no limit.

The limits here are far below the defaults, so that memory or work that grows with the output would raise.
"""

import itertools
import json
import re
from random import Random

import pytest
from pydantic import BaseModel
from support.budgets import least_budget, stubborn_walk
from support.llama import llama_tokens
from support.schemas import judge_of
from support.texts import BYTES, allowed, build, builder_of
from support.toy_models import Answerer

from constrained import LimitError, Limits, Vocabulary, _native, bitmask
from constrained.extraction import ExtractionTask
from constrained.formatter import fill_bitmasks

MIB = 1 << 20
TOKENS = llama_tokens()
IDS = {data: token for token, data in enumerate(TOKENS)}
WORDS = [token[1:].decode() for token in TOKENS[1000:30_000] if re.fullmatch(rb" [a-z]{4,9}", token)]
STRINGS = {"type": "array", "items": {"type": "string"}, "uniqueItems": True}


@pytest.fixture(scope="module")
def llama():
    return Vocabulary(TOKENS, eos_token_ids=[len(TOKENS)])


def phrases(count, seed=0):
    rng = Random(seed)
    return list(dict.fromkeys(" ".join(rng.sample(WORDS, 2)) for _ in range(count)))


def prose(length):
    return " ".join(Random(0).choices(WORDS, k=length // 4))[:length]


def encode(text):
    """The longest token first."""
    data, at = text.encode(), 0
    while at < len(data):
        piece = next(data[at : at + size] for size in range(12, 0, -1) if data[at : at + size] in IDS)
        yield IDS[piece]
        at += len(piece)


def write(formatter, text):
    """Follows a text as far as the masks allow. Gives the format's memory after each token."""
    row, sizes = bitmask.zeros(formatter.vocabulary.size), []
    for token in encode(text):
        formatter.fill_bitmask(row)
        if not bitmask.allows(row, token):
            break
        formatter.accept_token(token)
        sizes.append(formatter._state.format_bytes)
    return sizes


def test_a_task_with_a_set_works_for_ever():
    class Post(BaseModel):
        title: str
        tags: set[str]

    answers = {f"<{n}>": json.dumps({"title": "A post", "tags": phrases(8, n)}) for n in range(40)}
    words = [token.decode() for token in TOKENS[256:] if token.isascii() and b"\0" not in token]
    task = ExtractionTask(Post, model=Answerer(answers, words), on_limit="close")
    for text, answer in answers.items():
        assert task(text) == Post.model_validate_json(answer)


@pytest.mark.parametrize("max_tokens", [None, 512, 70])
@pytest.mark.parametrize("key_order", ["schema", "any"])
def test_clones_give_back_what_their_outputs_added(llama, key_order, max_tokens):
    schema = {"type": "object", "properties": {"title": {"type": "string"}, "tags": STRINGS}}
    limits, finished = Limits(engine_bytes=4 * MIB), []
    pristine = build(
        lambda f: f.json(schema, key_order=key_order), llama, max_tokens=max_tokens, limits=limits
    )
    for request in range(150):
        text = json.dumps({"title": "A post", "tags": phrases(8, request)})
        finished.append(formatter := pristine.clone())
        write(formatter, text)
        assert formatter.is_completed() and formatter.text == text


def test_unique_strings_run_to_the_end_of_their_budget(llama):
    limits = Limits(engine_bytes=16 * MIB, engine_work=1_000_000)
    formatter = build(lambda f: f.json(STRINGS), llama, max_tokens=4096, limits=limits)
    assert len(write(formatter, json.dumps(phrases(1500)))) > 4090
    stubborn_walk(formatter, Random(0))
    items = json.loads(formatter.text)
    assert len(set(items)) == len(items) > 800


def test_an_object_with_a_least_count_takes_thousands_of_keys(llama):
    limits = Limits(engine_bytes=16 * MIB, engine_work=300_000)
    formatter = build(
        lambda f: f.json({"type": "object", "minProperties": 2}), llama, max_tokens=32_000, limits=limits
    )
    write(formatter, text := json.dumps(dict.fromkeys(phrases(2000), 1)))
    assert formatter.is_completed() and formatter.text == text


def test_an_item_of_a_set_of_objects_costs_the_same_at_any_size(llama):
    item = {
        "type": "object",
        "properties": {"a": {"type": "string"}},
        "required": ["a"],
        "additionalProperties": False,
    }
    formatter = build(lambda f: f.json(STRINGS | {"items": item}), llama)
    sizes = write(formatter, json.dumps([{"a": phrase} for phrase in phrases(3000)]))
    added = [max(after - before, 0) for before, after in itertools.pairwise(sizes)]
    assert formatter.is_completed() and sum(added[-3000:]) < 3 * sum(added[1000:4000])


@pytest.mark.parametrize(
    "schema",
    [
        {
            "oneOf": [
                {"patternProperties": {"^a": {"type": "integer"}}},
                {"patternProperties": {"b$": {"type": "string"}}},
            ]
        },
        {
            "not": {"patternProperties": {"^[a-m]": {"type": "null"}, "x": {"type": "array"}}},
            "minProperties": 2,
        },
    ],
)
def test_budgeted_walks_through_keys_with_conditions(llama, schema):
    schema, rng = schema | {"type": "object"}, Random(0)
    pristine = build(lambda f: f.json(schema), llama, max_tokens=120, limits=Limits(engine_bytes=64 * MIB))
    for _ in range(2):
        stubborn_walk(formatter := pristine.clone(), rng)
        assert judge_of(schema)(formatter.text)


@pytest.mark.parametrize("spare_tokens", [0, 500])
def test_a_budget_plans_hundreds_of_unique_items(llama, spare_tokens):
    builder = builder_of(lambda f: f.json(STRINGS | {"minItems": 300}))
    formatter = builder.build(llama, max_tokens=least_budget(builder, llama) + spare_tokens)
    write(formatter, json.dumps(["a", "!", "", "!!", *phrases(20)]))
    row = bitmask.zeros(llama.size)
    while not formatter.is_completed():
        formatter.fill_bitmask(row)
        formatter.accept_token(bitmask.unpack(row, llama.size).argmax())
    items = json.loads(formatter.text)
    assert len(set(items)) == len(items) >= 300


def test_a_budget_prices_a_number_under_many_divisors(llama):
    excluded = [{"not": {"multipleOf": divisor}} for divisor in (6, 7, 8)]
    schema = {"type": "number", "multipleOf": 429, "allOf": excluded}
    for budget in (1, 3):
        stubborn_walk(formatter := build(lambda f: f.json(schema), llama, max_tokens=budget), Random(0))
        assert judge_of(schema)(formatter.text)


def test_an_ample_budget_stays_ample_when_its_ceiling_is_evicted():
    """This pattern's ceiling is higher if the clone's state is explored before the original's."""
    patterns = [{"pattern": "^x{12}(yz{15})?$"}, {"pattern": "^x+(yz+)?$"}]
    vocabulary = Vocabulary([bytes([byte]) for byte in range(256)], eos_token_ids=[256])
    formatter = build(lambda f: f.json({"type": "string", "allOf": patterns}), vocabulary, max_tokens=34)
    for byte in b'"x':
        formatter.accept_token(byte)
    ahead, expected = formatter.clone(), allowed(formatter)
    for byte in b"x" * 11:
        ahead.accept_token(byte)
    for _ in range(2):
        interval = _native.force_collections(1)
        allowed(ahead), allowed(ahead)  # One of two collections evicts.
        _native.force_collections(interval)
        assert ord('"') in allowed(ahead) and allowed(formatter) == expected


def test_a_budget_s_memory_counts_towards_the_limit(llama):
    rng, keys = Random(0), WORDS[:40]
    schema = {"type": "object", "properties": {key: {"type": "string"} for key in keys}, "required": keys}
    pristine = build(
        lambda f: f.json(schema, key_order="any"), llama, max_tokens=330, limits=Limits(engine_bytes=8 * MIB)
    )
    unbudgeted = build(lambda f: f.json(schema, key_order="any"), llama)
    for request in range(8):
        text = json.dumps(dict.fromkeys(rng.sample(keys, 40), "x"))
        sizes = write(formatter := pristine.clone(), text)
        assert formatter.is_completed() and max(sizes) <= 8 * MIB
        if request == 0:
            assert max(sizes) > 1.2 * max(write(unbudgeted, text))


@pytest.mark.parametrize("max_tokens", [None, 20])
@pytest.mark.parametrize("keywords", [{"minLength": 40, "maxLength": 300}, {"pattern": "[0-9]{4}$"}])
def test_a_quote_with_a_length_or_a_pattern_from_a_megabyte(llama, keywords, max_tokens):
    source = prose(999_990) + " in 1999."
    formatter = build(
        lambda f: f.json({"type": "string", "substringOf": source} | keywords), llama, max_tokens=max_tokens
    )
    write(formatter, json.dumps(source[-45:-1]))
    assert formatter.is_completed()


@pytest.mark.parametrize(
    ("part", "text"),
    [
        (lambda f: f.reasoning(max_length=400_000), "<think>" + prose(100_000)),
        (lambda f: f.json({"type": "string", "maxLength": 100_000}), json.dumps(prose(100_000))),
        (lambda f: f.json({"type": "array", "maxItems": 100_000}), json.dumps(phrases(6000))),
    ],
    ids=["reasoning", "maxLength", "maxItems"],
)
def test_a_large_count_takes_flat_memory(llama, part, text):
    cached = llama._cache.size_in_bytes
    sizes = write(formatter := build(part, llama), text)
    assert formatter.text == text and max(sizes) < 16 * MIB
    assert llama._cache.size_in_bytes < cached + 4 * MIB


def test_a_count_is_exact_through_collections():
    formatter = build(
        lambda f: f.json({"type": "string", "minLength": 29_999, "maxLength": 30_000}),
        limits=Limits(engine_bytes=MIB),
    )
    formatter.accept_bytes(b'"' + "aé\\n".encode() * 9999 + b"a")
    assert ord('"') not in allowed(formatter)
    formatter.accept_bytes(b"a")
    assert {ord('"'), ord("a")} <= allowed(formatter)
    formatter.accept_bytes(b"a")
    assert allowed(formatter) == {ord('"')}


@pytest.mark.parametrize(
    ("grammar", "start", "again"),
    [
        (r'start ::= "{" ("a"? nl+)* "}"; nl ::= " "? #"\n|#[^\n]*\n";', "{", "a\n"),
        ('start ::= a "x" | "y"; a ::= start ",(" start ")" | b; b ::= a "z" | "w";', "y", ",(y,(wzx)x)zzx"),
        ('start ::= start "+" start | start "*" start | "(" start ")" | "1";', "1", "+1*(1+1)"),
        ('start ::= a | "(" start ")" | "1"; a ::= start "+" start;', "1", "+(1+1)+1"),
        ('start ::= start start | "(" start ")" | "";', "", "(()())"),
        ('start ::= term ("+" start)*; term ::= "1" | "(" start ")";', "1", "+(1)"),
    ],
    ids=[
        "nullable loops",
        "indirect left recursion",
        "ambiguity",
        "indirect ambiguity",
        "nullable ambiguity",
        "stars",
    ],
)
def test_states_recur(grammar, start, again):
    formatter = build(lambda f: f.grammar(grammar))
    formatter.accept_bytes((start + 4 * again).encode())
    before = formatter._state
    formatter.accept_bytes(100 * again.encode())
    assert formatter._state.same_as(before)


def test_a_budgeted_step_in_a_huge_choice_takes_little_work(llama):
    texts = phrases(100_000)
    formatter = build(lambda f: f.choose(*texts), llama, max_tokens=6, limits=Limits(engine_work=3_000_000))
    assert max(write(formatter, texts[5])) < 32 * MIB
    assert formatter.can_stop()


def test_a_format_with_ever_new_states_runs_in_bounded_memory():
    rng, text = Random(0), b""
    formatter = build(
        lambda f: f.regex("[ab]*a[ab]{40}"),
        Vocabulary([b"a", b"b"], eos_token_ids=[2]),
        limits=Limits(engine_bytes=MIB),
    )
    for _ in range(20_000):
        formatter.accept_token(token := rng.randrange(2))
        text = text[-40:] + b"ab"[token : token + 1]
        assert formatter.can_stop() == (len(text) == 41 and text.startswith(b"a"))


def test_what_is_live_must_fit_and_the_format_recovers():
    pristine = build(lambda f: f.json(STRINGS), limits=Limits(engine_bytes=MIB))
    formatter = pristine.clone()
    with pytest.raises(LimitError, match="engine_bytes"):
        formatter.accept_bytes(json.dumps(phrases(5000)).encode())
    assert formatter.text == ""
    formatter.accept_bytes(json.dumps(phrases(100)).encode())
    assert formatter.is_completed()


def test_a_batch_collects_for_rows_that_run_out_of_memory():
    pristine = build(lambda f: f.json(STRINGS), limits=Limits(engine_bytes=MIB // 2))
    roomy, rows = build(lambda f: f.json(STRINGS)), []
    for phrase in phrases(300):
        rows.append((pristine.clone(), roomy.clone()))
        for formatter in rows[-1]:
            formatter.accept_bytes(f'["{phrase[:3]}",'.encode())
    found, expected = (bitmask.zeros(BYTES.size)[None].repeat(len(rows), 0) for _ in range(2))
    fill_bitmasks([row[0] for row in rows], found)
    fill_bitmasks([row[1] for row in rows], expected)
    assert (found == expected).all()


@pytest.mark.parametrize("max_tokens", [None, 700])
def test_any_rollback_gives_the_masks_that_were_there(max_tokens):
    rng, limits = Random(0), Limits(engine_bytes=MIB)
    formatter = build(lambda f: f.json(STRINGS | {"minItems": 2}), max_tokens=max_tokens, limits=limits)
    seen = [(formatter.text, allowed(formatter), False)]
    for _ in range(4000):
        if formatter.is_completed() or rng.random() < 0.02:
            steps = min(rng.choice([0, 1, 2, 3, 9, 32, 33, 300 * (rng.random() < 0.1)]), len(seen) - 1)
            formatter.rollback(steps)
            del seen[len(seen) - steps :]
            assert (formatter.text, allowed(formatter), formatter.budget_forced) == seen[-1]
        else:
            options = sorted(seen[-1][1])
            formatter.accept_token(rng.choice([each for each in options if each in b'ab",['] or options))
            seen.append((formatter.text, allowed(formatter), formatter.budget_forced))
    assert len(seen) > 200
