"""Strings and keys outside JSON: raw up to a closing tag, or in Python's quotes."""

import string
from functools import lru_cache
from typing import NamedTuple

from constrained.frontends.json_schema.algebra.strings import Strings, overlap
from constrained.frontends.json_schema.notations.notation import KEY, Container, Frame, Notation
from constrained.frontends.json_schema.writing.spelling import (
    can_be_written,
    listed_strings,
    one_terminal,
)
from constrained.frontends.regex import parse_regex
from constrained.grammar import charsets
from constrained.grammar.nodes import (
    ANY_TEXT,
    NOTHING,
    Chars,
    Complement,
    JsonString,
    Node,
    Repeat,
    Terminal,
    Text,
    choice,
    sequence,
)

_CONTROLS = "".join(map(chr, range(32)))
_CODE_POINT = "x[0-9a-f]{2}|u([0-9a-ce-f][0-9a-f]|d[0-7])[0-9a-f]{2}|U00(0[1-9a-f]|10)[0-9a-f]{4}"
_PYTHON_STRING = "|".join(rf"""{q}([^{q}\\\x00-\x1f]|\\([\\'"nrt]|{_CODE_POINT}))*{q}""" for q in "'\"")


class Fences(NamedTuple):
    """What a raw string must not hold, begin with and end with, if it is to be read back as it was meant."""

    inside: tuple[str, ...]
    starts: tuple[str, ...]
    ends: tuple[str, ...]


@lru_cache(maxsize=256)
def fences(notation: Notation, container: Container, frame: Frame) -> Fences:
    stops, closer = container.stops(frame), frame.closer
    # With the stop `]]>`, a string that ends in `]]` is safe; with `>>`, one that ends in `>` is not.
    ends = [
        stop[:cut]
        for stop in stops
        for cut in range(1, len(stop))
        if any((stop[:cut] + following).startswith(stop) for following in (closer, *stops))
    ]
    # Another frame may begin as this one does, such as the one for `<![CDATA[`; so may a nested value.
    longer = [other.before for other in container.frames if other.kind == "string"]
    for inner in notation.nested or [notation]:
        for kind, nested in (("object", inner.objects), ("array", inner.arrays)) if inner else ():
            if nested and closing_tags(nested.frames[0]):
                start = nested.opening + nested.frames[0].before.partition(KEY)[0]
                longer += [other.before + start for other in container.frames if other.kind == kind]
    starts = [text.removeprefix(frame.before) for text in longer if text.startswith(frame.before)]
    return Fences(tuple(stops), tuple(filter(None, starts)), tuple(ends))


def closing_tags(frame: Frame) -> list[str]:
    """The tag that ends a frame's value, if there is one."""
    closer = frame.closer.strip()
    return [closer] if len(closer) > 1 else []


def raw(allowed: Strings, fences: Fences) -> Node:
    texts = [
        Text(text)
        for text in allowed.texts
        if can_be_written(text)
        and not (text.startswith(fences.starts) or text.endswith(fences.ends))
        and not any(stop in text for stop in fences.inside)
    ]
    return choice([overlap(allowed.language, _within(fences)), *texts])


@lru_cache(maxsize=256)
def _within(fences: Fences) -> Node:
    inside, starts, ends = (choice(map(Text, texts)) for texts in fences)
    return Complement(
        choice([sequence(ANY_TEXT, inside, ANY_TEXT), sequence(starts, ANY_TEXT), sequence(ANY_TEXT, ends)])
    )


def quoted(allowed: Strings, quotes: str, free: Node) -> Node:
    """A string of JSON or of Python. Only a listed string or a `free` one may have Python's escapes."""
    language = allowed.language
    ways = [NOTHING if language is NOTHING else JsonString(language), listed_strings(allowed.texts)]
    if "'" in quotes:
        ways.append(one_terminal(Text(repr(text)) for text in allowed.texts if _has_plain_repr(text)))
        if language is free:
            ways.append(Terminal(overlap(parse_regex(_PYTHON_STRING), free)))
        elif language is not NOTHING:
            ways.append(Terminal(sequence(Text("'"), overlap(language, _run_without("'\\")), Text("'"))))
    return choice(ways)


def _has_plain_repr(text: str) -> bool:
    return can_be_written(text) and repr(text).startswith("'")


def comparable(language: Node, quote: str) -> Node:
    """The strings that the engine can tell apart as it does JSON texts."""
    return overlap(language, _run_without(f'"\\{quote}', least=1))


@lru_cache(maxsize=64)
def plain_keys(key_end: str, distinct: bool) -> Node:
    """The keys that a schema does not name: words, which can't be taken for any notation's punctuation."""
    first = _chars_without(string.punctuation.replace("_", "") + " " + key_end)
    rest = "".join(set(string.punctuation) - set("_-./@#$+")) + key_end + " " * distinct
    return sequence(first, _run_without(rest))


def _run_without(characters: str, least: int = 0) -> Node:
    return Repeat(_chars_without(characters), least, None)


def _chars_without(characters: str) -> Node:
    return Chars(charsets.negate(charsets.of(characters + _CONTROLS)))
