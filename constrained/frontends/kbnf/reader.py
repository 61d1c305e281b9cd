"""The entry points for KBNF text."""

from constrained.frontends.kbnf.parser import KbnfParser
from constrained.frontends.rules import Rules
from constrained.frontends.source import Source
from constrained.grammar.nodes import Node
from constrained.limits import DEFAULT_LIMITS, Limits


def kbnf_rules(text: str, *, file: str | None = None, limits: Limits = DEFAULT_LIMITS) -> Rules:
    """The rules, with any errors listed in them; `root()` raises those, or gives the grammar."""
    return KbnfParser(Rules(Source(text.removeprefix("\ufeff"), file), limits)).parse_all()


def parse_kbnf(
    text: str, *, start: str = "start", file: str | None = None, limits: Limits = DEFAULT_LIMITS
) -> Node:
    """The `Rule` named `start`. Errors name `file` as their place."""
    return kbnf_rules(text, file=file, limits=limits).root(start)
