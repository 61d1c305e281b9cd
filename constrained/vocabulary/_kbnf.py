"""Recover the bytes in a `kbnf.Vocabulary`, which has no method that returns them."""

import sys
from typing import Any

from constrained.vocabulary._tokenizers import byte_level_bytes, sentencepiece_bytes


def is_kbnf_vocabulary(value: object) -> bool:
    kbnf = sys.modules.get("kbnf")  # Importing it would load torch.
    return kbnf is not None and isinstance(value, kbnf.Vocabulary)


def read_kbnf_vocabulary(vocabulary: Any) -> dict[int, bytes]:
    import kbnf

    tokens = {}
    for token in range(vocabulary.get_vocab_size()):
        if vocabulary.get_token(token) is None:
            continue
        name = vocabulary.get_token_string(token) or ""
        for spell in (str.encode, byte_level_bytes, sentencepiece_bytes):
            if vocabulary.get_token_id(kbnf.Token(spell(name))) == token:
                tokens[token] = spell(name)
                break
        else:
            raise ValueError(f"the bytes of token {token} cannot be told from its string {name!r}")
    return tokens
