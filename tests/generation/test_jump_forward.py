import re

import pytest
from support.texts import build
from support.toy_models import WORDS, Reciter, babbler

from constrained import FormatterBuilder, Sampler
from constrained.generation import Request, TokenSetFilter, generate

RECORD = r'\{"name": "[^"]+", "city": "(Oslo|Paris)"\}'
ANSWER = '{"name": "Ada", "city": "Oslo"}'


def jumping(model, pattern, **options):
    formatter = build(lambda f: f.regex(pattern), model.vocabulary)
    return generate(model, Request(">", formatter=formatter, **{"jump_forward": True, **options}))


def test_forced_text_is_fed_as_the_tokenizer_splits_it():
    model = Reciter(">" + ANSWER)
    result = jumping(model, RECORD)
    assert (result.text, result.finish_reason) == (ANSWER, "format")
    assert list(result.tokens) == model.encode(ANSWER)
    assert [model.spell(rows[0]) for rows in model.feeds] == [b'>{"name":', b' "', b"Ada", b'", "city": "']
    assert jumping(model, RECORD, jump_forward=False) == result


def test_the_model_keeps_a_token_that_spans_the_border():
    answer = '{"name": "$5", "city": "Paris"}'
    model = Reciter(">" + answer)
    assert model.ids[b' "$'] in jumping(model, RECORD).tokens


def test_a_wholly_forced_text_needs_no_model():
    model = Reciter()
    assert jumping(model, "yes, é😀").text == "yes, é😀"
    assert model.feeds == []


def test_forced_text_may_end_inside_a_character():
    model = Reciter(">caféx")
    assert jumping(model, "caf[éè]x").text == "caféx"


@pytest.mark.parametrize(
    ("options", "text", "reason"),
    [
        ({"max_tokens": 2}, '{"name', "length"),
        ({"stop_strings": ["it"]}, '{"name": "Ada", "c', "stop_string"),
        ({"sampler": Sampler(temperature=0, stop_tokens=[258 + WORDS.index("name")])}, '{"', "stop_token"),
        (
            {"sampler": Sampler(temperature=0, filters=[TokenSetFilter(range(272), b"s")])},
            ANSWER[:-4],
            "filter",
        ),
    ],
)
def test_stops_hold_inside_forced_text(options, text, reason):
    result = jumping(Reciter(">" + ANSWER), RECORD, **options)
    assert (result.text, result.finish_reason) == (text, reason)


@pytest.mark.parametrize(
    "settings", [{"banned_tokens": [slice(258, None)]}, {"filters": [TokenSetFilter(range(257))]}]
)
def test_bans_and_filters_hold_inside_forced_text(settings):
    result = jumping(Reciter(">" + ANSWER), RECORD, sampler=Sampler(temperature=0, **settings))
    assert bytes(result.tokens) == ANSWER.encode()


def test_random_outputs_fit_the_format():
    model, pattern = babbler(), r'(\{"name": "[a-bé]{0,2}"\}|yes(terday)?|ab?😀){3}'
    sampler = Sampler(temperature=2, seed=0)
    formatter = build(lambda f: f.regex(pattern), model.vocabulary)
    requests = [
        Request(
            ">a", formatter=formatter.clone(), sampler=sampler, jump_forward=True, token_healing=row % 2 == 0
        )
        for row in range(40)
    ]
    for result in generate(model, requests):
        assert result.finish_reason == "format" and re.fullmatch(pattern, result.text)


def test_rows_that_jump_at_different_times_give_what_they_give_alone():
    model = babbler()
    formatter = build(lambda f: f.regex(r'(\{"name": "[a-z]{1,6}", "city": "[a-z]"\}){2}'), model.vocabulary)

    def rows():
        return [Request("x" * row, formatter=formatter.clone(), jump_forward=row != 1) for row in range(1, 6)]

    assert generate(model, rows()) == [generate(model, request) for request in rows()]


@pytest.mark.parametrize("healing", [False, True])
def test_a_budget_holds_where_the_tokenizer_would_spend_more(healing):
    model, pattern = babbler(words=["abc", "ab", "cdef", ">a"]), "(abcdef[0-9]*;)+"
    assert len(model.encode("abcdef")) == 4  # The fewest are two: "ab" and "cdef".
    builder = FormatterBuilder()
    builder.append_str(f"{builder.regex(pattern)}")
    for budget in range(3, 12):
        formatter = builder.build(model.vocabulary, max_tokens=budget)
        options = {"sampler": Sampler(seed=budget), "jump_forward": True, "token_healing": healing}
        requests = [
            Request("x>", formatter=formatter.clone(), max_tokens=budget + healing, **options)
            for _ in range(8)
        ]
        for result in generate(model, requests):
            assert result.finish_reason == "format" and re.fullmatch(pattern, result.text)
