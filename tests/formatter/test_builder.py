"""The texts that each of the builder's methods stands for."""

import copy
import itertools
import pickle
import re

import pytest
from support.texts import BYTES, build, matches

from constrained import FormatterBuilder, GrammarError, LimitError, Limits

AWKWARD = [
    'say "hi"',
    "it's",
    "back\\slash\\n",
    "line\nbreak\r\t\0",
    "(a|b)* ; ::=",
    "é中🙂",
    "$5 {x} $",
    "${open",
]


def only_text(builder):
    formatter = builder.build(BYTES)
    text = formatter.forced_bytes()
    formatter.accept_bytes(text)
    assert formatter.is_completed()
    return text.decode()


def texts(alphabet, longest):
    return ["".join(letters) for n in range(longest + 1) for letters in itertools.product(alphabet, repeat=n)]


@pytest.mark.parametrize("text", AWKWARD)
def test_literal_text_stays_text(text):
    builder = FormatterBuilder()
    builder.append_line(text)
    builder.append_str(text)
    assert only_text(builder) == f"{text}\n{text}"


def test_choices_stay_text():
    choices = [*AWKWARD, "${name}", "\\$", ""]
    formatter = build(lambda f: f.choose(*choices))
    assert all(matches(formatter, choice) for choice in choices)
    assert not any(matches(formatter, text) for text in ["a", "back\\slash\n", "$"])


def test_a_backslash_disables_a_placeholder():
    builder = FormatterBuilder()
    builder.append_str(r"\${price} \$1 \\${x}")
    assert only_text(builder) == r"${price} $1 \${x}"


def test_a_part_may_follow_a_backslash_or_a_dollar():
    assert matches(build(lambda f: f"C:\\{f.regex('[a-z]+')} ${f.regex('[0-9]+')}"), "C:\\temp $12")


def test_multiline_text_loses_its_indent():
    builder = FormatterBuilder()
    builder.append_multiline_str("""  first
        second
          third
        """)
    assert only_text(builder) == "  first\nsecond\n  third\n"


def test_an_unknown_placeholder_is_refused_and_adds_nothing():
    builder = FormatterBuilder()
    builder.append_str("kept")
    with pytest.raises(KeyError, match=r"line 1, column 6: \$\{name\} is not a part") as caught:
        builder.append_str("Dear ${name}")
    assert isinstance(caught.value, GrammarError)
    with pytest.raises(GrammarError, match="not a part of this builder"):
        builder.append_str(f"{FormatterBuilder().regex('a')}")
    assert only_text(builder) == "kept"


@pytest.mark.parametrize("stops", [["ab"], ["aa"], ["\n", "ba"], ["aba", "b"]])
def test_free_text_ends_at_its_first_stop(stops):
    formatter = build(lambda f: f.str(stop=stops))
    for text in texts("ab\n", 4):
        ends = [text.index(stop) + len(stop) for stop in stops if stop in text]
        assert matches(formatter, text) == (min(ends, default=None) == len(text)), text


def test_a_stop_is_plain_text_and_is_not_run_past():
    formatter = build(lambda f: f"{f.str(stop='.*')}!")
    assert matches(formatter, "a.b.*!")
    assert not matches(formatter, "a.*b.*!")


def test_free_text_without_a_stop_is_one_line():
    formatter = build(lambda f: f.str())
    assert [matches(formatter, text) for text in ["", "é 🙂", "a\nb", b"\xff"]] == [True, True, False, False]


@pytest.mark.parametrize("pattern", ["ab", "a+b|cc", "^a", "b$"])
def test_a_complement_holds_no_match(pattern):
    formatter = build(lambda f: f.regex_complement(pattern))
    for text in texts("abc", 4):
        assert matches(formatter, text) == (text != "" and not re.search(pattern, text)), text


def test_a_substring_is_a_run_of_whole_characters():
    source = "abéab中"
    formatter = build(lambda f: f.substr(source))
    for text in texts("abé中", 3):
        assert matches(formatter, text) == (text in source), text
    assert not matches(formatter, "é".encode()[1:])


def test_a_compiled_regex_keeps_its_flags():
    formatter = build(lambda f: f.regex(re.compile(r"a . \w", re.I | re.X | re.S | re.A)))
    assert matches(formatter, "A\nb")
    assert not matches(formatter, "A\né")


def test_a_grammar_from_text_or_a_file(tmp_path):
    text = 'start ::= "x"; pair ::= "(" {pair} ")";'
    path = tmp_path / "pairs.kbnf"
    path.write_text(text, encoding="utf-16")
    for source in (text, path):
        formatter = build(lambda f, source=source: f.grammar(source, start="pair"))
        assert [matches(formatter, text) for text in ["(()())", "(()", "x"]] == [True, False, False]


def test_two_grammars_keep_their_rules_apart():
    template = "start ::= word; word ::= '{}';"
    formatter = build(lambda f: f"{f.grammar(template.format('a'))}{f.grammar(template.format('b'))}")
    assert [text for text in texts("ab", 2) if matches(formatter, text)] == ["ab"]


def test_an_error_in_a_grammar_file_names_its_place(tmp_path):
    path = tmp_path / "bad.kbnf"
    path.write_text('start ::= "a"\n  | missing;')
    with pytest.raises(GrammarError, match=r"bad\.kbnf, line 2, column 5"):
        FormatterBuilder().grammar(path)


def test_a_builder_can_be_built_again_and_extended():
    builder = FormatterBuilder()
    builder.append_str("a")
    first = builder.build(BYTES)
    builder.append_str("b")
    assert (first.forced_bytes(), builder.build(BYTES).forced_bytes()) == (b"a", b"ab")


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda builder: pickle.loads(pickle.dumps(builder))])
def test_a_builder_can_be_copied_and_pickled(duplicate, tmp_path):
    path = tmp_path / "sign.kbnf"
    path.write_text('start ::= "+" | "-";')
    f = FormatterBuilder()
    f.append_str(f"{f.grammar(path)}{f.choose('x', f.regex('[0-9]+'), capture_name='n')}{f.str(stop='.')}")
    path.unlink()
    formatter = duplicate(f).build(BYTES)
    formatter.accept_bytes(b"-12 m.")
    assert formatter.captures["n"][0] == "12"


def test_limits_reach_the_parts():
    def deep(f):
        return f.regex("(" * 120 + "a" + ")" * 120)

    with pytest.raises(LimitError, match="nesting"):
        build(deep)
    assert matches(build(deep, limits=Limits(nesting=130)), "a")
    with pytest.raises(LimitError, match="nesting"):
        build(lambda f: f.regex("(((a)))"), limits=Limits(nesting=2))


@pytest.mark.parametrize(
    ("misuse", "error", "message"),
    [
        (lambda f: f.build(BYTES), AssertionError, "the format is empty"),
        (lambda f: f.regex("a", capture_name="a b"), AssertionError, "must be an identifier"),
        (lambda f: [f.str(capture_name="x"), f.str(capture_name="x")], AssertionError, "'x' is taken"),
        (lambda f: f.regex("a(b"), GrammarError, "column 2"),
        (lambda f: f.regex(b"a"), TypeError, "must be a str"),
        (lambda f: f.choose(), GrammarError, "nothing to choose"),
        (lambda f: f.choose(["a", "b"]), TypeError, "not list"),
        (lambda f: f.choose(f"a{f.str()}"), GrammarError, "cannot hold a placeholder"),
        (lambda f: f.str(stop=""), GrammarError, "cannot be empty"),
        (lambda f: f.append_str("a\ud800"), GrammarError, "column 2: a template holds a lone surrogate"),
        (lambda f: f.append_line(None), TypeError, "must be a str"),
        (lambda f: f.grammar(b"start ::= 'a';"), TypeError, "not bytes"),
        (lambda f: f.extractor(lambda name: name), TypeError, "must return an Extractor"),
        (lambda f: build(lambda f: f.regex(r"[^\s\S]")), GrammarError, "no text matches"),
        (lambda f: build(lambda f: "a", {0: b"a"}), TypeError, "build takes a Vocabulary"),
        (lambda f: build(lambda f: "a", engine="fast"), ValueError, "'native' or 'kbnf'"),
        (lambda f: build(lambda f: "a", limits={}), TypeError, "must be a Limits"),
    ],
)
def test_misuse_gets_a_clear_error(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse(FormatterBuilder())


def mixed(f):
    return f"\"{f.choose('a', 'b)', f.regex('[0-9]+'))}'{f.str(stop='.')}{f.substr('xy')}!"


MIXED = {"\"b)'é\n.y!": True, "\"12'.!": True, "\"c'.!": False, "\"a'..!": False}


def test_the_kbnf_of_a_format_is_the_same_language():
    printed = build(lambda f: f.grammar(build(mixed).grammar_str))
    assert {text: matches(printed, text) for text in MIXED} == MIXED


def test_the_kbnf_of_parts_can_be_joined():
    f = FormatterBuilder()
    parts = [f.grammar(f"start ::= '{letter}' [start];") for letter in "ab"]
    choice = f.choose(*parts, AWKWARD[3])
    rules = "\n".join(part.kbnf_definition for part in [*parts, choice])
    formatter = build(lambda f: f.grammar(rules, start=choice.kbnf_reference))
    assert [matches(formatter, text) for text in ["aa", "bb", AWKWARD[3], "ab"]] == [True, True, True, False]
