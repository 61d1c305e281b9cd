"""KBNF: an EBNF whose terminals may be regexes. docs/grammars.md describes the language."""

import os
from collections.abc import Iterable

from constrained.errors import GrammarError
from constrained.frontends.kbnf.lexer import Source
from constrained.frontends.kbnf.parser import Parser
from constrained.frontends.source import read_source
from constrained.grammar.nodes import Node
from constrained.limits import DEFAULT_LIMITS, Limits

__all__ = ["parse_kbnf", "read_kbnf"]


def parse_kbnf(
    text: str, *, start: str = "start", file: str | None = None, limits: Limits = DEFAULT_LIMITS
) -> Node:
    """The `Rule` named `start`. Errors name `file` as their place."""
    source = Source(text.removeprefix("\ufeff"), file)
    rules = Parser(source, limits).parse()
    for name, offsets in rules.uses.items():
        if name not in rules.definitions:
            raise source.error(f"no rule is named {name}{_hint(name, rules.definitions)}", offsets[0])
    if not rules.definitions:
        raise GrammarError("the grammar has no rules", file=file)
    if start not in rules.definitions:
        hint = _hint(start, rules.definitions) or "; define it, or choose another with start="
        raise GrammarError(f"no rule is named {start}{hint}", file=file)
    return rules.by_name[start]


def read_kbnf(path: str | os.PathLike[str], *, start: str = "start", limits: Limits = DEFAULT_LIMITS) -> Node:
    return parse_kbnf(read_source(path), start=start, file=os.fspath(path), limits=limits)


def _hint(name: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(name, list(known), n=1, cutoff=0.7)
    return f"; did you mean `{close[0]}`?" if close else ""
