"""Special tokens, free text up to a marker, and optional and repeated parts, on both engines."""

import itertools
import pickle
import re

import pytest
from support.texts import allowed, build, matches

from constrained import FormatterBuilder, GrammarError, Vocabulary

both_engines = pytest.mark.parametrize("engine", ["native", "kbnf"])

END, OPEN, CLOSE, WORD = 256, 257, 258, 259
TAGGED = Vocabulary(
    {byte: bytes([byte]) for byte in range(256)} | {WORD: b"<call>"},
    eos_token_ids=[END],
    special_tokens={"<end>": END, "[THINK]": OPEN, "[/THINK]": CLOSE},
    size=288,
)


def texts(alphabet, longest):
    return ["".join(letters) for n in range(longest + 1) for letters in itertools.product(alphabet, repeat=n)]


def captures_after(formatter, *pieces):
    formatter = formatter.clone()
    for piece in pieces:
        for token in piece.encode() if isinstance(piece, str) else [piece]:
            assert token in allowed(formatter), (formatter, token)
            formatter.accept_token(token)
    formatter.accept_token(END)
    return formatter.captures


@both_engines
@pytest.mark.parametrize("markers", [["ab"], ["aa"], ["aba"], ["é"], ["bb", "abb", "aéa"]])
@pytest.mark.parametrize("most", [0, 2, None])
def test_masks_are_exact_when_markers_are_split_across_tokens(engine, markers, most):
    def body_of(text):
        ends = [text.find(marker) + len(marker) for marker in markers if marker in text]
        if min(ends, default=None) != len(text) - 1 or not text.endswith("b"):
            return None
        body = min((text[: -len(marker) - 1] for marker in markers if text[:-1].endswith(marker)), key=len)
        return body if most is None or len(body) <= most else None

    sentences = {text.encode(): body for text in texts("abé", 8) if (body := body_of(text)) is not None}
    prefixes = {sentence[:cut] for sentence in sentences for cut in range(len(sentence) + 1)}
    tokens = [b"a", b"b", b"\xc3", b"\xa9", b"aa", b"ab", b"ba", b"bb", b"a\xc3", b"\xa9b"]
    vocabulary = Vocabulary(tokens, eos_token_ids=[len(tokens)])
    start = build(
        lambda f: f"{f.text(until=markers, max_length=most, capture_name='body')}b", vocabulary, engine=engine
    )
    for prefix in sorted(each for each in prefixes if len(each) <= (2 if most is None else 12)):
        formatter = start.clone()
        formatter.accept_bytes(prefix)
        expected = {token for token, data in enumerate(tokens) if prefix + data in prefixes}
        assert allowed(formatter) == (expected | {len(tokens)} if prefix in sentences else expected), prefix
    for sentence, body in list(sentences.items())[:20]:
        formatter = start.clone()
        formatter.accept_bytes(sentence)
        assert formatter.captures == {"body": body}


@both_engines
def test_a_long_cap_forces_the_marker_and_counts_characters(engine):
    formatter = build(lambda f: f.text(until="</t>", max_length=300, capture_name="body"), engine=engine)
    formatter.accept_bytes("é".encode() * 299)
    assert ord("x") in allowed(formatter)
    formatter.accept_bytes(b"\n")
    assert allowed(formatter) == {ord("<")}
    assert captures_after(formatter, "</t>") == {"body": "é" * 299 + "\n"}


def test_a_cap_is_exact_for_long_tokens_at_every_distance():
    tokens = [b"x", b"x" * 20, b"x" * 19 + b"<", b"x" * 18 + b"<>", b"<", b">"]
    vocabulary = Vocabulary(tokens, eos_token_ids=[6], special_tokens={"<>": 7})
    formatter = build(lambda f: f.text(until="<>", max_length=60), vocabulary)
    for left in range(60, 0, -1):
        needs = {0: 1, 1: 20, 2: 19, 3: 18, 4: 0, 5: 1, 7: 0}
        assert allowed(formatter) == {token for token, room in needs.items() if room <= left}
        formatter.accept_token(0)
    assert allowed(formatter) == {4, 7}


@both_engines
def test_text_without_a_marker(engine):
    formatter = build(lambda f: f.text(max_length=3), engine=engine)
    assert [matches(formatter, text) for text in ["", "a\n中", "abcd"]] == [True, True, False]


@both_engines
@pytest.mark.parametrize("token", ["[THINK]", OPEN])
def test_a_special_token_is_not_its_name(engine, token):
    formatter = build(lambda f: f"a{f.token(token, capture_name='tag')}b", TAGGED, engine=engine)
    assert captures_after(formatter, "a", OPEN, "b") == {"tag": token}
    formatter.accept_bytes(b"a")
    assert (allowed(formatter), formatter.forced_bytes()) == ({OPEN}, b"")


@pytest.mark.parametrize("token", ["<call>", WORD])
def test_an_ordinary_token_stands_for_its_text(token):
    formatter = build(lambda f: f.text(until=f.token(token), capture_name="body"), TAGGED)
    assert captures_after(formatter, "hi", WORD) == captures_after(formatter, "hi<call>") == {"body": "hi"}


@both_engines
def test_text_runs_up_to_a_special_token(engine):
    formatter = build(
        lambda f: f.text(until=f.token(CLOSE), max_length=9, capture_name="body"), TAGGED, engine=engine
    )
    assert captures_after(formatter, "[/THINK]", CLOSE) == {"body": "[/THINK]"}
    formatter.accept_bytes(b"123456789")
    assert allowed(formatter) == {CLOSE}


@both_engines
def test_reasoning_takes_its_tags_as_text_or_as_tokens(engine):
    def think_then_answer(f):
        thoughts = f.reasoning(start="[THINK]", end="[/THINK]", max_length=20, capture_name="thoughts")
        return f"{thoughts}{f.json(list[int], whitespace='compact', capture_name='answer')}"

    formatter = build(think_then_answer, TAGGED, engine=engine)
    expected = {"thoughts": "[1]? [/THIN\n", "answer": [2]}
    assert captures_after(formatter, OPEN, "[1]? [/THIN\n", CLOSE, "\n\n[2]") == expected
    assert captures_after(formatter, "[THINK][1]? [/THIN\n[/THINK][2]") == expected
    assert not matches(formatter, "[THINK]a[/THINK]b[/THINK][2]")
    assert not matches(formatter, "[2]")


def test_reasoning_that_the_prompt_has_opened():
    formatter = build(lambda f: f"{f.reasoning(start=None, capture_name='thoughts')}!")
    assert captures_after(formatter, "so</think>\n!") == {"thoughts": "so"}


@both_engines
@pytest.mark.parametrize(("least", "most"), [(0, None), (0, 0), (0, 1), (1, 1), (2, 3), (2, None)])
@pytest.mark.parametrize("separator", ["", ","])
def test_repeat_matches_what_re_does(engine, least, most, separator):
    def listing(f):
        item = f"a{f.optional('b')}"
        return f.repeat(item, min_count=least, max_count=most, separator=separator, capture_name="items")

    formatter = build(listing, engine=engine)
    for text in texts("ab,", 4):
        items = re.findall("ab?", text)
        fits = separator.join(items) == text and least <= len(items) <= (9 if most is None else most)
        assert (formatter.check_draft([*text.encode(), END]) > len(text)) == fits, text
        if fits:
            assert captures_after(formatter, text) == {"items": [item[1:] or None for item in items]}


@pytest.mark.parametrize("most", [1, None])
def test_names_inside_a_repeat_always_give_lists(most):
    def pairs(f):
        key, value = f.choose("x", "y", capture_name="keys"), f.json(int, capture_name="values")
        return f"({f.repeat(f'{key}={value}', max_count=most, separator=f.regex(', ?'), capture_name='all')})"

    formatter = build(pairs)
    assert captures_after(formatter, "()") == {"all": [], "keys": [], "values": []}
    assert captures_after(formatter, "(y=2)") == {"all": ["y=2"], "keys": ["y"], "values": [2]}


def test_values_nest_and_survive_pickling():
    f = FormatterBuilder()
    row = f.repeat(f.json(int, whitespace="compact"), separator=",")
    rows = f.repeat(f"[{row}]", capture_name="rows")
    f.append_str(f"{rows}{f.optional(f' x{f.json(float)}', capture_name='scale')}")
    formatter = pickle.loads(pickle.dumps(f)).build(TAGGED)
    assert captures_after(formatter, "[1,2][][3]") == {"rows": [[1, 2], [], [3]], "scale": None}
    assert captures_after(formatter, " x0.5") == {"rows": [], "scale": 0.5}
    assert rows.extract("[4][5,6] and") == (" and", [[4], [5, 6]])


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda f: f.token("[THNK]"), GrammarError, r"no token named '\[THNK\]'; did you mean '\[THINK\]'"),
        (lambda f: f.token(288), GrammarError, "outside the vocabulary"),
        (lambda f: f.token(-1), GrammarError, "outside the vocabulary"),
        (lambda f: f.token(0xC3), GrammarError, "part of a character"),
        (lambda f: f.token(END), GrammarError, "is an end token"),
        (lambda f: f.token(1.0), TypeError, "by its name or its id"),
        (lambda f: f.text(until="<end>"), GrammarError, "is an end token"),
        (lambda f: f.text(until=""), GrammarError, "until cannot be empty"),
        (lambda f: f.text(until=f.regex("a")), TypeError, "a text or a part made by token"),
        (lambda f: f.text(until=f"{f.token(OPEN)}"), GrammarError, "cannot hold a placeholder"),
        (lambda f: f.text(max_length=-1), GrammarError, "max_length must be from 0"),
        (lambda f: f.text(max_length="9"), TypeError, "max_length must be an integer"),
        (lambda f: f.reasoning(end=None), GrammarError, "needs a marker"),
        (lambda f: f.repeat("a", min_count=2, max_count=1), GrammarError, "max_count=1 is less"),
        (lambda f: f.optional("${other}"), GrammarError, "not a part of this builder"),
    ],
)
def test_mistakes_are_named(make, error, message):
    with pytest.raises(error, match=message):
        build(make, TAGGED)
