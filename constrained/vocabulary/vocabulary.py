"""`Vocabulary`: a checked table of each token's bytes, with the trie and cache that its formats share."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any

from constrained import _native
from constrained.vocabulary.kbnf import is_kbnf_vocabulary, read_kbnf_vocabulary
from constrained.vocabulary.table import TokenBytes
from constrained.vocabulary.tokenizers import read_tokenizer

_MAX_SIZE = 1 << 24


class Vocabulary:
    """The bytes of each token. Make one per model and keep it: every format built on it gets faster.

    Args:
        tokens: Each id's true bytes, as a mapping or a list; or a `kbnf.Vocabulary`. Ids may share bytes.
        eos_token_ids: The tokens that end the output. They are allowed where the output is whole.
        size: The width of the model's logits; by default, one more than the highest id.
        special_tokens: Ids by name. Like empty tokens and unused ids, they are never allowed as text.
    """

    __slots__ = ("__weakref__", "_cache", "_eos_token_ids", "_index", "_size", "_special_tokens", "_tokens")

    def __init__(
        self,
        tokens: Mapping[int, bytes] | Sequence[bytes],
        *,
        eos_token_ids: Iterable[int] | int = (),
        size: int | None = None,
        special_tokens: Mapping[str, int] | None = None,
    ) -> None:
        ordinary = _bytes_by_id(tokens)
        ends = eos_token_ids if isinstance(eos_token_ids, Iterable) else [eos_token_ids]
        self._eos_token_ids = tuple(dict.fromkeys(map(_token_id, ends)))
        self._special_tokens = {name: _token_id(token) for name, token in (special_tokens or {}).items()}
        reserved = [*self._eos_token_ids, *self._special_tokens.values()]
        extremes = [min(ordinary), max(ordinary)] if ordinary else []
        self._size = _checked_size(size, extremes + reserved)
        if not (ordinary.keys().isdisjoint(reserved) and all(ordinary.values())):
            left_out = set(reserved)
            ordinary = {token: data for token, data in ordinary.items() if data and token not in left_out}
        self._tokens = TokenBytes(ordinary)
        self._index = _native.TokenIndex(ordinary, self._eos_token_ids, self._size)
        self._cache = _native.Cache(self._index)

    @classmethod
    def from_tokenizer(
        cls, tokenizer: Any, *, eos_token_ids: Iterable[int] | int | None = None, size: int | None = None
    ) -> Vocabulary:
        """Read a tokenizer of transformers, tokenizers, sentencepiece, tiktoken, mistral-common or rwkv.

        `eos_token_ids` replaces the tokenizer's own end token. Give `size` where the model's logits
        are wider than the tokenizer and you fill bitmasks yourself.
        """
        table = read_tokenizer(tokenizer)
        return cls(
            table.tokens,
            eos_token_ids=table.eos_token_ids if eos_token_ids is None else eos_token_ids,
            size=table.size if size is None else size,
            special_tokens=table.special_tokens,
        )

    @property
    def size(self) -> int:
        """How many bits a mask has."""
        return self._size

    @property
    def eos_token_ids(self) -> tuple[int, ...]:
        """The tokens that end the output."""
        return self._eos_token_ids

    @property
    def tokens(self) -> Mapping[int, bytes]:
        """The bytes of the ordinary tokens: all but the end, special and empty ones."""
        return self._tokens

    @property
    def special_tokens(self) -> Mapping[str, int]:
        """The ids of the special tokens, by name."""
        return MappingProxyType(self._special_tokens)

    def _fits(self, width: int) -> bool:
        """Whether logits of this width have a place for every token that is not special."""
        ends = self._eos_token_ids
        return not any(token in self._tokens or token in ends for token in range(width, self._size))

    def __repr__(self) -> str:
        return f"<Vocabulary of size {self._size} with end tokens {list(self._eos_token_ids)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        make = partial(
            type(self),
            eos_token_ids=self._eos_token_ids,
            size=self._size,
            special_tokens=self._special_tokens,
        )
        return make, (self._tokens.copy(),)


def _bytes_by_id(tokens: Any) -> dict[int, bytes]:
    """The result may be the caller's own dict, and must not be changed or kept."""
    if isinstance(tokens, Mapping):
        table = tokens if type(tokens) is dict else dict(tokens.items())
    elif isinstance(tokens, list | tuple):
        table = dict(enumerate(tokens))
    elif is_kbnf_vocabulary(tokens):
        return read_kbnf_vocabulary(tokens)
    else:
        raise TypeError(
            f"tokens must map ids to bytes, not be a {type(tokens).__name__}; "
            "for a tokenizer, use Vocabulary.from_tokenizer"
        )
    # These two passes run in C, so only an unusual table pays for a loop in Python.
    if set(map(type, table)) <= {int} and set(map(type, table.values())) <= {bytes}:
        return table
    return {_token_id(token): _token_bytes(token, data) for token, data in table.items()}


def _token_id(token: Any) -> int:
    try:
        return operator.index(token)
    except TypeError:
        raise TypeError(f"a token id must be an integer, not {token!r}") from None


def _token_bytes(token: int, data: object) -> bytes:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"token {token} must be bytes, not {data!r}: decoded text loses partial characters")
    return bytes(data)


def _checked_size(size: int | None, ids: list[int]) -> int:
    if not ids:
        raise ValueError("a vocabulary needs at least one token")
    if (lowest := min(ids)) < 0:
        raise ValueError(f"token id {lowest} is negative")
    highest = max(ids)
    size = highest + 1 if size is None else operator.index(size)
    if size <= highest:
        raise ValueError(f"token id {highest} does not fit in a vocabulary of size {size}")
    if size > _MAX_SIZE:
        raise ValueError(f"a vocabulary's size can be at most {_MAX_SIZE}, not {size}")
    return size
