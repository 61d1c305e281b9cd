"""Regular expressions in three dialects: Python's, Rust's (KBNF, pydantic) and ECMA's (JSON Schema)."""

from constrained.frontends.regex.matching import match_span
from constrained.frontends.regex.reader import Dialect, parse_regex

__all__ = ["Dialect", "match_span", "parse_regex"]
