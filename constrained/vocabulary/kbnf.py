"""Recover the bytes in a `kbnf.Vocabulary`.

kbnf has no method that returns a token's bytes, and the strings that it does return are only labels,
often lossy. So the bytes are read from the `kbnf.Token` itself, which holds a Rust `Box<[u8]>`: an
address and a length. Tokens of known lengths confirm that layout before any address is followed.
"""

import ctypes
import sys
from typing import Any


def is_kbnf_vocabulary(value: object) -> bool:
    kbnf = sys.modules.get("kbnf")  # Importing it would load torch.
    return kbnf is not None and isinstance(value, kbnf.Vocabulary)


def read_kbnf_vocabulary(vocabulary: Any) -> dict[int, bytes]:
    probes = {length: sys.modules["kbnf"].Token(bytes(length)) for length in (3, 1009)}
    if sys.implementation.name != "cpython" or any(_box(probes[length])[1] != length for length in probes):
        raise TypeError("this build of kbnf hides its tokens' bytes; pass them to Vocabulary as a dict")
    return {
        token_id: ctypes.string_at(*_box(token))
        for token_id in range(vocabulary.get_vocab_size())
        if (token := vocabulary.get_token(token_id)) is not None
    }


def _box(token: object) -> list[int]:
    """The two words after the object's header. They are good for as long as the token lives."""
    return list((ctypes.c_size_t * 2).from_address(id(token) + object.__basicsize__))
