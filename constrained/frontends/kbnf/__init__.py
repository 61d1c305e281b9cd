"""KBNF: an EBNF whose terminals may be regexes. docs/grammar-syntax.md describes the language."""

from constrained.frontends.kbnf.reader import kbnf_rules, parse_kbnf

__all__ = ["kbnf_rules", "parse_kbnf"]
