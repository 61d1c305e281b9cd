"""Estimates of what a regular expression costs in the token trie.

A loop over letters is *dense*: it matches a large part of any vocabulary, so each distinct state
in it costs a long walk of the trie. One over nearly all characters, at the end of a terminal, also
lets that terminal end almost anywhere. Estimates steer speed only, never the language.
"""

from collections.abc import Sequence as Many
from typing import NamedTuple

from constrained.grammar import charsets
from constrained.grammar.nodes import (
    ANY_CHAR,
    Chars,
    Choice,
    Complement,
    Intersection,
    Node,
    Ranges,
    Repeat,
    Sequence,
    Terminal,
    Text,
)

_LETTERS = charsets.spanning("az")
_MANY_LETTERS = 13
_NEARLY_ALL = 0x10000
_SHORT_LOOP = 3
_MAX_NODES_VISITED = 48


class Density(NamedTuple):
    """What `simplify` needs to know about one regex."""

    letters: int = 0
    """How many of the letters a to z the regex allows at one position."""
    wildcard: Ranges = ()
    """Its class of nearly all characters, if it has one."""
    loops: bool = False
    dense_loops: int = 0
    ends_dense: bool = False
    """Whether it may end inside a dense loop."""
    ends_anywhere: Ranges = ()
    """The wildcard of a loop that it may end in."""


_PLAIN = Density()
_LETTER = Density(letters=1)
_UNKNOWN = Density(_MANY_LETTERS, loops=True, dense_loops=1)
_OPEN = Density(_MANY_LETTERS, ANY_CHAR.ranges, True, 1, True, ANY_CHAR.ranges)


def of_sequence(parts: Many[Density]) -> Density:
    if not parts:
        return _PLAIN
    letters, last = max(part.letters for part in parts), parts[-1]
    return of_choice(parts)._replace(
        letters=letters, ends_dense=last.ends_dense, ends_anywhere=last.ends_anywhere
    )


def of_choice(parts: Many[Density]) -> Density:
    if not parts:
        return _PLAIN
    letters, wildcards, loops, dense_loops, ends_dense, endings = zip(*parts, strict=True)
    return Density(sum(letters), max(wildcards), any(loops), sum(dense_loops), any(ends_dense), max(endings))


def of_repeat(body: Density, most: int | None) -> Density:
    if most is not None and most <= _SHORT_LOOP:
        return body
    if body.letters < _MANY_LETTERS:
        return body._replace(loops=True)
    if body.dense_loops and not body.ends_dense:
        return body
    return Density(body.letters, body.wildcard, True, max(body.dense_loops, 1), True, body.wildcard)


def of_regex(regular: Node) -> Density:
    """The estimate for a finished regular node, from a few of the nodes at its end."""
    nodes_left = _MAX_NODES_VISITED

    def estimate(node: Node) -> Density:
        nonlocal nodes_left
        nodes_left -= 1
        if isinstance(node, Text):
            return _LETTER if len(node.text) == 1 and "a" <= node.text <= "z" else _PLAIN
        if isinstance(node, Chars):
            letters = charsets.size(charsets.intersect(node.ranges, _LETTERS))
            wide = letters >= _MANY_LETTERS and charsets.size(node.ranges) > _NEARLY_ALL
            return Density(letters, node.ranges if wide else ())
        if nodes_left < 0:
            return _UNKNOWN
        if isinstance(node, Terminal):
            return estimate(node.body)
        if isinstance(node, Repeat):
            return of_repeat(estimate(node.body), node.most)
        if isinstance(node, Sequence):
            return of_sequence([estimate(part) for part in node.parts[: -_MAX_NODES_VISITED - 1 : -1]][::-1])
        if isinstance(node, Choice):
            return of_choice([estimate(part) for part in node.parts[:_MAX_NODES_VISITED]])
        return _OPEN if isinstance(node, Complement | Intersection) else _UNKNOWN

    return estimate(regular)
