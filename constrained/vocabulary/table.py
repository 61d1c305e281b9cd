"""The bytes of each token id, in a tuple. A dict of 128,000 ids takes 9 MB, and this takes 1 MB."""

from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from itertools import compress, count
from typing import Any


class TokenBytes(Mapping[int, bytes]):
    """A read-only mapping, by ascending id. The ids given are not negative, and the bytes not empty."""

    __slots__ = ("_by_id", "_count")

    def __init__(self, tokens: Mapping[int, bytes]) -> None:
        self._by_id = tuple(map(tokens.get, range(max(tokens, default=-1) + 1)))
        self._count = len(tokens)

    def get(self, token: Any, default: Any = None) -> Any:
        try:
            return (self._by_id[token] or default) if token >= 0 else default
        except IndexError:
            return default
        except TypeError:  # As in a dict, 2.0 finds the id 2, which has the same hash.
            return self.get(hash(token), default) if token == hash(token) else default

    def __getitem__(self, token: int) -> bytes:
        data: bytes | None = self.get(token)
        if data is None:
            raise KeyError(token)
        return data

    def __contains__(self, token: object) -> bool:
        return self.get(token) is not None

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[int]:
        return compress(count(), self._by_id)

    def __reversed__(self) -> Iterator[int]:
        return compress(count(len(self._by_id) - 1, -1), reversed(self._by_id))

    def keys(self) -> KeysView[int]:
        return _Keys(self)

    def values(self) -> ValuesView[bytes]:
        return _Values(self)

    def items(self) -> ItemsView[int, bytes]:
        return _Items(self)

    # The rest of what a read-only view of a dict offers.

    def copy(self) -> dict[int, bytes]:
        return dict(self.items())

    def __or__(self, other: Mapping[int, bytes]) -> dict[int, bytes]:
        return {**self.copy(), **other}

    def __ror__(self, other: Mapping[int, bytes]) -> dict[int, bytes]:
        return {**other, **self.copy()}

    def __repr__(self) -> str:
        return repr(self.copy())


# The standard views would call `__getitem__` for each token, and can't be reversed as a dict's can.


class _Keys(KeysView[int]):
    _mapping: TokenBytes

    def __reversed__(self) -> Iterator[int]:
        return reversed(self._mapping)


class _Values(ValuesView[bytes]):
    _mapping: TokenBytes

    def __iter__(self) -> Iterator[bytes]:
        return filter(None, self._mapping._by_id)

    def __reversed__(self) -> Iterator[bytes]:
        return filter(None, reversed(self._mapping._by_id))


class _Items(ItemsView[int, bytes]):
    _mapping: TokenBytes

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        return zip(self._mapping, self._mapping.values(), strict=True)

    def __reversed__(self) -> Iterator[tuple[int, bytes]]:
        return zip(reversed(self._mapping), reversed(_Values(self._mapping)), strict=True)
