"""Find where a text stops matching a grammar, and name the rules and terminals that were expected there.

The engine knows bytes, not names. So a copy of the grammar lets a special token stand in for each
symbol of each rule; the mask at a place then says which symbols may begin there.
"""

import re
from collections.abc import Generator
from dataclasses import dataclass, replace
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
    Complement,
    Embedded,
    Gap,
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
from constrained.grammar.queries import Recognizer, is_empty
from constrained.grammar.walk import each, evaluate, without_assertions
from constrained.limits import DEFAULT_LIMITS, Limits
from constrained.printer.quoting import quoted, regex_class
from constrained.vocabulary import Vocabulary

_MAX_NAMED = 12
_MAX_LISTED = 8
_LOOK_BACK = 2000
_LAST_WORD = re.compile(r"(?<!\w)\w{1,80}\Z")


class Mismatch(NamedTuple):
    offset: int
    reason: str


class Matcher:
    """With `rules`, of which `root` is one, a mismatch lists expected symbols; without, characters."""

    def __init__(self, root: Node, rules: Rules | None = None, limits: Limits = DEFAULT_LIMITS) -> None:
        self._root = root
        self._rules = rules
        self._start = start_state(root, limits)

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
        if self._probes and (reason := self._probes.reserved(text, offset)):
            return Mismatch(offset, reason)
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
        self._written = {
            node: span.text for each in rules.with_modules() for node, span in each.terminals.items()
        }
        self._root = root
        self._symbols: list[_Symbol] = []
        self._copies: dict[tuple[Rule, Gap | None], Rule] = {}
        self._uncopied: list[tuple[Rule, Gap | None]] = []
        copy = self._copy(root, None)
        for rule, gap in self._uncopied:
            self._gap = gap  # Any one of the region's, or None outside a region.
            self._copies[rule, gap].body = evaluate(_Symbol(rule.body, rule, True), self._visit)
        vocabulary = Vocabulary({}, special_tokens={str(at): at for at in range(len(self._symbols) + 1)})
        self._start = native.start_state(copy, vocabulary, DEFAULT_LIMITS)
        self._row = bitmask.zeros(vocabulary.size)
        self._starts: dict[Node, State | None] = {}

    def _copy(self, rule: Rule, gap: Gap | None) -> Rule:
        if (rule, gap) not in self._copies:
            self._copies[rule, gap] = Rule(rule.name, NOTHING)
            self._uncopied.append((rule, gap))
        return self._copies[rule, gap]

    def _visit(self, symbol: _Symbol) -> Generator[_Symbol, Node, Node]:
        node, rule, gap = symbol.node, symbol.rule, self._gap
        if isinstance(node, Sequence | Choice):
            firsts = len(node.parts) * isinstance(node, Choice) or 1
            parts = (
                _Symbol(part, rule, symbol.is_first and at < firsts) for at, part in enumerate(node.parts)
            )
            return type(node)(tuple((yield from each(parts))))
        if isinstance(node, Repeat):
            body = yield _Symbol(node.body, rule, symbol.is_first and node.most == 1)
            return Repeat(body, node.least, node.most)
        if isinstance(node, Lexed):
            return replace(node, body=self._copy(Rule(rule.name, node.body), node.gap))
        if isinstance(node, Rule) and node.role in (Role.ALIAS, Role.COLUMNS):
            return (yield replace(symbol, node=node.body))
        if node is EMPTY or (isinstance(node, Lexeme) and not node.source) or (not gap and is_empty(node)):
            return node
        probe: Node = Token(len(self._symbols))
        self._symbols.append(symbol)
        if gap:
            probe = Embedded(probe, (node.gap if isinstance(node, Lexeme | Embedded) else None) or gap)
        is_open = isinstance(node, Rule) and node.role is not Role.LEAF
        return Choice((self._copy(node, gap) if is_open and isinstance(node, Rule) else node, probe))

    def expected(self, text: str) -> list[str]:
        """The symbols that may begin after the text, or that began in it and may go on."""
        first = max(0, len(text) - _LOOK_BACK)
        states = [self._start.after_bytes(text[:first].encode())]
        for char in text[first:]:
            states.append(states[-1] and states[-1].after_bytes(char.encode()))
        beginning = [symbol for symbol in self._next(states.pop()) if self._is_outermost(symbol, text)]
        names = [name for symbol in beginning for name in self._names(symbol.node)]
        for offset, state in enumerate(states, first):
            for symbol in self._next(state):
                if not isinstance(symbol.node, Rule) and self._goes_on(symbol.node, text[offset:]):
                    names.append(f"the rest of {self._name_in_progress(symbol)}")
        return list(dict.fromkeys(names))

    def reserved(self, text: str, offset: int) -> str | None:
        """A reason, if the text fails after a word that a terminal would take, but for its exceptions."""
        word = _LAST_WORD.search(text, max(0, offset - 100), offset)
        if not word or _LAST_WORD.match(text[offset : offset + 1]):
            return None
        symbols = self._next(self._start.after_bytes(text[: word.start()].encode()))
        leaves = [(symbol, _regex(symbol.node)) for symbol in symbols if not isinstance(symbol.node, Rule)]
        if any(Recognizer(regex).matches(word[0]) for _, regex in leaves):
            return None
        for symbol, regex in leaves:
            wider = symbol.node.pattern if isinstance(symbol.node, Lexeme) else regex
            if Recognizer(Terminal(without_assertions(wider))).matches(word[0]):
                return (
                    f"{quoted(word[0])} is a reserved word, so it can't be {self._name_in_progress(symbol)}"
                )
        return None

    def _is_outermost(self, symbol: _Symbol, text: str) -> bool:
        return not symbol.is_first or (not text.strip() and symbol.rule.name == self._root.name)

    def _next(self, state: State | None) -> list[_Symbol]:
        if state is None or not state.fill_bitmask(self._row):
            return []
        return [self._symbols[at] for at in bitmask.allowed_tokens(self._row)]

    def _goes_on(self, leaf: Node, text: str) -> bool:
        key = leaf.pattern if isinstance(leaf, Lexeme) else leaf
        if key not in self._starts:
            regex = Terminal(key) if isinstance(leaf, Lexeme) else _regex(leaf)
            self._starts[key] = None if is_empty(regex) else start_state(regex)
        state = (start := self._starts[key]) and start.after_bytes(text.encode())
        return state is not None and state.can_continue

    def _names(self, node: Node) -> list[str]:
        """A rule that is a choice among a few strings is listed as those."""
        node = _source(node)
        if node in self._written or not isinstance(node, Rule):
            return [abridged(self._written.get(node, "a pattern"))]
        parts = [_source(part) for part in node.body.parts] if isinstance(node.body, Choice) else []
        strings = [text for part in parts if (text := self._written.get(part, "")).startswith(("'", '"'))]
        is_list = 0 < len(strings) == len(parts) <= _MAX_LISTED
        return list(map(abridged, strings)) if is_list else [f"`{node.name}`"]

    def _name_in_progress(self, symbol: _Symbol) -> str:
        node = _source(symbol.node)
        if isinstance(node, Rule):
            return f"`{node.name}`"
        written = self._written.get(node, "")
        return abridged(written) if written.startswith(("'", '"')) else f"`{symbol.rule.name}`"


def _source(node: Node) -> Node:
    """The node as it was written."""
    return (
        (node.source or node)
        if isinstance(node, Lexeme)
        else node.body
        if isinstance(node, Embedded)
        else node
    )


def _regex(leaf: Node) -> Node:
    """What a leaf matches by itself."""
    if isinstance(leaf, Lexeme):
        return Terminal(Intersection((Terminal(leaf.pattern), Complement(Terminal(leaf.excluded)))))
    return _source(leaf)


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


def mismatch_error(mismatch: Mismatch, text: str, file: str | None) -> GrammarError:
    return GrammarError(mismatch.reason, source=text, offset=mismatch.offset, file=file)
