"""The entry point: runs a dialect's parser, simplifies the assertions at the edges, and caches the node."""

from functools import lru_cache
from typing import Literal

from constrained.frontends.regex import assertions, classes
from constrained.frontends.regex.ecma import EcmaParser
from constrained.frontends.regex.parser import RegexParser
from constrained.frontends.regex.python import PythonParser
from constrained.frontends.regex.readings import LowerBound, UpperBound
from constrained.frontends.regex.rust import RustParser
from constrained.frontends.source import check_size
from constrained.grammar import charsets
from constrained.grammar.deadline import Deadline
from constrained.grammar.node_cache import NodeCache
from constrained.grammar.nodes import Node, Terminal, sequence
from constrained.limits import DEFAULT_LIMITS, Limits

Dialect = Literal["python", "rust", "ecma", "ecma lower bound", "ecma upper bound"]

_PARSERS: dict[str, type[RegexParser]] = {
    "python": PythonParser,
    "rust": RustParser,
    "ecma": EcmaParser,
    "ecma lower bound": LowerBound,
    "ecma upper bound": UpperBound,
}
_parsed = NodeCache(capacity=100_000)


def parse_regex(
    pattern: str, *, dialect: Dialect = "python", search: bool = False, limits: Limits = DEFAULT_LIMITS
) -> Node:
    """A `Terminal` for the texts that match in full or, with `search`, that contain a match."""
    if not isinstance(pattern, str):
        raise TypeError(f"a regex must be a str, not {type(pattern).__name__}")
    if dialect not in _PARSERS:
        raise ValueError(f"dialect must be one of {', '.join(_PARSERS)}, not {dialect!r}")
    key = (pattern, dialect, search, limits)
    if known := _parsed.get(key):
        return known
    check_size(pattern, "a regex", limits)
    with Deadline(limits.compile_seconds):
        parser = _PARSERS[dialect](pattern, limits)
        body = parser.parse()
        node = Terminal(assertions.any_match(body) if search else assertions.whole_match(body))
    _parsed.keep(key, node, parser.size)
    return node


def parse_open_regex(
    pattern: str, dialect: Dialect, limits: Limits, flags: str = ""
) -> tuple[Node, set[Node]]:
    """The regex of a lexeme, whose assertions see the text around it; and which of its repeats are lazy."""
    check_size(pattern, "a regex", limits)
    parser = _PARSERS[dialect](pattern, limits)
    parser.flags = parser.flags.union(flags)
    return parser.parse(), parser.lazy


def either_case(text: str, folding: classes.Folding) -> Node:
    """A `Terminal` for the text with any of its letters in another case."""
    return Terminal(sequence(*[_cases(char, folding) for char in text]))


@lru_cache(maxsize=1024)
def _cases(char: str, folding: classes.Folding) -> Node:
    return charsets.to_node(classes.fold_case(charsets.of(char), folding))
