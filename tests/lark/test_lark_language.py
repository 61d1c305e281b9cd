"""Lark grammars, judged by Lark's own LALR parser where it reads them."""

import pickle
import re
from contextlib import suppress
from itertools import product
from pathlib import Path
from random import Random

import lark
import pytest
from lark.indenter import PythonIndenter
from support.texts import BYTES, END, allowed, build, builder_of, matches

from constrained import GrammarError, LimitError, Limits, Vocabulary, parse
from constrained.frontends.lark.library import LIBRARIES

PYTHON = Path(lark.__file__).parent / "grammars" / "python.lark"


def ours(grammar, **options):
    return build(lambda f: f.grammar(grammar, syntax="lark", **options))


def takes(formatter, text):
    formatter = formatter.clone()
    try:
        formatter.accept_bytes(text.encode())
    except ValueError:
        return False
    return formatter.can_stop()


def parses(parser, text):
    try:
        parser.parse(text)
    except (lark.LarkError, IndexError):  # The indenter raises the second for a newline without a line break.
        return False
    return True


def all_texts(pieces, most):
    return ["".join(each) for length in range(most + 1) for each in product(pieces, repeat=length)]


CASES = {
    "keywords": ('start: "if" NAME | NAME\nNAME: /[a-z]+/\n%ignore " "', ["if", "x", " "]),
    "a keyword only where it is expected": ('start: "a" NAME | NAME "b"\nNAME: /[ab]+/\n%ignore " "', "ab "),
    "one rule in two contexts": ('start: ("a" "." | n) "(" n\nn: NAME\nNAME: /[ab]+/', "ab.("),
    "the longest string": ('start: (">" ">" "a" | ">>" "b")+\n%ignore " "', ">ab "),
    "priorities": ('start: A "." | B\nA.2: "ab"\nB: /[ab]+/', "ab."),
    "lookahead": ('start: A B\nA: /a+(?=b)/\nB: /[bc]+/\n%ignore " "', "abc "),
    "word boundaries": ('start: (/\\ba\\b/ | "1" | "-")+', "a1-"),
    "a lazy quantifier": ('start: S "a"?\nS: /<.*?>/', "<>a"),
    "a string that may backtrack": (r'start: /"(\\.|[^"])*"/+ "a"?', ['"', "\\", "a", '\\"']),
    "the same, lazily": (r'start: /"(?!")(\\["]|\\\\|[^"])*?"a?/+', ['"', "\\", "a", '\\"']),
    "the first alternative": ('start: /a|ab/ "b"?', "ab"),
    "wider alternatives first": ('start: A "b"?\nA: "a" | "ab"', "ab"),
    "flags": ('start: "ab"i /c.d/is?', ["a", "B", "c\nD", "A"]),
    "a verbose regex": ("start: /a # one\n b+/x", "ab "),
    "counts": ('start: "a"~2..3 B~2\nB: "b"~1..2 "c"', ["a", "bc", "b"]),
    "ranges and escapes": (r'start: "a".."c" "\x41\n" | "\\" "\"" | "\d"', ["a", "d", "A\n", "\\", '"']),
    "templates": ('start: l{"a", ","} l{b, ";"}\nl{x, s}: x (s x)*\nb: "b"', "ab,;"),
    "templates of templates": ('start: f{g, "a"}\nf{t, x}: t{x} t{"b"}\ng{y}: y | "(" g{y} ")"', "ab()"),
    "extend and override": (
        'start: a B\na: "a"\nB: "b"\n%extend a: "c"\n%override B: "d"\n%extend B: "a"',
        "abcd",
    ),
    "comments and line breaks": ('start: "a" // x\n  # y\n\n  | "b" \\\n "c" |', "abc"),
    "ignored comments": ('start: "/" "a"+\n%ignore /\\/\\/[^\\n]*/\n%ignore "\\n"', "/a\n"),
    "imports": ("%import common (INT, WS)\n%import common.CNAME -> N\nstart: N INT\n%ignore WS", "a1 "),
    "marks and aliases": ('?start: a -> x\n | _b\n!a.2: "a" ["b"]\n_b: "b"*', "ab"),
}


@pytest.mark.parametrize("grammar, pieces", CASES.values(), ids=CASES)
def test_the_same_sentences_as_lark(grammar, pieces):
    formatter, judge, texts = ours(grammar), lark.Lark(grammar, parser="lalr"), all_texts(pieces, 5)
    sentences = [text for text in texts if parses(judge, text)]
    assert sentences
    assert [text for text in texts if takes(formatter, text)] == sentences
    assert all(matches(formatter, text) for text in sentences[:20])


@pytest.mark.parametrize(
    "module, name", [(module, name) for module in LIBRARIES for name in LIBRARIES[module]]
)
def test_each_built_in_terminal(module, name):
    grammar = f'%import {module}.{name}\nstart: T "1"?\nT: "<" {name}'
    formatter, judge, rng = ours(grammar), lark.Lark(grammar, parser="lalr"), Random(0)
    pieces = [*'1.eE+-aZ_ \t\r\n"\\#\xa0', "/*", "*/", "*", "//", "--", '"', "1"]
    for _ in range(400):
        text = "<" + "".join(rng.choices(rng.sample(pieces, 4), k=rng.randrange(5)))
        assert takes(formatter, text) == parses(judge, text), text


def test_a_terminal_takes_the_match_that_re_finds():
    rng = Random(0)

    def pattern(depth):
        if not depth:
            return rng.choice(["a", "b", "[ab]", ".", "ab"])
        one, other = pattern(depth - 1), pattern(rng.randrange(depth))
        count = rng.choice(["*", "+", "?", "{1,2}", "{2,}"]) + rng.choice(["", "?"])
        return rng.choice(
            [f"{one}{other}", f"(?:{one}|{other})", f"(?:{one}){count}{other}", f"{other}(?:{one}){count}"]
        )

    texts = all_texts("abc", 4)
    limits, judged = Limits(engine_work=1_000_000), 0
    for _ in range(80):
        regex = pattern(rng.randint(1, 3))
        grammar = f"start: FIRST rest\nFIRST: /{regex}/\nrest: /[abc]/*"
        with suppress(LimitError):  # Several loops over the same characters can need too many states.
            for text in rng.sample(texts, 12):
                if found := re.match(regex, text):
                    assert parse(grammar, text, limits=limits).children[0].text == found[0], (regex, text)
                else:
                    with pytest.raises(GrammarError):
                        parse(grammar, text, limits=limits)
            judged += 1
    assert judged > 70


def test_a_loop_of_overlapping_alternatives_takes_the_match_that_re_finds():
    rng, texts = Random(0), all_texts("abc", 6)
    pieces = ["a", "b", "ab", "aa", "a.", "[^b]", "[^c]", ".", "a+b", "b{2}", "cb?", "a{1,2}?"]
    for _ in range(60):
        loop = f"({'|'.join(rng.sample(pieces, 3))}){rng.choice(['*', '*?', '+', '+?', '{2,}', '{1,3}'])}"
        regex = loop + rng.choice(["b", "bc", "c[ab]?", "b+?c*"])
        formatter = ours(f"start: FIRST /[abc]/~0..1\nFIRST: /{regex}/")
        for text in rng.sample(texts, 150):
            found = re.match(regex, text)
            assert takes(formatter, text) == bool(found and len(text) - found.end() < 2), (regex, text)


def test_larks_grammar_of_grammars_takes_its_own_files():
    formatter = ours(PYTHON.with_name("lark.lark"))
    assert all(takes(formatter, path.read_text("utf-8")) for path in PYTHON.parent.glob("*.lark"))
    assert not takes(formatter, "start: /a")


def test_a_keyword_of_either_case_is_written_in_ascii():
    grammar = r'start: "is"i "." | /\w+/ "!"'
    formatter, judge = ours(grammar), lark.Lark(grammar, parser="lalr")
    assert takes(formatter, "iS.")
    assert not takes(formatter, "i\u017f.")
    assert not takes(formatter, "i\u017f!") and not parses(judge, "i\u017f!")


def test_the_newline_wins_a_tie_as_the_indenter_has_it():
    grammar = 'start: ("a" (DOC ".")? _NL)+\nDOC: /<.*?>/\n_NL: (/\\n */ | DOC)+\n%declare _INDENT _DEDENT'
    indenter = type("Indenter", (PythonIndenter,), {"NL_type": "_NL"})()
    formatter, judge = ours(grammar), lark.Lark(grammar, parser="lalr", postlex=indenter)
    assert takes(formatter, "a<x>\n") and parses(judge, "a<x>\n")
    assert not takes(formatter, "a<x>.\n") and not parses(judge, "a<x>.\n")


def test_indentation_is_the_indenters():
    grammar = r"""
        start: (_NL | line)*
        line: "a" ["(" "a"* ")"] _NL | ":" _NL _INDENT line+ _DEDENT
        _NL: (/\n[\t ]*/ | /#[^\n]*/)+
        %ignore " "
        %declare _INDENT _DEDENT
    """
    indenter = type("Indenter", (PythonIndenter,), {"NL_type": "_NL"})()
    formatter, judge, rng = ours(grammar), lark.Lark(grammar, parser="lalr", postlex=indenter), Random(0)
    taken = 0
    for _ in range(2500):
        margins = ["", "", " ", " ", "  ", "\t", " " * 8]
        lines = [
            rng.choice(margins) + rng.choice(["a", "a", ":", ":", "", "a#x", "a(\n a)"]) for _ in range(4)
        ]
        text = "\n".join(lines[: rng.randint(1, 4)]) + "\n"
        assert takes(formatter, text) == parses(judge, text), text
        taken += takes(formatter, text) and ":" in text
    assert taken > 50


def test_a_line_may_begin_as_a_part_of_the_newline_does():
    formatter = ours(
        'start: "if" _NL _INDENT "return" _NL _DEDENT\n_NL: (/\\n */ | /r".*?"/)+\n%declare _INDENT _DEDENT'
    )
    assert takes(formatter, 'if\n  r"doc"\n  return\n')


def test_larks_python_takes_real_files_and_lark_parses_its_walks():
    formatter = ours(PYTHON, start="file_input")
    judge = lark.Lark.open(PYTHON, parser="lalr", postlex=PythonIndenter(), start="file_input")
    for module in (lark.indenter, lark.tree, lark.common, pickle):
        assert takes(formatter, Path(module.__file__).read_text("utf-8"))
    words = [
        "if ",
        "def ",
        "class ",
        " else",
        ":\n",
        "\n    ",
        "\n        ",
        "x",
        " = ",
        "()",
        " for ",
        " in ",
    ]
    tokens = [bytes([byte]) for byte in range(128)] + [word.encode() for word in words]
    vocabulary, rng = Vocabulary(tokens, eos_token_ids=[END]), Random(0)
    start = build(lambda f: f.grammar(PYTHON, "file_input"), vocabulary, max_tokens=25)
    for _ in range(20):
        walk = start.clone()
        while options := sorted(allowed(walk) - {END}):
            walk.accept_token(rng.choices(options, [1 + 60 * (token >= 128) for token in options])[0])
        judge.parse(walk.text)


def test_files_beside_the_grammar_are_imported_and_travel_with_a_pickle(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "lists.lark").write_text(
        'list{x}: x (COMMA x)*\nCOMMA: ","\nitem: "i" | "(" item ")"\n%ignore " "'
    )
    main = tmp_path / "main.lark"
    main.write_text(
        '%import .parts.lists (list, item)\nstart: list{item} COMMA\nCOMMA: ";"\n%extend item: "j"'
    )
    judge, builder = lark.Lark.open(main, parser="lalr"), builder_of(lambda f: f.grammar(main))
    (tmp_path / "parts" / "lists.lark").unlink()
    formatter = pickle.loads(pickle.dumps(builder)).build(BYTES)
    assert takes(formatter, "i,(j);")
    assert all(takes(formatter, text) == parses(judge, text) for text in all_texts(["i", "(j)", *",; "], 4))


def test_a_file_that_only_passes_imports_on(tmp_path):
    (tmp_path / "numbers.lark").write_text("%import common.INT")
    (tmp_path / "main.lark").write_text("%import .numbers.INT\nstart: INT")
    assert takes(ours(tmp_path / "main.lark"), "12")


def test_an_override_that_changes_a_templates_parameters(tmp_path):
    (tmp_path / "lists.lark").write_text('start: list{"a", ","}\nlist{x, mark}: x (mark x)*')
    (tmp_path / "main.lark").write_text("%import .lists (start, list)\n%override list{x}: x+")
    with pytest.raises(GrammarError, match=r"main\.lark, line 2.*used with 2 arguments"):
        ours(tmp_path / "main.lark")


def test_a_file_that_imports_itself(tmp_path):
    (tmp_path / "a.lark").write_text("%import .b.y\nstart: y\nx: y")
    (tmp_path / "b.lark").write_text("%import .a.x\ny: x")
    with pytest.raises(GrammarError, match=r"b\.lark, line 1.*imports itself"):
        ours(tmp_path / "a.lark")


@pytest.mark.parametrize(
    "grammar, reason, line, column",
    [
        ('start: "a" b\nbb: "b"', "no rule is named `b`", 1, 12),
        ('start: ("a"', "never closed", 1, 8),
        ('start: "a', "quote is never closed", 1, 8),
        ("start: 'a'", "double quotes", 1, 8),
        ("start: /a(/", "in this regex", 1, 10),
        (r"start: /(a)\1/", "back-reference", 1, 12),
        ('start: "a"\nstart: "b"', "defined twice", 2, 1),
        ('start: A\nA: b\nb: "b"', "can't use the rule", 2, 4),
        ('start: A\nA: "a" A?', "recursive", 2, 1),
        ('start: "a"~3..2', "least count", 1, 11),
        ('start: t{"a"}\nt{x, y}: x y', "takes 2 arguments", 1, 8),
        ("%import common.NAME\nstart: NAME", "common has no `NAME`", 1, 16),
        ("%import .other.x\nstart: x", "only a grammar in a file", 1, 10),
        ('start: %json {"type": }', "not JSON", 1, 23),
        ('start: %json {"type": "text"}', "in this schema", 1, 8),
        ("start[max_tokens=5]: /a+/", "max_tokens is not supported", 1, 7),
        ("start: /(?<=ab)c/", "only one character", 1, 8),
    ],
)
def test_errors_name_their_cause_and_place(grammar, reason, line, column):
    with pytest.raises(GrammarError, match=re.escape(reason)) as caught:
        ours(grammar)
    assert (caught.value.line, caught.value.column) == (line, column)


def test_inline_json_and_llguidances_other_additions():
    formatter = ours(
        r"""%llguidance {}
        start: call* TEXT
        call: head-1 %json {"type": "array",
                            "items": {"type": "integer"}} "x"{1,2} WORD "."
        head-1[lazy]: TEXT "<f>"
        TEXT: /(.|\n)*/
        WORD: /[a-c]+/ & ~"ab"
        """
    )
    for text in ("", "plain", "a <f>[1, 2]xa. b <f>[]xxabc. end"):
        assert matches(formatter, text), text
    for text in ("<f>", "<f>[true]xa.", "<f>[]xxxa.", "<f>[]xab."):
        assert not matches(formatter, text), text


THINKING = Vocabulary(
    [b"a", b"b", b"ab", b" "], eos_token_ids=[7], special_tokens={"<think>": 4, "</think>": 5, "<x>": 6}
)


@pytest.mark.parametrize(
    "grammar",
    [
        'start: <think> /[ab ]*/ <[5]> "b"',
        'start: <[4-4]> <[^5]>* </think> "b"',
        'root ::= <think> !</think>* <[5]> "b"',
    ],
)
def test_special_tokens(grammar):
    formatter = build(lambda f: f.grammar(grammar), THINKING)
    assert allowed(formatter) == {4}
    formatter.accept_token(4)
    formatter.accept_token(2)
    assert allowed(formatter) - {4, 6} == {0, 1, 2, 3, 5}
    formatter.accept_token(5)
    assert allowed(formatter) == {1}
    formatter.accept_token(1)
    assert formatter.parse_tree().children[-1].text == "b"


def test_any_one_token_but_one():
    assert allowed(build(lambda f: f.grammar("root ::= !<[3]>"), THINKING)) == {0, 1, 2, 4, 5, 6}


def test_a_token_that_the_vocabulary_lacks():
    with pytest.raises(GrammarError, match=r"line 1, column 8: .*no token named '<thnk>'; did you mean"):
        build(lambda f: f.grammar("start: <thnk>"), THINKING)


def test_filled_and_captured_rules():
    def part(f):
        grammar = 'start: ("set" NAME "=" value)+\nvalue: NAME\nNAME: /[a-z]+/\n%ignore " "'
        rules = {
            "NAME": f.choose("x", "y", capture_name="name"),
            "value": f.json(list[int], capture_name="list"),
        }
        return f.grammar(grammar, rules=rules, captures=["start"])

    formatter = build(part)
    assert not takes(formatter, "setx=[]")
    assert not takes(formatter, "set z=[]")
    formatter.accept_bytes(b" set x = [1, 2] set y=[] ")
    formatter.finish()
    assert formatter.captures == {
        "start": "set x = [1, 2] set y=[]",
        "name": ["x", "y"],
        "list": [[1, 2], []],
    }
