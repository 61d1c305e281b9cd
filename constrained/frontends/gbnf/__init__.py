"""GBNF, the grammar language of llama.cpp. docs/grammar-syntax.md describes it."""

from constrained.frontends.gbnf.parser import gbnf_rules

__all__ = ["gbnf_rules"]
