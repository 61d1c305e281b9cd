"""What each construct means in each dialect, and the errors."""

import re

import pytest
import regex
from support.texts import allowed, build, matches

from constrained import GrammarError, LimitError, Limits, Vocabulary
from constrained.frontends.regex import match_span, parse_regex
from constrained.grammar.queries import Recognizer


@pytest.mark.parametrize(
    ("pattern", "texts"),
    [
        (r"[ぁ-ん]{2,3}", ["あい", "あ", "あa", "アイ", "あいうえ"]),
        (r"[^а-я!]+!", ["ok!", "ЯК 🐝!", "да!", "!"]),
        (r"in(?:to(?:ne)?)?", ["in", "int", "into", "intone", "intones"]),
        (r"^a: \d\nb$", ["a: 1\nb", "a: ٣\nb", "a: 1\nb\n", r"a: 1\nb"]),
        (r"a$\n", ["a\n", "a"]),
        (r"(?i)café|k|ß|ǆ", ["CAFÉ", "cafe", "\N{KELVIN SIGN}", "ẞ", "SS", "ǅ"]),
        (r"(?ai)k\w", ["Ka", "\N{KELVIN SIGN}a", "ké"]),
        ("(?x) a \\  b # note\n [ ]", ["a b ", "ab"]),
        (r"a{,2}b{}c{1,x}", ["aab{}c{1,x}", "b{}c{1,x}", "aaab{}c{1,x}"]),
        (r"[]a-]\N{EM DASH}\101\x42\U0001F41F(?#no)", ["]—AB🐟", "-—AB🐟", "b—AB🐟"]),
        (r"(?=.*\d)(?!.*admin)\w{6,}", ["secret1", "secret", "admin123", "abc1"]),
        (r".*(?<!\.tmp)", ["a.txt", "a.tmp", ""]),
        (r".*(?<=\bto\b).*", ["go to bed", "tomato", "to"]),
    ],
)
def test_a_pattern_means_what_it_does_to_re(pattern, texts):
    formatter = build(lambda f: f.regex(pattern))
    expected = [bool(re.fullmatch(pattern, text)) for text in texts]
    assert set(expected) == {True, False}
    assert [matches(formatter, text) for text in texts] == expected


@pytest.mark.parametrize(
    ("dialect", "pattern", "accepted", "rejected"),
    [
        ("python", r"\p{Greek}\P{L}\pN", ["λ!٣"], ["l!3", "λλ3"]),
        ("python", r"[[:upper:][:digit:]][[:^alpha:]]", ["Q1", "7é"], ["É1", "Qa"]),
        ("rust", r"[a-z&&[^aeiou]][0-9--5]", ["b4"], ["a4", "b5"]),
        ("rust", r"\x{1F41F}(?i)a(?-i)b", ["🐟Ab"], ["🐟AB"]),
        ("rust", r"a$\n?", ["a"], ["a\n"]),
        ("rust", r"\w(?-u:\w)", ["éa"], ["aé"]),
        ("ecma", r"\d\w\s", ["1a\ufeff"], ["٣a ", "1é "]),
        ("ecma", r"\ud83d\udc1f.[^]", ["🐟🐟\n"], ["🐟\r\n", "🐟\u2028a"]),
        ("ecma", r"[\w-.]\cJ\y{", ["-\ny{"], [",\ny{"]),
    ],
)
def test_a_dialect_has_its_own_syntax(dialect, pattern, accepted, rejected):
    recognizer = Recognizer(parse_regex(pattern, dialect=dialect))
    assert [text for text in accepted + rejected if recognizer.matches(text)] == accepted


@pytest.mark.parametrize(
    ("pattern", "column", "cause"),
    [
        (r"(a)b\1", 5, "back-reference"),
        (r"(?P<x>a)(?P=x)", 9, "back-reference"),
        (r"(a)?(?(1)b|c)", 5, "conditional"),
        (r"x(?>a)", 2, "atomic"),
        (r"a*+", 3, "possessive"),
        (r"ab(c", 3, "never closed"),
        (r"ab)", 3, "closes nothing"),
        (r"a[bc", 2, "never closed"),
        (r"[z-a]", 2, "backwards"),
        (r"a|*", 3, "nothing to repeat"),
        (r"a{3,2}", 2, "least count"),
        (r"a{99999999999}", 2, "must be below"),
        (r"a\q", 2, "unknown escape"),
        ("a\\", 2, "ends in a backslash"),
        (r"a\p{Klingon}", 2, "unknown Unicode property"),
        (r"a(?i)b", 2, "very start"),
        (r"a(?<=b+)", 2, "fixed width"),
    ],
)
def test_an_error_names_its_cause_and_column(pattern, column, cause):
    with pytest.raises(GrammarError, match=cause) as caught:
        build(lambda f: f.regex(pattern))
    assert caught.value.column == column


@pytest.mark.parametrize("pattern", [r"[^\s\S]", r"a^b", r"(?=a)b", r"\ud800"])
def test_a_pattern_that_matches_nothing_is_refused(pattern):
    with pytest.raises(GrammarError, match="no text matches"):
        build(lambda f: f.regex(pattern))


def test_large_counts_are_exact_and_take_little_work():
    formatter = build(lambda f: f.regex("a{1,100000}"), limits=Limits(engine_work=10_000))
    assert allowed(formatter) == {ord("a")}
    formatter = build(lambda f: f.regex("a{1,100000}"))
    formatter.accept_bytes(b"a" * 99_999)
    assert not formatter.is_completed()
    formatter.accept_bytes(b"a")
    assert formatter.is_completed()


def test_a_token_may_split_a_character_but_not_begin_a_wrong_one():
    vocabulary = Vocabulary([b"\xc3", b"\xa9", b"\xa8", b"\xc4", b"a\xc3", b"\xed\xa0"], eos_token_ids=[6])
    formatter = build(lambda f: f.regex("a?é|[\ud7ff-\ue000]"), vocabulary)
    assert allowed(formatter) == {0, 4}
    formatter.accept_token(4)
    assert allowed(formatter) == {1}


def test_deep_nesting_needs_a_higher_limit():
    pattern = "(" * 300 + "a" + ")" * 300
    with pytest.raises(LimitError, match="nesting"):
        build(lambda f: f.regex(pattern))
    assert matches(build(lambda f: f.regex(pattern), limits=Limits(nesting=301)), "a")


def test_a_match_has_its_groups_even_with_syntax_that_re_lacks():
    found = match_span(r"(?P<word>\p{Greek}+)([[:digit:]]*)\z", "λόγος42")
    assert (found["word"], found[2]) == ("λόγος", "42")


@pytest.mark.parametrize("letter", "dsw")
def test_a_shorthand_holds_the_characters_of_every_plane(letter):
    everything = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))
    for dialect, judge in [("python", re), ("rust", regex)]:
        ranges = parse_regex(f"\\{letter}", dialect=dialect).body.ranges
        ours = [chr(code) for first, last in ranges for code in range(first, last + 1)]
        assert ours == judge.findall(f"\\{letter}", everything)
