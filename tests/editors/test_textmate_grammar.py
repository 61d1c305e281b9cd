"""A real TextMate engine, babi's, must split KBNF as the parser does."""

import json
from pathlib import Path

import pytest
from babi.highlight import Compiler, Grammar, Grammars, highlight_line

from constrained import grammars
from constrained.frontends.kbnf import kbnf_rules

ROOT = Path(__file__).parents[2]
EXTENSION = ROOT / "editors" / "vscode"
FILES = [*map(grammars.path, grammars.NAMES), *(ROOT / "tests" / "compatibility" / "stored").glob("*.kbnf")]
TRICKY = r"""(* a "quote", and a rule ::= here
*) start ::= "(* no comment *)" 'it\'s' "\\" in "two
lines" #e'"' #substrs"ab";
in = {"a"}* | [in], (in)?;
"""


def scopes_of(text):
    """The scopes of each character, joined."""
    raw = json.loads((EXTENSION / "kbnf.tmLanguage.json").read_text("utf-8"))
    compiler = Compiler(Grammar.make(raw), Grammars())
    state, scopes = compiler.root_state, []
    for number, line in enumerate(text.split("\n")):
        state, regions = highlight_line(compiler, state, f"{line}\n", first_line=number == 0)
        scopes += [" ".join(region.scope) for region in regions for _ in range(region.start, region.end)]
    return scopes


@pytest.mark.parametrize(
    "text",
    [TRICKY, *(path.read_text("utf-8") for path in FILES)],
    ids=["tricky", *(path.name for path in FILES)],
)
def test_names_strings_and_comments_are_where_the_parser_finds_them(text):
    rules, scopes = kbnf_rules(text), scopes_of(text)
    stretches = [
        *((at, name, "entity.name.function") for name, each in rules.definitions.items() for at in each),
        *((at, name, "variable.other") for name, each in rules.uses.items() for at in each),
        *((at, comment, "comment.block") for at, comment in rules.comments.items()),
        *(
            (*span, "string.regexp" if span.text[0] == "#" else "string.quoted")
            for span in rules.terminals.values()
        ),
    ]
    assert rules.definitions and not rules.errors
    for at, words, scope in stretches:
        assert all(scope in each for each in scopes[at : at + len(words)]), (words, scope)
    assert not any("invalid" in each for each in scopes)


def test_a_wrong_escape_and_an_example_stand_out():
    text = '(* accept: "1" *) start ::= #"\\d";'
    assert (
        "invalid" in scopes_of(text)[text.index("\\")] and "keyword" in scopes_of(text)[text.index("accept")]
    )


def test_the_extension_s_files_exist():
    manifest = json.loads((EXTENSION / "package.json").read_text("utf-8"))
    parts = manifest["contributes"]
    names = [manifest["main"], parts["grammars"][0]["path"]]
    names += [language["configuration"] for language in parts["languages"]]
    assert all((EXTENSION / name).is_file() for name in names)
