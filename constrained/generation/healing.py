"""Token healing: a prompt that ends in the middle of a likely token must not rule that token out."""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.typing import NDArray

from constrained.errors import TokenRejected
from constrained.formatter import Formatter
from constrained.sampling.masks import bitmask_of
from constrained.vocabulary import Vocabulary
from constrained.vocabulary.queries import tokens_starting_with


def healing_tokens(vocabulary: Vocabulary, prefix: bytes, formatter: Formatter | None) -> dict[int, bytes]:
    """Each token that starts with `prefix` and whose other bytes the formatter accepts, with those bytes."""

    @cache
    def fits(rest: bytes) -> bool:
        if formatter is None or not rest:
            return True
        if len(rest) > 1 and not fits(rest[:1]):  # The first byte, which is cached, rules out most.
            return False
        try:
            formatter.clone().accept_bytes(rest)
        except TokenRejected:
            return False
        return True

    tokens = vocabulary.tokens
    rests = {token: tokens[token][len(prefix) :] for token in tokens_starting_with(vocabulary, prefix)}
    return {token: rest for token, rest in rests.items() if fits(rest)}


def healing_bitmask(vocabulary: Vocabulary, prefix: bytes, formatter: Formatter | None) -> NDArray[np.int32]:
    return bitmask_of(healing_tokens(vocabulary, prefix, formatter), vocabulary.size)
