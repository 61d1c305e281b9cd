import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.texts import BYTES, build
from support.toy_models import END, TURN, Reciter, ToyModel, babbler

from constrained import Sampler, Vocabulary
from constrained.generation import ChoiceFilter, Request, TokenSetFilter, generate, stream
from constrained.sampling import SamplingError


def regex(model, pattern):
    return build(lambda f: f.regex(pattern, capture_name="it"), model.vocabulary)


def ending(result):
    return result.text, result.finish_reason


def stopping(**settings):
    return Sampler(temperature=0, **settings)


def test_each_row_ends_for_its_own_reason():
    model = Reciter(">one two. three")
    rows = [
        (Request(">"), ("one two. three", "end_token")),
        (Request(">", max_tokens=3), ("one", "length")),
        (Request(">", max_tokens=0), ("", "length")),
        (Request(">", stop_strings=[". t", "three"]), ("one two", "stop_string")),
        (Request(">", stop_strings="two"), ("one ", "stop_string")),
        (Request(">", sampler=stopping(stop_tokens=[32])), ("one", "stop_token")),
        (Request(">", sampler=stopping(stop_tokens=[32], keep_stop_token=True)), ("one ", "stop_token")),
        (Request(">", sampler=stopping(stop_tokens=[32], min_tokens=3)), ("one", "stop_token")),
        (Request(">", sampler=stopping(stop_tokens=[32], min_tokens=4)), ("one two.", "stop_token")),
        (Request(">", formatter=regex(model, "[a-z ]{5}")), ("one t", "format")),
        (Request(">", formatter=regex(model, "[a-z ]{5}"), max_tokens=5), ("one t", "format")),
        (Request(">", formatter=regex(model, "[a-z]+")), ("one", "format")),
        (Request(">", sampler=stopping(filters=[TokenSetFilter(range(256), [46])])), ("one two.", "filter")),
    ]
    results = generate(model, [request for request, _ in rows])
    assert [ending(result) for result in results] == [expected for _, expected in rows]
    assert results[3].stop_string == ". t"
    assert results[0].tokens == tuple(b"one two. three")
    assert len(model.feeds[0]) == 12 and len(model.feeds[-1]) == 1


def test_output_at_the_limit_is_not_passed_off_as_whole():
    model = Reciter(">12345")
    formatter = regex(model, "[0-9]+")
    assert ending(generate(model, Request(">", formatter=formatter, max_tokens=3))) == ("123", "length")
    assert not formatter.is_completed()
    assert ending(generate(model, Request(">123", formatter=formatter))) == ("45", "format")
    assert formatter.captures["it"][0] == "12345"
    assert ending(generate(model, Request(">12345", formatter=formatter))) == ("", "format")


def test_a_dropped_stop_token_leaves_the_formatter_too():
    model = Reciter(">ab cd")
    formatter = regex(model, "[a-z ]+")
    generate(model, Request(">", formatter=formatter, sampler=stopping(stop_tokens=[32])))
    assert formatter.captures["it"][0] == "ab"


def test_a_stop_token_that_completes_the_format_stays():
    model = Reciter(">ab cd")
    request = Request(">", formatter=regex(model, "ab "), sampler=stopping(stop_tokens=[32]))
    assert ending(generate(model, request)) == ("ab ", "format")


def test_the_context_limits_the_output():
    model = Reciter(">one two")
    model.context_length = 4
    assert ending(generate(model, Request(">"))) == ("one", "length")
    with pytest.raises(ValueError, match=r"4 tokens.*context of 4"):
        generate(model, Request(">one"))


def test_a_seed_gives_the_same_row_whatever_else_is_in_the_batch():
    model = babbler()

    def row(seed):
        sampler = Sampler(temperature=1.5, repetition_penalty=1.2, seed=seed)
        formatter = regex(model, "[a-zé]{3,30}") if seed % 2 else None
        return Request("x" * seed, formatter=formatter, sampler=sampler, max_tokens=10 * seed)

    seeds = [1, 2, 3, 4, 5]
    assert generate(model, [row(seed) for seed in seeds]) == [generate(model, row(seed)) for seed in seeds]


def test_rows_that_share_a_sampler_differ_and_all_fit():
    model, sampler = babbler(), Sampler(temperature=3, seed=1)
    pattern = r"(yes|é😀|[0-9]{2}){4}"
    requests = [Request(">", formatter=regex(model, pattern), sampler=sampler) for _ in range(20)]
    texts = {result.text for result in generate(model, requests)}
    assert len(texts) > 15 and all(re.fullmatch(pattern, text) for text in texts)


def test_a_failed_draw_names_the_row_that_it_began_as():
    model = Reciter(">long text")
    wanted = model.next_logits
    model.next_logits = lambda row: wanted(row) * (np.nan if len(row) == 4 else 1)
    with pytest.raises(SamplingError, match="row 2, step 3"):
        generate(model, [Request(">", max_tokens=1), Request(">", max_tokens=2), Request(">")])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text("abé😀\ufffd", max_size=12), st.lists(st.text("abé😀", min_size=1, max_size=3), max_size=3))
def test_the_stream_is_the_text_up_to_the_first_stop(text, stops):
    model = Reciter(">" + text, words=["ab", "aé", "bab", "😀a"])
    chunks = list(stream(model, Request(">", stop_strings=stops)))
    expected = text
    for end in range(len(text) + 1):
        if met := [stop for stop in stops if text[:end].endswith(stop)]:
            expected = text[: end - max(map(len, met))]
            break
    assert "".join(chunk.text for chunk in chunks) == chunks[-1].result.text == expected
    assert sum((chunk.tokens for chunk in chunks), ()) == chunks[-1].result.tokens
    assert not any(chunk.result for chunk in chunks[:-1])


def test_the_stream_waits_only_as_long_as_it_must():
    chunks = stream(Reciter(">é\ufffdxyz"), Request(">", stop_strings=["xyw"]))
    assert [chunk.text for chunk in chunks] == ["", "é", "", "", "\ufffd", "", "", "xyz", ""]


def test_invalid_bytes_do_not_stall_the_stream():
    assert [chunk.text for chunk in stream(Reciter(b">\xffz"), Request(">"))] == ["\ufffd", "z", ""]


def test_a_character_that_is_cut_off_comes_whole_in_the_next_run():
    model = Reciter(">x😀y")
    first = generate(model, Request(">", max_tokens=3))
    second = generate(model, Request([ord(">"), *first.tokens]))
    assert (first.text, second.text) == ("x", "😀y")


def test_healing_lets_a_token_span_the_end_of_the_prompt():
    model = Reciter("http://x")
    result = generate(model, Request("http:", token_healing=True))
    assert result.text == "//x"
    assert result.tokens == (model.ids[b"://"], ord("x"))
    assert model.feeds[0] == [list(b"http")]


@pytest.mark.parametrize(
    ("pattern", "first_token", "text"), [("//x", b"://", "//x"), ("/[a-c]", b":", "/a"), ("//", b"://", "//")]
)
def test_the_format_sees_only_the_bytes_after_the_healed_ones(pattern, first_token, text):
    model = Reciter("http://x")
    formatter = regex(model, pattern)
    result = generate(model, Request("http:", formatter=formatter, token_healing=True))
    assert result.tokens[0] == model.ids[first_token]
    assert ending(result) == (text, "format") and formatter.captures["it"][0] == text


def test_healing_keeps_the_prompt_even_where_the_model_would_not():
    model = Reciter("http is")
    assert generate(model, Request("http:", token_healing=True)).tokens[0] == ord(":")


@pytest.mark.parametrize("prompt", [[ord(">")], [ord(">"), TURN]])
def test_a_lone_or_special_last_token_is_not_healed(prompt):
    model = Reciter(">hi")
    assert generate(model, Request(prompt, token_healing=True)).text == "hi"
    assert model.feeds[0] == [prompt]


@pytest.mark.parametrize("healing", [False, True])
def test_a_choice_filter_reaches_every_choice_and_no_other_text(healing):
    model = ToyModel(lambda row: np.zeros(272))
    choices = ["yes", "yesterday", "no", "é", "b"]
    sampler = Sampler(seed=0, filters=[ChoiceFilter(model.vocabulary, choices)])
    results = generate(model, [Request(">a", sampler=sampler, token_healing=healing)] * 80)
    assert {result.text for result in results} == set(choices)
    assert {result.finish_reason for result in results if result.text != "yes"} == {"filter"}
    assert ((model.ids[b"ab"],) in {result.tokens for result in results}) == healing


def test_a_choice_filter_has_no_dead_ends():
    vocabulary = Vocabulary([b"a", b"ab", b"c"])
    choice = ChoiceFilter(vocabulary, ["abc"])
    assert choice.next() == ({1}, set())
    twin = choice.clone()
    choice.feed(1)
    assert choice.next() == ({2}, {2}) and twin.next() == ({1}, set())
    with pytest.raises(ValueError, match="cannot spell the choice 'cb'"):
        ChoiceFilter(vocabulary, ["abc", "cb"])


def test_filters_and_the_format_are_intersected():
    model = babbler()
    sampler = Sampler(seed=0, filters=[TokenSetFilter(b"0189xy"), TokenSetFilter(b"12389y")])
    result = generate(model, Request(">", formatter=regex(model, "[0-8]{30}"), sampler=sampler))
    assert set(result.text) == {"1", "8"}
    with pytest.raises(SamplingError, match="step 1"):
        generate(model, Request(">", formatter=regex(model, "1x"), sampler=sampler))


@pytest.mark.parametrize(
    ("run", "error", "message"),
    [
        (lambda m: generate(m, Request("")), ValueError, "no tokens"),
        (lambda m: generate(m, Request([999])), ValueError, "999 is outside"),
        (lambda m: generate(m, Request(["a", "b"])), TypeError, "one row of token ids"),
        (lambda m: generate(m, "text"), TypeError, "must be a Request"),
        (lambda m: generate("gpt2", Request("a")), TypeError, "not a Model"),
        (
            lambda m: generate(m, [Request("a", formatter=regex(m, "a"))] * 2),
            ValueError,
            "rows 0 and 1 share",
        ),
        (lambda m: Request("a", max_tokens=-1), ValueError, "max_tokens"),
        (lambda m: Request("a", stop_strings=[""]), ValueError, "stop_strings"),
        (lambda m: Request("a", formatter="a+"), TypeError, "Formatter"),
        (lambda m: ChoiceFilter(BYTES, "yes"), TypeError, "list of strings"),
        (lambda m: ChoiceFilter(BYTES, []), ValueError, "nothing to choose"),
        (lambda m: TokenSetFilter([]), ValueError, "at least one"),
    ],
)
def test_bad_input_is_named(run, error, message):
    with pytest.raises(error, match=message):
        run(babbler())


def test_a_formatter_for_another_vocabulary_is_refused():
    formatter = build(lambda f: f.regex("a"), Vocabulary({0: b"a"}, eos_token_ids=[END]))
    with pytest.raises(ValueError, match="built for other tokens"):
        generate(babbler(), Request("a", formatter=formatter))


def test_no_requests_give_no_results():
    assert generate(babbler(), []) == []
