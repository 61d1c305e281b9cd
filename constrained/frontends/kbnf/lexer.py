"""Splits KBNF text into lexemes, each with its offset, and decodes the escapes in strings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

from constrained.frontends.source import CURLY_QUOTE, CURLY_QUOTES, UNCLOSED_QUOTE, Source
from constrained.grammar.charsets import LAST_CODE_POINT, SURROGATES

_LEXEME = re.compile(
    r"""(?P<blank> [\s\ufeff]+ ) | (?P<comment> \(\* .*? \*\) )
      | (?P<name> [A-Za-z_][A-Za-z0-9_]* )
      | (?P<string> (?:\#(?:ex|e|r|substrs)?)? (?: "(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+' ) )
      | (?P<counts> \{ \s* (?: [0-9]{1,20} \s* (?: , \s* [0-9]{0,20} )? | , \s* [0-9]{1,20} ) \s* \} )
      | (?P<directive> %[a-z]+ ) | (?P<number> -?[0-9]{1,9} (?=[\s;,]) )
      | (?P<mark> ::= | \((?!\*) | [=;,|)\[\]{}?*+] )""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(
    r"""\\(?: (?P<octal> [0-3][0-7]{0,2} | [4-7][0-7]? )
            | x(?P<byte>[0-9a-fA-F]{2}) | u(?P<unit>[0-9a-fA-F]{4}) | u\{(?P<point>[0-9a-fA-F]+)\}
            | (?P<letter>.) )""",
    re.VERBOSE | re.DOTALL,
)
_LETTERS = dict(zip("ntrbf\\/'\"", "\n\t\r\b\f\\/'\"", strict=True))
_CAUSES = {
    r"\(\*": "this comment is never closed; end it with *)",
    r"""(#(ex|e|r|substrs)?)?["']""": UNCLOSED_QUOTE,
    rf"(#(ex|e|r|substrs)?)?{CURLY_QUOTES}": CURLY_QUOTE,
    "#": 'expected #"...", #r"...", #e"...", #ex"..." or #substrs"..."; a comment is written (* like this *)',
    r"/[/*]": "a comment is written (* like this *)",
    r"(?<=\{)[0-9][0-9,.-]*\}": "a count is written {2}, {2,}, {,5} or {2,5}",
    r"(?<=\[)[\\^0-9].*\]|(?<=\w)-\w.*\]|\.(?![.\w])": 'a class goes in a regex, as in #"[a-z]" or #"."',
    r":|->": "a rule is written name ::= body;",
    r"\w|(?<=\w)-\w": "a name holds only ASCII letters, digits and _, and starts with no digit",
}


class Lexeme(NamedTuple):
    kind: str
    """The group's name in `_LEXEME`, the punctuation itself, `end`, or `error` with the cause as its text."""
    text: str
    offset: int


@dataclass(frozen=True)
class Quoted:
    """A string without its quotes and escapes."""

    form: str
    """What precedes the quote, such as `#e`."""
    value: str
    offsets: list[int]
    """Where each character of the value, and its end, lie in the source."""


def lexemes(text: str, at: int = 0) -> Iterator[Lexeme]:
    """The lexemes from an offset on. The last, an `end` or an `error`, repeats for ever."""
    while found := _LEXEME.match(text, at):
        if found.lastgroup != "blank":
            yield Lexeme(found[0] if found.lastgroup == "mark" else str(found.lastgroup), found[0], at)
        at = found.end()
    if at == len(text):
        yield from repeat(Lexeme("end", "", len(text.rstrip())))
    causes = (cause for start, cause in _CAUSES.items() if re.compile(start).match(text, at))
    yield from repeat(Lexeme("error", next(causes, f"unexpected {text[at]!r}; text goes in quotes"), at))


def unquote(string: Lexeme, source: Source) -> Quoted:
    form = string.text[: string.text.index(string.text[-1])]
    at, end = string.offset + len(form) + 1, string.offset + len(string.text) - 1
    if form == "#r":
        return Quoted(form, source.text[at:end], list(range(at, end + 1)))
    pieces: list[str] = []
    offsets: list[int] = []
    for escape in _ESCAPE.finditer(source.text, at, end):
        pieces += source.text[at : escape.start()], _character(escape, form, source)
        offsets += range(at, escape.start() + 1)
        at = escape.end()
    return Quoted(form, "".join(pieces) + source.text[at:end], [*offsets, *range(at, end + 1)])


def _character(escape: re.Match[str], form: str, source: Source) -> str:
    if letter := escape["letter"]:
        if letter in _LETTERS:
            return _LETTERS[letter]
        meant = "the regex's own escape" if form in ("#", "#e", "#ex") else "a backslash"
        raw = ', or a raw regex, #r"..."' * (form == "#")
        raise source.error(rf"unknown escape \{letter}; for {meant}, write \\{letter}{raw}", escape.start())
    code = int(escape[str(escape.lastgroup)], 8 if escape["octal"] else 16)
    if code in SURROGATES or code > LAST_CODE_POINT:
        raise source.error(
            rf"{escape[0]} is not a character; above \uFFFF, write \u{{1F41F}}", escape.start()
        )
    return chr(code)
