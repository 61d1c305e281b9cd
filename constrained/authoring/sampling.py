"""Random sentences of a grammar.

Each node of a derivation has a *freedom*: the probability that it chooses at random, and does not take
its cheapest alternative or count. Freedom decays with depth, so sentences vary and yet end. Constraints
that only an engine can enforce, such as unique items, are relaxed; each sentence is then run through
the engine, and drawn again if it fails.
"""

import json
from dataclasses import replace
from enum import Enum, auto
from functools import lru_cache
from random import Random

from constrained.authoring.document import start_state
from constrained.authoring.lexemes import LexemeWriter
from constrained.authoring.walks import RegularWalk, is_blank, random_character
from constrained.errors import GrammarError
from constrained.grammar import queries
from constrained.grammar.charsets import size
from constrained.grammar.costs import least_costs
from constrained.grammar.nodes import (
    NOTHING,
    Capture,
    Chars,
    Choice,
    Embedded,
    Gap,
    JsonString,
    Lexed,
    Lexeme,
    Members,
    Node,
    Ranges,
    Repeat,
    Role,
    Rule,
    Sealed,
    Sequence,
    Substrings,
    Terminal,
    Text,
)
from constrained.grammar.walk import has_assertions, rewritten
from constrained.printer.members import written_out

_TRIES = 500
_TRIES_FOR_A_NEW_ONE = 3
_TRIES_FOR_A_RICH_ONE = 5
_PLAIN_SHARE = 0.15
_FREE_STEPS = 1500
_MAX_STEPS = 3_000_000
_USUAL_LENGTH = 80


class _Wrapper(Enum):
    TERMINAL = auto()
    JSON_STRING = auto()


class SentenceSampler:
    """Derivations follow the `shape`, if there is one, in place of the grammar."""

    def __init__(self, grammar: Node, rng: Random, shape: Node | None = None) -> None:
        self._rng = rng
        self.start = start_state(grammar)
        self._root = rewritten(shape or grammar, _relaxed)
        self._lexemes = LexemeWriter(
            rng, lambda regex, shape: SentenceSampler(regex, rng, shape).any_sentence
        )
        self._costs = least_costs(self._root, _cost)
        self._ranks = {node: rank for rank, node in enumerate(self._costs)}
        self._seen: set[int] = set()
        self._walk = lru_cache(maxsize=None)(RegularWalk)
        self._decay = 0.6
        self._reached: set[str] = set()
        self._enough_rules = min(
            len({node.name for node in self._costs if isinstance(node, Rule)}) * 2 // 3, 6
        )

    def sentence(self) -> str:
        """A sentence that has not come before, unless those are hard to find."""
        for _ in range(_TRIES_FOR_A_NEW_ONE):
            if hash(text := self._rich_sentence()) not in self._seen:
                break
        self._seen.add(hash(text))
        return text

    def _rich_sentence(self) -> str:
        """Where all is optional, many derivations stop before they reach the rules. Few of those are kept."""
        for _ in range(_TRIES_FOR_A_RICH_ONE):
            text = self.any_sentence()
            if len(self._reached) >= self._enough_rules or self._rng.random() < _PLAIN_SHARE:
                break
        return text

    def any_sentence(self) -> str:
        for _ in range(_TRIES):
            text = self._derive()
            if text is not None and (state := self.start.after_bytes(text.encode())) and state.can_stop:
                return text
        raise GrammarError(f"no sentence turned up in {_TRIES} tries; the format's constraints are too tight")

    def _derive(self) -> str | None:
        """One derivation. Grammars differ in how fast they grow, so its length adjusts the next decay."""
        text = self._expand(self._decay + self._rng.uniform(-0.15, 0.15))
        is_short = len(text or "") < self._rng.uniform(0, 2 * _USUAL_LENGTH)
        self._decay = min(max(self._decay + (0.05 if is_short else -0.05), 0.3), 0.85)
        return text

    def _expand(self, decay: float) -> str | None:
        pieces: list[str] = []
        self._lexemes.restart()
        self._reached.clear()
        pending: list[tuple[Node, float] | int] = [(self._root, 1.0)]  # An int is where a JSON string began.
        for step in range(_MAX_STEPS):
            if not pending:
                return "".join(pieces)
            if isinstance(task := pending.pop(), int):
                pieces[task:] = [json.dumps("".join(pieces[task:]), ensure_ascii=False)]
                continue
            node, freedom = task
            if isinstance(node, Capture) and isinstance(node.label, _Wrapper):
                freedom = 1.0
                pending += [len(pieces)] if node.label is _Wrapper.JSON_STRING else []
            if isinstance(node, Capture) and isinstance(node.label, Gap):
                self._lexemes.restart()
            if step > _FREE_STEPS:
                freedom = 0.0
            if isinstance(node, Choice):
                part = self._alternative(node, freedom)
                pending.append((part, freedom * decay if self._costs[part] > self._costs[node] else freedom))
            elif isinstance(node, Repeat):
                task = node.body, freedom * (decay**0.3 if node.most == 1 else decay)
                pending += [task] * min(self._count(node, freedom), _MAX_STEPS)
            elif isinstance(node, Sequence):
                pending += [(part, freedom) for part in reversed(node.parts)]
            elif isinstance(node, Rule):
                self._reached.add(node.name)
                pending.append((node.body, freedom))
            elif isinstance(node, Capture | Sealed):
                pending.append((node.body, freedom))
            elif isinstance(node, Lexeme):
                pieces.append(self._lexemes.write(node))
            elif (text := self._leaf(node)) is None:
                return None
            else:
                pieces.append(text)
        raise GrammarError("this format's sentences are too long to sample")

    def _alternative(self, node: Choice, freedom: float) -> Node:
        parts = [part for part in node.parts if part in self._costs]
        if not freedom:
            return min(parts, key=self._ranks.__getitem__)
        if self._rng.random() >= freedom:
            parts = [part for part in parts if self._costs[part] <= max(self._costs[node], 1)]
        return self._rng.choices(parts, [1 + (self._costs[part] > self._costs[node]) for part in parts])[0]

    def _count(self, node: Repeat, freedom: float) -> int:
        classes = [] if node.most == 1 else _classes_of(node.body)
        if node.body not in self._costs or not ((freedom and classes) or self._rng.random() < freedom):
            return node.least
        if node.most == node.least + 1:
            return node.least + (self._rng.random() < 0.65)
        if not classes:
            mean = 2.0
        elif all(map(is_blank, classes)):
            mean = 0.7
        else:
            mean = 6 if max(map(size, classes)) > 10 else 3
        count = node.least + int(self._rng.expovariate(1 / mean))
        return count if node.most is None else min(count, node.most)

    def _leaf(self, node: Node) -> str | None:
        if isinstance(node, Text):
            return node.text
        if isinstance(node, Chars):
            return random_character(node.ranges, self._rng)
        if isinstance(node, Substrings):
            start, end = sorted(self._rng.randint(0, len(node.text)) for _ in range(2))
            return node.text[start:end]
        return self._walk(node).text(self._rng)


def _relaxed(node: Node) -> Node | None:
    """A replacement for an opaque node that a derivation can expand. It may match more texts."""
    if isinstance(node, Terminal | JsonString) and not has_assertions(node.body):
        return Capture(node.body, _Wrapper.TERMINAL if isinstance(node, Terminal) else _Wrapper.JSON_STRING)
    if isinstance(node, Lexed | Embedded):
        return Capture(node.body, node.gap)
    if isinstance(node, Rule) and node.role is Role.COLUMNS and isinstance(node.body, Choice):
        return next(iter(node.body.parts), NOTHING)
    if isinstance(node, Members):
        extras = tuple(replace(extra, capacity=None) for extra in node.extras)
        most = node.most if node.most is not None and node.most <= node.least + 20 else None
        return written_out(replace(node, extras=extras, ordered=len(node.slots), most=most))
    return None


def _classes_of(body: Node) -> list[Ranges]:
    """The classes in a loop's body. A loop over characters is a word, and can be long at any depth."""
    parts = body.parts if isinstance(body, Choice) else (body,)
    inner = [part.body if isinstance(part, Capture | Rule) else part for part in parts]
    return [part.ranges for part in inner if isinstance(part, Chars)]


def _cost(leaf: Node) -> int | None:
    if isinstance(leaf, Lexeme):
        return None if leaf.pattern is NOTHING else 1
    return 1 if isinstance(leaf, Text) or not queries.is_empty(leaf) else None
