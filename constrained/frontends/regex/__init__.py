"""Regular expressions in three dialects: Python's, Rust's (KBNF, pydantic) and ECMA's (JSON Schema)."""

from functools import lru_cache
from typing import Literal

from constrained.frontends.regex import assertions
from constrained.frontends.regex.ecma import EcmaParser
from constrained.frontends.regex.matching import match_span
from constrained.frontends.regex.parser import Parser
from constrained.frontends.regex.python import PythonParser
from constrained.frontends.regex.rust import RustParser
from constrained.frontends.source import check_size
from constrained.grammar.deadline import Deadline
from constrained.grammar.nodes import Node, Terminal
from constrained.limits import DEFAULT_LIMITS, Limits

__all__ = ["Dialect", "match_span", "parse_regex"]

Dialect = Literal["python", "rust", "ecma"]

_PARSERS: dict[str, type[Parser]] = {"python": PythonParser, "rust": RustParser, "ecma": EcmaParser}
_LONGEST_CACHED = 2000


def parse_regex(
    pattern: str, *, dialect: Dialect = "python", search: bool = False, limits: Limits = DEFAULT_LIMITS
) -> Node:
    """A `Terminal` for the texts that match in full or, with `search`, that contain a match."""
    if not isinstance(pattern, str):
        raise TypeError(f"a regex must be a str, not {type(pattern).__name__}")
    if dialect not in _PARSERS:
        raise ValueError(f"dialect must be one of {', '.join(_PARSERS)}, not {dialect!r}")
    parse = _parse if len(pattern) <= _LONGEST_CACHED else _parse.__wrapped__
    return parse(pattern, dialect, search, limits)


@lru_cache(maxsize=1024)
def _parse(pattern: str, dialect: Dialect, search: bool, limits: Limits) -> Node:
    check_size(pattern, "a regex", limits)
    with Deadline(limits):
        body = _PARSERS[dialect](pattern, limits).parse()
        return Terminal(assertions.any_match(body) if search else assertions.whole_match(body))
