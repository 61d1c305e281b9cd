"""Ready filters, for `Sampler(filters=[...])`."""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterable, Set

from constrained.errors import GrammarError, TokenRejected
from constrained.vocabulary import Vocabulary
from constrained.vocabulary.queries import prefix_tokens


class TokenSetFilter:
    """Allows the same tokens at every step. The `ending` ones are allowed too, and end the row."""

    def __init__(self, allowed: Iterable[int], ending: Iterable[int] = ()) -> None:
        self._ending = frozenset(map(operator.index, ending))
        self._allowed = frozenset(map(operator.index, allowed)) | self._ending
        if not self._allowed:
            raise ValueError("a TokenSetFilter needs at least one token")
        if min(self._allowed) < 0:
            raise ValueError(f"token id {min(self._allowed)} is negative")

    def begin(self, prefix: bytes = b"") -> None:
        """Does nothing, since this filter has no state."""

    def next(self) -> tuple[Set[int], Set[int]]:
        """The allowed tokens, and those of them that end the row."""
        return self._allowed, self._ending

    def feed(self, token: int) -> None:
        """Does nothing, since this filter has no state."""

    def clone(self) -> TokenSetFilter:
        """The filter itself, since it never changes."""
        return self


class ChoiceFilter:
    """Allows exactly one of some strings, in any spelling, and ends the row with it.

    Where one choice begins another, the model picks the shorter one with an end token; in a vocabulary
    without end tokens, a choice ends as soon as it is whole.
    """

    def __init__(self, vocabulary: Vocabulary, choices: Iterable[str]) -> None:
        if isinstance(choices, str):
            raise TypeError("choices must be a list of strings, not one string")
        self._vocabulary = vocabulary
        self._choices = frozenset(choice.encode() for choice in choices)
        if not self._choices:
            raise GrammarError("there is nothing to choose from")
        for choice in sorted(self._choices):
            if choice not in self._spellable_suffixes(choice) or not (choice or vocabulary.eos_token_ids):
                raise GrammarError(f"the vocabulary cannot spell the choice {choice.decode()!r}")
        self.begin()

    def begin(self, prefix: bytes = b"") -> None:
        """Start afresh. `prefix` is the healed end of the prompt, which the first token repeats."""
        self._remaining = frozenset(prefix + choice for choice in self._choices)
        self._spellable = frozenset().union(*map(self._spellable_suffixes, self._remaining))

    def next(self) -> tuple[Set[int], Set[int]]:
        """The tokens that lead to a choice, and those of them that end the row."""
        end_tokens = self._vocabulary.eos_token_ids
        finishing, continuing = set(end_tokens if b"" in self._remaining else ()), set[int]()
        for rest in self._remaining:
            for token, length in prefix_tokens(self._vocabulary, rest):
                if rest[length:] in self._spellable:
                    (finishing if length == len(rest) else continuing).add(token)
        return finishing | continuing, finishing - continuing if end_tokens else finishing

    def feed(self, token: int) -> None:
        """Take the token that was drawn, or raise `TokenRejected`."""
        if token not in self.next()[0]:
            raise TokenRejected(f"token {token} leads to none of the choices")
        if data := self._vocabulary.tokens.get(token):
            self._remaining = frozenset(
                rest[len(data) :] for rest in self._remaining if rest.startswith(data)
            )
        else:
            self._remaining = frozenset({b""})

    def clone(self) -> ChoiceFilter:
        """An independent filter at the same point."""
        return copy.copy(self)

    def _spellable_suffixes(self, text: bytes) -> set[bytes]:
        """The suffixes of a text that tokens can spell. Any other would be a dead end."""
        suffixes = {b""}
        for start in reversed(range(len(text))):
            suffix = text[start:]
            if any(suffix[length:] in suffixes for _, length in prefix_tokens(self._vocabulary, suffix)):
                suffixes.add(suffix)
        return suffixes
