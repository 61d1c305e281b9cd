"""Where the words of a text begin and end, in any script.

A word is a run of letters and digits with their combining marks, and a number such as 1,249.90 is one word.
Scripts that put no spaces between words show no edges, so there each character counts as a word. So does
each sign or punctuation mark.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import regex

Span = tuple[int, int]
"""The index of the first character, and the index after the last."""

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Tibetan}\p{Yi}\p{Line_Break=Complex_Context}"
_MARKS = r"[\p{M}\u200c\u200d\u00ad]*+"  # With the joiners and the soft hyphen.
_LETTER_OR_DIGIT = rf"[[\p{{L}}\p{{Nd}}]--[{_UNSPACED}]]{_MARKS}"
_VISIBLE = r"[^\s\x1c-\x1f]"  # str.split takes those separators for whitespace too.
_WORD = rf"(?:{_LETTER_OR_DIGIT}|(?<=\d)[.,](?=\d))++|[\p{{Katakana}}ー]++{_MARKS}|{_VISIBLE}{_MARKS}"
_REACH = 8
"""How many characters on each side decide whether a place is inside a word."""


def words(text: str) -> list[Span]:
    return [match.span() for match in _word().finditer(text)]


def is_whole(text: str, span: Span) -> bool:
    """Whether a span cuts no word."""
    return not any(_cuts_a_word(text, edge) for edge in span)


def _cuts_a_word(text: str, index: int) -> bool:
    first = max(0, index - _REACH)
    return any(start < index - first < end for start, end in words(text[first : index + _REACH]))


@cache
def _word() -> regex.Pattern[str]:
    import regex  # It is slow to load.

    return regex.compile(_WORD, regex.VERSION1)
