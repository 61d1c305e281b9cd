"""KBNF text as lexemes that know their place."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from constrained.errors import GrammarError
from constrained.grammar.charsets import LAST_CODE_POINT, SURROGATES

_LEXEME = re.compile(
    r"""(?P<blank> [\s\ufeff]+ | \(\* .*? \*\) )
      | (?P<name> [A-Za-z_][A-Za-z0-9_]* )
      | (?P<string> (?:\#(?:ex|e|substrs)?)? (?: "(?:[^"\\]|\\.)*+" | '(?:[^'\\]|\\.)*+' ) )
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
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_CAUSES = {
    r"\(\*": "this comment is never closed",
    r"""(#(ex|e|substrs)?)?["']""": "this quote is never closed",
    r"(#(ex|e|substrs)?)?[“”„‘’«»]": "this is a curly quote; use a straight one, \" or '",
    "#": 'expected #"...", #e"...", #ex"..." or #substrs"..."; a comment is written (* like this *)',
    r"\w": "a name holds only ASCII letters, digits and _, and starts with no digit; text goes in quotes",
}


class Lexeme(NamedTuple):
    kind: str
    """`name`, `string`, `end`, or the punctuation itself."""
    text: str
    offset: int


@dataclass(frozen=True)
class Source:
    text: str
    file: str | None = None

    def error(self, reason: str, offset: int) -> GrammarError:
        return GrammarError(reason, source=self.text, offset=offset, file=self.file)

    def place(self, offset: int) -> str:
        line = self.text.count("\n", 0, offset) + 1
        return f"{self.file}, line {line}" if self.file else f"line {line}"


@dataclass(frozen=True)
class Quoted:
    """A string without its quotes and escapes."""

    form: str
    """What precedes the quote, such as `#e`."""
    value: str
    offsets: list[int]
    """Where each character of the value, and its end, lie in the source."""


def lexemes(source: Source) -> Iterator[Lexeme]:
    if surrogate := _SURROGATE.search(source.text):
        raise source.error("a lone surrogate is not a character", surrogate.start())
    at = end = 0
    while at < len(source.text):
        found = _LEXEME.match(source.text, at)
        if not found:
            causes = (cause for start, cause in _CAUSES.items() if re.compile(start).match(source.text, at))
            raise source.error(next(causes, f"unexpected {source.text[at]!r}; text goes in quotes"), at)
        if found.lastgroup != "blank":
            yield Lexeme(found[0] if found.lastgroup == "mark" else str(found.lastgroup), found[0], at)
            end = found.end()
        at = found.end()
    yield Lexeme("end", "", end)


def unquote(string: Lexeme, source: Source) -> Quoted:
    form = string.text[: string.text.index(string.text[-1])]
    at, end = string.offset + len(form) + 1, string.offset + len(string.text) - 1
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
        raise source.error(rf"unknown escape \{letter}; for {meant}, write \\{letter}", escape.start())
    code = int(escape[str(escape.lastgroup)], 8 if escape["octal"] else 16)
    if code in SURROGATES or code > LAST_CODE_POINT:
        raise source.error(
            rf"{escape[0]} is not a character; above \uFFFF, write \u{{1F41F}}", escape.start()
        )
    return chr(code)
