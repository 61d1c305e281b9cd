"""The entry points for KBNF text. They also recognize GBNF that was given as KBNF by mistake."""

import re

from constrained.frontends.gbnf import gbnf_rules
from constrained.frontends.kbnf.parser import KbnfParser
from constrained.frontends.rules import Rules
from constrained.frontends.source import Source
from constrained.grammar.nodes import Node
from constrained.limits import DEFAULT_LIMITS, Limits

_ENDS_A_RULE = re.compile(r";\s*$", re.MULTILINE)


def kbnf_rules(text: str, *, file: str | None = None, limits: Limits = DEFAULT_LIMITS) -> Rules:
    """The rules, with any errors listed in them; `root()` raises those, or gives the grammar."""
    source = Source(text.removeprefix("\ufeff"), file)
    rules = KbnfParser(source, limits).parse_all()
    if rules.errors and not _ENDS_A_RULE.search(text):
        root = gbnf_rules(text, limits=limits).definitions.get("root")
        if root:
            reason = (
                "this is GBNF, with its root rule and no semicolons; give it a file whose name ends in .gbnf "
                "(`constrained convert` then prints it as KBNF)"
            )
            return Rules(source, errors=[source.error(reason, root[0])])
    return rules


def parse_kbnf(
    text: str, *, start: str = "start", file: str | None = None, limits: Limits = DEFAULT_LIMITS
) -> Node:
    """The `Rule` named `start`. Errors name `file` as their place."""
    return kbnf_rules(text, file=file, limits=limits).root(start)
