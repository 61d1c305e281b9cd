"""`Members` written out as rules, one for each way that an object can be partly written."""

from typing import NamedTuple

from constrained.errors import GrammarError
from constrained.grammar.nodes import (
    EMPTY,
    NOTHING,
    Extra,
    Members,
    Node,
    Rule,
    Slot,
    choice,
    optional,
    repeat,
    sequence,
)

_MAX_RULES = 5000


class _Progress(NamedTuple):
    written: int = 0
    """How many members, as far as it matters."""
    next_ordered: int = 0
    used: frozenset[Slot | Extra] = frozenset()
    satisfied: frozenset[int] = frozenset()


def written_out(members: Members) -> Node:
    """The same texts without the `Members` node, or a `GrammarError` if no grammar of fair size has them."""
    if members.most not in (0, 1) and any(extra.capacity not in (None, 0, 1) for extra in members.extras):
        raise GrammarError("KBNF can't say that no key or item comes twice")
    is_simple = members.ordered == len(members.slots) and not members.clauses and members.most is None
    if (
        is_simple
        and members.least <= sum(slot.required for slot in members.slots)
        and all(extra.capacity is None for extra in members.extras)
    ):
        return _in_order(members)
    return _by_progress(members)


def _in_order(members: Members) -> Node:
    """The usual object: its slots in their order, and then any extras."""
    extra = choice(map(_member, members.extras))
    later = repeat(sequence(members.separator, extra), 0, None)
    first = optional(sequence(extra, later))
    for slot in reversed(members.slots):
        member = _member(slot)
        first = choice([sequence(member, later), NOTHING if slot.required else first])
        later = sequence(repeat(sequence(members.separator, member), int(slot.required), 1), later)
    return first


def _member(member: Slot | Extra) -> Node:
    return sequence(member.key, choice(option.body for option in member.options))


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
    """Each member that may come next, and the progress after it, but for the option that it takes."""
    if progress.written == members.most:
        return []
    written = progress.written + 1
    progress = progress._replace(written=written if members.most else min(written, max(members.least, 1)))
    found: list[tuple[Slot | Extra, _Progress]] = []
    for slot in members.slots[progress.next_ordered : members.ordered]:
        progress = progress._replace(next_ordered=progress.next_ordered + 1)
        found.append((slot, progress))
        if slot.required:
            return found
        progress = progress._replace(satisfied=progress.satisfied.union(slot.absence_satisfies))
    unordered: list[Slot | Extra] = [*members.slots[members.ordered :], *members.extras]
    for member in unordered:
        capacity = 1 if isinstance(member, Slot) else member.capacity
        if capacity is None:
            found.append((member, progress))
        elif capacity and member not in progress.used:
            found.append((member, progress._replace(used=progress.used | {member})))
    return found
