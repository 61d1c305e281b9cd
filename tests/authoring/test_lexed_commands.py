"""The commands, on Lark files and on KBNF with a lexer."""

import json
from pathlib import Path
from random import Random

import lark
import pytest
from support.texts import build, matches, with_edits
from tokenizers import Tokenizer, decoders, models

STATEMENTS = r"""
// accept: "let x = 1; if x { let y = x; }"
// reject: "let x = ;"
// accept NAME: "abc"
start: statement+ "."?
?statement: "let" NAME "=" value ";" -> let
          | "if" value braced{statement}
braced{item}: "{" item* "}"
value: NAME | INT
NAME: /[a-z]+/
%import common (INT, WS)
%ignore WS
"""


@pytest.fixture
def file(command):
    Path("language.lark").write_text(STATEMENTS)
    return "language.lark"


def test_check_test_diagram_and_convert(file, command):
    assert command("check", file).out == ""
    assert command("test", file).out == "language.lark: 3 of 3 examples hold\n"
    assert 'href="#braced"' in command("diagram", file).out
    Path("plain.kbnf").write_text(command("convert", file).out)
    assert command("test", "plain.kbnf").out.startswith("plain.kbnf: 2 of 2 examples hold")


def test_lark_parses_the_samples(file, command):
    samples = [json.loads(line) for line in command("sample", file, "-n", "50", "--json").out.splitlines()]
    trees = list(map(lark.Lark(STATEMENTS, parser="lalr").parse, samples))
    assert any(list(tree.find_data("braced")) for tree in trees)


def test_match_shows_a_tree_under_any_file_name(command):
    Path("language.txt").write_text(STATEMENTS)
    out = command("match", "language.txt", "--syntax", "lark", "--tree", stdin="let x=1 ;").out
    assert out.splitlines() == [
        'start "let x=1 ;"',
        '  let "let x=1 ;"',
        '    NAME "x"',
        '    value "1"',
        '      INT "1"',
    ]


@pytest.mark.parametrize(
    "grammar, text, reason",
    [
        ("sql", "SELECT a FROM order x", '"order" is a reserved word'),
        ("python", "x = 1\nif x:\n    y = )", "line 3, column 9: expected `value`"),
        ("own.kbnf", "if.", '"if" is a reserved word'),
    ],
)
def test_match_says_why(grammar, text, reason, command):
    Path("own.kbnf").write_text('start ::= name "."; name ::= #"(?!if$)[a-z]+";')
    assert reason in command("match", grammar, stdin=text).out


@pytest.mark.parametrize(
    "name, grammar, finding",
    [
        ("a.kbnf", r'start ::= #"\bfoo" ".";', "1:13: warning: in a string, \\b is a backspace"),
        ("a.kbnf", r'start ::= #"if\\b" #" ?[a-z]" ".";', "1:11: warning: this regex sees only its own text"),
        ("a.lark", "start: A A\nA: /a+/", "1:1: error: `start` matches nothing"),
        ("a.lark", 'start: "a" | A\n%declare A', "2:10: warning: `A` can never finish: it is only declared"),
        ("a.json", '{\n"maxLength": NaN}', "2:14: error: NaN is not JSON"),
    ],
)
def test_check_finds(name, grammar, finding, command):
    Path(name).write_text(grammar)
    assert finding in command("check", name).out


@pytest.mark.parametrize(
    "grammar, reason", [("python", "too many rules"), ("a.lark", "only with a model's vocabulary")]
)
def test_convert_says_why_not(grammar, reason, command):
    Path("a.lark").write_text('start: <think> "a"')
    assert reason in command("convert", grammar).err


def test_samples_of_optional_statements_reach_the_rules(command):
    Path("a.kbnf").write_text(
        'start ::= {line} "end"; line ::= [statement] "\\n"; statement ::= "say " sum | "do\\n" {line} "od";'
        'sum ::= product {"+" product}; product ::= atom {"*" atom}; atom ::= #"[0-9]" | "(" sum ")";'
    )
    samples = command("sample", "a.kbnf", "-n", "20", "--seed", "1", "--json").out.splitlines()
    assert sum("say" in sample for sample in samples) >= 14


def test_sql_converts_to_plain_kbnf_for_the_same_texts(command):
    lexed = build(lambda f: f.grammar("sql"))
    plain = build(lambda f: f.grammar(command("convert", "sql").out))
    texts = ["SELECT max(a)FROM t", "select'a'or 1 - -2--c", "SELECT a/**/b FROM(SELECT 1)s where a<=.5;\n"]
    assert all(matches(plain, text) for text in texts)
    for text in with_edits(texts * 10, Random(0)):
        assert matches(plain, text) == matches(lexed, text), text


def test_explain_reads_and_lists_special_tokens(command):
    tokenizer = Tokenizer(models.BPE({"a": 0, "b": 1}, []))
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<think>", "</think>"])
    tokenizer.save("tokenizer.json")
    Path("a.gbnf").write_text('root ::= <think> "a"+ </think> "b"')
    out = command("explain", "a.gbnf", "--prefix", "<think>a", "--tokenizer", ".").out
    assert out.splitlines()[2:] == ["special tokens: </think>", "allowed tokens: 1 of 2", '       0  "a"']
