"""Export a grammar as GBNF, in three stages: `lowering`, `left_recursion` and `printing`."""

from constrained.printer.gbnf.export import Gbnf, to_gbnf

__all__ = ["Gbnf", "to_gbnf"]
