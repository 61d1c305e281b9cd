"""Sets of characters, kept as sorted ranges of code points."""

from bisect import bisect_left
from collections.abc import Iterable

from constrained.grammar.nodes import ANY_CHAR, NOTHING, Chars, Node, Ranges, Text

LAST_CODE_POINT = 0x10FFFF
SURROGATES = range(0xD800, 0xE000)


def normalize(pairs: Iterable[tuple[int, int]]) -> Ranges:
    """The union of any inclusive ranges, less the surrogates."""
    merged: list[tuple[int, int]] = []
    for first, last in sorted(pairs):
        if not merged or first > merged[-1][1] + 1:
            merged.append((first, last))
        elif last > merged[-1][1]:
            merged[-1] = (merged[-1][0], last)
    if merged and merged[-1][1] >= SURROGATES.start:
        return intersect(tuple(merged), ANY_CHAR.ranges)
    return tuple(merged)


def of(characters: Iterable[str]) -> Ranges:
    return normalize((code, code) for code in map(ord, characters))


def spanning(*ends: str) -> Ranges:
    """The ranges between pairs of characters: `spanning("az", "09")`."""
    return normalize((ord(pair[0]), ord(pair[-1])) for pair in ends)


def intersect(left: Ranges, right: Ranges) -> Ranges:
    common = []
    i = j = 0
    while i < len(left) and j < len(right):
        first, last = max(left[i][0], right[j][0]), min(left[i][1], right[j][1])
        if first <= last:
            common.append((first, last))
        if left[i][1] == last:
            i += 1
        else:
            j += 1
    return tuple(common)


def overlap(left: Ranges, right: Ranges) -> bool:
    """Whether they have a character in common. It is quick even if one of them is as large as `\\w`."""
    if len(left) > len(right):
        left, right = right, left
    return any((at := bisect_left(right, (last + 1,))) and right[at - 1][1] >= first for first, last in left)


def union(left: Ranges, right: Ranges) -> Ranges:
    return left if not right or left == right else normalize(left + right) if left else right


def negate(ranges: Ranges) -> Ranges:
    gaps = []
    first = 0
    for low, high in ranges:
        if first < low:
            gaps.append((first, low - 1))
        first = high + 1
    if first <= LAST_CODE_POINT:
        gaps.append((first, LAST_CODE_POINT))
    return intersect(tuple(gaps), ANY_CHAR.ranges)


def subtract(left: Ranges, right: Ranges) -> Ranges:
    return intersect(left, negate(right))


def size(ranges: Ranges) -> int:
    return sum(last - first + 1 for first, last in ranges)


def to_node(ranges: Ranges) -> Node:
    """The simplest node that matches any one of these characters."""
    if len(ranges) == 1 and ranges[0][0] == ranges[0][1]:
        return Text(chr(ranges[0][0]))
    if ranges == ANY_CHAR.ranges:
        return ANY_CHAR
    return Chars(ranges) if ranges else NOTHING


def from_node(node: Node) -> Ranges | None:
    """The characters of a `Chars` or a one-character `Text`; None for any other node."""
    if isinstance(node, Chars):
        return node.ranges
    if isinstance(node, Text) and len(node.text) == 1:
        return ((ord(node.text), ord(node.text)),)
    return None
