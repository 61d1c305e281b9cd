"""Read JSON that is still being written."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

# A string is matched only to be passed over, so that its digits aren't taken for a number.
_STRING_OR_LAST_NUMBER = re.compile(r'("(?:[^"\\]|\\.)*+"?)|[-0-9][-+.0-9eE]*\Z')
# Some pydantic versions drop a whole string that ends inside an escape or a surrogate pair, so that end is
# cut off. A whole escape is matched only to be passed over.
_ESCAPE_OR_UNFINISHED_ONE = re.compile(r"(?:\\u[dD][89abAB]\w\w)?(?:\\(?:u\w{0,3})?)?\Z|(\\.)")


def partial_values(pieces: Iterable[str]) -> Iterator[Any]:
    """Each new value that the text so far holds. A string grows; a number appears once it is whole."""
    from pydantic_core import from_json

    text = ""
    latest: Any = object()
    for piece in pieces:
        text += piece
        settled = _STRING_OR_LAST_NUMBER.sub(lambda match: match[1] or "", text)
        settled = _ESCAPE_OR_UNFINISHED_ONE.sub(r"\1", settled)
        try:
            value = from_json(settled, allow_partial="trailing-strings")
        except ValueError:  # No value has begun.
            continue
        if value != latest:
            latest = from_json(settled, allow_partial="trailing-strings")  # The caller may change its copy.
            yield value
