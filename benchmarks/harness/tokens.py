"""Real vocabularies, in a form that every engine can be given."""

from __future__ import annotations

from typing import TYPE_CHECKING

import tiktoken
from support.llama import llama_tokens

if TYPE_CHECKING:
    from constrained import Vocabulary

# How Llama 3 cuts a text into pieces before it merges bytes.
SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
END_TOKEN_AND_SIZE = {"llama3": (128_001, 128_256), "llama4": (200_001, 202_048)}


class Tokens:
    """The tokens of Llama 3 or Llama 4. The ids from `len(bytes)` to `size` are special tokens."""

    def __init__(self, model: str = "llama3") -> None:
        self.bytes = llama_tokens(model)
        self.ranks = {data: token for token, data in enumerate(self.bytes)}
        self.end, self.size = END_TOKEN_AND_SIZE[model]
        self.encode = tiktoken.Encoding(
            model, pat_str=SPLIT, mergeable_ranks=self.ranks, special_tokens={}
        ).encode_ordinary

    def vocabulary(self) -> Vocabulary:
        from constrained import Vocabulary  # Imported late, so that a peer's process never loads it.

        return Vocabulary(dict(enumerate(self.bytes)), eos_token_ids=[self.end], size=self.size)
