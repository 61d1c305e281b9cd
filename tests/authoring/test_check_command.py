"""`constrained check`: every error in one run, and the warnings."""

import json
import re
from pathlib import Path

import pytest
import yaml


def findings(command, text, name="g.kbnf"):
    status, out, _ = command("check", "--json", name, files={name: text})
    found = json.loads(out)
    assert status == bool(found)
    assert {finding["file"] for finding in found} <= {name}
    return found


def test_all_errors_come_in_one_run(command):
    text = r"""start ::= a b c d e valeu;
a ::= "x"
b ::= ("y";
c ::= #"[z" "\q";
d ::= “z”;
e ::= "open;
value ::= "v" nope;
"""
    causes = ["did you mean `value`", "semicolon", "bracket", "regex", "escape", "curly", "quote", "`nope`"]
    found = findings(command, text)
    assert [finding["line"] for finding in found] == [1, 2, 3, 4, 4, 5, 6, 7]
    assert [
        cause for finding, cause in zip(found, causes, strict=True) if cause in finding["message"]
    ] == causes


def test_all_errors_of_gbnf_come_in_one_run(command):
    found = findings(command, 'root ::= a b nope\na ::= [x\nb ::= ("y"\nc ::= "z";\n', "g.gbnf")
    assert [(finding["line"], finding["column"]) for finding in found] == [(1, 14), (2, 7), (3, 7), (4, 10)]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("g.kbnf", 'start ::= "a";\nx ::= y;\ny ::= "b";', [("unreachable", 2), ("unreachable", 3)]),
        ("g.kbnf", 'start ::= "a" | x;\nx ::= "(" x ")";', [("never-finishes", 2)]),
        ("g.kbnf", 'start ::= "a" gap "b";\ngap ::= #"\\\\s*";', [("unbounded-whitespace", 2)]),
        ("g.kbnf", 'start ::= "a"\n{" " | "\\n"} "b";', [("unbounded-whitespace", 2)]),
        ("g.gbnf", 'root ::= "a" ws "b"\nws ::= ([ \\t\\n] ws)?', [("unbounded-whitespace", 2)]),
        ("g.gbnf", 'root ::= "a"\nroot ::= "b"', [("replaced", 1)]),
        ("g.kbnf", '(*\u00a0*)\nstart ::= "a\u00a0b" "\\u00A0";', [("invisible-character", 2)]),
        ("g.gbnf", 'root ::= "a" [\u200b]', [("invisible-character", 1)]),
        ("g.kbnf", 'start ::= #"[0-9]+";', [("open-ending", 1)]),
        ("g.kbnf", 'start ::= "a" | start ",a";', [("open-ending", 1)]),
        ("g.kbnf", 'start ::= "<p>" #".*" "</p>";', [("open-ending", 1)]),
        ("g.kbnf", 'start ::= "<p>" #e".*</p>";', []),
        ("g.kbnf", 'start ::= #"[0-9]{1,5000}";', []),
        ("g.kbnf", 'start ::= #"[a-z ]+" "." #" {0,20}";', []),
        ("g.kbnf", '(* allow: open-ending, unreachable *)\nstart ::= "a"+; x ::= "b";', []),
    ],
)
def test_warnings(command, name, text, expected):
    found = findings(command, text, name)
    assert [(finding["code"], finding["line"]) for finding in found] == expected
    assert all(finding["severity"] == "warning" for finding in found)


def test_a_start_that_never_finishes_is_an_error_that_cannot_be_allowed(command):
    [finding] = findings(command, '(* allow: never-finishes *) start ::= "a" start;')
    assert finding["severity"] == "error"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.json", '{"properties": {\n\t"a": {\n\t\t"minLength": -1}}}'),
        ("s.yaml", "properties:\n  a:\n    minLength: -1\n"),
    ],
)
def test_a_schema_s_error_has_its_line(command, name, text):
    [finding] = findings(command, text, name)
    assert finding["line"] == 3
    assert "#/properties/a/minLength" in finding["message"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("g.kbnf", "", "no rules"),
        ("g.kbnf", "start ::= " + "(" * 200, "nest over"),
        ("g.kbnf", '(* accept: yes *) start ::= "a";', "example in straight quotes"),
        ("g.txt", '{"type": "string"}', "looks like a JSON Schema"),
        ("s.json", '{"type": ', "not JSON"),
        ("s.json", "[]", "an object or a boolean"),
    ],
)
def test_a_file_that_is_no_grammar_is_a_finding(command, name, text, cause):
    [finding] = findings(command, text, name)
    assert cause in finding["message"]


@pytest.mark.parametrize(
    ("name", "text", "place"), [("s.json", '{\r\n"a": 1 2}', (2, 8)), ("s.yaml", "a: 1\n\tb: 2", (2, 1))]
)
def test_a_fault_in_a_schema_s_syntax_has_its_place(command, name, text, place):
    [finding] = findings(command, text, name)
    assert (finding["line"], finding["column"]) == place
    assert "\n" not in finding["message"]


def test_all_errors_of_a_schema_come_in_one_run_with_its_misspelled_keywords(command):
    text = """\
required: [a, 1]
properties:
  a: {type: strng}
  b: {$ref: "#/$defs/b"}
  c: {maxLenght: 3, x-type: 1, title: t, examples: [{typ: 1}]}
  typo: {anyOf: [{pattern: "("}, {}]}
$defs:
  b: 7
"""
    found = [(finding["line"], finding["code"]) for finding in findings(command, text, "s.yaml")]
    assert [line for line, code in found if code == "invalid"] == [1, 3, 4, 6]
    assert [line for line, code in found if code == "unknown-keyword"] == [5]


def test_the_pre_commit_hook_runs_on_grammar_files(command):
    [hook] = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text("utf-8"))
    files = {"a.kbnf": 'start ::= "a";', "b.gbnf": "root ::= x", "c.md": "text"}
    chosen = [name for name in files if re.search(hook["files"], name)]
    status, out, _ = command(*hook["entry"].split()[1:], *chosen, files=files)
    assert (status, out) == (1, "b.gbnf:1:10: error: no rule is named `x`\n    root ::= x\n             ^\n")


def test_each_repair_is_reported_at_its_place_beside_the_errors(command):
    text = """\
name: order
schema:
  type: dict
  properties:
    a: {type: string, required: true}
    b: {pattern: "^[[:digit:]]{,3}$"}
    c: {type: Widget}
    d: {maxLenght: 3, enum: null}
    e: {minimum: low}
"""
    found = [(finding["line"], finding["code"]) for finding in findings(command, text, "s.yaml")]
    assert sorted(line for line, code in found if code == "repaired") == [2, 3, 5, 6, 6, 8]
    assert [each for each in found if each[1] != "repaired"] == [
        (7, "invalid"),
        (8, "unknown-keyword"),
        (9, "invalid"),
    ]


@pytest.mark.parametrize(
    ("text", "code"),
    [("name: a\nschema: null", "invalid"), ("title: a\ndays: {type: integer}", "unknown-keyword")],
)
def test_a_schema_that_would_let_any_json_pass_is_reported(command, text, code):
    assert [(each["line"], each["code"]) for each in findings(command, text, "s.yaml")] == [(2, code)]
