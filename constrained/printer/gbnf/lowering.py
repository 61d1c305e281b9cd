"""Lower a grammar to GBNF's constructs: `Rule`, `Sequence`, `Choice`, `Repeat`, `Text`, `Chars`, `Token`.

Intersection, negation and lookaround become a DFA, and an object's members a rule for each state of the
object. Where that takes too many rules, the node gives way to one that matches more, and the loss is
recorded. No text of the format is ever lost.
"""

from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple, TypeVar

from constrained.errors import GrammarError, LimitError
from constrained.grammar import charsets
from constrained.grammar.nodes import (
    ANY_CHAR,
    ANY_TEXT,
    EMPTY,
    NOTHING,
    Ahead,
    Behind,
    Capture,
    Chars,
    Choice,
    Complement,
    Extra,
    Intersection,
    JsonString,
    Lexed,
    Members,
    Multiple,
    Node,
    Ranges,
    Repeat,
    Rule,
    Sealed,
    Sequence,
    Shortest,
    Slot,
    Substrings,
    Terminal,
    Text,
    Token,
    choice,
    optional,
    repeat,
    sequence,
)
from constrained.grammar.walk import each, evaluate, has_assertions, reachable
from constrained.limits import Limits
from constrained.printer.gbnf.automata import StateRules
from constrained.printer.gbnf.exact_lexer import with_exact_lexer
from constrained.printer.gbnf.loose_lexer import with_loose_lexer
from constrained.printer.kbnf import stem_of
from constrained.printer.members import written_out
from constrained.printer.spelling import in_json_string

_QUOTE = Text('"')
_DIGIT = Chars(charsets.spanning("09"))
_Member = TypeVar("_Member", Slot, Extra)


class _Key(NamedTuple):
    node: Node
    in_string: bool = False
    """Whether the node is the value of a JSON string, whose characters may be escaped."""


_Visit = Generator[_Key, Node, Node]


def lowered(root: Node, limits: Limits) -> tuple[Node, tuple[str, ...]]:
    """The lowered grammar, and the constraints that it lacks."""
    lowering = _Lowering(limits)
    return evaluate(_Key(root), lowering.visit, lowering.known), tuple(lowering.lost)


class _Lowering:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.known: dict[_Key, Node] = {}
        self.lost: dict[str, None] = {}
        self.escaped = cache(_escaped)
        self.states = {False: StateRules(charsets.to_node, limits), True: StateRules(self.escaped, limits)}
        self.keys: list[str] = []
        """The keys of the JSON members around the node that is being visited."""
        self.rules: list[str] = []
        """The names of the user's rules around it."""

    def visit(self, key: _Key) -> _Visit:
        node, in_string = key
        if isinstance(node, Text) and in_string:
            return sequence(*(self.escaped(charsets.of(char)) for char in node.text))
        if isinstance(node, Text | Token):
            return EMPTY if isinstance(node, Text) and not node.text else node
        if isinstance(node, Chars):
            return self.escaped(node.ranges) if in_string else charsets.to_node(node.ranges)
        if isinstance(node, Sequence | Choice):
            parts: list[Node] = yield from each(_Key(part, in_string) for part in node.parts)
            return choice(parts) if isinstance(node, Choice) else sequence(*parts)
        if isinstance(node, Repeat):
            return repeat((yield _Key(node.body, in_string)), node.least, node.most)
        if isinstance(node, Capture | Sealed):
            return (yield _Key(node.body, in_string))
        if isinstance(node, Rule):
            rule = self.known[key] = Rule(node.name, NOTHING)
            with _inside(self.rules, node.name):
                rule.body = yield _Key(node.body, in_string)
            return rule
        if isinstance(node, Members):
            return (yield from self.visit_members(node))
        if isinstance(node, Lexed):
            return (yield _Key(self.unlexed(node)))
        if isinstance(node, Ahead | Behind):
            return EMPTY  # Only `visit_terminal` leads here, and it has recorded the loss.
        if isinstance(node, Terminal | JsonString):
            return (yield from self.visit_terminal(node, in_string))
        assert isinstance(node, Intersection | Complement | Shortest | Substrings | Multiple)
        return self.states[in_string].of(node) or (yield from self.loosened(node, in_string))

    def visit_terminal(self, node: Terminal | JsonString, in_string: bool) -> _Visit:
        asserts = has_assertions(node.body)
        # A number has a `Multiple` for each of its prefixes, and their automata are nearly the same.
        if asserts or any(isinstance(part, Multiple) for part in reachable(node)):
            if rule := self.states[in_string].of(node):
                return rule
            if asserts:
                self.lose("the anchors and lookaround of a pattern")
        if isinstance(node, JsonString):
            return Rule("string", sequence(_QUOTE, (yield _Key(node.body, True)), _QUOTE))
        body = yield _Key(node.body, in_string)
        name = stem_of(node)
        return body if name == "part" or isinstance(body, Text) else Rule(name, body)

    def loosened(self, node: Node, in_string: bool) -> _Visit:
        """A superset of a regular node whose DFA is too large."""
        looser: Node
        if isinstance(node, Intersection):
            lengths = [part for part in node.parts if _is_length(part)]
            others = [part for part in node.parts if part not in lengths]
            if lengths and others:
                self.lose("a limit on length together with a pattern")
            else:
                self.lose("that a text matches several patterns at once")
                others = list(node.parts[:-1] or [ANY_TEXT])
            looser = Intersection(tuple(others)) if len(others) > 1 else others[0]
        elif isinstance(node, Shortest):
            self.lose("that a text ends at its first stop")
            looser = node.body
        elif isinstance(node, Multiple):
            self.lose("that a number is a multiple of another")
            fraction = optional(sequence(Text("."), repeat(_DIGIT, 1, node.places)))
            looser = sequence(repeat(_DIGIT, node.least, node.most), fraction)
        else:
            is_quote = isinstance(node, Substrings)
            self.lose("that a text quotes a long source" if is_quote else "which texts are excluded")
            looser = ANY_TEXT
        return (yield _Key(looser, in_string))

    def unlexed(self, region: Lexed) -> Node:
        with suppress(GrammarError, LimitError):
            return with_exact_lexer(region, self.limits)
        self.lose("the longest match and the lookaround of a large grammar's lexemes")
        return with_loose_lexer(region)

    def visit_members(self, members: Members) -> _Visit:
        # The values come first, while their keys are at hand to name the place of a loss.
        listed: list[Slot | Extra] = [*members.slots, *members.extras]
        for member in listed:
            with _inside(self.keys, member.key.text.strip('"') if isinstance(member.key, Text) else "*"):
                yield from each(_Key(option.body) for option in member.options)
        return (yield _Key(self.expanded(members)))

    def expanded(self, members: Members) -> Node:
        """The members as rules. Constraints are given up in turn, until the rules are few enough."""
        for loss, looser in _relaxations(members):
            if loss:
                self.lose(loss)
            with suppress(GrammarError):
                return written_out(looser)
        self.lose("which keys an object must have, and that none comes twice, when they come in any order")
        extras = [Extra(slot.key, slot.options) for slot in looser.slots]
        return written_out(Members((), (*extras, *looser.extras), looser.separator, 0))

    def lose(self, constraint: str) -> None:
        if self.keys:
            constraint += f" (at {'.'.join(self.keys)})"
        elif self.rules:
            constraint += f" (in the rule {self.rules[-1]})"
        self.lost[constraint] = None


def _escaped(ranges: Ranges) -> Node:
    return Rule("char", in_json_string(ranges)) if ranges else NOTHING


def _relaxations(members: Members) -> Iterator[tuple[str | None, Members]]:
    """The members as they are, and then ever looser, each time with what has been given up."""
    yield None, members
    if any(extra.capacity is not None for extra in members.extras):
        extras = tuple(replace(extra, capacity=None) for extra in members.extras if extra.capacity != 0)
        members = replace(members, extras=extras)
        yield "that no item or key comes twice", members
    if members.least or members.most is not None:
        members = replace(members, least=0, most=None)
        yield "how many items or keys there are", members
    if members.clauses:
        slots = tuple(replace(_unconditional(slot), absence_satisfies=()) for slot in members.slots)
        members = replace(members, slots=slots, extras=tuple(map(_unconditional, members.extras)), clauses=0)
        yield "the conditions that tie an object's keys or a set's items to one another", members


def _unconditional(member: _Member) -> _Member:
    return replace(member, options=tuple(replace(option, satisfies=()) for option in member.options))


def _is_length(node: Node) -> bool:
    return isinstance(node, Repeat) and isinstance(node.body, Chars) and node.body.ranges == ANY_CHAR.ranges


@contextmanager
def _inside(path: list[str], name: str) -> Iterator[None]:
    path.append(name)
    yield
    path.pop()
