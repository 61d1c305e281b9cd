"""Rules filled with parts, and rules captured by name."""

import pickle

import pytest
from support.texts import BYTES, build, matches

from constrained import FormatterBuilder, GrammarError

LIST = 'start ::= item {"," item} ".";\nitem ::= "x";'


def captures(formatter, text):
    formatter.accept_bytes(text.encode())
    formatter.finish()
    return formatter.captures


@pytest.mark.parametrize("engine", ["native", "kbnf"])
def test_a_part_replaces_a_rule_and_keeps_its_capture(engine):
    def part(f):
        item = f.choose('a"b', f.regex("[0-9]+"), capture_name="items")
        return f.grammar(LIST, rules={"item": item}, capture_name="all")

    formatter = build(part, engine=engine)
    assert not matches(formatter, "x.")
    found = captures(formatter, 'a"b,12.')
    assert (found["all"], found["items"][0], found["items"][1][0]) == ('a"b,12.', 'a"b', "12")


def test_plain_text_fills_a_rule_that_the_grammar_leaves_undefined():
    formatter = build(lambda f: f.grammar('start ::= "<" hole ">";', rules={"hole": '"; x ::= .*'}))
    assert matches(formatter, '<"; x ::= .*>')
    assert not matches(formatter, "<>")


def test_rules_are_captured_under_their_own_names_or_others():
    formatter = build(lambda f: f.grammar("iso_datetime", "datetime", captures=["date", "zone"]))
    assert captures(formatter, "2024-02-29T10:00+01:00") == {"date": "2024-02-29", "zone": "+01:00"}
    formatter = build(lambda f: f.grammar("arithmetic", captures={"numbers": "number", "sums": "sum"}))
    assert captures(formatter, "2*(3+4)") == {"numbers": ["2", "3", "4"], "sums": ["2*(3+4)", "3+4"]}


def test_two_grammars_may_use_the_same_names():
    def part(f):
        inner = f.grammar('start ::= "[" item "]"; item ::= "y";')
        return f"{f.grammar(LIST, rules={'item': inner})} {f.grammar(LIST)}"

    formatter = build(part)
    for each in (formatter, build(lambda f: f.grammar(formatter.grammar_str))):
        assert matches(each, "[y],[y]. x,x.")
        assert not matches(each, "[x]. x.")
        assert not matches(each, "[y]. y.")


def test_a_composed_part_pickles_and_extracts():
    builder = FormatterBuilder()
    part = builder.grammar(LIST, rules={"item": builder.choose("a", "b")}, captures=["item"])
    builder.append_str(f"{part}")
    assert part.extract("a,b. and on") == (" and on", "a,b.")
    assert captures(pickle.loads(pickle.dumps(builder)).build(BYTES), "b,a.") == {"item": ["b", "a"]}


@pytest.mark.parametrize("options", [{"rules": {"items": "a"}}, {"captures": ["items"]}])
def test_a_name_that_is_no_rule_is_refused(options):
    with pytest.raises(GrammarError, match="no rule is named `items`; did you mean `item`"):
        FormatterBuilder().grammar(LIST, **options)


def test_a_captured_rule_cannot_take_another_capture_s_name():
    builder = FormatterBuilder()
    builder.regex("a", capture_name="item")
    with pytest.raises(GrammarError, match="'item' is taken"):
        builder.grammar(LIST, captures=["item"])
