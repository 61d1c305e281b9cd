"""Chooses the parser for a grammar by the name of its file."""

from constrained.frontends.gbnf import gbnf_rules
from constrained.frontends.kbnf import kbnf_rules
from constrained.frontends.rules import Rules
from constrained.limits import DEFAULT_LIMITS, Limits


def rules_of(text: str, file: str | None, limits: Limits = DEFAULT_LIMITS) -> Rules:
    """GBNF for a name that ends in `.gbnf`, and otherwise KBNF."""
    read = gbnf_rules if file and file.lower().endswith(".gbnf") else kbnf_rules
    return read(text, file=file, limits=limits)
