"""Named classes of characters, and case folding.

Unicode's tables are never shipped or loaded up front. A class is found on first use, by running
it over every code point with the library that defines it.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cache, lru_cache
from string import ascii_letters
from typing import Any, Literal

import numpy as np

from constrained.grammar import charsets
from constrained.grammar.charsets import spanning
from constrained.grammar.nodes import Ranges

Folding = Literal["ascii", "python", "unicode"]

POSIX = {
    "alnum": spanning("09", "AZ", "az"),
    "alpha": spanning("AZ", "az"),
    "ascii": spanning("\x00\x7f"),
    "blank": spanning(" ", "\t"),
    "cntrl": spanning("\x00\x1f", "\x7f"),
    "digit": spanning("09"),
    "graph": spanning("!~"),
    "lower": spanning("az"),
    "print": spanning(" ~"),
    "punct": spanning("!/", ":@", "[`", "{~"),
    "space": spanning("\t\r", " "),
    "upper": spanning("AZ"),
    "word": spanning("09", "AZ", "_", "az"),
    "xdigit": spanning("09", "AF", "af"),
}
ASCII_SHORTHANDS = {"d": POSIX["digit"], "s": POSIX["space"], "w": POSIX["word"]}

_TURKISH_I = "İı"
_FOLDS_TO_ASCII = ascii_letters + _TURKISH_I + "\N{LATIN SMALL LETTER LONG S}\N{KELVIN SIGN}"
_CASED_PLANES = range(0x20000)
_PLANES_IN_USE = [range(0x40000), range(0xE0000, 0xE1000)]  # The others are empty or private.
_SPANS_OF_SHORTHANDS = {
    "d": [range(0x2000), range(0xA600, 0xAC00), range(0xFF00, 0x20000)],
    "s": [range(0x3001)],
    "w": _PLANES_IN_USE,
}
"""Where each has its members. The rest is symbols, ideographs and syllables."""
_UNICODE_SHORTHANDS = {
    "d": r"\p{Nd}",
    "s": r"\p{White_Space}",
    "w": r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}",
}


@cache
def python_shorthand(letter: str) -> Ranges:
    """`\\d`, `\\s` or `\\w`, as this interpreter's `re` sees it."""
    return _scan(re.compile(rf"\{letter}+"), _SPANS_OF_SHORTHANDS[letter])


@cache
def unicode_shorthand(letter: str) -> Ranges:
    """`\\d`, `\\s` or `\\w`, as Unicode's standard for regexes defines it."""
    import regex

    return _scan(regex.compile(f"[{_UNICODE_SHORTHANDS[letter]}]+"), _PLANES_IN_USE)


@lru_cache(maxsize=256)
def unicode_property(name: str) -> Ranges | None:
    """The characters of `\\p{name}`, or None if there is no such property."""
    import regex

    if not re.fullmatch(r"[A-Za-z][\w &-]{0,60}(?:[=:] *\w[\w .-]{0,60})?", name, re.ASCII):
        return None
    try:
        runs = regex.compile(rf"\p{{{name}}}+")
    except (regex.error, OverflowError):
        return None
    return _scan(runs, [range(charsets.LAST_CODE_POINT + 1)])


@lru_cache(maxsize=1024)
def fold_case(ranges: Ranges, folding: Folding) -> Ranges:
    """The characters, and those that differ from one of them only in case."""
    if not ranges:
        return ranges
    codes, families = _case_families(folding, folding == "ascii" or ranges[-1][1] < 0x80)
    found = list(ranges)
    for first, last in ranges:
        for family in families[bisect_left(codes, first) : bisect_right(codes, last)]:
            found += family
    return charsets.normalize(found)


@cache
def _case_families(folding: Folding, ascii_only: bool) -> tuple[list[int], list[Ranges]]:
    """The characters that have other cases, ascending, and all the cases of each."""
    if ascii_only:
        candidates = ascii_letters if folding == "ascii" else _FOLDS_TO_ASCII
    else:
        candidates = "".join(c for c in _characters(_CASED_PLANES) if c.lower() != c.upper())
    families: dict[str, list[str]] = {}
    for char in candidates:
        # Unicode's simple folding keeps the Turkish letters apart; Python's joins them to i.
        if folding == "python" or char not in _TURKISH_I:
            families.setdefault(char.lower()[0].upper(), []).append(char)
    table = sorted((ord(char), charsets.of(family)) for family in families.values() for char in family)
    return [code for code, _ in table], [family for _, family in table]


def _characters(span: range) -> str:
    codes = np.arange(span.start, span.stop, dtype="<u4")
    if not span.start:
        codes[charsets.SURROGATES.start : charsets.SURROGATES.stop] = 0  # They would slow the decoder.
    return str(codes.data, "utf-32-le")


def _scan(runs: Any, spans: Iterable[range]) -> Ranges:
    """The characters that a compiled pattern for runs of a class finds."""
    return charsets.normalize(
        (span[run.start()], span[run.end() - 1]) for span in spans for run in runs.finditer(_characters(span))
    )
