"""Token healing: a prompt that ends in the middle of a likely token must not rule that token out."""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.typing import NDArray

from constrained.errors import TokenRejected
from constrained.formatter import Formatter
from constrained.generation.spelling import spellings_of, to_bitmask
from constrained.vocabulary import Vocabulary


def healing_bitmask(vocabulary: Vocabulary, prefix: bytes, formatter: Formatter | None) -> NDArray[np.int32]:
    """The tokens that begin with `prefix`, and whose other bytes the formatter takes."""

    @cache
    def fits(rest: bytes) -> bool:
        if formatter is None or not rest:
            return True
        if len(rest) > 1 and not fits(rest[:1]):  # One refusal settles most candidates.
            return False
        try:
            formatter.clone().accept_bytes(rest)
        except TokenRejected:
            return False
        return True

    allowed = np.zeros(vocabulary.size, dtype=np.bool_)
    for data, token in spellings_of(vocabulary).extending(prefix):
        allowed[token] = fits(data[len(prefix) :])
    return to_bitmask(allowed)
