"""Run the stages of the export to GBNF."""

from dataclasses import dataclass

from constrained.errors import GrammarError
from constrained.grammar.nodes import NOTHING, Node
from constrained.limits import DEFAULT_LIMITS, Limits
from constrained.printer.gbnf.left_recursion import without_left_recursion
from constrained.printer.gbnf.lowering import lowered
from constrained.printer.gbnf.printing import printed


@dataclass(frozen=True)
class Gbnf:
    """A format as GBNF, the grammar syntax of llama.cpp."""

    text: str
    """The rules, which begin at `root`."""
    lost: tuple[str, ...] = ()
    """Each constraint that the rules leave out, with its place. Without any, they match the same texts."""


def to_gbnf(root: Node, *, loosen: bool = False, limits: Limits = DEFAULT_LIMITS) -> Gbnf:
    """Raises `GrammarError` for what GBNF can't say, unless it may `loosen` the grammar."""
    grammar, lost = lowered(root, limits)
    if lost and not loosen:
        raise GrammarError(
            f"GBNF can't say {'; nor '.join(lost)}. To export the rest, pass loosen=True or --loosen"
        )
    grammar = without_left_recursion(grammar)
    if grammar is NOTHING:
        raise GrammarError("no text matches this format")
    return Gbnf(printed(grammar), lost)
