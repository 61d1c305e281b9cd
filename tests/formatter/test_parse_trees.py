from pathlib import Path

import lark
import pytest
from lark.indenter import PythonIndenter
from support.texts import build

from constrained import GrammarError, IncompleteOutput, parse

SUMS = """
    ?start: sum
    ?sum: atom | sum "+" atom -> add
    ?atom: NAME | _group
    _group: "(" sum ")"
    NAME: /\\w+/
    %ignore /[ ]+|#[^\\n]*/
"""


def shape(tree):
    return (tree.name, *map(shape, tree.children)) if tree.children else tree.text


def test_rules_literals_and_spans_without_what_was_ignored():
    tree = parse(SUMS, " é + (b+ c) # done")
    assert shape(tree) == ("add", "é", "+", ("atom", "(", ("add", "b", "+", "c"), ")"))
    assert (tree.start, tree.end, tree.text) == (1, 11, "é + (b+ c)")
    assert [(node.start, node.text) for node in tree.find_all("NAME")] == [(1, "é"), (6, "b"), (9, "c")]
    assert tree.pretty().splitlines()[:3] == ["add", "  NAME 'é'", "  '+'"]


def test_a_grammar_without_a_lexer():
    tree = parse('start ::= pair ("," pair)*; pair ::= #"[a-zé]+" "=" value; value ::= #"[0-9]";', "é=1,b=2")
    assert shape(tree) == (
        "start",
        ("pair", "é", "=", ("value", "1")),
        ",",
        ("pair", "b", "=", ("value", "2")),
    )


def test_a_formatter_gives_the_tree_of_its_whole_output():
    formatter = build(lambda f: f"é: {f.grammar(SUMS)}; {f.json(int)}")
    formatter.accept_bytes("é: a + b ; ".encode())
    with pytest.raises(IncompleteOutput):
        formatter.parse_tree()
    formatter.accept_bytes(b"12")
    assert shape(formatter.parse_tree()) == ("format", "é: ", ("add", "a", "+", "b"), "; ", "12")


def test_a_text_that_does_not_match():
    with pytest.raises(GrammarError, match=r"line 1, column 5: expected `atom`, but found \"\+\""):
        parse(SUMS, "a + + b")


@pytest.mark.parametrize(
    "grammar, text, expected",
    [
        ('start: e\n?e: e "-" e | "1"', "1-1-1", ("start", ("e", ("e", "1", "-", "1"), "-", "1"))),
        ('?start: "i" start ["e" start] | "x"', "iixex", ("start", "i", ("start", "i", "x", "e", "x"))),
        ('start: a | b\na: "x"\nb: "x"', "x", ("start", ("a", "x"))),
        ('start: a | b\na: "x"\nb.2: "x"', "x", ("start", ("b", "x"))),
        ('?start: a\n?a: b | "x"\n?b: a', "x", ("start", "x")),
    ],
)
def test_the_choice_among_parses(grammar, text, expected):
    assert shape(parse(grammar, text)) == expected


@pytest.mark.parametrize(
    "rule", ['list: "a" "," list | "a"', 'list: list "," "a" | "a"', 'list: "a" ("," "a")*']
)
def test_long_lists(rule):
    tree = parse(f"start: list\n{rule}", ",".join("a" * 3000))
    assert sum(not node.children for _, node in tree.walk()) == 5999


def test_a_python_file_has_the_rules_that_lark_finds():
    grammar, text = (
        Path(lark.__file__).parent / "grammars" / "python.lark",
        Path(lark.indenter.__file__).read_text(),
    )
    theirs = lark.Lark.open(
        grammar, parser="lalr", postlex=PythonIndenter(), start="file_input", keep_all_tokens=True
    )
    expected = [tree.data for tree in theirs.parse(text).iter_subtrees_topdown()]
    names = [node.name for _, node in parse(grammar, text, start="file_input").walk()]
    assert [name for name in names if name and not name.isupper()] == expected
