"""GBNF, the grammar language of llama.cpp. docs/grammar-syntax.md describes it."""

from constrained.frontends.gbnf.parser import Parser
from constrained.frontends.rules import Rules
from constrained.frontends.source import Source
from constrained.limits import DEFAULT_LIMITS, Limits


def gbnf_rules(text: str, *, file: str | None = None, limits: Limits = DEFAULT_LIMITS) -> Rules:
    """The rules, with any errors listed in them; `root()` raises those, or gives the grammar."""
    return Parser(Source(text.removeprefix("\ufeff"), file), limits).parse_all()
