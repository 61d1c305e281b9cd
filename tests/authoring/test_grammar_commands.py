"""The commands that take a grammar, other than `check`."""

import json
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import jsonschema
import pytest
from support.toy_models import Answerer
from tokenizers import Tokenizer, decoders, models

SUM = {
    "sum.kbnf": 'start ::= sum "=";\nsum ::= sum "+" term | term;\nterm ::= #"[0-9]+" | "(" sum ")" | "πr";'
}
SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"type": "integer", "minimum": 10, "multipleOf": 1_000_003},
        "code": {"type": "string", "pattern": "^[A-Z]+-\\d+$", "maxLength": 5000},
        "tags": {"type": "array", "items": {"enum": ["a", "b", "c"]}, "uniqueItems": True, "minItems": 2},
        "left": {"anyOf": [{"$ref": "#"}, {"type": "null"}]},
        "right": {"anyOf": [{"$ref": "#"}, {"type": "null"}]},
    },
    "required": ["id", "code", "tags", "left", "right"],
}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "column 1: expected `sum`, but the text ends"),
        ("1+=", 'column 3: expected `term`, but found "="'),
        ("(1=", 'column 3: expected "+", ")" or the rest of `term`, but found "="'),
        ("πρ", 'column 2: expected the rest of "πr", but found "ρ"'),
        ("1=2", 'column 3: expected the end of the text, but found "2"'),
        ("1=\n", "column 3: the text would match without its last newline"),
    ],
)
def test_match_says_where_a_text_fails_and_what_was_expected(command, text, message):
    status, out, _ = command("match", "sum.kbnf", files=SUM, stdin=text)
    assert (status, out.split("\n")[0]) == (1, f"<stdin>, line 1, {message}")


def test_match_shows_the_parse_of_a_file_in_any_encoding(command):
    Path("text").write_text("1+(πr)=", encoding="utf-16")
    status, out, _ = command("match", "sum.kbnf", "text", "--tree", files=SUM)
    assert status == 0
    assert out.splitlines() == [
        'start "1+(πr)="',
        '  sum "1+(πr)"',
        '    sum "1"',
        '      term "1"',
        '    term "(πr)"',
        '      sum "πr"',
        '        term "πr"',
    ]


def test_match_takes_a_schema_and_its_options(command):
    files = {"s.yaml": "properties: {a: {type: integer}, b: {const: 1}}\nrequired: [a, b]\n"}
    assert command("match", "s.yaml", files=files, stdin='{"a": 5, "b": 1}\n').status == 0
    assert command("match", "s.yaml", stdin='{"b": 1, "a": 5}').status == 1
    assert command("match", "s.yaml", "--key-order", "any", stdin='{"b": 1, "a": 5}').status == 0
    assert """  a '"a": 5\'""" in command("match", "s.yaml", "--tree", stdin='{"a": 5, "b": 1}').out


def test_test_reports_failed_examples_and_rules_that_none_reaches(command):
    text = '# accept: "a", "c"\n# reject: "a"\n# accept y: "y"\nroot ::= "a" | x\nx ::= "b" y\ny ::= "y"\n'
    status, out, _ = command("test", "g.gbnf", files={"g.gbnf": text})
    assert status == 1
    assert [line for line in out.splitlines() if line.startswith("g.gbnf")] == [
        'g.gbnf, line 1, column 16: "c" should be accepted; '
        'at character 1, expected "a" or `x`, but found "c"',
        'g.gbnf, line 2, column 11: "a" should be rejected, but `root` matches it',
        "g.gbnf: 2 of 4 examples hold",
        "g.gbnf: no example reaches x",
    ]


def test_test_does_not_pass_a_grammar_without_examples(command):
    status, out, _ = command("test", "sum.kbnf", files=SUM)
    assert (status, out.split(";")[0]) == (1, "sum.kbnf: no examples")


def test_test_runs_a_schema_s_examples(command):
    files = {"s.json": json.dumps({"type": "integer", "examples": [1, "x\ud800"]})}
    status, out, _ = command("test", "s.json", files=files)
    assert (status, out.split(":")[0]) == (1, "s.json#/examples/1")
    assert "1 of 2" in out


def samples(command, name, text, seed="1"):
    status, out, err = command("sample", name, "-n", "40", "--seed", seed, "--json", files={name: text})
    assert status == 0, err
    return [json.loads(line) for line in out.splitlines()]


def test_sample_is_seeded_and_ends_where_random_choices_would_not(command):
    text = 'start ::= start start start start | x | #e"(?s).*THE END"; x ::= start | dead; dead ::= dead "!";'
    found = samples(command, "g.kbnf", text)
    assert found == samples(command, "g.kbnf", text) != samples(command, "g.kbnf", text, seed="2")
    assert len(set(found)) > 30
    assert all(sentence.endswith("THE END") for sentence in found)


def test_samples_of_a_schema_are_valid(command):
    values = [json.loads(text) for text in samples(command, "s.json", json.dumps(SCHEMA))]
    validator = jsonschema.Draft202012Validator(SCHEMA)
    assert all(map(validator.is_valid, values))
    assert {value["left"] is None for value in values} == {True, False}


def test_explain_lists_the_tokens_of_a_tokenizer_file(command):
    tokenizer = Tokenizer(models.BPE({"1": 0, "=": 1, "+1": 2, "1=": 3, ")": 4, "==": 5}, []))
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.save("tokenizer.json")
    status, out, _ = command("explain", "sum.kbnf", "--prefix", "1", "--tokenizer", ".", files=SUM)
    assert status == 0
    assert out.split() == [
        "may",
        "stop:",
        "no",
        "forced",
        "text:",
        "none",
        "allowed",
        "tokens:",
        "4",
        "of",
        "6",
        "0",
        '"1"',
        "1",
        '"="',
        "2",
        '"+1"',
        "3",
        '"1="',
    ]
    assert 'forced text: "r"' in command("explain", "sum.kbnf", "--prefix", "π").out
    assert "may stop: must" in command("explain", "sum.kbnf", "--prefix", "1=").out
    assert "may stop: yes" in command("explain", "arithmetic", "--prefix", "1", "--tokenizer", ".").out
    assert command("explain", "sum.kbnf", "--prefix", "1++").status == 1


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)


def test_a_diagram_links_its_rules_and_keeps_grammar_text_as_text(command):
    literal = """'</svg><script>alert("&amp;")</script>'"""
    name = "<b>.kbnf"
    assert (
        command(
            "diagram", name, "-o", "out.html", files={name: f'start ::= x x* ""; x ::= {literal};'}
        ).status
        == 0
    )
    page = Page(Path("out.html").read_text("utf-8"))
    assert literal in page.texts
    assert name in page.texts
    assert not page.tags & {"script", "b", "link", "img"}
    links = {value for key, value in page.attributes if key.endswith("href")}
    assert links == {f"#{value}" for key, value in page.attributes if key == "id"} == {"#start", "#x"}


def test_a_diagram_never_overwrites_its_grammar(command):
    assert command("diagram", "sum.kbnf", "-o", "./sum.kbnf", files=SUM).status == 2
    assert Path("sum.kbnf").read_text("utf-8") == SUM["sum.kbnf"]


def test_convert_keeps_names_and_examples(command):
    text = '# accept: "a,b*)"\nroot ::= my-item ("," my-item)* "*)"\nmy-item ::= [a-z]{1,30} | "<" root ">"'
    status, out, _ = command("convert", "g.gbnf", files={"g.gbnf": text})
    assert status == 0
    assert out.splitlines() == [
        r'(* accept: "a,b\x2a)" *)',
        "start ::= root;",
        'root ::= my_item ("," my_item)* "*)";',
        'my_item ::= #"[a-z]{1,30}" | "<" root ">";',
    ]
    assert command("test", "g.kbnf", files={"g.kbnf": out}).status == 0


def test_convert_says_what_kbnf_cannot_express(command):
    files = {"s.json": json.dumps({"type": "array", "uniqueItems": True})}
    status, out, err = command("convert", "s.json", files=files)
    assert (status, out) == (1, "")
    assert "no key or item comes twice" in err


def test_generate_streams_an_answer_and_says_if_it_was_cut_off(command, monkeypatch):
    monkeypatch.setattr("constrained.cli.generate.text_model", lambda name: Answerer({"Add": "12+πr="}))
    assert command("generate", "sum.kbnf", "Add", files=SUM) == (0, "12+πr=\n", "")
    status, out, err = command("generate", "sum.kbnf", "Add", "--max-tokens", "2")
    assert (status, out) == (1, "12\n")
    assert "cut off" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check", "absent.kbnf"], "there is no file absent.kbnf"),
        (["sample", "jsno"], "the built-in grammars are"),
        (["test", "."], "is a folder"),
        (["match", "json", "absent.txt"], "absent.txt can't be read"),
        (["match", "broken.kbnf"], "no rule is named `y`"),
        (["generate", "broken.kbnf", "Hello"], "no rule is named `y`"),
        (["sample", "json", "--start", "valeu"], "did you mean `value`"),
        (["sample", "json", "-n", "-1"], "a whole number"),
        (["explain", "json", "--tokenizer", "absent.json"], "can't be loaded"),
        (["diagram", "json", "-o", "absent/out.html"], "can't be written"),
    ],
)
def test_misuse_has_status_2_and_names_the_cause(command, arguments, cause):
    status, out, err = command(*arguments, files={"broken.kbnf": "start ::= x y;"})
    assert (status, out) == (2, "")
    assert cause in err


def test_no_command_but_generate_loads_torch_or_kbnf(command):
    tokenizer = Tokenizer(models.BPE({"1": 0}, []))
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.save("tokenizer.json")
    Path("s.json").write_text('{"type": "integer"}')
    program = """
import sys
from constrained.cli import main
for file in "json", "s.json":
    for name, *rest in ["check"], ["match", "s.json"], ["test"], ["sample"], ["diagram"], ["convert"]:
        assert main([name, file, *rest]) < 2
    assert main(["explain", file, "--tokenizer", "tokenizer.json"]) == 0
assert not {"torch", "kbnf", "transformers"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True, stdout=subprocess.DEVNULL)
