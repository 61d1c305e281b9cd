"""Reads an output as plain data, however deep it nests."""

import json
import re
from typing import Any

_LEXEME = re.compile(r'"(?:[^"\\]|\\.)*"|[\[\]{}]|[^\s,:\[\]{}"]+')


def read_output(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        return _read_with_a_stack(text)


def _read_with_a_stack(text: str) -> Any:
    """The text is known to be valid JSON, so commas and colons can be skipped."""
    levels: list[list[Any]] = [[]]
    for lexeme in _LEXEME.findall(text):
        if lexeme in ("[", "{"):
            levels.append([])
        elif lexeme in ("]", "}"):
            items = levels.pop()
            levels[-1].append(items if lexeme == "]" else dict(zip(items[::2], items[1::2], strict=True)))
        else:
            levels[-1].append(json.loads(lexeme))
    return levels[0][0]
