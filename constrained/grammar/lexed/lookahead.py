"""The FIRST and FOLLOW sets of a region's nodes. A set is an integer, with a bit for each kind of lexeme."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

from constrained.grammar.costs import least_costs, parser_children
from constrained.grammar.deadline import check_deadline
from constrained.grammar.lexed.table import LexerTable
from constrained.grammar.nodes import Choice, Embedded, Lexed, Lexeme, Node, Repeat, Sequence

_Key = TypeVar("_Key", bound=Hashable)


class Lookahead:
    def __init__(self, region: Lexed, table: LexerTable) -> None:
        self.end = 1 << table.symbols[region]
        self.embedded = 1 << len(table.symbols)
        """The bits for the end of the text, and for any embedded node."""
        costs = least_costs(Choice(tuple(table.nodes)), lambda leaf: int(isinstance(leaf, Lexeme | Embedded)))
        self.nullable = {node for node, cost in costs.items() if not cost}
        self.first = dict.fromkeys(table.nodes, 0)
        for node in table.nodes:
            if isinstance(node, Lexeme | Embedded):
                self.first[node] = 1 << table.symbols[node] if isinstance(node, Lexeme) else self.embedded
        propagate(self.first, {node: beginnings(node, self.nullable) for node in table.nodes})

        self.follow = dict.fromkeys(table.nodes, 0) | {region.body: self.end}
        ends: dict[Node, list[Node]] = defaultdict(list)
        for node in table.nodes:
            after, is_last = self.first[node] if isinstance(node, Repeat) and node.most != 1 else 0, True
            for part in reversed(parser_children(node)):
                self.follow[part] |= after
                ends[part] += [node] * is_last
                if isinstance(node, Sequence):
                    after = self.first[part] | (after if part in self.nullable else 0)
                    is_last &= part in self.nullable
        propagate(self.follow, ends)


def beginnings(node: Node, nullable: set[Node]) -> list[Node]:
    """The children that a node's text may begin with."""
    parts = parser_children(node)
    if isinstance(node, Sequence):
        parts = parts[: next((at + 1 for at, part in enumerate(parts) if part not in nullable), None)]
    return list(parts)


def propagate(sets: dict[_Key, int], sources: Mapping[_Key, Iterable[_Key]]) -> None:
    """Grows each set until it includes the sets of its sources."""
    users = defaultdict(list)
    for key, others in sources.items():
        for other in others:
            users[other].append(key)
    pending = list(users)
    waiting = set(pending)
    for source in pending:
        check_deadline()
        waiting.remove(source)
        more = sets[source]
        for user in users[source]:
            if more | sets[user] != sets[user]:
                sets[user] |= more
                if user in users and user not in waiting:
                    waiting.add(user)
                    pending.append(user)
