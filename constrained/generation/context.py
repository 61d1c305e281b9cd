"""The tokens that a model is to read, as a tree: contexts that begin alike share an ancestor."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, takewhile

from constrained.vocabulary import Vocabulary

_History = tuple["_History", Sequence[int]] | None


class Context:
    """A parent's tokens and some more. The model keeps what it has read for as long as this object lives."""

    __slots__ = ("__weakref__", "_history", "length", "parent", "tokens")

    def __init__(self, tokens: Sequence[int], parent: Context | None = None) -> None:
        assert tokens
        self.tokens = tokens
        self.parent = parent
        """None once the model has read this context, so that a child does not keep its ancestors alive."""
        self.length: int = len(tokens) + (parent.length if parent else 0)
        self._history: _History = (parent._history if parent else None, tokens)

    def extended(self, tokens: Sequence[int]) -> Context:
        return Context(tokens, self)

    def all_tokens(self) -> list[int]:
        parts, history = [], self._history
        while history is not None:
            history, tokens = history
            parts.append(tokens)
        return [token for part in reversed(parts) for token in part]


def context_of(tokens: Sequence[int], beginning: Context | None) -> Context:
    """A context with these tokens, which descends from `beginning` if they start with it and go on."""
    if beginning is None or len(tokens) <= beginning.length:
        return Context(tokens)
    is_descendant = list(tokens[: beginning.length]) == beginning.all_tokens()
    return beginning.extended(tokens[beginning.length :]) if is_descendant else Context(tokens)


def common_beginning(prompts: Sequence[Sequence[int]]) -> Context | None:
    """What several prompts all start with, short of the last token of any."""
    columns = zip(*(prompt[:-1] for prompt in prompts), strict=False)
    shared = [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
    return Context(shared) if shared and len(prompts) > 1 else None


class Beginnings:
    """Keeps what the prompts of one task begin with, so that the model reads it once."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._spelled = vocabulary.tokens
        self._context = lru_cache(maxsize=4)(Context)

    def of(self, prompt: Sequence[int], own: str) -> Context | None:
        """The part of a prompt before the text `own`, with which it starts to differ from the others."""
        pieces = [self._spelled.get(token, b"") for token in prompt]
        start = b"".join(pieces).rfind(own.strip().encode(errors="replace"))
        shared = prompt[: bisect_right(list(accumulate(map(len, pieces))), start)]
        return self._context(tuple(shared)) if shared else None
