"""Expand a `Members` node into ordinary rules, one for each state of a partly written object."""

from dataclasses import replace
from typing import NamedTuple

from constrained.errors import GrammarError
from constrained.grammar import queries
from constrained.grammar.nodes import (
    EMPTY,
    NOTHING,
    Extra,
    JsonString,
    Members,
    Node,
    Rule,
    Slot,
    Text,
    choice,
    repeat,
    sequence,
)

_MAX_RULES = 5000
_MAX_KEYS = 12


class _Progress(NamedTuple):
    written: int = 0
    """The number of members so far. With no upper bound, counting stops at the lower bound, or at 1."""
    next_ordered: int = 0
    used: frozenset[Slot | Extra] = frozenset()
    satisfied: frozenset[int] = frozenset()


def written_out(members: Members) -> Node:
    """The same texts without the `Members` node, or a `GrammarError` if that takes too many rules."""
    if members.most not in (0, 1):
        members = replace(members, extras=tuple(each for extra in members.extras for each in _by_key(extra)))
    is_simple = members.ordered == len(members.slots) and not members.clauses and members.most is None
    if (
        is_simple
        and members.least <= sum(slot.required for slot in members.slots)
        and all(extra.capacity is None for extra in members.extras)
    ):
        return _in_order(members)
    return _by_progress(members)


def _by_key(extra: Extra) -> list[Extra]:
    """Extras that need no memory of their keys: where those must differ, each key gets its own."""
    if extra.capacity is None or extra.capacity <= 1:
        return [extra]
    is_string = isinstance(extra.key, JsonString)
    values = extra.key.body if isinstance(extra.key, JsonString) else extra.key
    count = queries.count_texts(values, _MAX_KEYS + 1)
    states = queries.automaton(values, _MAX_RULES) if extra.capacity == count <= _MAX_KEYS else None
    if not states:
        raise GrammarError(
            "KBNF can't say that no key or item comes twice, unless there are few to choose from"
        )
    paths = [(0, "")]
    for state, text in paths:
        paths += [
            (to, text + chr(code)) for first, last, to in states[state][1] for code in range(first, last + 1)
        ]
    keys = [Text(text) for state, text in paths if states[state][0]]
    return [Extra(JsonString(key) if is_string else key, extra.options, 1) for key in keys]


def _in_order(members: Members) -> Node:
    """The usual object: its slots in their order, with extras anywhere after the last required one."""
    extra = choice(map(_member, members.extras))
    extras = repeat(sequence(members.separator, extra), 0, None)
    first: Node = EMPTY  # The slots from here on, where no member has come yet.
    later: Node = EMPTY  # The same slots after some member, so each has a separator before it.
    for slot in reversed(members.slots):
        member = sequence(_member(slot), extras)
        first = choice([sequence(member, later), NOTHING if slot.required else first])
        later = sequence(repeat(sequence(members.separator, member), int(slot.required), 1), later)
        extra, extras = (NOTHING, EMPTY) if slot.required else (extra, extras)
    return choice([first, sequence(extra, extras, later)])


def _member(member: Slot | Extra) -> Node:
    name = member.key.text.strip('"')[:40] if isinstance(member.key, Text) else "member"
    return Rule(name, sequence(member.key, choice(option.body for option in member.options)))


def _by_progress(members: Members) -> Node:
    pending = [_Progress()]
    rules = {pending[0]: Rule("members", NOTHING)}
    for progress in pending:
        ways: list[Node] = [EMPTY] if _can_end(members, progress) else []
        separator = members.separator if progress.written else EMPTY
        for member, passed in _next_members(members, progress):
            for option in member.options:
                after = passed._replace(satisfied=passed.satisfied.union(option.satisfies))
                if after not in rules:
                    rules[after] = Rule("members", NOTHING)
                    pending.append(after)
                ways.append(sequence(separator, member.key, option.body, rules[after]))
        rules[progress].body = choice(ways)
        if len(rules) > _MAX_RULES:
            raise GrammarError(
                f"KBNF would need over {_MAX_RULES} rules to track an object's keys in any order or number"
            )
    return rules[pending[0]]


def _can_end(members: Members, progress: _Progress) -> bool:
    absent = [slot for slot in members.slots[progress.next_ordered :] if slot not in progress.used]
    satisfied = progress.satisfied.union(*(slot.absence_satisfies for slot in absent))
    return (
        progress.written >= members.least
        and len(satisfied) == members.clauses
        and not any(slot.required for slot in absent)
    )


def _next_members(members: Members, progress: _Progress) -> list[tuple[Slot | Extra, _Progress]]:
    """Each member that may come next, and the progress after it, without its option's clauses."""
    if progress.written == members.most:
        return []
    written = progress.written + 1
    progress = progress._replace(written=written if members.most else min(written, max(members.least, 1)))
    found: list[tuple[Slot | Extra, _Progress]] = []
    anywhere: list[Slot | Extra] = [*members.slots[members.ordered :]]
    passed = progress
    for slot in members.slots[progress.next_ordered : members.ordered]:
        passed = passed._replace(next_ordered=passed.next_ordered + 1)
        found.append((slot, passed))
        if slot.required:
            break
        passed = passed._replace(satisfied=passed.satisfied.union(slot.absence_satisfies))
    else:
        anywhere += members.extras
    for member in anywhere:
        capacity = 1 if isinstance(member, Slot) else member.capacity
        if capacity is None:
            found.append((member, progress))
        elif capacity and member not in progress.used:
            found.append((member, progress._replace(used=progress.used | {member})))
    return found
