"""A grammar's terminals, each as one regex, and which of them can take a text from which."""

from dataclasses import dataclass, field
from math import inf

from constrained.frontends.lexing.first_match import FirstMatch, Start, Starts
from constrained.frontends.lexing.spec import LexerSpec
from constrained.frontends.regex import either_case
from constrained.frontends.regex.assertions import lookahead, not_after, not_before
from constrained.frontends.regex.classes import POSIX
from constrained.grammar import charsets
from constrained.grammar.costs import parser_children
from constrained.grammar.deadline import check_deadline
from constrained.grammar.nodes import (
    NOTHING,
    Ahead,
    Behind,
    Capture,
    Chars,
    Choice,
    Complement,
    Intersection,
    Lexed,
    Members,
    Node,
    Repeat,
    Rule,
    Sealed,
    Sequence,
    Shortest,
    Terminal,
    Text,
    Token,
    choice,
    sequence,
)
from constrained.grammar.queries import Recognizer
from constrained.grammar.walk import reachable
from constrained.limits import Limits

_NOT_IN_A_WORD = choice([not_after(POSIX["word"]), not_before(POSIX["word"])])


@dataclass(slots=True, eq=False)
class TerminalKind:
    """All the uses of one string, regex or named terminal."""

    source: Node
    regex: Node
    pattern: Node
    """The regex, held to its first match where Lark does that."""
    start: Start
    priority: int = 0
    literal: str | None = None
    is_longest: bool = False
    """Whether it competes with its own longer matches."""
    is_foreign: bool = False
    wins_ties: bool = False
    """Whether it takes a text from another regex that matches just as much."""
    rivals: list["TerminalKind"] = field(default_factory=list)
    """Those that can take a text from it, where both are expected."""
    constant_rivals: list["TerminalKind"] = field(default_factory=list)
    """Those that do so everywhere."""


Kinds = tuple[TerminalKind, ...]
Contested = tuple[Node, Node, Node]
"""A lexeme's pattern, its rivals, and the texts that are excluded."""


class NotRegular(Exception):
    def __init__(self, rule: Rule) -> None:
        self.rule = rule


class Terminals:
    def __init__(self, spec: LexerSpec, limits: Limits) -> None:
        self._spec = spec
        self._limits = limits
        self._starts = Starts()
        self._first_match = FirstMatch(spec.lazy, self._starts)
        self._regexes: dict[Node, Node | None] = {}
        self._widths: dict[Node, tuple[float, float]] = {}
        self._recognizers: dict[TerminalKind, Recognizer] = {}
        self._keywords: dict[tuple[TerminalKind, TerminalKind], bool] = {}
        self._contested: dict[tuple[TerminalKind, ...], Contested] = {}
        self._kinds: dict[object, TerminalKind] = {}
        self._by_node: dict[Node, TerminalKind] = {}
        # A string is the terminal that is defined as that string, if there is one.
        self._priorities = {self._key(rule): level for rule, level in spec.terminals.items() if level}

    def kind(self, node: Node) -> TerminalKind:
        """For a leaf, or for a rule that is one lexeme."""
        if (spelling := self._spec.spellings.get(node)) and spelling.key in self._kinds:
            return self._kinds[spelling.key]
        if node not in self._by_node:
            if (key := self._key(node)) not in self._kinds:
                self._kinds[key] = self._new_kind(node, self._priorities.get(key, 0))
            self._by_node[node] = self._kinds[key]
        return self._by_node[node]

    def all(self) -> list[TerminalKind]:
        return list(self._kinds.values())

    def _leaf(self, node: Node) -> Node:
        """The one string or regex that a rule is, if it is just that."""
        passed = set()
        while isinstance(node, (Rule, Capture)) and node not in self._spec.foreign and node not in passed:
            passed.add(node)
            node = node.body
        return node

    def _key(self, node: Node) -> object:
        spelling = self._spec.spellings.get(self._leaf(node))
        return spelling.key if spelling else node

    def _new_kind(self, node: Node, priority: int) -> TerminalKind:
        regex, leaf = self.regex(node), self._leaf(node)
        spelling = self._spec.spellings.get(leaf)
        kind = TerminalKind(node, regex, regex, self._starts[regex], priority, spelling and spelling.literal)
        kind.is_foreign = leaf in self._spec.foreign
        if kind.literal is None and not kind.is_foreign:
            has_operators = any(isinstance(each, Intersection | Complement) for each in reachable(regex))
            kind.is_longest = has_operators or not self._spec.follows_lark
            kind.pattern = regex if kind.is_longest else self._first_match.of(regex)
        elif leaf in self._spec.filled and self._spec.ignored and not self._spec.names:
            kind.regex = kind.pattern = sequence(_NOT_IN_A_WORD, Terminal(regex), _NOT_IN_A_WORD)
        return kind

    def regex(self, node: Node) -> Node:
        """The node without rules. Raises `NotRegular` with a rule that stands in the way."""
        if spelling := self._spec.spellings.get(node):
            return spelling.regex
        if node in self._regexes:
            if (known := self._regexes[node]) is None:
                assert isinstance(node, Rule)
                raise NotRegular(node)
            return known
        check_deadline()
        regex = node
        if isinstance(node, Rule):
            self._regexes[node] = None
            if node in self._spec.foreign and any(map(_needs_parser, reachable(node, parser_children))):
                raise NotRegular(node)
            regex = self.regex(node.body)
        elif isinstance(node, Capture | Sealed):
            regex = self.regex(node.body)
        elif isinstance(node, Shortest):
            regex = Shortest(Terminal(self.regex(node.body)))
        elif isinstance(node, Complement):
            regex = Complement(Terminal(self.regex(node.body)))
        elif isinstance(node, Intersection):
            regex = Intersection(tuple([Terminal(self.regex(part)) for part in node.parts]))
        elif isinstance(node, Repeat):
            regex = Repeat(self.regex(node.body), node.least, node.most)
        elif isinstance(node, Sequence):
            regex = sequence(*map(self.regex, node.parts))
        elif isinstance(node, Choice):
            # As in Lark, the wider alternatives of a terminal are tried first.
            regex = choice(sorted(map(self.regex, node.parts), key=self.width, reverse=True))
        self._regexes[node] = regex
        return regex

    def width(self, regex: Node) -> tuple[float, float]:
        """The most and the fewest characters that it may match."""
        if isinstance(regex, Text | Chars):
            return (len(regex.text),) * 2 if isinstance(regex, Text) else (1, 1)
        if regex not in self._widths:
            most, least = (0, 0) if isinstance(regex, Ahead | Behind) else (inf, 0.0)
            if isinstance(regex, Sequence | Choice) and regex.parts:
                mosts, leasts = zip(*map(self.width, regex.parts), strict=True)
                is_choice = isinstance(regex, Choice)
                most, least = (max(mosts), min(leasts)) if is_choice else (sum(mosts), sum(leasts))
            elif isinstance(regex, Repeat):
                most, least = self.width(regex.body)
                most, least = most and most * (regex.most or inf), least * regex.least
            elif isinstance(regex, Terminal):
                most, least = self.width(regex.body)
            self._widths[regex] = most, least
        return self._widths[regex]

    def find_rivals(self, names: list[TerminalKind]) -> None:
        """Call once all kinds are known. The `names` are rivals of their keywords everywhere."""
        groups: dict[int, list[TerminalKind]] = {}
        for kind in self._kinds.values():
            groups.setdefault(kind.start.bits(), []).append(kind)
        for bits, kinds in groups.items():
            near = [other for theirs, others in groups.items() if bits & theirs for other in others]
            for kind in kinds:
                check_deadline()
                kind.rivals = [other for other in near if other is not kind and _may_beat(other, kind)]
        for name in names:
            for kind in self._kinds.values():
                if self._is_keyword(kind, name):
                    name.constant_rivals += [kind] * (not name.is_foreign)
                    kind.constant_rivals.append(name)
                elif kind.is_foreign and kind is not name:
                    kind.constant_rivals.append(name)

    def _is_keyword(self, word: TerminalKind, name: TerminalKind) -> bool:
        if word.literal is None or name.literal is not None:
            return False
        if (word, name) not in self._keywords:
            if not word.start.meets(name.start):
                return False
            if name not in self._recognizers:
                self._recognizers[name] = Recognizer(Terminal(name.pattern), self._limits)
            self._keywords[word, name] = self._recognizers[name].matches(word.literal)
        return self._keywords[word, name]

    def contested(self, kind: TerminalKind, rivals: Kinds) -> Contested:
        """A higher priority wins with any match. At the same one the longer match wins, and then a string."""
        if (key := (kind, *rivals)) not in self._contested:
            higher: list[Node] = []
            excluded: list[Node] = []
            longer = [kind.pattern] * kind.is_longest
            for rival in dict.fromkeys([*kind.constant_rivals, *rivals]):
                if rival.priority > kind.priority:
                    higher.append(rival.regex)
                    continue
                (excluded if self._is_keyword(rival, kind) else longer).append(rival.pattern)
                if rival.wins_ties and kind.literal is None:
                    excluded.append(Terminal(rival.pattern))
            pattern = _written(kind)
            pattern = sequence(lookahead(choice(higher), negated=True), pattern) if higher else pattern
            self._contested[key] = pattern, choice(longer), choice(excluded)
        return self._contested[key]


def _written(kind: TerminalKind) -> Node:
    """A keyword in ASCII: to `re`, the long s is a case of "s", but Lark may end a name before it."""
    if kind.literal and kind.literal.isascii() and not isinstance(kind.pattern, Text):
        return either_case(kind.literal, "ascii")
    return kind.pattern


def _may_beat(rival: TerminalKind, kind: TerminalKind) -> bool:
    if rival.priority < kind.priority or rival.is_foreign or kind.is_foreign or rival.regex is NOTHING:
        return False
    if rival.literal is None or kind.literal is None:
        return rival.start.may_be_empty or charsets.overlap(rival.start.first, kind.start.first)
    own, theirs = kind.literal.casefold(), rival.literal.casefold()
    return theirs.startswith(own) or (rival.priority > kind.priority and own.startswith(theirs))


def _needs_parser(node: Node) -> bool:
    return isinstance(node, Members | Token | Lexed)
