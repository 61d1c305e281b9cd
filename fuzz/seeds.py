"""Where the fuzzer starts: a few inputs for each target, and the words of its language."""

import random
from pathlib import Path

ROOT = Path(__file__).parent.parent

_REGEXES = [
    r"(?i)(a|b)*c{2,5}[^\d\s-]+?",
    r"^(?=.*\d)(?!ab)(?<=a|bc)(?<!x)\b\w+\B$",
    r"(?P<n>\x41\u00e9\U0001F600)\N{DASH}|\101(?#c)(?x: a # b)",
    r"[\p{Lu}&&[^A-F]][[:alpha:]--x]\P{Greek}\u{1F600}\x{41}\cA",
    r"(?ms)\A(?:.{,3}$\n?){17,40}\Z",
]
_KBNF = [
    """(* c *) start ::= start "a" | x? ['b'] {x} ("c" | x)+ x*; x = #"[0-9]+" | #e"a*b" | "\\u00e9\\n";""",
    """start ::= #ex"ab" #substrs"abcab" start start | '';""",
]
_KBNF += [
    r"""%ignore " " | c; %keywords n "do"; %token d 1;"""
    r""" start ::= | "if"i n{1,2} | d; n = #r"[a-z]+\b"; d = "0"+; c = "#";""",
    r"""%import "json" value as v; %indent l i d;"""
    r""" start ::= ("a" ["(" v ")"] l [i start d])+; l ::= #r"\n *";""",
]
_LARK = [
    '?start: (a | "if"i B~1..2)* -> x\n | t{a, ","}\nt{x, s}: x (s x)*\n'
    '!a.2: /a+?b/ ["0".."9"]\nB.1: /\\bb(?=a)/i\n%ignore " "',
    '%import common (WS, CNAME)\n%import common.INT -> N\nstart: CNAME N | "ab" start\n'
    '%extend N: "a"\n%ignore WS',
    'start: (_NL | s)*\ns: "a" ["(" s* ")"] _NL [_INDENT s+ _DEDENT]\n'
    "_NL: /(\\n[\\t ]*)+/\n%declare _INDENT _DEDENT",
    '%llguidance {}\nstart: h %json {"type": "array"} <a> T{2}\nh[lazy]: /.*/ "a"\nT: /[ab]+/ & ~"ab" // c',
]
_GBNF = [
    """root ::= item{2,5} ("," ws item)* #\nitem ::= [a-z\\x41]+ | "\\u00e9" | . | [^"]?\nws ::= | " " ws""",
    """root ::= (\n  root root | "a"{3} | "b"{1,} |\n  "\\U0001F600" )\n""",
]
_REGEX_WORDS = (
    r"(?: (?= (?! (?<= (?<! (?P<a> (?<a> (?i) (?x) (?s: (?-u) (?a) [^ [: :] && -- ~~ \p{L} \b \B \A \z"
)
_REGEX_WORDS += (
    r" \Z \d \w \s \x \u \u{ \ud800 \U \N{ {2} {2,} {0,3} {4294967295} {99999999999999999999} *? é 😀"
)
_GRAMMAR_WORDS = r'::= start root (* *) #" #e" #ex" #substrs" \u \x \U \u{ \ud800 "" {2,} {4294967295} é <a>'
_GRAMMAR_WORDS += ' %ignore %token %keywords %indent %import #r" "i !<[1]>'
_LARK_WORDS = (
    r'%ignore %import %declare %override %extend %json common. -> .. ~2 .2 "i /i /s *? \b (?! (?<= [lazy]'
)


def seeds(target):
    if target == "native":
        return [random.Random(seed).randbytes(200) for seed in range(50)]
    if target == "schema":
        return [bytes([seed % 9, seed // 9]) + random.Random(seed).randbytes(30) for seed in range(45)]
    texts = {
        "regex": _REGEXES,
        "kbnf": _KBNF + [(ROOT / "grammars" / f"{name}.kbnf").read_text() for name in ("json", "csv")],
        "gbnf": _GBNF,
        "lark": _LARK,
    }
    return [text.encode() for text in texts[target]]


def words(target):
    by_target = {"regex": _REGEX_WORDS, "kbnf": _GRAMMAR_WORDS, "gbnf": _GRAMMAR_WORDS, "lark": _LARK_WORDS}
    return by_target.get(target, "").split()
