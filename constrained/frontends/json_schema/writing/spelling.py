"""JSON's punctuation, and the strings that a schema lists.

Each punctuation mark is one terminal together with the whitespace around it. These terminals are the same
in every schema, so their masks are computed once per vocabulary.
"""

import json
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from constrained.grammar.deadline import check_deadline
from constrained.grammar.nodes import EMPTY, NOTHING, Chars, Node, Terminal, Text, choice, repeat, sequence

MOST_WHITESPACE = 64

_quoted = json.encoder.encode_basestring
_quoted_in_ascii = json.encoder.encode_basestring_ascii


class Punctuation(NamedTuple):
    lead: Node
    comma: Node
    colon: Node
    open_array: Node
    close_array: Node
    open_object: Node
    close_object: Node


def _punctuation(gap: Node, after_mark: Node) -> Punctuation:
    separators = [sequence(gap, Text(mark), after_mark) for mark in ",:"]
    brackets = [
        (sequence(Text(opening), gap), sequence(gap, Text(closing))) for opening, closing in ("[]", "{}")
    ]
    marks = map(Terminal, (*separators, *brackets[0], *brackets[1]))
    return Punctuation(gap if gap is EMPTY else Terminal(gap), *marks)


@lru_cache(maxsize=MOST_WHITESPACE + 1)
def flexible_punctuation(most_whitespace: int) -> Punctuation:
    gap = repeat(Chars(((9, 10), (13, 13), (32, 32))), 0, most_whitespace)
    return _punctuation(gap, gap)


PUNCTUATION = {
    "flexible": flexible_punctuation(MOST_WHITESPACE),
    "spaced": _punctuation(EMPTY, Text(" ")),
    "compact": _punctuation(EMPTY, EMPTY),
}


def can_be_written(text: str) -> bool:
    """UTF-8 has no spelling for half of a surrogate pair."""
    return text.isascii() or not any("\ud800" <= character <= "\udfff" for character in text)


def listed_string(text: str) -> Node:
    """As `json.dumps` writes it, with or without `ensure_ascii`."""
    if _has_one_spelling(text):
        return Text(_quoted(text))
    check_deadline()
    if not can_be_written(text):
        return NOTHING
    return Terminal(choice([Text(_quoted(text)), Text(_quoted_in_ascii(text))]))


def each_listed(texts: Collection[str]) -> Iterator[Node]:
    """`listed_string` of each text. One test of them all usually saves a call for each."""
    return map(Text, map(_quoted, texts)) if _has_one_spelling("".join(texts)) else map(listed_string, texts)


def listed_strings(texts: Collection[str]) -> Node:
    return one_terminal(each_listed(texts))


def _has_one_spelling(text: str) -> bool:
    return text.isascii() and "\x7f" not in text


def one_terminal(alternatives: Iterable[Node]) -> Node:
    either = choice(alternatives)
    return either if either is NOTHING else Terminal(either)
