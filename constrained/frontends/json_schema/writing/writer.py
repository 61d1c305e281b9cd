"""Gives each normal form one node: a choice between its JSON types, or a `Rule` where it recurs."""

from __future__ import annotations

from functools import cache

from constrained.frontends.json_schema.algebra.formulas import Formula
from constrained.frontends.json_schema.algebra.normal_form import Algebra
from constrained.frontends.json_schema.algebra.values import ALL_VALUES, VALUES_OF_TYPE, Values
from constrained.frontends.json_schema.work import WorkCounter
from constrained.frontends.json_schema.writing.arrays import array_node
from constrained.frontends.json_schema.writing.canonical import MOST_DISTINCT, Counted
from constrained.frontends.json_schema.writing.numerals import numerals
from constrained.frontends.json_schema.writing.objects import object_node
from constrained.frontends.json_schema.writing.spelling import PUNCTUATION, listed_strings, one_terminal
from constrained.grammar.nodes import NOTHING, JsonString, Node, Option, Rule, Sequence, Text, choice
from constrained.grammar.queries import count_texts
from constrained.limits import DEFAULT_LIMITS

_MOST_DEPTH = 24
"""Deeper values go on a worklist, so that a deep schema does not overflow Python's stack."""


class Writer:
    def __init__(self, algebra: Algebra, whitespace: str, is_ordered: bool, extra_keys: bool) -> None:
        self.algebra = algebra
        self.punctuation = PUNCTUATION[whitespace]
        self.is_ordered = is_ordered
        self.extra_keys = extra_keys
        self.canonical_values: dict[tuple[Values, int], Counted] = {}
        """What `Canonical` has written, by the values and the levels of nesting that they may have."""
        self.nonempty: tuple[Node, ...] = self.punctuation
        """Some nodes that are known to match a text."""
        self._nodes: dict[Values, Node | None] = {}  # None while it is being written
        self._options: dict[Node, tuple[Option, ...]] = {NOTHING: ()}
        self._waiting: list[tuple[Rule, Values]] = []
        self._depth = 0

    @classmethod
    def with_basics(cls, algebra: Algebra, whitespace: str, is_ordered: bool, extra_keys: bool) -> Writer:
        """A writer that already has the grammars of any value and of each JSON type: most members' values."""
        writer = cls(algebra, whitespace, is_ordered, extra_keys)
        plain = _plain_writer(whitespace, extra_keys)
        writer._nodes |= plain._nodes
        writer._options |= plain._options
        writer.nonempty = plain.nonempty
        return writer

    def write(self, formula: Formula) -> Node:
        node = self.node(formula)
        while self._waiting:
            rule, values = self._waiting.pop()
            rule.body = self._alternatives(values)
        return node

    def node(self, formula: Formula) -> Node:
        """The result may hold rules that get their bodies only before `write` returns."""
        values = self.algebra.values(formula)
        if values in self._nodes:
            node = self._nodes[values]
            if node is None:
                node = self._nodes[values] = Rule("value", NOTHING)
            return node
        if self._depth >= _MOST_DEPTH:
            node = self._nodes[values] = Rule("value", NOTHING)
            self._waiting.append((node, values))
            return node
        self._nodes[values] = None
        self._depth += 1
        body = self._alternatives(values)
        self._depth -= 1
        recursive = self._nodes[values]
        if isinstance(recursive, Rule):
            recursive.body = body
            return recursive
        self._nodes[values] = body
        return body

    def plain_options(self, value: Formula) -> tuple[Option, ...]:
        """A member's colon and value, as an option that satisfies no clause."""
        node = self.node(value)
        if node not in self._options:
            self._options[node] = (Option(Sequence((self.punctuation.colon, node))),)
        return self._options[node]

    def capacity(self, language: Node) -> int:
        """How many texts the language has, up to `MOST_DISTINCT`."""
        self.algebra.work.spend(10)
        return count_texts(language, MOST_DISTINCT, self.algebra.work.limits)

    def _alternatives(self, values: Values) -> Node:
        self.algebra.work.spend()
        found = [_literals(values.literals)] if values.literals else []
        if values.numbers:
            found.append(numerals(values.numbers))
        if values.strings.language is not NOTHING:
            found.append(JsonString(values.strings.language))
        if values.strings.texts:
            found.append(listed_strings(values.strings.texts))
        for array_shape in values.arrays:
            found.append(array_node(self, array_shape))
        for object_shape in values.objects:
            found.append(object_node(self, object_shape))
        return found[0] if len(found) == 1 else choice(found)


@cache
def _literals(literals: frozenset[str]) -> Node:
    return one_terminal(map(Text, sorted(literals)))


@cache
def _plain_writer(whitespace: str, extra_keys: bool) -> Writer:
    writer = Writer(Algebra(WorkCounter(DEFAULT_LIMITS)), whitespace, False, extra_keys)
    for values in (ALL_VALUES, *VALUES_OF_TYPE.values()):
        writer.nonempty += writer.write(values), writer.plain_options(values)[0].body
    return writer
