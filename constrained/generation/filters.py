"""Ready filters, for `Sampler(filters=[...])`."""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterable, Set

from constrained.errors import GrammarError, TokenRejected
from constrained.generation.spelling import spellings_of
from constrained.vocabulary import Vocabulary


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
        pass

    def next(self) -> tuple[Set[int], Set[int]]:
        return self._allowed, self._ending

    def feed(self, token: int) -> None:
        pass

    def clone(self) -> TokenSetFilter:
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
            if choice not in self._spellable_endings(choice) or not (choice or vocabulary.eos_token_ids):
                raise GrammarError(f"the vocabulary cannot spell the choice {choice.decode()!r}")
        self.begin()

    def begin(self, prefix: bytes = b"") -> None:
        """Start afresh. `prefix` is the healed end of the prompt, which the first token repeats."""
        self._rests = frozenset(prefix + choice for choice in self._choices)
        self._spellable = frozenset().union(*map(self._spellable_endings, self._rests))

    def next(self) -> tuple[Set[int], Set[int]]:
        spellings, end_tokens = spellings_of(self._vocabulary), self._vocabulary.eos_token_ids
        finishing, continuing = set(end_tokens if b"" in self._rests else ()), set[int]()
        for rest in self._rests:
            for data, token in spellings.beginning(rest):
                if rest[len(data) :] in self._spellable:
                    (finishing if data == rest else continuing).add(token)
        return finishing | continuing, finishing - continuing if end_tokens else finishing

    def feed(self, token: int) -> None:
        if token not in self.next()[0]:
            raise TokenRejected(f"token {token} leads to none of the choices")
        if data := self._vocabulary.tokens.get(token):
            self._rests = frozenset(rest[len(data) :] for rest in self._rests if rest.startswith(data))
        else:
            self._rests = frozenset({b""})

    def clone(self) -> ChoiceFilter:
        return copy.copy(self)

    def _spellable_endings(self, text: bytes) -> set[bytes]:
        """The endings of a text that tokens can spell. Any other would be a dead end."""
        spellings, endings = spellings_of(self._vocabulary), {b""}
        for start in reversed(range(len(text))):
            if any(text[start + len(data) :] in endings for data, _ in spellings.beginning(text[start:])):
                endings.add(text[start:])
        return endings
