"""Export a grammar as GBNF, in three stages: `lowering`, `left_recursion` and `printing`.

For a grammar with a lexer, the lowering uses `exact_lexer`, or else `loose_lexer`.
"""

from constrained.printer.gbnf.export import Gbnf, to_gbnf

__all__ = ["Gbnf", "to_gbnf"]
