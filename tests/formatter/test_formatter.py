"""Following an output: masks, endings, going back."""

import copy
import pickle

import numpy as np
import pytest
import torch
from support.texts import END, allowed, build

from constrained import GrammarError, IncompleteOutput, TokenRejected, Vocabulary
from constrained.formatter import AcceptTokenResult, fill_bitmasks

DIGITS = set(b"0123456789")


def number(f):
    return f"n={f.regex('[0-9]+', capture_name='n')}"


def after(text, make_part=number, **options):
    formatter = build(make_part, **options)
    for byte in text.encode():
        formatter.accept_token(byte)
    return formatter


def test_an_open_ended_format_waits_for_the_end_token():
    assert not after("n=").can_stop()
    formatter = after("n=12")
    assert (formatter.can_stop(), formatter.is_completed(), formatter.captures) == (True, False, {})
    assert allowed(formatter) == DIGITS | {END}
    assert formatter.accept_token(END) == AcceptTokenResult.Finished
    assert (formatter.is_completed(), allowed(formatter), formatter.text) == (True, {END}, "n=12")


def test_a_format_completes_once_nothing_can_follow():
    formatter = build(lambda f: "ab")
    assert formatter.accept_token(ord("a")) == AcceptTokenResult.Ongoing
    assert formatter.accept_token(ord("b")) == AcceptTokenResult.Finished
    assert formatter.accept_token(END) == AcceptTokenResult.Finished
    assert allowed(formatter) == {END}


def test_an_eager_format_completes_at_its_first_sentence():
    formatter = after("n=1", eager=True)
    assert (formatter.is_completed(), allowed(formatter)) == (True, {END})
    assert formatter.captures["n"][0] == "1"


def test_a_vocabulary_without_end_tokens_is_eager():
    formatter = build(lambda f: f.regex("a+"), Vocabulary([b"a"]))
    formatter.accept_token(0)
    assert (formatter.is_completed(), allowed(formatter)) == (True, set())


def test_an_eager_format_does_not_complete_inside_a_token():
    formatter = build(lambda f: f.choose("a", "abc"), Vocabulary([b"ab", b"c"]))
    assert formatter.accept_token(0) == AcceptTokenResult.Ongoing
    assert formatter.accept_token(1) == AcceptTokenResult.Finished


def test_finish_ends_only_a_whole_output():
    formatter = after("n=")
    with pytest.raises(IncompleteOutput, match="after 'n=' the format needs one of") as caught:
        formatter.finish()
    assert caught.value.text == "n="
    formatter.accept_bytes(b"42")
    formatter.finish()
    assert formatter.captures["n"][0] == "42"


@pytest.mark.parametrize(
    ("token", "message"),
    [
        (ord("x"), r"token 120 \(b'x'\) is not allowed: after 'n=' the format needs one of the bytes b'0123"),
        (END, "end token 256 is not allowed"),
        (-1, "outside the vocabulary"),
        (288, "outside the vocabulary"),
        (2**80, "outside the vocabulary"),
    ],
)
def test_a_rejected_token_changes_nothing(token, message):
    formatter = after("n=")
    with pytest.raises(TokenRejected, match=message):
        formatter.accept_token(token)
    assert (formatter.text, allowed(formatter)) == ("n=", DIGITS)


def test_rejected_bytes_change_nothing():
    formatter = after("n")
    with pytest.raises(TokenRejected, match="b'=1x' is not allowed: after 'n=1' the format needs"):
        formatter.accept_bytes(b"=1x")
    with pytest.raises(TypeError, match="takes bytes"):
        formatter.accept_bytes("=")
    assert (formatter.text, allowed(formatter)) == ("n", {ord("=")})


def test_a_token_may_be_a_scalar_of_numpy_or_torch():
    formatter, token = after("n="), torch.tensor(ord("2"))
    formatter.accept_token(np.int32(ord("1")))
    formatter.accept_token(token)
    token += 1
    assert formatter.text == "n=12"
    with pytest.raises(TypeError):
        formatter.accept_token(49.0)


def test_tokens_may_span_parts_and_split_characters():
    tokens = [b"x", b"1:\xe4", b"\xb8", b"\xad!", b"\xad?"]
    formatter = build(lambda f: f"x{f.regex('[0-9]')}:{f.regex('.', capture_name='c')}!", Vocabulary(tokens))
    for token, text in enumerate(["x", "x1:", "x1:", "x1:中!"]):
        formatter.accept_token(token)
        assert formatter.text == text
    assert formatter.captures["c"][0] == "中"


@pytest.mark.parametrize("duplicate", [lambda formatter: formatter.clone(), copy.copy, copy.deepcopy])
def test_a_clone_goes_its_own_way(duplicate):
    original = after("n=1")
    clone = duplicate(original)
    clone.accept_bytes(b"2")
    original.finish()
    clone.finish()
    assert (original.captures["n"][0], clone.captures["n"][0]) == ("1", "12")
    clone.rollback(3)
    assert (original.text, clone.text) == ("n=1", "n")


def test_rollback_undoes_accept_calls():
    formatter = after("n=")
    formatter.accept_bytes(b"123")
    formatter.accept_token(END)
    assert formatter.captures["n"][0] == "123"
    formatter.rollback(1)
    assert (formatter.text, formatter.is_completed(), formatter.captures) == ("n=123", False, {})
    formatter.rollback(1)
    formatter.accept_bytes(b"9")
    formatter.finish()
    assert formatter.captures["n"][0] == "9"


@pytest.mark.parametrize("steps", [-1, 4])
def test_rollback_too_far_changes_nothing(steps):
    formatter = after("n=1")
    with pytest.raises(ValueError, match=f"cannot roll back {steps} steps"):
        formatter.rollback(steps)
    assert formatter.text == "n=1"


def test_reset_starts_another_output():
    formatter = after("n=1", eager=True)
    assert formatter.captures["n"][0] == "1"
    formatter.reset()
    assert (formatter.text, formatter.captures) == ("", {})
    formatter.accept_bytes(b"n=2")
    assert formatter.captures["n"][0] == "2"


def test_forced_bytes():
    def answer(f):
        return f"Answer: {f.choose('maybe', 'maybe not', 'mango')}"

    forced = [after(text, answer).forced_bytes() for text in ["", "Answer: may", "Answer: maybe"]]
    assert forced == [b"Answer: ma", b"be", b""]


def test_a_long_output_is_kept_and_freed():
    formatter = after("n=" + "7" * 50_000)
    formatter.finish()
    assert len(formatter.captures["n"][0]) == 50_000
    del formatter


def test_the_bitmask_has_the_usual_layout():
    row = np.full(10, -1, dtype=np.int32)
    after("n=1").fill_bitmask(row)
    assert {token for token in range(320) if row[token // 32] >> token % 32 & 1} == DIGITS | {END}


@pytest.mark.parametrize(
    "row",
    [
        np.zeros(8, np.int32),
        np.zeros(9, np.int64),
        np.zeros(9, np.float32),
        np.zeros(18, np.int32)[::2],
        np.zeros((2, 9), np.int32),
        np.frombuffer(bytes(36), np.int32),
        [0] * 9,
        None,
    ],
)
def test_a_wrong_bitmask_is_refused(row):
    with pytest.raises((TypeError, ValueError), match="bitmask"):
        after("").fill_bitmask(row)


def test_a_batch_of_bitmasks():
    formatters = [after("n"), None, after("n=1")]
    batch, expected = np.zeros((3, 9), np.int32), np.full((3, 9), -1, np.int32)
    fill_bitmasks(formatters, batch)
    formatters[0].fill_bitmask(expected[0])
    formatters[2].fill_bitmask(expected[2])
    assert batch.tolist() == expected.tolist()
    with pytest.raises(GrammarError, match="no token to go on with"):
        fill_bitmasks([build(lambda f: "b", Vocabulary([b"a"]))], batch[:1])


@pytest.mark.parametrize("ones", [np.ones, torch.ones])
@pytest.mark.parametrize("width", [257, 288, 400])
def test_mask_logits(ones, width):
    formatter = after("n=1")
    assert formatter.compute_allowed_tokens() is None
    masked = formatter.mask_logits(ones(width)).tolist()
    assert masked == [1 if token in DIGITS | {END} else -np.inf for token in range(width)]


def test_logits_that_lack_tokens_are_refused():
    with pytest.raises(ValueError, match="256 wide"):
        after("").mask_logits(np.ones(256))


def test_a_formatter_says_what_to_pickle_instead():
    with pytest.raises(TypeError, match="pickle its builder"):
        pickle.dumps(after(""))
