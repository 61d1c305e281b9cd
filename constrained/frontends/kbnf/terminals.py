"""What KBNF's five forms of string stand for."""

from constrained.errors import GrammarError, LimitError
from constrained.frontends.kbnf.lexer import Quoted
from constrained.frontends.regex import parse_regex
from constrained.frontends.source import Source
from constrained.grammar import charsets
from constrained.grammar.nodes import (
    ANY_CHAR,
    EMPTY,
    Choice,
    Complement,
    Intersection,
    Node,
    Repeat,
    Shortest,
    Substrings,
    Terminal,
    Text,
    repeat,
)
from constrained.grammar.walk import may_be_empty
from constrained.limits import Limits


def terminal(string: Quoted, source: Source, limits: Limits) -> Node:
    if not string.form:
        return Text(string.value) if string.value else EMPTY
    if string.form == "#substrs":
        return Substrings(string.value)
    regex = _regex(string, source, limits, search=False)
    if string.form == "#e":
        return Shortest(Intersection((regex, Repeat(ANY_CHAR, 1, None))) if may_be_empty(regex) else regex)
    if string.form == "#ex":
        if isinstance(regex, Terminal) and (banned := charsets.from_node(regex.body)):
            return Terminal(repeat(charsets.to_node(charsets.negate(banned)), 1, None))
        return Complement(Choice((EMPTY, _regex(string, source, limits, search=True))))
    return regex


def _regex(string: Quoted, source: Source, limits: Limits, *, search: bool) -> Node:
    """Parses the string's value, and moves any error to its place in the source."""
    try:
        return parse_regex(string.value, dialect="rust", search=search, limits=limits)
    except GrammarError as error:
        lines_before = string.value.split("\n")[: (error.line or 1) - 1]
        index = sum(len(line) + 1 for line in lines_before) + (error.column or 1) - 1
        raise source.error(f"in this regex, {error.reason}", string.offsets[index]) from None
    except LimitError as error:
        raise LimitError(f"{source.place(string.offsets[0])}: {error.reason}", limit=error.limit) from None
