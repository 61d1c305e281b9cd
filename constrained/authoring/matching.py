"""Find where a text stops matching a grammar, and name the rules and terminals that were expected there.

The engine knows bytes, not names. So a copy of the grammar lets a special token stand in for each
symbol of each rule; the mask at a place then says which symbols may begin there.
"""

from collections.abc import Generator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from constrained import bitmask
from constrained.authoring.document import start_state
from constrained.engines import State, native
from constrained.errors import GrammarError
from constrained.frontends.rules import Rules
from constrained.grammar import charsets
from constrained.grammar.nodes import (
    EMPTY,
    NOTHING,
    Choice,
    Node,
    Repeat,
    Rule,
    Sequence,
    Text,
    Token,
)
from constrained.grammar.queries import is_empty
from constrained.grammar.walk import each, evaluate
from constrained.limits import DEFAULT_LIMITS
from constrained.printer.quoting import quoted, regex_class
from constrained.vocabulary import Vocabulary

_MAX_NAMED = 12
_LOOK_BACK = 2000


class Mismatch(NamedTuple):
    offset: int
    reason: str


class Matcher:
    """With `rules`, of which `root` is one, a mismatch lists expected symbols; without, characters."""

    def __init__(self, root: Node, rules: Rules | None = None) -> None:
        self._root = root
        self._rules = rules
        self._start = start_state(root)

    def matches(self, text: str) -> bool:
        state = self._start.after_bytes(text.encode())
        return state is not None and state.can_stop

    def can_begin(self, text: str) -> bool:
        return self._start.after_bytes(text.encode()) is not None

    def longest_prefix(self, text: str) -> tuple[int, State]:
        """How many of the text's characters can begin a sentence, and the state after them."""
        state, offset = self._start, 0
        while offset < len(text) and (following := state.after_bytes(text[offset].encode())):
            state, offset = following, offset + 1
        return offset, state

    def expected(self, prefix: str, state: State) -> list[str]:
        """What may follow a prefix that leads to this state, in words. The end of the text is not listed."""
        return (self._probes.expected(prefix) if self._probes else []) or _characters(state)

    def mismatch(self, text: str) -> Mismatch | None:
        if self.matches(text):
            return None
        offset, state = self.longest_prefix(text)
        found = f"found {quoted(text[offset])}" if offset < len(text) else "the text ends"
        if text[offset:] in ("\n", "\r\n") and state.can_stop:
            return Mismatch(offset, "the text would match without its last newline")
        options = self.expected(text[:offset], state)
        if len(options) > _MAX_NAMED:
            options[_MAX_NAMED - 1 :] = [f"{len(options) - _MAX_NAMED + 1} more"]
        options += ["the end of the text"] * state.can_stop
        listed = f"{', '.join(options[:-1])} or {options[-1]}" if len(options) > 1 else options[0]
        return Mismatch(offset, f"expected {listed}, but {found}")

    @cached_property
    def _probes(self) -> "_Probes | None":
        return _Probes(self._root, self._rules) if self._rules and isinstance(self._root, Rule) else None


@dataclass(frozen=True)
class _Symbol:
    """A name or terminal at one place in a rule."""

    node: Node
    rule: Rule
    is_first: bool
    """Whether it can stand only at the rule's beginning. Then the rule is reported in its place."""


class _Probes:
    """The copy of the grammar in which each symbol has a special token as an alternative."""

    def __init__(self, root: Rule, rules: Rules) -> None:
        self._root = root
        self._rules = rules
        self._symbols: list[_Symbol] = []
        self._copies = {rule: Rule(rule.name, NOTHING) for rule in rules.by_name.values()}
        for rule, copy in self._copies.items():
            copy.body = evaluate(_Symbol(rule.body, rule, True), self._visit)
        vocabulary = Vocabulary({}, special_tokens={str(at): at for at in range(len(self._symbols) + 1)})
        self._start = native.start_state(self._copies[root], vocabulary, DEFAULT_LIMITS)
        self._row = bitmask.zeros(vocabulary.size)
        self._starts: dict[Node, State] = {}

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
        return Choice((self._copies[node] if isinstance(node, Rule) else node, Token(len(self._symbols) - 1)))

    def expected(self, text: str) -> list[str]:
        """The symbols that may begin after the text, or that began in it and may go on."""
        first = max(0, len(text) - _LOOK_BACK)
        states = [self._start.after_bytes(text[:first].encode())]
        for char in text[first:]:
            states.append(states[-1] and states[-1].after_bytes(char.encode()))
        beginning = [symbol for symbol in self._next(states.pop()) if self._is_outermost(symbol, text)]
        names = [self._name(symbol) for symbol in beginning]
        for offset, state in enumerate(states, first):
            for symbol in self._next(state):
                if not isinstance(symbol.node, Rule) and self._goes_on(symbol.node, text[offset:]):
                    own = self._name(symbol) if isinstance(symbol.node, Text) else f"`{symbol.rule.name}`"
                    names.append(f"the rest of {own}")
        return list(dict.fromkeys(names))

    def _is_outermost(self, symbol: _Symbol, text: str) -> bool:
        return not symbol.is_first or (not text and symbol.rule is self._root)

    def _next(self, state: State | None) -> list[_Symbol]:
        if state is None or not state.fill_bitmask(self._row):
            return []
        return [self._symbols[at] for at in bitmask.allowed_tokens(self._row)]

    def _goes_on(self, terminal: Node, text: str) -> bool:
        if terminal not in self._starts:
            self._starts[terminal] = start_state(terminal)
        state = self._starts[terminal].after_bytes(text.encode())
        return state is not None and state.can_continue

    def _name(self, symbol: _Symbol) -> str:
        if isinstance(symbol.node, Rule):
            return f"`{symbol.node.name}`"
        return abridged(self._rules.terminals[symbol.node].text)


def abridged(source: str, width: int = 50) -> str:
    """A terminal's source on one short line."""
    line = source.replace("\n", r"\n").replace("\t", r"\t")
    return line if len(line) <= width else f"{line[: width - 1]}…"


def _characters(state: State) -> list[str]:
    if forced := state.forced_bytes().decode(errors="ignore"):
        return [abridged(quoted(forced))]
    plain = [chr(byte) for byte in state.next_bytes() if byte < 0x80]
    others = ["a character beyond ASCII"] * (len(plain) < len(state.next_bytes()))
    if len(plain) >= _MAX_NAMED:
        return [f"one of {quoted(regex_class(charsets.of(plain)))[1:-1]}", *others]
    return [*map(quoted, plain), *others]


def mismatch_error(mismatch: Mismatch, text: str, file: str) -> GrammarError:
    return GrammarError(mismatch.reason, source=text, offset=mismatch.offset, file=file)
