"""Cut a long text into overlapping pieces, at paragraphs and sentences."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from constrained.grounding.words import Span, words

_PARAGRAPH = re.compile(r"\n[^\S\n]*\n\s*|[\f\u2029]\s*")
# A single letter or a small number before a full stop is likelier an initial or the number of a section.
_SPACED_END = r"""(?:(?<=[^\W\d]{2})|(?<=\d{3})|(?<=[)\]]))[.!?…।؟]+["')\]”’]*\s+(?![a-z\s])"""
_SENTENCE = re.compile(rf"{_PARAGRAPH.pattern}|{_SPACED_END}|[。！？]+[」』”]*\s*")
_FINER = [_SENTENCE, re.compile(r"(?<=[;:.!?])\s+"), re.compile(r"\n\s*"), re.compile(r"\s+")]
_OVERLAP = 1 / 4
_ONE_SENTENCE = 1 / 2
"""The overlap may be this much of a piece, if it would otherwise be nothing."""


def pieces_of(text: str, size: int, count: Callable[[str], int]) -> list[Span]:
    """Spans of at most `size` tokens, as `count` counts them, which leave out nothing but whitespace.

    A piece ends with a paragraph if one ends in its second half. The next begins with the last sentences of
    this one, up to a quarter of its size, so that what straddles the cut is seen whole.
    """
    units = list(_units(text, (0, len(text)), size, count, level=0))
    pieces: list[Span] = []
    first = fresh = 0  # The units from `first` to `fresh` are the overlap.
    while fresh < len(units):
        while sum(tokens for _, tokens in units[first : fresh + 1]) > size and first < fresh:
            first += 1
        stop, total, paragraph_end = first, 0, None
        while stop < len(units) and (stop <= fresh or total + units[stop][1] <= size):
            (start, end), tokens = units[stop]
            stop, total = stop + 1, total + tokens
            if stop > fresh and total * 2 >= size and _PARAGRAPH.search(text, start, end):
                paragraph_end = stop
        if stop < len(units):
            stop = paragraph_end or stop
        if span := _stripped(text, units[first][0][0], units[stop - 1][0][1]):
            pieces.append(span)
        earliest, first, fresh, total = first + 1, stop, stop, 0
        while first > earliest:
            total += units[first - 1][1]
            if total > size * (_ONE_SENTENCE if first == stop else _OVERLAP):
                break
            first -= 1
    return pieces


def _units(
    text: str, span: Span, size: int, count: Callable[[str], int], level: int
) -> Iterator[tuple[Span, int]]:
    """The sentences with their sizes. A long one is cut at clauses, lines, spaces, words or halves."""
    start, end = span
    if level < len(_FINER):
        cuts = [match.end() for match in _FINER[level].finditer(text, start, end)]
    else:
        cuts = [start + first for first, _ in words(text[start:end])[1:]] or [(start + end) // 2]
    for part in pairwise(dict.fromkeys([start, *cuts, end])):
        tokens = count(text[slice(*part)])
        if tokens <= size or part[1] - part[0] == 1:
            yield part, tokens
        else:
            yield from _units(text, part, size, count, level + 1)


def _stripped(text: str, start: int, end: int) -> Span | None:
    piece = text[start:end]
    return (end - len(piece.lstrip()), start + len(piece.rstrip())) if piece.strip() else None
