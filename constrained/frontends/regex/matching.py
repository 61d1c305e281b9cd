"""An `re.Match` for text that a pattern is known to match."""

import re
from functools import lru_cache

from constrained.frontends.regex.python import PythonParser
from constrained.limits import Limits

_ANYTHING = re.compile(".*", re.DOTALL)


def match_span(pattern: str, text: str) -> re.Match[str]:
    """The match of a Python-dialect pattern over the whole of a text that it matches."""
    found = _compiled(pattern).fullmatch(text)
    if found is None:
        raise ValueError(f"{text!r} does not match {pattern!r}")
    return found


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> re.Pattern[str]:
    parser = PythonParser(pattern, Limits(nesting=len(pattern) + 1))
    parser.parse()
    return re.compile(parser.source_for_re(0, len(pattern))) if parser.group_count else _ANYTHING
