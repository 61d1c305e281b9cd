"""Exported GBNF, judged by our own reader of GBNF and, under `make test-hosts`, by llama.cpp's."""

import itertools
import json
from random import Random

import pytest
from support.schemas import random_schema
from support.texts import BYTES, builder_of, random_walk, with_edits

from constrained import FormatterBuilder, GrammarError, SchemaError, Vocabulary, grammars

UNIQUE_TAGS = {
    "type": "object",
    "properties": {"tags": {"type": "array", "items": {"type": "string"}, "uniqueItems": True}},
    "required": ["tags"],
    "additionalProperties": False,
}
LOOSE_LEXER = "the longest match and the lookaround of a large grammar's lexemes (in the rule start)"
SUMS = """
start: start "or" sum | sum
sum: sum ("+" | "-") term | term
term: term "*" atom | atom
atom: NAME | INT | "-" atom | "(" start ")"
NAME: /[a-z]+/
%import common.INT
%ignore " "
%ignore /--[^\\n]*/
"""


def llama_grammars():
    pytest.importorskip("llama_cpp")
    from support import llama_grammars

    return llama_grammars


@pytest.fixture(params=["our reader", "llama.cpp"])
def read(request, tmp_path):
    """Turns GBNF into a function that says whether a text matches."""
    if request.param == "llama.cpp":
        grammar_class = llama_grammars().LlamaGrammar
        return lambda gbnf: grammar_class(gbnf).matches

    def with_our_reader(gbnf):
        (path := tmp_path / "exported.gbnf").write_text(gbnf, encoding="utf-8")
        formatter = builder_of(lambda f: f.grammar(path)).build(BYTES)
        return lambda text: accepts(formatter, text)

    return with_our_reader


def accepts(formatter, text):
    formatter = formatter.clone()
    return formatter.check_draft([*text.encode(), 256]) > len(text.encode())


def assert_same_verdicts(builder, read, texts=(), walks=10):
    """A loosened grammar may accept more."""
    formatter, rng, gbnf = builder.build(BYTES), Random(0), builder.to_gbnf(loosen=True)
    judge = read(gbnf.text)
    sentences = [text for _ in range(walks) if (text := random_walk(formatter, rng, 200)) is not None]
    for text in [*texts, *with_edits(sentences, rng)]:
        is_valid = accepts(formatter, text)
        if "\0" not in text and (is_valid or not gbnf.lost):  # llama.cpp never allows that byte.
            assert judge(text) == is_valid, (text, gbnf.text)
    return gbnf


@pytest.mark.parametrize("name", [name for name in grammars.NAMES if name != "python"])
def test_built_in_grammars(name, read, command):
    sentences = command("sample", name, "-n", "15", "--seed", "1", "--json").out.splitlines()
    assert len(sentences) == 15
    shortest = sorted(map(json.loads, sentences), key=len)
    count = sum(total < 600 for total in itertools.accumulate(map(len, shortest)))  # llama.cpp is slow.
    texts = with_edits(shortest[: count + 1], Random(0))
    assert not assert_same_verdicts(builder_of(lambda f: f.grammar(name)), read, texts, walks=0).lost


def test_sql_keeps_its_keywords_and_word_boundaries(read):
    judge = read(builder_of(lambda f: f.grammar("sql")).to_gbnf().text)
    for text in (
        "SELECT(1)FROM t--x",
        "select a from t where 'x'in(b)",
        "SELECT " + "(-" * 30 + "a" + ")" * 30,
    ):
        assert judge(text), text
    for text in (
        "SELECTa FROM t",
        "SELECT FROM t",
        "SELECT 1FROM t",
        "SELECT a FROM order",
        "SELECT 1--2 x\n.",
    ):
        assert not judge(text), text


def test_python_is_loosened_but_keeps_its_keywords_lines_and_indentation():
    grammar_class = llama_grammars().LlamaGrammar
    gbnf = builder_of(lambda f: f.grammar("python")).to_gbnf(loosen=True)
    assert gbnf.lost == (LOOSE_LEXER,)
    judge = grammar_class(gbnf.text).matches
    for text in ("x = 1", "match = (\n  1)  # Soft.\n", "if x:\n  del y\nelse: f'{y}'\n"):
        assert judge(text), text
    for text in ("class = 1\n", "x = 1 y = 2", "if x:\npass\n", "if x:\n    a\n  b\n"):
        assert not judge(text), text


def test_a_lexer_with_too_many_states_is_refused_or_loosened(read):
    grammar = """%ignore " "; %keywords name; %token end; name ::= #"[a-z]+"; end ::= #r"\\z";
        start ::= ("let" name "=" #"1(0{6000})?" (";" | end))+;"""
    builder = builder_of(lambda f: f.grammar(grammar))
    with pytest.raises(GrammarError, match="loosen"):
        builder.to_gbnf()
    gbnf = assert_same_verdicts(builder, read, ["let a = 1; let lets=1", " let a=1; "], walks=0)
    judge = read(gbnf.text)
    assert gbnf.lost == (LOOSE_LEXER,)
    assert judge("let a=1") and not judge("let let=1") and not judge("let a=1 let b=1")


@pytest.mark.parametrize(
    ("grammar", "texts"),
    [
        (SUMS, ["(" * 40 + "a or 1" + " * b) + 2" * 40, "a or b", "aor b", "1or b", "or", "a--b", "a - -b"]),
        (
            '%ignore " "; %keywords name; name ::= #"[a-z]+";'
            'start ::= name | "if" name "then" start ["else" start] | start ";" | "do" {start} "od";',
            [
                "if a then if b then c else d else e",
                "if a then b;else c",
                "if a then belse c",
                "do a b od",
                "do",
            ],
        ),
        (
            'start: "(" (WORD | %json {"type": "integer"})* ")"\nWORD: /[a-z]+/\n%ignore " "',
            ["( a 1 b2)", "(01)"],
        ),
        (
            '%ignore " "; %indent newline indent dedent; newline ::= #r"(\\n *)+";'
            'start ::= line+; line ::= "a" newline | "b" newline indent line+ dedent;',
            ["b\n a\n b\n   a\na\n", "b\n  a\n a\n", "b\na\n", "b\n\n    a\n"],
        ),
    ],
    ids=["sums", "dangling else", "embedded", "indentation"],
)
def test_a_grammar_with_a_lexer_is_exact(grammar, texts, read):
    """llama.cpp gets through the 40 brackets only if it need not guess how each operand ends."""
    assert not assert_same_verdicts(builder_of(lambda f: f.grammar(grammar)), read, texts, walks=4).lost


def test_grammars_with_left_recursion_cycles_and_empty_rules(read, request):
    # These are very ambiguous, and llama.cpp keeps a stack for each parse.
    longest = 2 if request.node.callspec.id == "llama.cpp" else 5
    rng, compared = Random(0), 0
    texts = [
        "".join(chars) for length in range(longest + 1) for chars in itertools.product("ab", repeat=length)
    ]
    symbols = ["start", "x", "y", "x", "y", '"a"', '"b"', '"a"', '""', '#"b+"']

    def alternative():
        items = rng.choices(symbols, k=rng.randint(1, 3))
        return " ".join(item + rng.choice(["", "", "", "", "?", "*", "+"]) for item in items)

    for _ in range(60):
        rules = "".join(f"{name} ::= {alternative()} | {alternative()};" for name in ("start", "x", "y"))
        try:
            builder = builder_of(lambda f, rules=rules: f.grammar(rules))
            builder.build(BYTES)
        except GrammarError:
            continue
        assert not assert_same_verdicts(builder, read, texts, walks=0).lost
        compared += 1
    assert compared > 40


def test_random_schemas(read):
    rng, exact = Random(0), 0
    for _ in range(25):
        schema, order = random_schema(rng, depth=2), rng.choice(["schema", "any"])
        try:
            builder = builder_of(lambda f, schema=schema, order=order: f.json(schema, key_order=order))
        except SchemaError:
            continue
        exact += not assert_same_verdicts(builder, read, walks=4).lost
    assert exact > 12


@pytest.mark.parametrize(
    ("make_part", "texts"),
    [
        (lambda f: f.regex(r"(?!ab)[a-c]{2}\b é+"), ["ab é", "ac éé", "ac è"]),
        (lambda f: f.regex(r"[\^\-\]\\\[\"]+[^é\n]"), ['^-]\\["è', "^é", ",a", "^\U0001f41f"]),
        (lambda f: f.choose('"\\', "\t\x7f\u2028", "# <[1]>", "🙂"), ['"\\', "# <[1]>", "#"]),
        (lambda f: f.regex("a{2500,5100}"), ["a" * count for count in (2499, 2500, 3500, 5100, 5101)]),
        (lambda f: f.regex("((ab|c){0,50}d){0,60}"), ["d" * 60, "d" * 61, "c" * 50 + "d", "c" * 51 + "d"]),
        (lambda f: f.str(stop="</a>"), ["x</a>", "</a></a>", "</</a>"]),
        (lambda f: f.substr("banana"), ["nan", "nn", ""]),
        (lambda f: f.regex_complement("ab"), ["aab", "ba"]),
        (lambda f: f.json({"type": "integer", "multipleOf": 7, "maximum": 700}), ["693", "707", "8", "-14"]),
        (lambda f: f.json({"items": {"enum": [1, 2, 3]}, "uniqueItems": True}), ["[3, 1]", "[1,2,1]"]),
        (lambda f: f.json({"enum": ["a"], "properties": {"root": {}}}), ['"a"']),
        (lambda f: f.tools({"add": {"type": "object"}}), ['a<tool_call>{"name": "x"', "a<tool"]),
    ],
)
def test_each_kind_of_part_is_exact(make_part, texts, read):
    assert not assert_same_verdicts(builder_of(make_part), read, texts, walks=4).lost


def test_an_object_with_hundreds_of_optional_keys(read):
    schema = {"properties": {f"k{n}": {"type": "null"} for n in range(400)}, "additionalProperties": False}
    texts = ['{"k0": null, "k399": null}', '{"k399": null, "k0": null}', '{"k250": null}']
    assert not assert_same_verdicts(builder_of(lambda f: f.json(schema)), read, texts, walks=0).lost


@pytest.mark.parametrize(
    ("schema", "options", "lost", "invalid"),
    [
        (UNIQUE_TAGS, {}, "that no item or key comes twice (at tags)", '{"tags": ["a", "a"]}'),
        (
            {"type": "string", "pattern": "^(ab)*$", "maxLength": 30_000},
            {},
            "a limit on length together with a pattern",
            json.dumps("ab" * 15_001),
        ),
        ({"type": "integer", "multipleOf": 100_003}, {}, "that a number is a multiple of another", "1234567"),
        (
            {"type": "object", "required": list("abcdefghijklmnop")},
            {"key_order": "any"},
            "which keys an object must have, and that none comes twice, when they come in any order",
            '{"a": 1}',
        ),
    ],
    ids=["unique", "length", "multiple", "order"],
)
def test_what_gbnf_cannot_say_is_refused_or_listed(schema, options, lost, invalid, read):
    builder = builder_of(lambda f: f.json(schema, **options))
    with pytest.raises(GrammarError, match="loosen") as caught:
        builder.to_gbnf()
    assert lost in str(caught.value)
    gbnf = assert_same_verdicts(builder, read, walks=3)
    assert gbnf.lost == (lost,)
    assert read(gbnf.text)(invalid) and not accepts(builder.build(BYTES), invalid)


def test_a_special_token_is_written_by_its_id():
    builder = FormatterBuilder()
    builder.append_str(f"{builder.token('<think>')}a")
    gbnf = builder.to_gbnf(vocabulary=Vocabulary({4: b"a"}, special_tokens={"<think>": 3})).text
    assert gbnf == 'root ::= <[3]> "a"\n'
    with pytest.raises(GrammarError, match="<think>"):
        builder.to_gbnf()


def test_llama_cpp_reads_a_special_token():
    judge = llama_grammars().LlamaGrammar('root ::= <[3]> "a"\n')
    assert judge.matches(llama_grammars().THINK, "a") and not judge.matches("<think>a")


def test_the_command_keeps_a_grammars_examples(command):
    files = {"sum.kbnf": '(* accept: "1+1" *)\n(* reject: "1\\n" *)\nstart ::= start "+" "1" | "1";'}
    converted = command("convert", "sum.kbnf", "--to", "gbnf", files=files)
    assert converted.status == 0 and converted.out.startswith('# accept: "1+1"\n# reject: "1\\n"\nroot ::=')
    assert command("test", "sum.gbnf", files={"sum.gbnf": converted.out}).status == 0


def test_the_command_loosens_only_on_request(command):
    refused = command("convert", "tags.json", "--to", "gbnf", files={"tags.json": json.dumps(UNIQUE_TAGS)})
    assert (refused.status, refused.out) == (1, "") and "(at tags)" in refused.err
    loosened = command("convert", "tags.json", "--to", "gbnf", "--loosen")
    assert loosened.status == 0 and "not enforced: that no item or key comes twice (at tags)" in loosened.err
    assert loosened.out == builder_of(lambda f: f.json(UNIQUE_TAGS)).to_gbnf(loosen=True).text
    assert command("convert", "tags.json", "--loosen").status == 2
