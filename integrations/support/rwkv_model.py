"""An RWKV network as a model for the loop. It has no batches, so each row is run by itself."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch

from constrained.generation import Message
from constrained.vocabulary import Vocabulary


class RwkvModel:
    context_length = None

    def __init__(
        self, network: Any, tokenizer: Any, vocabulary: Vocabulary, chunk_len: int = 256, state: Any = None
    ) -> None:
        if not isinstance(chunk_len, int) or chunk_len < 1:
            raise ValueError(f"chunk_len must be a positive integer, not {chunk_len!r}")
        self.vocabulary = vocabulary
        self._network, self._tokenizer, self._chunk_len, self._state = network, tokenizer, chunk_len, state

    def start(self) -> _RwkvBatch:
        return _RwkvBatch(self._network, self._chunk_len, self._state)

    def encode(self, text: str, /) -> list[int]:
        return self._encode_as_text(text)

    def encode_chat(self, messages: Sequence[Message], /) -> list[int]:
        """The layout of the World models' chats, in which a blank line ends a turn."""
        turns = [
            f"{message['role'].capitalize()}: " + re.sub(r"\s*\n\s*\n", "\n", message["content"].strip())
            for message in messages
        ]
        return self.encode("\n\n".join([*turns, "Assistant:"]))

    @cached_property
    def _encode_as_text(self) -> Callable[[str], list[int]]:
        if not hasattr(self._tokenizer, "encode_special_tokens"):
            return getattr(self._tokenizer, "encode_ordinary", self._tokenizer.encode)  # type: ignore[no-any-return]
        plain = copy.deepcopy(self._tokenizer)
        plain.encode_special_tokens = True  # Despite its name, this reads their names as text.
        return lambda text: plain.encode(text).ids


class _RwkvBatch:
    """`forward` changes the state that it is given, so no two rows, and no caller, may share one."""

    def __init__(self, network: Any, chunk_len: int, state: Any) -> None:
        self._network, self._chunk_len, self._first_state = network, chunk_len, state
        self._states: list[Any] = []

    def feed(self, tokens: Sequence[Sequence[int]], /) -> torch.Tensor:
        self._states = self._states or [copy.deepcopy(self._first_state) for _ in tokens]
        return torch.stack([self._read(row, list(new)) for row, new in enumerate(tokens)])

    def keep(self, rows: Sequence[int], /) -> None:
        self._states = [copy.deepcopy(self._states[row]) for row in rows]

    def _read(self, row: int, tokens: list[int]) -> Any:
        for start in range(0, len(tokens), self._chunk_len):
            chunk = tokens[start : start + self._chunk_len]
            logits, self._states[row] = self._network.forward(chunk, self._states[row])
        return logits
