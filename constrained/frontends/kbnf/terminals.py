"""What KBNF's forms of string stand for."""

from constrained.errors import GrammarError, LimitError
from constrained.frontends.kbnf.lexer import Quoted
from constrained.frontends.lexing import Spelling
from constrained.frontends.regex import either_case, parse_open_regex, parse_regex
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
    if string.form == "i":
        return either_case(string.value, "ascii" if string.value.isascii() else "unicode")
    if string.form == "#substrs":
        return Substrings(string.value)
    regex = _regex(string, source, limits, search=string.form == "#ex")
    if string.form == "#e":
        return Shortest(Intersection((regex, Repeat(ANY_CHAR, 1, None))) if may_be_empty(regex) else regex)
    return _text_without(regex) if string.form == "#ex" else regex


def spelling(string: Quoted, node: Node, limits: Limits) -> Spelling:
    """What the `terminal` of a string is to a lexer, in which a regex sees the text around it."""
    if string.form in ("#", "#r"):
        return Spelling(f"#:{string.value}", parse_open_regex(string.value, "rust", limits)[0])
    if string.form == "i":
        return Spelling(f"i:{string.value.lower()}", node, string.value)
    return Spelling(f"{string.form}:{string.value}", node, None if string.form else string.value)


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
        index = Source(string.value).offset_of(error)
        raise source.error(f"in this regex, {error.reason}", string.offsets[index]) from None
    except LimitError as error:
        raise LimitError(f"{source.place(string.offsets[0])}: {error.reason}", limit=error.limit) from None
