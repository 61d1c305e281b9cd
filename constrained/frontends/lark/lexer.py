"""Splits Lark text into statements, each a list of lexemes. A line that begins with `|` joins the last."""

import json
import re
from functools import partial
from typing import NamedTuple

from constrained.frontends.source import CURLY_QUOTE, CURLY_QUOTES, UNCLOSED_QUOTE
from constrained.grammar.deadline import check_deadline

_LEXEME = re.compile(
    r"""(?: [^\S\n] | \ufeff | \\[ ]*\r?\n )*+
    (?: (?P<name> [A-Za-z_] (?: [A-Za-z0-9_] | -(?=[A-Za-z0-9_]) )* )
      | (?P<string> " (?: [^"\\\n] | \\. )*+ " i? )
      | (?P<end> \n | \Z )
      | (?P<mark> -> | \.\. | :(?!:?=) | [|()\[\]{},.~?*!&=] | \+(?![0-9]) )
      | (?: // | \# ) (?P<comment> [^\n]* )
      | (?P<regex> / (?: [^/\\\n] | \\. )*+ / [imslux]* | / (?: [^/\\] | \\[\s\S] )*+ / [imslu]*x[imslux]* )
      | (?P<number> [+-]? [0-9]{1,40} )
      | (?P<json> %(?:json|llguidance) \s* (?=\{) )
      | (?P<directive> %[a-z_]+ )
      | (?P<token> < [^\s<>]+ > | <\[ [0-9,^\- ]+ \]> )
      | (?P<error> [^\n]+ ) )""",
    re.VERBOSE,
)
_CAUSES = {
    '"': UNCLOSED_QUOTE,
    CURLY_QUOTES: CURLY_QUOTE,
    "'": "Lark's strings take double quotes",
    "/": "this regex is never closed; to span lines, it needs the flag x",
    "::?=": "a rule is written name: body; this looks like KBNF or GBNF, so name that syntax",
    ";": "Lark has no semicolons; a rule ends with its line",
    "@": "a reference to another grammar is not supported; use %import",
}


class Lexeme(NamedTuple):
    kind: str
    """The group's name in `_LEXEME`, or the punctuation itself. The text of an `error` is its cause."""
    text: str
    offset: int


_lexeme = partial(tuple.__new__, Lexeme)
"""It takes half the time of a call of the class, which runs Python code."""


def statements(text: str, comments: dict[int, str]) -> list[list[Lexeme]]:
    """Each ends with an `end`. The comments are added to `comments`, by their offsets."""
    found: list[list[Lexeme]] = []
    line: list[Lexeme] = []
    at = 0
    while match := _LEXEME.match(text, at):
        kind = match.lastgroup or ""
        start, at = match.span(kind)
        own = text[start:at]
        if kind in ("name", "string"):
            line.append(_lexeme((kind, own, start)))
        elif kind == "mark":
            if own == "|" and not line and found:
                line = found.pop()[:-1]
            line.append(_lexeme((own, own, start)))
        elif kind == "end":
            check_deadline()
            if line:
                found.append([*line, Lexeme(kind, "", start)])
                line = []
            if not own:
                break
        elif kind == "comment":
            comments[start] = own
        elif kind == "error":
            causes = (cause for opening, cause in _CAUSES.items() if re.match(opening, own))
            line.append(Lexeme(kind, next(causes, f"unexpected {own[0]!r}; text goes in quotes"), start))
        elif kind == "json":
            lexeme, at = _json(text, start, at)
            line.append(lexeme)
        else:
            line.append(Lexeme(kind, own, start))
    return found


def _json(text: str, start: int, brace: int) -> tuple[Lexeme, int]:
    """A directive with its JSON, and where to go on: after an error, at the next unindented line."""
    try:
        end = json.JSONDecoder().raw_decode(text, brace)[1]
    except (ValueError, RecursionError) as error:
        reason, offset = (error.msg, error.pos) if isinstance(error, json.JSONDecodeError) else (error, brace)
        following = re.compile(r"\n(?=[\w%?!])").search(text, offset)
        return Lexeme("error", f"not JSON: {reason}", offset), following.start() if following else len(text)
    return Lexeme("json" if text.startswith("%json", start) else "options", text[start:end], start), end
