"""llama.cpp's GBNF."""

import pytest
from support.texts import build, matches

from constrained import GrammarError


@pytest.fixture
def from_gbnf(tmp_path):
    def make(text):
        path = tmp_path / "grammar.gbnf"
        path.write_text(text, encoding="utf-8")
        return build(lambda f: f.grammar(path))

    return make


@pytest.mark.parametrize(
    ("grammar", "accepted", "rejected"),
    [
        ('root ::= [a-cé_-] [^"\\n] [-+] [\\]\\[^]', ["é水-]", "-a+^"], ['a"-]', "da+]", "a\n+]"]),
        ('root ::= "a"{2} "b"{1,} "c"{0,2} "de"{ 1 , 2 }', ["aabde", "aabbccdede"], ["abde", "aabcccde"]),
        ('root ::= . "#" # a comment\n', ["\n#", "🐟#"], ["ab#", "#"]),
        (r'root ::= "\x41\u00e9\U0001F41F\t\"\\" [\x00-\x1F]', ['Aé🐟\t"\\\0'], ['Aé🐟\t"\\ ']),
        ('root ::= my-item+\nmy-item ::= (\n  "a" | # first\n  "b"\n) ","', ["a,b,"], ["a", ""]),
        ('root ::=\n  "a" |\n  "b"\n  | "c"', ["a", "b", "c"], ["", "ab"]),
        ('root ::= "x" ws "y"\nws ::= | " " | "\\n" [ \\t]{0,2}', ["xy", "x y", "x\n\t y"], ["x  y"]),
        ('root ::= a b\na ::= "a" |\nb ::= "b"*?', ["", "abb"], ["ba"]),
        ('root ::= "old"\nroot ::= "new"', ["new"], ["old"]),
        ('root ::= start "!"\nstart ::= "(" start ")" | ""', ["(())!"], ["(())"]),
        ('root ::= ("ab" | "c"){9,21}', ["c" * 9, "abc" * 10 + "c"], ["c" * 8, "ab" * 22]),
    ],
)
def test_a_grammar_and_its_kbnf_match_its_sentences(from_gbnf, grammar, accepted, rejected):
    formatter = from_gbnf(grammar)
    for each in (formatter, build(lambda f: f.grammar(formatter.grammar_str))):
        assert [text for text in accepted + rejected if matches(each, text)] == accepted


@pytest.mark.parametrize(
    ("grammar", "place", "cause"),
    [
        ('root ::= "a\nx ::= "b"', (1, 10), "quote is never closed"),
        ('root ::= [ab\nx ::= "b"', (1, 10), "bracket is never closed"),
        ('root ::= ("a" x\nx ::= "b"', (1, 10), "bracket is never closed"),
        ("root ::= “a”", (1, 10), "curly quote"),
        ('root ::= "a";', (1, 13), "if this file is KBNF"),
        (r"root ::= [\d]", (1, 11), "unknown escape"),
        ("root ::= [z-a]", (1, 11), "backwards"),
        ('root ::= "a"{3,2}', (1, 13), "least count"),
        ('root ::= "a"\n  "b"', (2, 3), "put it in brackets"),
        ("root ::= <think>", (1, 10), "no token named"),
        ('root ::= itme\nitem ::= "a"', (1, 10), "did you mean `item`"),
        ('main ::= "a"', (1, 1), "no rule is named `root`"),
    ],
)
def test_an_error_names_its_cause_and_place(from_gbnf, grammar, place, cause):
    with pytest.raises(GrammarError, match=cause) as caught:
        from_gbnf(grammar)
    assert (caught.value.line, caught.value.column) == place
    assert not hasattr(caught.value, "__notes__"), "one mistake gives one error"
