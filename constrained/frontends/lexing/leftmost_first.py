r"""The first match of a regex without assertions, by way of a DFA, as RE2 finds it.

A DFA state is a list of threads, in the order in which a backtracking matcher would try them. A thread that
matches cuts off those after it, so the first match is the DFA's longest. That takes one last lookahead.
Written with a lookahead for each choice, `"(\\.|[^"])*"` would start another at each backslash, and the
engine's states would be sets of sets of those.
"""

from collections.abc import Container, Iterable
from itertools import pairwise
from typing import NamedTuple

from constrained.frontends.regex.assertions import lookahead
from constrained.grammar import charsets
from constrained.grammar.automata import minimal, texts_between
from constrained.grammar.deadline import check_deadline
from constrained.grammar.nodes import Chars, Choice, Node, Ranges, Repeat, Sequence, Text, choice, sequence
from constrained.grammar.queries import Automaton
from constrained.grammar.walk import may_be_empty, reachable

_MOST_STATES = 500
_MOST_MINIMAL_STATES = 40


class _Begun(NamedTuple):
    loop: Repeat
    rounds: int


_Thread = tuple[Node | str | _Begun, ...]
"""All that it has left to match."""
_Waiting = tuple[Ranges, _Thread]
"""The characters that a thread needs next, and what it has left after one."""
_State = tuple[tuple[_Waiting, ...], bool]
"""Its threads, and whether one after those has matched."""


def is_plain(regex: Node) -> bool:
    """Whether a DFA can find its first match. `re` has rules of its own for a loop's empty rounds."""
    return all(
        isinstance(node, Text | Chars | Sequence | Choice)
        or (isinstance(node, Repeat) and (node.most == 1 or not may_be_empty(node.body)))
        for node in reachable(regex)
    )


def leftmost_first(regex: Node, lazy: Container[Node]) -> Node | None:
    """For a plain regex. None if the DFA would be large."""
    automaton = _automaton(regex, lazy)
    if automaton is None or len(states := minimal(automaton)) > _MOST_MINIMAL_STATES:
        return None
    ends = [at for at, (accepts, _) in enumerate(states) if accepts]
    to_next_end = tuple((accepts, () if accepts else moves) for accepts, moves in states)
    matches = []
    for end in ends:
        longer = choice(
            sequence(charsets.to_node(ranges), texts_between(to_next_end, target, ends))
            for target, ranges in states[end][1]
        )
        conditions = [lookahead(longer, negated=True)] if states[end][1] else []
        matches.append(sequence(texts_between(states, 0, [end]), *conditions))
    return choice(matches)


def _automaton(regex: Node, lazy: Container[Node]) -> Automaton | None:
    states = [_closure([(regex,)], lazy)]
    numbers, rows = {states[0]: 0}, []
    for waiting, has_matched in states:
        if len(states) > _MOST_STATES:
            return None
        cuts = sorted({cut for ranges, _ in waiting for first, last in ranges for cut in (first, last + 1)})
        targets: dict[tuple[_Thread, ...], int] = {}
        edges = []
        for first, after in pairwise(cuts):
            moved = tuple(rest for ranges, rest in waiting if charsets.overlap(ranges, ((first, first),)))
            if moved and moved not in targets:
                targets[moved] = numbers.setdefault(target := _closure(moved, lazy), len(states))
                states += [target] * (targets[moved] == len(states))
            edges += [(first, after - 1, targets[moved])] if moved else []
        rows.append((has_matched, edges))
    return rows


def _closure(threads: Iterable[_Thread], lazy: Container[Node]) -> _State:
    """Runs the threads in order, each until it needs a character."""
    pending, seen, waiting = list(threads)[::-1], set[_Thread](), list[_Waiting]()
    while pending and (thread := pending.pop()):
        check_deadline()
        if thread in seen:
            continue
        seen.add(thread)
        head, rest = thread[0], thread[1:]
        if isinstance(head, str | Chars):
            waiting.append((charsets.of(head) if isinstance(head, str) else head.ranges, rest))
        elif isinstance(head, Text | Sequence):
            pending.append((*(head.text if isinstance(head, Text) else head.parts), *rest))
        elif isinstance(head, Choice):
            pending += [(part, *rest) for part in reversed(head.parts)]
        elif isinstance(head, Repeat):
            pending.append((_Begun(head, 0), *rest))
        elif isinstance(head, _Begun):
            loop, rounds = head
            again = _Begun(loop, rounds + 1 if loop.most else min(rounds + 1, loop.least))
            more: list[_Thread] = [(loop.body, again, *rest)] * (rounds != loop.most)
            done = [rest] * (rounds >= loop.least)
            pending += more + done if loop in lazy else done + more
    return tuple(waiting), not thread
