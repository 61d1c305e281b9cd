"""What KBNF has beyond the kbnf package: a lexer, counts, raw regexes, either case, and imports."""

import re

import pytest
from support.texts import build, matches

from constrained import GrammarError
from constrained.cli import main

STATEMENTS = r"""
    %ignore #r"[ \n]+" | comment;
    %keywords name;
    %token number;
    start ::= statement+;
    statement ::=
        | "let"i name "=" value ";"
        | "if" value statement;
    value ::= name | number;
    name ::= letter (letter | digit)*;
    number ::= digit{1,3};
    letter ::= #"[a-zA-Z]";
    digit ::= #"[0-9]";
    comment ::= #r"--[^\n]*";
"""
BLOCKS = r"""
    %ignore " ";
    %indent newline indent dedent;
    start ::= item+;
    item ::= "a" ["(" "a"* ")"] newline [indent item+ dedent];
    newline ::= #r"(\n *)+";
"""
CASES = {
    "a lexer": (
        STATEMENTS,
        ["let x=1;", " LET  lets = if1 ; -- c\nif 1 let a=b;", "if 12let a=1;"],
        ["letx=1;", "let if=1;", "let Let=1;", "let x=1 2;", "let x=1234;", "let a b=1;", "-- let x=1;"],
    ),
    "indentation": (BLOCKS, ["a\n  a\n   a\n  a(\na)\na\n", "\na\n"], ["a\n  a\n a\n", " a\n", "a\n  a"]),
    "a boundary": ('%token x; start ::= #r"if\\b" #" *" x "."; x ::= #"[a-z]+";', ["if x."], ["ifx."]),
    "priorities": (
        '%token a 1, b; start ::= a "." | b; a ::= "x"; b ::= #"[xy]+";',
        ["x.", "yx"],
        ["xy", "x"],
    ),
    "counts": (
        'start ::= "a"{2} ("b" | "c"){1,2} x{,1} x{2,}; x ::= "x";',
        ["aabxx", "aacbxxxx"],
        ["abxx", "aabx"],
    ),
    "raw regexes": (r"""start ::= #r"\d\"\\" #r'\'';""", ["1\"\\'"], ['d"\\']),
    "either case": ('start ::= "sé"i;', ["SÉ", "sÉ"], ["se"]),
    "a rule named i": ('start ::= "a"i; i ::= "b";', ["ab"], ["A", "a"]),
    "a built-in import": ('%import "arithmetic" number as n; start ::= "<" n ">";', ["<1.5>"], ["<1+1>"]),
}


@pytest.mark.parametrize("grammar, accepted, rejected", CASES.values(), ids=CASES)
def test_the_grammar_and_its_conversions(grammar, accepted, rejected, tmp_path, capsys):
    (file := tmp_path / "grammar.kbnf").write_text(grammar, "utf-8")
    formatters = [build(lambda f: f.grammar(grammar))]
    for syntax in ("kbnf", "gbnf") * (grammar != BLOCKS):
        assert main(["convert", str(file), "--to", syntax]) == 0
        converted = capsys.readouterr().out
        assert not re.search(r"^%|#r[\"']", converted, re.MULTILINE)
        formatters.append(build(lambda f, text=converted, name=syntax: f.grammar(text, syntax=name)))
        if syntax == "kbnf":
            import kbnf

            kbnf.Engine(converted, kbnf.Vocabulary({0: kbnf.Token(b"a")}, {0: "a"}))
    for formatter in formatters:
        assert [text for text in accepted + rejected if matches(formatter, text)] == accepted


def test_imports(tmp_path):
    (tmp_path / "words.kbnf").write_text('start ::= word; word ::= letter+; letter ::= #"[a-z]";')
    (tmp_path / "lexed.kbnf").write_text(STATEMENTS)
    (main_file := tmp_path / "main.kbnf").write_text(
        '%import "words.kbnf"; %import "lexed.kbnf" statement as code; start ::= word letter ":" code "!";'
    )
    formatter = build(lambda f: f.grammar(main_file))
    assert matches(formatter, "ab: let x = 1 ; !")
    assert not matches(formatter, "a b:let x=1;!")


@pytest.mark.parametrize(
    "grammar, reason",
    [
        ('%skip " "; start ::= "a";', "column 1: unknown directive"),
        (
            '%token a; start ::= a; a ::= "(" a? ")";',
            "column 24: a terminal can't hold a rule that is recursive",
        ),
        ('%token b; start ::= "a";', "column 8: no rule is named `b`"),
        ('%import "other.kbnf"; start ::= "a";', "column 9: only a grammar in a file"),
        ('%import "json" vaule; start ::= vaule;', "did you mean `value`"),
        ('start ::= "a"{3,2};', "column 14: the least count"),
        ('%token a; start ::= a a; a ::= #"a+";', "no text matches"),
        ("rules/alerts.kbnf", "pass Path('rules/alerts.kbnf')"),
    ],
)
def test_errors(grammar, reason):
    with pytest.raises(GrammarError, match=re.escape(reason)):
        build(lambda f: f.grammar(grammar))


@pytest.mark.parametrize(
    "grammar", ['start ::= "on" | "off";', 'root ::= "on" | "off"', 'start: "on" | "off"']
)
def test_the_syntax_of_a_text_is_recognized(grammar):
    formatter = build(lambda f: f.grammar(grammar))
    assert matches(formatter, "off")
    assert not matches(formatter, "of")
