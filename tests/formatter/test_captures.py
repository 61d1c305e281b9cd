"""Captures come from the parse, not from another scan of the text."""

import random
import re

import pytest
from support.texts import BYTES, build, matches

from constrained import ConstrainedError, FormatterBuilder, GrammarError
from constrained.extractor import ChoiceExtractor, Extractor, LiteralExtractor, NonterminalExtractor
from constrained.formatter.captures.parser import CaptureParser, Output
from constrained.grammar.nodes import Capture, Repeat, Text
from constrained.limits import DEFAULT_LIMITS


def captured(make_template, text):
    formatter = build(make_template)
    formatter.accept_bytes(text.encode())
    formatter.finish()
    return {name: plain(value) for name, value in formatter.captures.items()}


def plain(value):
    if isinstance(value, list):
        return [plain(each) for each in value]
    return value[0] if isinstance(value, re.Match) else value


class Custom(NonterminalExtractor):
    """In the rules, SELF stands for this part's own name."""

    def __init__(self, nonterminal, rules, capture_name, convert):
        super().__init__(nonterminal, capture_name)
        self._rules, self._convert = rules, convert

    @property
    def kbnf_definition(self):
        return self._rules.replace("SELF", self.nonterminal)

    def extract(self, input_str):
        return self._convert and ("", self._convert(input_str))


def custom(f, rules, capture_name=None, convert=str):
    return f.extractor(lambda name: Custom(name, rules, capture_name, convert))


def test_a_choice_is_read_from_its_own_place():
    assert captured(lambda f: f"{f.choose('yes', 'no', capture_name='c')} yes", "no yes") == {"c": "no"}
    assert captured(lambda f: f.choose("no", "not", capture_name="c"), "not") == {"c": "not"}


def test_a_regex_leaves_the_text_that_follows_it():
    assert captured(lambda f: f"{f.regex('[0-9]+', capture_name='n')}0", "1200") == {"n": "120"}


def test_a_regex_captures_a_match_of_its_whole_span():
    formatter = build(lambda f: f"<{f.regex(r'(?P<word>a|ab)(c*?)', capture_name='m')}>")
    formatter.accept_bytes(b"<abcc>")
    match = formatter.captures["m"]
    assert (match.group(), match["word"], match[2]) == ("abcc", "ab", "cc")


def test_each_kind_of_part_has_its_value():
    def template(f):
        parts = [
            f.str(stop="\n\n", capture_name="free"),
            f.regex_complement("[|]", capture_name="名"),
            f.substr("quote me", capture_name="quote"),
            f.substr("x", capture_name="nothing"),
            f.substr("x", capture_name="empty", extract_empty_substring=True),
            f.grammar('start ::= "(" [start] ")";', capture_name="nest"),
            f.str(capture_name="last"),
        ]
        return "|".join(map(str, parts))

    assert captured(template, "é\nb\n\n|中|te m|||(())|the end") == {
        "free": "é\nb\n\n",
        "名": "中",
        "quote": "te m",
        "nothing": None,
        "empty": "",
        "nest": "(())",
        "last": "the end",
    }


def test_names_inside_a_choice_are_captured_when_chosen():
    def template(f):
        inner = f.choose("none", f.regex("[0-9]+", capture_name="number"), capture_name="inner")
        return f.choose(inner, f.regex("[a-z]+", capture_name="word"), capture_name="outer")

    assert captured(template, "12") == {"outer": "12", "inner": "12", "number": "12"}
    assert captured(template, "none") == {"outer": "none", "inner": "none"}
    assert captured(template, "nine") == {"outer": "nine", "word": "nine"}


def test_a_part_placed_several_times_captures_a_flat_list():
    def template(f):
        digit = f.regex("[0-9]", capture_name="d")
        return f"{digit},{digit},{f.choose(digit, '-')}"

    assert captured(template, "1,2,3") == {"d": ["1", "2", "3"]}
    assert captured(template, "1,2,-") == {"d": ["1", "2"]}


def test_a_custom_extractor_gets_exactly_its_span_once():
    seen = []
    rules = "SELF ::= #'[a-z]+';"
    formatter = build(lambda f: f"a{custom(f, rules, 'x', seen.append)}z")
    formatter.accept_bytes(b"abczz")
    formatter.finish()
    assert formatter.captures == formatter.captures == {"x": None}
    assert seen == ["bcz"]


def test_a_failed_extraction_captures_none():
    assert captured(lambda f: custom(f, "SELF ::= 'a';", "x", None), "a") == {"x": None}


def test_an_extractor_that_raises_loses_no_text():
    formatter = build(lambda f: custom(f, "SELF ::= 'one';", "n", int))
    formatter.accept_bytes(b"one")
    for _ in range(2):
        with pytest.raises(ValueError, match="invalid literal") as caught:
            _ = formatter.captures
        assert caught.value.__notes__ == ["while reading this part of the output: one"]
    assert formatter.text == "one"


@pytest.mark.parametrize(
    "rules",
    [
        "SELF ::= ITEM {',' ITEM};",
        "SELF ::= ITEM | SELF ',' ITEM;",
        "SELF ::= ITEM ',' SELF | ITEM;",
        "SELF ::= list; list ::= other | ITEM | list ',' ITEM; other ::= list;",
    ],
)
def test_a_custom_extractor_may_use_other_parts(rules):
    def template(f):
        item = f.regex("[0-9]+", capture_name="item")
        return f"[{custom(f, rules.replace('ITEM', item.kbnf_reference), 'all')}]"

    items = [str(number) for number in range(300)]
    text = ",".join(items)
    assert captured(template, f"[{text}]") == {"all": text, "item": items}


def test_custom_extractors_keep_their_helper_rules_apart():
    rules = "SELF ::= helper; helper ::= '{}';"
    formatter = build(lambda f: f"{custom(f, rules.format('a'))}{custom(f, rules.format('b'))}")
    assert [text for text in ["aa", "ab", "ba", "bb"] if matches(formatter, text)] == ["ab"]


def test_a_custom_extractor_may_borrow_a_rule_that_it_lacks():
    def template(f):
        lender = custom(f, "SELF ::= digit own; digit ::= '1'; own ::= 'a';")
        borrower = custom(f, "SELF ::= digit own; own ::= 'b';")
        return f"{lender}{borrower}"

    formatter = build(template)
    assert [text for text in ["1a1b", "1a1a", "1b1b"] if matches(formatter, text)] == ["1a1b"]


def test_an_extractor_may_be_a_reference_alone():
    class Digits(Extractor):
        kbnf_reference, kbnf_definition = '#"[0-9]+"', ""

        def extract(self, input_str):
            return "", int(input_str)

    assert captured(lambda f: f"{f.extractor(lambda _: Digits('n'))}%", "42%") == {"n": 42}


def test_the_classes_of_built_in_parts_can_be_used_directly():
    def template(f):
        return f.extractor(lambda name: ChoiceExtractor([LiteralExtractor("a'"), "b"], "c", name))

    assert captured(template, "a'") == {"c": "a'"}


def test_built_in_parts_extract_from_the_start_of_a_text():
    f = FormatterBuilder()
    rest, match = f.regex("[0-9é]+").extract("1é2 m")
    assert (rest, match[0]) == (" m", "1é2")
    assert f.choose("x", f.substr("abc")).extract("bcd") == ("d", "bc")
    assert f.choose("x", f.substr("abc")).extract("d") is None


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("SELF ::= missing;", r"Custom, line 1, column \d+: no rule is named missing"),
        ("SELF ::= 'a'", r"Custom, line 1, column \d+"),
        ("other ::= 'a';", "Custom: the definition has no rule named __extractor"),
    ],
)
def test_a_bad_definition_is_reported_in_its_own_terms(rules, message):
    with pytest.raises(GrammarError, match=message) as caught:
        build(lambda f: custom(f, rules))
    assert "__own" not in str(caught.value)


PATTERNS = ["a*", "b+", "[ab]*", "a?b?", "(ab)*", "[ab]{2}", "a|abb", "é?"]


def best_cut(choices, text):
    """By brute force: the earlier alternative first, then the longest leftmost part."""
    if not choices:
        return None if text else []
    for alternative, pattern in enumerate(choices[0]):
        for end in reversed(range(len(text) + 1)):
            if re.fullmatch(pattern, text[:end]) and (rest := best_cut(choices[1:], text[end:])) is not None:
                return [(alternative, text[:end]), *rest]
    return None


@pytest.mark.parametrize("seed", range(40))
def test_ambiguous_formats_are_cut_as_documented(seed):
    rng = random.Random(seed)
    choices = [rng.sample(PATTERNS, rng.randint(1, 3)) for _ in range(rng.randint(1, 4))]
    f = FormatterBuilder()
    for place, patterns in enumerate(choices):
        parts = [f.regex(pattern, capture_name=f"p{place}_{n}") for n, pattern in enumerate(patterns)]
        f.append_str(f"{f.choose(*parts)}")
    start = f.build(BYTES)
    for _ in range(30):
        text = "".join(rng.choices("aaabbbé", k=rng.randint(0, 6)))
        cut = best_cut(choices, text)
        assert matches(start, text) == (cut is not None)
        if cut is not None:
            formatter = start.clone()
            formatter.accept_bytes(text.encode())
            formatter.finish()
            found = {name: match[0] for name, match in formatter.captures.items()}
            assert found == {f"p{place}_{n}": piece for place, (n, piece) in enumerate(cut)}


def test_an_output_without_a_parse_is_an_error():
    # No public call gets here while the engine and the parser agree, so the parser is asked directly.
    parser = CaptureParser(Repeat(Capture(Text("a"), "a"), 1, None), DEFAULT_LIMITS, lambda capture: True)
    assert [(span.start, span.end) for span in parser.parse(Output([b"aa"]))] == [(0, 1), (1, 2)]
    with pytest.raises(ConstrainedError, match="no parse of the output 'ab'"):
        parser.parse(Output([b"ab"]))


def test_choices_nest_deeper_than_the_stack():
    def template(f):
        part = f.regex("[0-9]+")
        for _ in range(1500):
            part = f.choose(part, "none")
        return str(f.choose(part, capture_name="n"))

    assert captured(template, "42") == {"n": "42"}
