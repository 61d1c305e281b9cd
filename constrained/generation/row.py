"""One row of a run: the tokens and text that its request has produced so far."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from constrained.generation.healing import healing_bitmask
from constrained.generation.jump import forced_tokens
from constrained.generation.model import Model, TextModel, continues_prompt, output_room
from constrained.generation.request import Chunk, FinishReason, Request, Result
from constrained.generation.text import TextStream
from constrained.sampling import Sampler
from constrained.sampling.ending import end_reason
from constrained.sampling.history import GrowingHistory
from constrained.vocabulary.queries import last_bytes


class ActiveRequest:
    """A request while the loop runs it."""

    def __init__(self, number: int, request: Request, sampler: Sampler, model: Model) -> None:
        self.number = number
        self.sampler = sampler
        self.formatter = request.formatter
        self.history = GrowingHistory(_prompt_tokens(request.prompt, model))
        self.log_probabilities: dict[int, float] | None = None
        """If this is a dict, it gets the model's own log-probability of each drawn token, by output index."""
        self.budget_forced_from: int | None = None
        """The output index of the first token whose mask the token budget narrowed."""
        self._vocabulary = model.vocabulary
        self._jump_model = _text_model(model, "jump_forward") if request.jump_forward else None
        self._check_formatter()

        # A character has at most three bytes before its last.
        self._text = TextStream(request.stop_strings, before=last_bytes(self._vocabulary, self.history, 3))
        self._healed = self._drop_last_token(model) if request.token_healing else b""
        self.prompt_length = len(self.history)
        self._limit = self.prompt_length + request.max_tokens
        if (room := output_room(model, self.prompt_length)) is not None:
            self._limit = min(self._limit, self.prompt_length + room)

        self._pieces: list[str] = []
        self._fed = 0
        self._reported_pieces, self._reported_tokens = 0, self.prompt_length
        self.finish_reason: FinishReason | None = end_reason(self.formatter)
        if self.finish_reason is None and request.max_tokens == 0:
            self.finish_reason = "length"
        sampler.begin(self._healed)

    @property
    def is_healing(self) -> bool:
        return bool(self._healed)

    def healing_bitmask(self) -> NDArray[np.int32]:
        return healing_bitmask(self._vocabulary, self._healed, self.formatter)

    def feed(self) -> list[int]:
        """The tokens that the model has yet to read before it can be asked for the next."""
        tokens, self._fed = self.history[self._fed :], len(self.history)
        return tokens

    def take(self, token: int, *, ends_filter: bool = False) -> None:
        """Record a token. The filters have already been fed it; so has the formatter, except in healing."""
        formatter, sampler, end_tokens = self.formatter, self.sampler, self._vocabulary.eos_token_ids
        data = self._vocabulary.tokens.get(token, b"")
        if self._healed:
            data, self._healed = data[len(self._healed) :], b""
            if formatter is not None:
                formatter.accept_bytes(data)
        elif formatter is not None:
            end_tokens += formatter.vocabulary.eos_token_ids

        if self.budget_forced_from is None and formatter is not None and formatter.budget_forced:
            self.budget_forced_from = len(self.history) - self.prompt_length
        reason = self.finish_reason = end_reason(
            formatter,
            token,
            end_tokens,
            stop_tokens=sampler.stop_tokens,
            min_tokens=sampler.min_tokens,
            generated=len(self.history) - self.prompt_length,
            ends_filter=ends_filter,
        )
        if token in end_tokens:
            return
        if reason != "stop_token" or sampler.keep_stop_token:
            self.history.append(token)
            self._pieces.append(self._text.push(data))
        elif formatter is not None:
            formatter.rollback()

        if self._text.stop_string is not None:
            self.finish_reason = "stop_string"
        elif reason is None and len(self.history) >= self._limit:
            self.finish_reason = "length"
        elif reason in ("stop_token", "filter") and formatter is not None and formatter.can_stop():
            formatter.finish()

    def jump_forward(self) -> None:
        """Take the tokens that the format forces, as far as the bans and filters agree."""
        if self._jump_model is None or self.formatter is None or self.finish_reason or self._healed:
            return
        filters = self.sampler.filters
        for token in forced_tokens(self._jump_model, self.formatter, self.history):
            verdicts = [filter.next() for filter in filters]
            is_filtered = any(allowed is not None and token not in allowed for allowed, _ in verdicts)
            if self.finish_reason or is_filtered or token in self.sampler.banned_tokens:
                return
            ends_filter = any(token in ending for _, ending in verdicts)
            self.formatter.accept_token(token)
            for filter in filters:
                filter.feed(token)
            self.take(token, ends_filter=ends_filter)

    def report(self) -> Chunk | None:
        """What is new since the last report, if anything."""
        result = None
        if self.finish_reason:
            self._pieces.append(self._text.flush())
            output = tuple(self.history[self.prompt_length :])
            result = Result("".join(self._pieces), output, self.finish_reason, self._text.stop_string)
        text = "".join(self._pieces[self._reported_pieces :])
        tokens = tuple(self.history[self._reported_tokens :])
        self._reported_pieces, self._reported_tokens = len(self._pieces), len(self.history)
        return Chunk(self.number, text, tokens, result) if tokens or result else None

    def _drop_last_token(self, model: Model) -> bytes:
        """The bytes to heal. A special token has none, and the model needs one token to go on from."""
        if not continues_prompt(model):
            raise ValueError("token_healing needs a model that continues its prompt, not an encoder-decoder")
        if len(self.history) == 1 or self.history[-1] not in self._vocabulary.tokens:
            return b""
        return self._vocabulary.tokens[self.history.pop()]

    def _check_formatter(self) -> None:
        if self.formatter is None or self.formatter.vocabulary is self._vocabulary:
            return
        ours, theirs = self._vocabulary, self.formatter.vocabulary
        # An end token of one may be an ordinary token of the other.
        if any(theirs.tokens.get(token, data) != data for token, data in ours.tokens.items()):
            raise ValueError("the formatter was built for other tokens; build it with model.vocabulary")


def _text_model(model: Model, purpose: str) -> TextModel:
    if not isinstance(model, TextModel):
        raise TypeError(f"{purpose} needs a model with encode and encode_chat, which this one lacks")
    return model


def _prompt_tokens(prompt: Any, model: Model) -> list[int]:
    if isinstance(prompt, str):
        prompt = _text_model(model, "a text prompt").encode(prompt)
    try:
        # An int stays the object that it is, since a prompt's first token may carry its images.
        tokens = [token if isinstance(token, int) else operator.index(token) for token in prompt]
    except TypeError:
        raise TypeError("the prompt must be a text or one row of token ids") from None
    if not tokens:
        raise ValueError("the prompt has no tokens, and a model needs at least one to go on from")
    size = model.vocabulary.size
    if outside := [token for token in tokens if not 0 <= token < size]:
        raise ValueError(f"the prompt's token {outside[0]} is outside the vocabulary, whose size is {size}")
    return tokens
