"""The result of parsing KBNF or GBNF: the rules, the places of names and terminals, and the errors."""

import re
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field
from typing import NamedTuple

from constrained.errors import GrammarError
from constrained.frontends.source import Source
from constrained.grammar.nodes import EMPTY, NOTHING, Node, Rule, choice, sequence

_MAX_ERRORS = 100
_LONGEST_NAME = 200
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Span(NamedTuple):
    offset: int
    text: str


@dataclass
class Bracket:
    """An open bracket, or the `::=` of the rule itself, and what has been read since."""

    mark: str
    offset: int
    alternatives: list[Node] = field(default_factory=list)
    items: list[Node] = field(default_factory=list)

    def next_alternative(self) -> None:
        self.alternatives.append(sequence(*self.items))
        self.items = []

    def body(self) -> Node:
        return choice([*self.alternatives, sequence(*self.items)])


@dataclass
class Rules:
    """A name's `Rule` is made when first met, and matches nothing until it gets a body."""

    source: Source
    default_start: str = "start"
    later_definitions_replace: bool = False
    by_name: dict[str, Rule] = field(default_factory=dict)
    definitions: dict[str, list[int]] = field(default_factory=dict)
    uses: dict[str, list[int]] = field(default_factory=dict)
    terminals: dict[Node, Span] = field(default_factory=dict)
    """Each terminal as it was written."""
    comments: dict[int, str] = field(default_factory=dict)
    """By the offset at which their text begins."""
    errors: list[GrammarError] = field(default_factory=list)
    _advice_left: int = 300_000
    """The work left for "did you mean" hints. Each scans all names, so only the first errors get one."""

    def __post_init__(self) -> None:
        if surrogate := _SURROGATE.search(self.source.text):
            raise self.source.error("a lone surrogate is not a character", surrogate.start())

    def rule(self, name: str) -> Rule:
        return self.by_name.setdefault(name, Rule(name, NOTHING))

    def define(self, name: str, offset: int) -> Rule:
        self.definitions.setdefault(name, []).append(offset)
        return self.rule(name)

    def use(self, name: str, offset: int) -> Rule:
        self.uses.setdefault(name, []).append(offset)
        return self.rule(name)

    def written(self, terminal: Node, span: Span) -> Node:
        """Records how a terminal was written, under a copy of it, since equal regexes share one node."""
        if terminal is not EMPTY and terminal is not NOTHING:
            terminal = copy(terminal)
            self.terminals[terminal] = span
        return terminal

    def forget_uses_after(self, offset: int) -> None:
        self.uses = {
            name: kept for name, each in self.uses.items() if (kept := [at for at in each if at < offset])
        }

    def has_too_many_errors(self) -> bool:
        """Whether there are so many errors that more would not help."""
        return len(self.errors) >= _MAX_ERRORS

    def all_errors(self, start: str | None = None, *, filled: Iterable[str] = ()) -> list[GrammarError]:
        """The errors of syntax and of names, in the file's order. `filled` names need no definition."""
        if self.has_too_many_errors():
            return self.errors
        known, start = {*self.definitions, *filled}, start or self.default_start
        unknown = [(at, name) for name, each in self.uses.items() if name not in known for at in each]
        errors = [self.source.error(self.missing(name), at) for at, name in sorted(unknown)[:_MAX_ERRORS]]
        errors = sorted(self.errors + errors, key=lambda error: (error.line or 0, error.column or 0))
        if not self.definitions:
            return errors or [GrammarError("the grammar has no rules", file=self.source.file)]
        if start not in known and start not in self.uses and not self.errors:
            reason = self.missing(start, "; define it, or name another rule as the start")
            errors.append(self.source.error(reason, next(iter(self.definitions.values()))[0]))
        return errors

    def root(self, start: str | None = None, *, filled: Iterable[str] = ()) -> Rule:
        """The start rule, if the grammar has no errors."""
        _raise_first(self.all_errors(start, filled=filled))
        return self.rule(start or self.default_start)

    def raise_errors(self) -> None:
        """Raises for errors of syntax, but not for names that are not defined."""
        _raise_first(self.errors)

    def missing(self, name: str, advice: str = "") -> str:
        """The reason for an error about a name that no rule has."""
        from difflib import get_close_matches

        if self._advice_left < 0 or len(name) > _LONGEST_NAME:
            return f"no rule is named `{name[:_LONGEST_NAME]}`{advice}"
        self._advice_left -= (len(self.definitions) + len(self.comments)) * len(name)
        definition = re.compile(rf"^[^\S\n]*{re.escape(name)}\s*(::)?=", re.MULTILINE)
        for offset, comment in self.comments.items():
            if definition.search(comment):
                line = self.source.text.count("\n", 0, offset) + 1
                return f"no rule is named `{name}`, except inside the comment from line {line}: is it closed?"
        by_lower_case = {known.lower(): known for known in self.definitions}
        if close := get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7):
            advice = f"; did you mean `{by_lower_case[close[0]]}`?"
        return f"no rule is named `{name}`{advice}"


def _raise_first(errors: list[GrammarError]) -> None:
    if errors:
        for later in errors[1:]:
            errors[0].add_note(str(later))
        raise errors[0]
