"""What Lark's strings, regexes and ranges stand for."""

import re

from constrained.errors import GrammarError, LimitError
from constrained.frontends.lark.lexer import Lexeme
from constrained.frontends.lexing import Spelling
from constrained.frontends.regex import either_case, parse_open_regex
from constrained.frontends.source import Source
from constrained.grammar import charsets
from constrained.grammar.nodes import Node, Text
from constrained.limits import Limits

_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))")
_LETTERS = dict(zip('nftr\\"', '\n\f\t\r\\"', strict=True))


def string_value(string: Lexeme, source: Source) -> str:
    """As in Lark, the backslash of an unknown escape is kept."""

    def character(escape: re.Match[str]) -> str:
        offset = string.offset + 1 + escape.start()
        if letter := escape[4]:
            if letter in "xuU":
                raise source.error(
                    rf"\{letter} needs its hex digits, as in \x41, \u00e9 or \U0001F41F", offset
                )
            return _LETTERS.get(letter, escape[0])
        code = int(escape[escape.lastindex or 0], 16)
        if code in charsets.SURROGATES or code > charsets.LAST_CODE_POINT:
            raise source.error(rf"{escape[0]} is not a character; above \uFFFF, write \U0001F41F", offset)
        return chr(code)

    inside = string.text[1 : string.text.rindex('"')]
    return _ESCAPE.sub(character, inside) if "\\" in inside else inside


def string_spelling(string: Lexeme, source: Source) -> Spelling:
    value = string_value(string, source)
    if string.text.endswith("i") and value:
        return Spelling(f'"{value.lower()}"i', either_case(value, "python"), value)
    return Spelling(f'"{value}"', Text(value), value)


def range_spelling(first: Lexeme, last: Lexeme, source: Source) -> Spelling:
    low, high = string_value(first, source), string_value(last, source)
    if len(low) != 1 or len(high) != 1:
        raise source.error('a range runs between two characters, as in "a".."z"', first.offset)
    if low > high:
        raise source.error("this range runs backwards", first.offset)
    return Spelling(f"{low}..{high}", charsets.to_node(charsets.normalize([(ord(low), ord(high))])))


def regex_spelling(regex: Lexeme, source: Source, limits: Limits, lazy: set[Node]) -> Spelling:
    """Adds the regex's lazy repeats to `lazy`."""
    pattern, _, flags = regex.text[1:].rpartition("/")
    if "l" in flags:
        raise source.error("the flag l is for bytes, and a grammar matches text", regex.offset)
    try:
        node, its_lazy = parse_open_regex(pattern, "python", limits, flags.replace("u", ""))
    except GrammarError as error:
        offset = regex.offset + 1 + Source(pattern).offset_of(error)
        raise source.error(f"in this regex, {error.reason}", offset) from None
    except LimitError as error:
        raise LimitError(f"{source.place(regex.offset)}: {error.reason}", limit=error.limit) from None
    lazy |= its_lazy
    return Spelling(regex.text, node)
