"""KBNF construct by construct, on both engines and printed back; and the kbnf package's faults, mended."""

import pytest
from support.texts import allowed, build, matches

from constrained import GrammarError, Vocabulary

OPTIONALS = " ".join(f'"{letter}"?' for letter in "abcdefghijklmnopqrstuvwxyz0123456789")
CASES = {
    "quotes": ("""start ::= "don't " '"go"';""", ['don\'t "go"'], ["don't go"]),
    "escapes": (r'start ::= "\t\\\/\x41\xe9\u20ac\u{1F41D}\101\0";', ["\t\\/Aé€🐝A\0"], ["\t\\/Aé€🐝A"]),
    "raw newline": ('start ::= "a\nb";', ["a\nb"], ["ab"]),
    "syntax in a string": ('start ::= "(* x; *)" "::=";', ["(* x; *)::="], ["::="]),
    "precedence": ('start = "a", "b" | "c" "d";', ["ab", "cd"], ["abd", "acd"]),
    "repeated definitions": ('start ::= "a"; start ::= x; x ::= "b"; x ::= "c";', ["a", "b", "c"], ["ab"]),
    "brackets": ('start ::= ["a"] {"b"} ("c" | "d")+;', ["c", "abbdc"], ["aac", "ab"]),
    "comments": ('(* é *) start (* in *) ::= "a" (* | "b" *);', ["a"], ["b"]),
    "two levels of escapes": (r'start ::= #"\\d\\\\\x2b";', ["1\\", "٣\\\\"], ["1\\+", "d\\"]),
    "a regex gives back": ('start ::= #"[0-9]+" "0" #".*?;";', ["100;;"], ["0;", "11;"]),
    "early regex": ('start ::= #e"(?s).*END" #e"x*";', ["a\nENDx"], ["ENDENDx", "END", "ENDxx"]),
    "complement": ('start ::= #ex"ab|[0-9]";', ["ba", "é\n"], ["", "xaby", "a1"]),
    "anchored complement": ('start ::= #ex"^a";', ["ba"], ["ab"]),
    "substrings": ('start ::= "<" #substrs"né水n" ">";', ["<>", "<é水>"], ["<n水>", b"<\xa9>", b"<n\xc3>"]),
    "left recursion at the start": ('start ::= start "+1" | "1";', ["1", "1+1+1"], ["+1", "1+"]),
    "indirect recursion": ('start ::= ("x" | y "x") "z"; y ::= "xz" start;', ["xz", "xz" * 5], ["xz" * 4]),
    "ambiguity": ('start ::= start start | "(" start ")" | "";', ["", "(())()"], ["(()", ")("]),
    "palindromes": ('start ::= "a" start "a" | "b" start "b" | #"[ab]?";', ["abba", "aba"], ["abab"]),
    "a byte order mark": ('\ufeffstart ::= "水";', ["水"], ["\ufeff水"]),
    "a bracket in quotes": ('start ::= ("a" | ")")+ ("(" | "]");', ["a)(", ")]"], ["a)"]),
    "only nullable parts": ('start ::= x #"c*"?; x ::= #"b*" #"a*";', ["", "bbac"], ["ab"]),
    "a cycle of names": ('start ::= x; x ::= "b" | start;', ["b"], ["", "bb"]),
    "many optional parts": (f"start ::= {OPTIONALS};", ["", "am9"], ["ma"]),
    "a loop over nothing": ('start ::= {{"-"} ["o"]} ".";', [".", "o--oo."], ["x."]),
    "a rule that never ends": ('start ::= "a" | "b" x; x ::= "c" x;', ["a"], ["b", "bc"]),
    "counts too large to determinize": ('start ::= #"\\\\w{3,70}";', ["é" * 3, "a" * 70], ["ab", "a" * 71]),
}


@pytest.mark.parametrize(("grammar", "accepted", "rejected"), CASES.values(), ids=CASES)
def test_a_grammar_matches_its_sentences(grammar, accepted, rejected):
    native = build(lambda f: f.grammar(grammar))
    on_kbnf = build(lambda f: f.grammar(grammar), engine="kbnf")
    for formatter in (native, on_kbnf, build(lambda f: f.grammar(native.grammar_str))):
        assert [text for text in accepted + rejected if matches(formatter, text)] == accepted


@pytest.mark.parametrize("engine", ["native", "kbnf"])
def test_a_token_that_passes_a_sentence_does_not_finish_there(engine):
    formatter = build(lambda f: f.grammar('start ::= "a" | "abc";'), Vocabulary([b"ab", b"c"]), engine=engine)
    formatter.accept_token(0)
    assert not formatter.can_stop()
    assert allowed(formatter) == {1}


@pytest.mark.parametrize("engine", ["native", "kbnf"])
def test_a_rule_that_never_ends_is_never_entered(engine):
    assert allowed(build(lambda f: f.grammar('start ::= "a" | "b" x; x ::= "c" x;'), engine=engine)) == {97}


@pytest.mark.parametrize(
    ("grammar", "place", "cause"),
    [
        ('start ::= "a";\n(* note', (2, 1), "comment is never closed"),
        ('start ::= x;\n(* one\nx ::= "a";\n(* two *)', (1, 11), "inside the comment from line 2"),
        ('start ::= ("a" @@ "c");', (1, 16), "unexpected '@'"),
        ('start ::= "a";\n水 ::= "b";', (2, 1), "only ASCII"),
        ('start ::= x\nx ::= "a";', (1, 12), "semicolon"),
        ('start ::= "a"', (1, 14), "semicolon"),
        ("start ::= “a”;", (1, 11), "curly quote"),
        ('start ::= "a” x;\nx ::= "b";', (1, 13), "curly quote"),
        ('start ::= "a x;\nx ::= "b";', (1, 11), "quote is never closed"),
        ('start ::= ("a" | "b";', (1, 11), "bracket is never closed"),
        ('start ::= ("a"];', (1, 15), r"expected \)"),
        ('start ::= "a" | ;', (1, 17), "nothing is written"),
        ('start ::= "a"*?;', (1, 15), "needs brackets"),
        ('start ::= "a"{2.5};', (1, 15), "a count is written"),
        ("start ::= [a-z]+;", (1, 13), "class goes in a regex"),
        ('start := "a";', (1, 7), "name ::= body"),
        (r'start ::= #"\d";', (1, 13), r"write \\\\d"),
        (r'start ::= "\ud83d";', (1, 12), "not a character"),
        (r'start ::= #"\t(a)\\1";', (1, 18), "back-reference"),
        ('start ::= valeu;\nvalue ::= "1";', (1, 11), "did you mean `value`"),
        ('Start ::= "a";', (1, 1), "did you mean `Start`"),
        (" (* nothing *) ", (None, None), "no rules"),
        ('start ::= "a" start;', (None, None), "no text matches"),
    ],
)
def test_an_error_names_its_cause_and_place(grammar, place, cause):
    with pytest.raises(GrammarError, match=cause) as caught:
        build(lambda f: f.grammar(grammar))
    assert (caught.value.line, caught.value.column) == place
    assert not hasattr(caught.value, "__notes__"), "one mistake gives one error"


def test_a_long_chain_of_rules_needs_no_deep_stack():
    grammar = (
        "start ::= r0;" + "".join(f'r{n} ::= "a" r{n + 1} | "b";' for n in range(1500)) + 'r1500 ::= "c";'
    )
    formatter = build(lambda f: f.grammar(grammar))
    assert matches(formatter, "a" * 1500 + "c")
    assert formatter.grammar_str.count("::=") == 1502


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.kbnf", '(* Grüße *)\nstart\t::= "é\n" x;\n\tx ::= "水"+;'),
        ("a.gbnf", '# Grüße\nroot\t::= "é\\n" x # one\n\tx ::= "水"+'),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(tmp_path, name, text, newline, encoding):
    path = tmp_path / name
    path.write_bytes(text.replace("\n", newline).encode(encoding))
    assert build(lambda f: f.grammar(path)).grammar_str == 'start ::= "é\\n" x;\nx ::= "水"+;\n'


def test_a_file_in_a_legacy_encoding_is_refused_at_the_byte(tmp_path):
    path = tmp_path / "a.kbnf"
    path.write_bytes('start ::=\n "café";'.encode("cp1252"))
    with pytest.raises(GrammarError, match=r"line 2, column 6: the byte 0xE9 .* save the file as UTF-8"):
        build(lambda f: f.grammar(path))


def test_a_file_in_another_syntax_is_named_as_such(tmp_path):
    for text, name in (('# digits\nroot ::= [0-9]+ "."\n', "GBNF"), ('start: "a"+', "Lark")):
        (file := tmp_path / "grammar.kbnf").write_text(text)
        with pytest.raises(GrammarError, match=f"this is {name}"):
            build(lambda f, path=file: f.grammar(path))
