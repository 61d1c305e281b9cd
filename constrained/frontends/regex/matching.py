"""An `re.Match` for text that a pattern is known to match, in time linear in the text.

Only `re` can make an `re.Match`, so `re` runs wherever it is proved to be quick: by a count of the NFA's
paths, or else by the search for the groups, which also counts the steps that `re` would take.
Otherwise the groups that the search found are returned in an object that stands in for the match.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any, NoReturn, cast

from constrained.frontends.regex.groups import GroupSearch, Marks
from constrained.frontends.regex.nfa import GroupParser, Nfa
from constrained.frontends.regex.paths import PathCounter
from constrained.grammar.nodes import Node

_ANYTHING = re.compile(".*", re.DOTALL)
_SPEED_OF_RE = 100
"""About how many steps `re` takes in the time of one step in Python."""
_MOST_CACHED = 5000
"""The states and transitions that a pattern keeps from one text to the next."""


def match_span(pattern: str, text: str) -> re.Match[str]:
    """The match of a Python-dialect pattern over the whole of a text that it matches."""
    matcher = _matcher(pattern)
    found = matcher.fullmatch(text) if matcher else _ANYTHING.fullmatch(text)
    if found is None:
        raise ValueError(f"{text!r} does not match {pattern!r}")
    return found


@lru_cache(maxsize=256)
def _matcher(pattern: str) -> _Matcher | None:
    """None if the pattern has no groups."""
    parser = GroupParser(pattern)
    root = parser.parse()
    return _Matcher(root, re.compile(parser.source_for_re(0, len(pattern)))) if parser.group_count else None


class _Matcher:
    def __init__(self, root: Node, compiled: re.Pattern[str]) -> None:
        self._root = root
        self._compiled = compiled
        self._automata: tuple[Nfa, PathCounter] | None = None

    def fullmatch(self, text: str) -> re.Match[str] | None:
        nfa, paths = self._automata or (fresh := Nfa(self._root), PathCounter(fresh))
        search = None if paths.stay_few(text) else GroupSearch(nfa, text)
        self._automata = (nfa, paths) if len(nfa.states) + paths.size <= _MOST_CACHED + nfa.size else None
        if search is None or search.outcome.backtracking_steps <= _SPEED_OF_RE * search.steps:
            return self._compiled.fullmatch(text)
        if search.outcome.marks is None:
            return None
        return cast(re.Match[str], FoundMatch(self._compiled, text, search.outcome.marks))


class FoundMatch:
    """Stands in for an `re.Match`, a class that can be neither instantiated nor subclassed.

    It wraps a real match of a pattern that only places the groups. If group 1 spans characters 2 to 5,
    that pattern is `(?=.{2}(.{3})).*`.
    """

    def __init__(self, pattern: re.Pattern[str], text: str, marks: Marks) -> None:
        names = {number: name for name, number in pattern.groupindex.items()}
        placed = []
        for group in range(1, pattern.groups + 1):
            opening = f"(?P<{names[group]}>" if group in names else "("
            if (start := marks.get(2 * group)) is None:
                placed.append(f"{opening}){{0}}")
            else:
                placed.append(f"(?=.{{{start}}}{opening}.{{{marks[2 * group + 1] - start}}}))")
        self._match = cast(re.Match[str], re.fullmatch("".join(placed) + ".*", text, re.DOTALL))
        self.re = pattern
        self.lastindex = marks.get(0)
        self.lastgroup = names.get(marks.get(0, 0))

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Makes `isinstance(match, re.Match)` true."""
        return re.Match

    def __getattr__(self, name: str) -> Any:
        return getattr(self._match, name)

    def __getitem__(self, group: int | str) -> str | None:
        return self._match[group]

    def __repr__(self) -> str:
        return repr(self._match)

    def __copy__(self) -> FoundMatch:
        return self

    def __deepcopy__(self, memo: object) -> FoundMatch:
        return self

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError("cannot pickle 're.Match' object")
