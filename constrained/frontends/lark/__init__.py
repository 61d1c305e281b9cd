"""Lark's grammar language, with llguidance's additions. docs/lark.md describes it."""

from constrained.frontends.lark.parser import lark_rules

__all__ = ["lark_rules"]
