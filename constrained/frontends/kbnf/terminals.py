"""What KBNF's five forms of string stand for."""

from constrained.errors import GrammarError, LimitError
from constrained.frontends.kbnf.lexer import Quoted
from constrained.frontends.regex import parse_regex
from constrained.frontends.source import Source
from constrained.grammar import charsets
from constrained.grammar.nodes import (
    ANY_CHAR,
    ANY_TEXT,
    EMPTY,
    Choice,
    Complement,
    Intersection,
    Node,
    Repeat,
    Sequence,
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
    regex = _regex(string, source, limits, search=string.form == "#ex")
    if string.form == "#e":
        return Shortest(Intersection((regex, Repeat(ANY_CHAR, 1, None))) if may_be_empty(regex) else regex)
    return _text_without(regex) if string.form == "#ex" else regex


def _text_without(search: Node) -> Node:
    match search:
        case Terminal(Sequence((before, Sequence((middle, after))))) if before is after is ANY_TEXT:
            if banned := charsets.from_node(middle):  # The usual case, and a plain loop.
                return Terminal(repeat(charsets.to_node(charsets.negate(banned)), 1, None))
    return Complement(Choice((EMPTY, search)))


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
