"""Settings that name tokens: by id, by slice, or by text that they contain."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from constrained.sampling.settings import as_plain, is_integer
from constrained.vocabulary import Vocabulary

Tokens = Iterable[int | slice | range]
TokensOrTexts = Iterable[int | slice | range | str]

_containing: weakref.WeakKeyDictionary[Vocabulary, dict[str, NDArray[np.int64]]] = weakref.WeakKeyDictionary()


class TokenSet:
    """Ids and slices of ids. A slice may have no end, so the set has no size."""

    def __init__(self, members: Tokens) -> None:
        self.members = list(members)
        self.ids = frozenset(member for member in self.members if isinstance(member, int))
        self._ranges = [range(2**31)[member] for member in self.members if isinstance(member, slice)]

    def __contains__(self, token: Any) -> bool:
        token = as_plain(token)
        return token in self.ids or any(token in tokens for tokens in self._ranges)


def read_ids(value: Any) -> tuple[int, ...]:
    return tuple(_read_id(member) for member in _members(value))


def read_tokens(value: Any) -> tuple[int | slice, ...]:
    return tuple(map(_read_id_or_slice, _members(value)))


def read_tokens_or_texts(value: Any) -> tuple[int | slice | str, ...]:
    members = _members(value)
    return tuple(one if one and isinstance(one, str) else _read_id_or_slice(one) for one in members)


def flag_tokens(
    members: TokensOrTexts, width: int, vocabulary: Vocabulary | None = None
) -> NDArray[np.bool_]:
    """Whether each token below `width` is among the members."""
    flags = np.zeros(width, np.bool_)
    flags[[member for member in members if isinstance(member, int) and member < width]] = True
    for member in members:
        if isinstance(member, slice):
            flags[member] = True
        elif isinstance(member, str):
            if vocabulary is None:
                raise ValueError(
                    f"to find the tokens that contain {member!r}, pass vocabulary= or a formatter"
                )
            tokens = _tokens_containing(member, vocabulary)
            flags[tokens[tokens < width]] = True
    return flags


def _tokens_containing(text: str, vocabulary: Vocabulary) -> NDArray[np.int64]:
    known = _containing.setdefault(vocabulary, {})
    if text not in known:
        part = text.encode()
        known[text] = np.array([token for token, data in vocabulary.tokens.items() if part in data], np.int64)
    return known[text]


def _members(value: Any) -> list[Any]:
    value = as_plain(value)
    if value is None:
        return []
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        return [value]
    return list(value)


def _read_id(member: Any) -> int:
    member = as_plain(member)
    if not is_integer(member) or not 0 <= member < 2**31:
        raise ValueError(f"holds {member!r}, which is not a token id")
    return int(member)


def _read_id_or_slice(member: Any) -> int | slice:
    if isinstance(member, Mapping) and member.keys() == {"start", "stop", "step"}:  # As in a config.
        member = slice(member["start"], member["stop"], member["step"])
    if not isinstance(member, slice | range):
        return _read_id(member)
    bounds = member.start, member.stop, member.step
    if member.step == 0 or not all(bound is None or (is_integer(bound) and bound >= 0) for bound in bounds):
        raise ValueError(f"holds {member!r}, which is not an ascending slice of token ids, counted from 0")
    return slice(*(None if bound is None else int(bound) for bound in bounds))
