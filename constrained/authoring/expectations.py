"""Name the rules and terminals that may follow the beginning of a sentence.

The engine knows bytes, not names. So a copy of the grammar lets a special token stand in for each symbol of
each rule; the mask at a place then says which symbols may begin there. With a lexer, its parser is asked.
"""

import re
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import cache

from constrained import bitmask
from constrained.authoring.document import start_state
from constrained.engines import State, native
from constrained.formatter.captures.lexed import Expected, LexedParser
from constrained.frontends.rules import Rules
from constrained.grammar.nodes import (
    EMPTY,
    NOTHING,
    Choice,
    Complement,
    Embedded,
    Intersection,
    Lexed,
    Lexeme,
    Node,
    Repeat,
    Role,
    Rule,
    Sequence,
    Terminal,
    Token,
)
from constrained.grammar.queries import Recognizer, is_empty, symbols_of
from constrained.grammar.walk import each, evaluate, without_assertions
from constrained.limits import DEFAULT_LIMITS
from constrained.printer.quoting import quoted
from constrained.vocabulary import Vocabulary

_MAX_LISTED = 8
_LOOK_BACK = 2000
_WORD_CHARACTER = re.compile(r"\w")


class Expectations:
    """`root` is a grammar that `rules` gave."""

    def __init__(self, root: Rule, rules: Rules) -> None:
        self._written = {
            node: span.text for file in rules.with_modules() for node, span in file.terminals.items()
        }
        self._find = _lexed_finder(root.body) if isinstance(root.body, Lexed) else _Probes(root).expected
        self._latest: tuple[str, list[Expected]] | None = None

    def _expected(self, text: str) -> list[Expected]:
        if self._latest is None or self._latest[0] != text:
            self._latest = text, self._find(text.encode())
        return self._latest[1]

    def after(self, text: str) -> list[str]:
        """The symbols that may begin after the text, or that began in it and may go on."""
        names, end = [], len(text.encode())
        for symbol in self._expected(text):
            if _source(symbol.node) is not EMPTY:
                names += (
                    self._names(symbol.node)
                    if symbol.start == end
                    else [f"the rest of {self._whole(symbol)}"]
                )
        return list(dict.fromkeys(names))

    def reserved(self, text: str, offset: int) -> str | None:
        """A reason, if the text fails after a word that a terminal would take, but for its exceptions."""
        if _WORD_CHARACTER.match(text, offset):
            return None
        data = text[:offset].encode()
        for symbol in self._expected(text[:offset]):
            node, word = symbol.node, data[symbol.start :].decode()
            if word.isidentifier() and not Recognizer(_regex(node)).matches(word):
                wider = without_assertions(node.pattern if isinstance(node, Lexeme) else _regex(node))
                if Recognizer(Terminal(wider) if isinstance(node, Lexeme) else wider).matches(word):
                    return f"{quoted(word)} is a reserved word, so it can't be {self._whole(symbol)}"
        return None

    def _names(self, node: Node) -> list[str]:
        """A rule that is a choice among a few strings is listed as those."""
        node = _source(node)
        if node in self._written or not isinstance(node, Rule):
            return [abridged(self._written.get(node, "a pattern"))]
        parts = [_source(part) for part in node.body.parts] if isinstance(node.body, Choice) else []
        strings = [text for part in parts if (text := self._written.get(part, "")).startswith(("'", '"'))]
        is_list = 0 < len(strings) == len(parts) <= _MAX_LISTED
        return list(map(abridged, strings)) if is_list else [f"`{node.name}`"]

    def _whole(self, begun: Expected) -> str:
        node = _source(begun.node)
        if isinstance(node, Rule):
            return f"`{node.name}`"
        written = self._written.get(node, "")
        return abridged(written) if written.startswith(("'", '"')) else f"`{begun.rule.name}`"


def abridged(source: str, width: int = 50) -> str:
    """A terminal's source on one short line."""
    line = source.replace("\n", r"\n").replace("\t", r"\t")
    return line if len(line) <= width else f"{line[: width - 1]}…"


def _source(node: Node) -> Node:
    """The node as it was written."""
    return (
        (node.source or EMPTY)
        if isinstance(node, Lexeme)
        else node.body
        if isinstance(node, Embedded)
        else node
    )


def _regex(leaf: Node) -> Node:
    """What a leaf matches by itself."""
    if isinstance(leaf, Lexeme):
        return Terminal(Intersection((Terminal(leaf.pattern), Complement(Terminal(leaf.excluded)))))
    return leaf


def _lexed_finder(region: Lexed) -> Callable[[bytes], list[Expected]]:
    parser, recognizer_of = LexedParser(region, DEFAULT_LIMITS), cache(Recognizer)

    def find(data: bytes) -> list[Expected]:
        symbols = symbols_of(data)
        return parser.expected(data, lambda node, start: recognizer_of(node).ends(symbols, start))

    return find


@dataclass(frozen=True)
class _Symbol:
    """A name or terminal at one place in a rule."""

    node: Node
    rule: Rule
    is_first: bool
    """Whether it can stand only at the rule's beginning. Then the rule is reported in its place."""


class _Probes:
    """The copy of the grammar in which each symbol has a special token as an alternative."""

    def __init__(self, root: Rule) -> None:
        self._root = root
        self._symbols: list[_Symbol] = []
        self._copies = {root: Rule(root.name, NOTHING)}
        self._uncopied = [root]
        for rule in self._uncopied:
            self._copies[rule].body = evaluate(_Symbol(rule.body, rule, True), self._visit)
        vocabulary = Vocabulary({}, special_tokens={str(at): at for at in range(len(self._symbols) + 1)})
        self._start = native.start_state(self._copies[root], vocabulary, DEFAULT_LIMITS)
        self._row = bitmask.zeros(vocabulary.size)
        self._start_of = cache(start_state)

    def _visit(self, symbol: _Symbol) -> Generator[_Symbol, Node, Node]:
        node, rule = symbol.node, symbol.rule
        if isinstance(node, Sequence | Choice):
            firsts = len(node.parts) * isinstance(node, Choice) or 1
            parts = (
                _Symbol(part, rule, symbol.is_first and at < firsts) for at, part in enumerate(node.parts)
            )
            return type(node)(tuple((yield from each(parts))))
        if isinstance(node, Repeat):
            body = yield _Symbol(node.body, rule, symbol.is_first and node.most == 1)
            return Repeat(body, node.least, node.most)
        if node is EMPTY or is_empty(node):
            return node
        self._symbols.append(symbol)
        if isinstance(node, Rule) and node.role is Role.BRANCH:
            if node not in self._copies:
                self._copies[node] = Rule(node.name, NOTHING)
                self._uncopied.append(node)
            node = self._copies[node]
        return Choice((node, Token(len(self._symbols) - 1)))

    def expected(self, data: bytes) -> list[Expected]:
        first = max(0, len(data) - _LOOK_BACK)
        states = [self._start.after_bytes(data[:first])]
        for at in range(first, len(data)):
            states.append(states[-1] and states[-1].after_bytes(data[at : at + 1]))
        found = [
            Expected(symbol.node, symbol.rule, len(data))
            for symbol in self._next(states.pop())
            if not symbol.is_first or (not data and symbol.rule is self._root)
        ]
        for start, state in enumerate(states, first):
            for symbol in self._next(state):
                if symbol.node not in self._copies and self._goes_on(symbol.node, data[start:]):
                    found.append(Expected(symbol.node, symbol.rule, start))
        return found

    def _next(self, state: State | None) -> list[_Symbol]:
        if state is None or not state.fill_bitmask(self._row):
            return []
        return [self._symbols[at] for at in bitmask.allowed_tokens(self._row)]

    def _goes_on(self, terminal: Node, data: bytes) -> bool:
        state = self._start_of(terminal).after_bytes(data)
        return state is not None and state.can_continue
