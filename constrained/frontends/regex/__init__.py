"""Regular expressions in three dialects: Python's, Rust's (KBNF, pydantic) and ECMA's (JSON Schema)."""

from constrained.frontends.regex.matching import match_span
from constrained.frontends.regex.reader import Dialect, either_case, parse_open_regex, parse_regex

__all__ = ["Dialect", "either_case", "match_span", "parse_open_regex", "parse_regex"]
