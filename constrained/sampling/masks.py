"""Joins everything that forbids tokens into one bitmask per row, before any stage runs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from constrained.bitmask import pack, word_count
from constrained.formatter import Formatter, fill_bitmasks
from constrained.sampling.settings import as_plain


@runtime_checkable
class Filter(Protocol):
    """A constraint in terms of token ids. What several filters allow is intersected."""

    def begin(self, prefix: bytes, /) -> None:
        """Start an output. Under token healing its first token begins with `prefix`, which is prompt."""

    def next(self) -> tuple[Iterable[int] | None, Collection[int]]:
        """The tokens that may come next (None for all), and those that would end the output."""

    def feed(self, token: int, /) -> None:
        """Take the token that was drawn."""

    def clone(self) -> Filter:
        """An independent filter at the same point."""


def bitmask_of(tokens: Iterable[int], width: int) -> NDArray[np.int32]:
    """The bitmask that allows these tokens. Those past the width have no logit, and are left out."""
    ids = tokens if isinstance(tokens, np.ndarray) else np.array(list(as_plain(tokens)))
    if len(ids) and (ids.dtype.kind not in "iu" or ids.min() < 0):
        raise ValueError(f"a filter must allow token ids, not {ids[ids.argmin()].item()!r}")
    flags = np.zeros(width, np.bool_)
    if len(ids):
        flags[ids[ids < width]] = True
    return pack(flags)


def joint_bitmask(
    formatters: Sequence[Formatter | None], others: Sequence[Collection[NDArray[np.int32]]], width: int
) -> NDArray[np.int32] | None:
    """The tokens that each row's formatter and other bitmasks all allow; None if no row has any."""
    sizes = [formatter.vocabulary.size for formatter in formatters if formatter is not None]
    if not sizes and not any(others):
        return None
    if not sizes and len(others) == 1 and len(others[0]) == 1:
        (only,) = others[0]
        if len(only) == word_count(width):
            return np.ascontiguousarray(only)[None]
    bitmask = np.empty((len(formatters), word_count(max([width, *sizes]))), np.int32)
    if sizes:
        fill_bitmasks(formatters, bitmask)
    for joint, formatter, masks in zip(bitmask, formatters, others, strict=True):
        if formatter is None:
            joint.fill(-1)
        for mask in masks:
            joint[: len(mask)] &= mask[: len(joint)]
            joint[len(mask) :] = 0
    return bitmask
