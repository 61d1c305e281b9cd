"""Small DFAs over characters: their minimal form, and their texts as a regex."""

from collections import defaultdict
from collections.abc import Container
from functools import cache

from constrained.grammar import charsets
from constrained.grammar.deadline import check_deadline
from constrained.grammar.nodes import EMPTY, NOTHING, Node, Ranges, choice, repeat, sequence
from constrained.grammar.queries import Automaton

Minimal = tuple[tuple[bool, tuple[tuple[int, Ranges], ...]], ...]
"""For each state: whether it accepts, and its next states, each with the characters that lead there."""
_SOURCE, _SINK = -1, -2


def minimal(automaton: Automaton) -> Minimal:
    """By Moore's algorithm. States are numbered as they come, so equal languages give equal results."""
    rows = []
    for accepts, edges in automaton:
        by_target = defaultdict(list)
        for first, last, target in edges:
            by_target[target].append((first, last))
        rows.append((accepts, [(target, tuple(ranges)) for target, ranges in by_target.items()]))
    classes, count, union = [0] * len(rows), 0, cache(charsets.union)
    while True:
        signatures = []
        for accepts, moves in rows:
            merged: dict[int, Ranges] = {}
            for target, ranges in moves:
                merged[classes[target]] = union(merged.get(classes[target], ()), ranges)
            signatures.append((accepts, tuple(merged.items())))
        numbers = {signature: at for at, signature in enumerate(dict.fromkeys(signatures))}
        if len(numbers) == count:
            return tuple(numbers)
        classes, count = [numbers[signature] for signature in signatures], len(numbers)


def texts_between(states: Minimal, start: int, ends: Container[int]) -> Node:
    """By state elimination. The state with the fewest paths through it goes first."""
    edges: dict[int, dict[int, Node]] = {_SOURCE: {start: EMPTY}}
    for at, (_, moves) in enumerate(states):
        edges[at] = {target: charsets.to_node(ranges) for target, ranges in moves}
        edges[at] |= {_SINK: EMPTY} if at in ends else {}
    while len(edges) > 1:
        check_deadline()
        gone = min(
            (at for at in edges if at != _SOURCE),
            key=lambda at: len(edges[at]) * sum(at in targets for targets in edges.values()),
        )
        onward = edges.pop(gone)
        loop = repeat(onward.pop(gone, NOTHING), 0, None)
        for targets in edges.values():
            if into := targets.pop(gone, None):
                for target, out in onward.items():
                    targets[target] = choice([targets.get(target, NOTHING), sequence(into, loop, out)])
    return edges[_SOURCE].get(_SINK, NOTHING)
