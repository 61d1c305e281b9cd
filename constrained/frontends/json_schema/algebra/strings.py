"""Sets of strings: some listed texts, and a regular language. Both hold decoded values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from constrained.grammar.nodes import ANY_TEXT, NOTHING, Complement, Intersection, Node, Text, choice


@dataclass(slots=True, eq=False)
class Strings:
    texts: Mapping[str, None]
    language: Node

    def as_language(self) -> Node:
        return choice([self.language, *map(Text, self.texts)])


ALL_STRINGS = Strings({}, ANY_TEXT)
NO_STRINGS = Strings({}, NOTHING)


def strings(texts: Iterable[str] = (), language: Node = NOTHING) -> Strings:
    """Returns `NO_STRINGS` or `ALL_STRINGS` where it can, since callers compare with them by identity."""
    if language is ANY_TEXT:
        return ALL_STRINGS
    listed = dict.fromkeys(texts)
    return Strings(listed, language) if listed or language is not NOTHING else NO_STRINGS


def intersect(one: Strings, other: Strings, matches: Callable[[Node, str], bool]) -> Strings:
    texts = [text for text in one.texts if text in other.texts or matches(other.language, text)]
    if one.language is not NOTHING:
        texts += [text for text in other.texts if matches(one.language, text)]
    return strings(texts, overlap(one.language, other.language))


def unite(sets: list[Strings]) -> Strings:
    if ALL_STRINGS in sets:
        return ALL_STRINGS
    texts: dict[str, None] = {}
    for each in sets:
        texts |= each.texts
    return strings(texts, choice(dict.fromkeys(each.language for each in sets)))


def complement(inside: Strings) -> Strings:
    if inside is ALL_STRINGS or inside is NO_STRINGS:
        return NO_STRINGS if inside is ALL_STRINGS else ALL_STRINGS
    return Strings({}, Complement(inside.as_language()))


def overlap(one: Node, other: Node) -> Node:
    """The intersection of two regular languages."""
    if one is NOTHING or other is ANY_TEXT or one is other:
        return one
    if other is NOTHING or one is ANY_TEXT:
        return other
    return Intersection((*(one.parts if isinstance(one, Intersection) else [one]), other))
