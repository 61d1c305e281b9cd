import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from support.texts import allowed, build

from constrained import FormatterBuilder, GrammarError, TokenRejected, Vocabulary


def anything(builder):
    return builder.regex("(?s).*")


def test_a_list_numbers_its_tokens():
    vocabulary = Vocabulary([b"a", b"b"], eos_token_ids=2)
    assert dict(vocabulary.tokens) == {0: b"a", 1: b"b"}
    assert (vocabulary.eos_token_ids, vocabulary.size) == ((2,), 3)


@pytest.mark.parametrize(
    "use",
    [
        lambda tokens: list(reversed(tokens)),
        lambda tokens: [list(reversed(view)) for view in (tokens.keys(), tokens.values(), tokens.items())],
        lambda tokens: (tokens.keys() & {2, 3}, (5, b"c") in tokens.items(), b"b" in tokens.values()),
        lambda tokens: [tokens.get(key) for key in (2.0, np.float32(5), 2.5, -1.0, np.uint8(2), np.int8(-1))],
        lambda tokens: pickle.loads(pickle.dumps(tokens)),
    ],
)
def test_tokens_answer_as_a_dict_does(use):
    table = {0: b"a", 2: b"b", 5: b"c"}
    assert use(Vocabulary(table, eos_token_ids=7).tokens) == use(table)


def test_tokens_read_like_a_dict():
    expected = {0: b"a", 2: b"b", 5: b"a"}
    tokens = Vocabulary({5: b"a", 1: b"", 3: b"</s>"} | expected, eos_token_ids=3, size=9).tokens
    assert tokens == expected == tokens.copy() == {} | tokens == tokens | {}
    assert (len(tokens), list(tokens), list(tokens.values())) == (3, [0, 2, 5], [b"a", b"b", b"a"])
    assert list(tokens.items()) == list(expected.items())
    assert tokens[np.int64(2)] == b"b"
    for absent in (-1, 1, 3, 4, 6, 2**70, "a", None):
        assert absent not in tokens
        assert tokens.get(absent, b"?") == b"?"
        with pytest.raises(KeyError):
            tokens[absent]


def test_a_vocabulary_keeps_few_bytes_in_python_for_each_token():
    tokens = [str(number).encode() for number in range(20_000)]
    tracemalloc.start()
    vocabulary = Vocabulary(tokens)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 12 * len(vocabulary.tokens)


def test_ids_may_share_bytes():
    vocabulary = Vocabulary({0: b"a", 1: b"b", 7: b"a", 40: b"a"})
    assert allowed(build(lambda f: "a", vocabulary)) == {0, 7, 40}


def test_special_empty_and_padding_ids_are_never_allowed():
    tokens = {0: b"a", 1: b"<pad>", 2: b"", 3: b"</s>"}
    vocabulary = Vocabulary(tokens, eos_token_ids=[3], special_tokens={"<pad>": 1}, size=70)
    formatter = build(anything, vocabulary)
    assert allowed(formatter) == {0, 3}
    for token in (1, 2, 69):
        with pytest.raises(TokenRejected, match=f"special token {token}"):
            formatter.accept_token(token)


def test_an_end_token_does_not_stand_for_its_name():
    vocabulary = Vocabulary([b"<", b"/s>", b"</s>"], eos_token_ids=[2])
    assert allowed(build(lambda f: "</s>", vocabulary)) == {0}


@pytest.mark.parametrize("end", [1, 33])
def test_each_end_token_ends_the_output(end):
    formatter = build(lambda f: f.regex("a+"), Vocabulary({0: b"a"}, eos_token_ids=[1, 33]))
    formatter.accept_token(0)
    assert allowed(formatter) == {0, 1, 33}
    formatter.accept_token(end)
    assert formatter.is_completed()


def test_a_missing_byte_is_named():
    formatter = build(lambda f: "a{", Vocabulary([b"a", b"b"], eos_token_ids=[2]))
    formatter.accept_token(0)
    with pytest.raises(GrammarError, match=r"no token to go on with: after 'a' the format needs b'\{'"):
        allowed(formatter)


def test_numpy_ids_and_other_buffers_are_taken():
    vocabulary = Vocabulary({np.int64(0): bytearray(b"a")}, eos_token_ids=np.array([1, 2]), size=np.int32(5))
    assert (dict(vocabulary.tokens), vocabulary.eos_token_ids, vocabulary.size) == ({0: b"a"}, (1, 2), 5)


def test_later_changes_to_the_table_do_not_reach_the_vocabulary():
    tokens = {0: b"a", 1: b"</s>"}
    vocabulary = Vocabulary(tokens, eos_token_ids=[1])
    assert tokens == {0: b"a", 1: b"</s>"}
    tokens[0] = b"b"
    assert vocabulary.tokens[0] == b"a"


def test_it_pickles():
    original = Vocabulary([b"a", b"\xff"], eos_token_ids=[3], size=9, special_tokens={"<s>": 2})
    copy = pickle.loads(pickle.dumps(original))
    for name in ("tokens", "eos_token_ids", "size", "special_tokens"):
        assert getattr(copy, name) == getattr(original, name)
    assert allowed(build(anything, copy)) == {0, 3}


@pytest.mark.parametrize(
    ("tokens", "options", "error", "message"),
    [
        ({}, {}, ValueError, "at least one token"),
        ({-1: b"a"}, {}, ValueError, "-1 is negative"),
        ({0: b"a"}, {"eos_token_ids": [-2]}, ValueError, "-2 is negative"),
        ({5: b"a"}, {"size": 5}, ValueError, "5 does not fit"),
        ({0: b"a"}, {"size": 5, "eos_token_ids": [9]}, ValueError, "9 does not fit"),
        ({2**40: b"a"}, {}, ValueError, "at most"),
        ({0: "a"}, {}, TypeError, "token 0 must be bytes"),
        ({"a": 0}, {}, TypeError, "id must be an integer"),
        ({0: b"a"}, {"eos_token_ids": [None]}, TypeError, "id must be an integer"),
        (object(), {}, TypeError, "from_tokenizer"),
    ],
)
def test_bad_tables_are_refused(tokens, options, error, message):
    with pytest.raises(error, match=message):
        Vocabulary(tokens, **options)


def test_a_kbnf_vocabulary_gives_its_true_bytes():
    import kbnf

    tokens = {0: b"a", 1: b"\xe4\xb8", 2: b"\xad", 5: b"\x00 long" * 20}
    labels = {token: f"label {token}" for token in tokens}
    theirs = kbnf.Vocabulary({token: kbnf.Token(data) for token, data in tokens.items()}, labels)
    assert dict(Vocabulary(theirs).tokens) == tokens

    builder = FormatterBuilder()
    builder.append_str("中")
    formatter = builder.build(theirs, lambda ids: "unused")
    assert formatter.accept_token(1) == kbnf.AcceptTokenResult.Ongoing
    assert formatter.accept_token(2) == kbnf.AcceptTokenResult.Finished


def test_importing_the_package_loads_no_heavy_library():
    script = "import sys, constrained; print(*{'torch', 'kbnf', 'transformers'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
