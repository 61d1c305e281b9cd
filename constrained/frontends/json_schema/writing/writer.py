"""Gives each normal form one node: a choice between its JSON types, or a `Rule` where it recurs."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from constrained.frontends.json_schema.algebra.arrays import ArrayShape
from constrained.frontends.json_schema.algebra.formulas import Formula
from constrained.frontends.json_schema.algebra.normal_form import Algebra
from constrained.frontends.json_schema.algebra.objects import ObjectShape
from constrained.frontends.json_schema.algebra.strings import Strings, overlap
from constrained.frontends.json_schema.algebra.values import ALL_VALUES, VALUES_OF_TYPE, Values
from constrained.frontends.json_schema.work import WorkCounter
from constrained.frontends.json_schema.writing.arrays import array_node
from constrained.frontends.json_schema.writing.canonical import MOST_DISTINCT, Counted
from constrained.frontends.json_schema.writing.numerals import numerals
from constrained.frontends.json_schema.writing.objects import object_node
from constrained.frontends.json_schema.writing.spelling import (
    MOST_WHITESPACE,
    PUNCTUATION,
    Punctuation,
    each_listed,
    flexible_punctuation,
    listed_strings,
    one_terminal,
)
from constrained.frontends.json_schema.writing.unique_items import distinct_json
from constrained.frontends.markup import text_without
from constrained.grammar.nodes import (
    NOTHING,
    Extra,
    JsonString,
    Members,
    Node,
    Option,
    Rule,
    Sequence,
    Text,
    choice,
)
from constrained.grammar.queries import count_texts
from constrained.limits import DEFAULT_LIMITS

_MOST_DEPTH = 24
"""Deeper values go on a worklist, so that a deep schema does not overflow Python's stack."""


class Style(NamedTuple):
    whitespace: str
    key_order: str
    """As for `json`, or "required": the required keys keep their order, and the others come anywhere."""
    extra_keys: bool
    excluded: tuple[str, ...] = ()
    """What no string may hold."""
    most_whitespace: int = MOST_WHITESPACE
    """The longest run of flexible whitespace."""
    is_strict: bool = False
    """Whether an object that lists properties has no extra keys, as in XGrammar."""

    def allows_extra_keys(self, shape: ObjectShape) -> bool:
        return self.extra_keys and not (self.is_strict and shape.order)

    @property
    def punctuation(self) -> Punctuation:
        if self.whitespace == "flexible":
            return flexible_punctuation(self.most_whitespace)
        return PUNCTUATION[self.whitespace]


class Writer:
    """Writes JSON. A subclass for another notation overrides the methods that spell keys and containers."""

    def __init__(self, algebra: Algebra, style: Style) -> None:
        self.algebra = algebra
        self.style = style
        self.punctuation = style.punctuation
        self._clean = text_without(style.excluded)
        self.canonical_values: dict[tuple[Values, int], Counted] = {}
        """What `Canonical` has written, by the values and the levels of nesting that they may have."""
        self.nonempty: tuple[Node, ...] = self.punctuation
        """Some nodes that are known to match a text."""
        self._nodes: dict[Values, Node | None] = {}  # None while it is being written
        self._options: dict[Node, tuple[Option, ...]] = {NOTHING: ()}
        self._waiting: list[tuple[Rule, Values]] = []
        self._depth = 0

    @classmethod
    def with_basics(cls, algebra: Algebra, style: Style) -> Writer:
        """A writer that already has the grammars of any value and of each JSON type: most members' values."""
        writer = cls(algebra, style)
        plain = _plain_writer(style)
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

    def item(self, value: Formula) -> Node:
        return self.node(value)

    def array(self, shape: ArrayShape) -> Node:
        return array_node(self, shape)

    def distinct(self, shape: ArrayShape) -> Node:
        """The items of an array with `uniqueItems`, in which all positions are alike."""
        return distinct_json(self, shape)

    def keys(self, names: Collection[str]) -> Iterable[Node]:
        return each_listed(names)

    def extra(self, keys: Node, options: tuple[Option, ...], *, distinct: bool) -> tuple[Extra, ...]:
        """The members whose keys are in a language, if they can be written."""
        keys = overlap(keys, self._clean)
        return (Extra(JsonString(keys), options, self.capacity(keys) if distinct else None),)

    def in_braces(self, members: Members) -> Node:
        return Sequence((self.punctuation.open_object, members, self.punctuation.close_object))

    def writable(self, strings: Strings) -> Strings:
        if not (excluded := self.style.excluded):
            return strings
        texts = {text: None for text in strings.texts if not any(each in text for each in excluded)}
        return Strings(texts, overlap(strings.language, self._clean))

    def plain_options(self, value: Formula, name: str = "") -> tuple[Option, ...]:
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
        strings = self.writable(values.strings)
        if strings.language is not NOTHING:
            found.append(JsonString(strings.language))
        if strings.texts:
            found.append(listed_strings(strings.texts))
        for array_shape in values.arrays:
            found.append(self.array(array_shape))
        for object_shape in values.objects:
            found.append(object_node(self, object_shape))
        return found[0] if len(found) == 1 else choice(found)


@cache
def _literals(literals: frozenset[str]) -> Node:
    return one_terminal(map(Text, sorted(literals)))


@lru_cache(maxsize=64)
def _plain_writer(style: Style) -> Writer:
    writer = Writer(Algebra(WorkCounter(DEFAULT_LIMITS)), style)
    for values in (ALL_VALUES, *VALUES_OF_TYPE.values()):
        writer.nonempty += writer.write(values), writer.plain_options(values)[0].body
    return writer
