"""The responder for a model whose logits we have: it draws the answer under masks."""

from __future__ import annotations

import codecs
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import accumulate

from constrained.errors import IncompleteOutput, LimitError
from constrained.extraction.answering import EncodedChat, Question, Reply
from constrained.formatter import Formatter, FormatterBuilder
from constrained.generation import Chunk, Request, Result, TextModel
from constrained.generation.context import Beginnings
from constrained.generation.draw import row_samplers
from constrained.generation.loop import decode
from constrained.generation.model import output_room
from constrained.generation.row import ActiveRequest
from constrained.generation.scheduler import Steps, shared_scheduler


class LocalResponder:
    def __init__(self, model: TextModel) -> None:
        self.model = model
        self._beginnings = Beginnings(model.vocabulary)
        scheduler = shared_scheduler(model)
        self.submit, self.run_until = scheduler.submit, scheduler.run_until
        self._built = lru_cache(maxsize=4)(partial(FormatterBuilder.build, vocabulary=model.vocabulary))

    def encode(self, question: Question) -> EncodedChat:
        tokens = self.model.encode_chat(question.chat)
        return EncodedChat(tokens, self._beginnings.of(tokens, question.own_text))

    def reply(self, question: Question, on_text: Callable[[str], object]) -> Steps[Reply]:
        prompt, beginning = question.encoded or self.encode(question)
        settings = question.settings
        formatter = self._formatter(question, len(prompt))
        request = Request(
            prompt, formatter=formatter, max_tokens=settings.max_tokens, jump_forward=settings.jump_forward
        )
        row = ActiveRequest(0, request, row_samplers([question.sampler])[0], self.model)
        row.log_probabilities = {} if question.wants_probabilities else None
        results: list[Result] = []

        def take(chunk: Chunk) -> None:
            on_text(chunk.text)
            results.extend(filter(None, [chunk.result]))

        yield from decode(self.model, [row], take, beginning)
        (result,) = results
        if not formatter.is_completed():
            raise IncompleteOutput(_why_incomplete(result, settings.max_tokens), text=result.text)
        offsets = self._offsets(result)
        closed_from = offsets[row.budget_forced_from or 0] if formatter.budget_forced else None
        draws = None
        if row.log_probabilities is not None:
            draws = [(offsets[at], offsets[at + 1], drawn) for at, drawn in row.log_probabilities.items()]
        return Reply(result.text, formatter, closed_from, draws)

    def _formatter(self, question: Question, prompt_length: int) -> Formatter:
        settings, room = question.settings, output_room(self.model, prompt_length)
        # "raise" needs no token budget, which would only turn some answers that fit into cut-short ones.
        budget = None
        if settings.on_limit == "close":
            budget = settings.max_tokens if room is None else min(settings.max_tokens, room)
        try:
            return self._built(question.format, max_tokens=budget, limits=settings.limits).clone()
        except LimitError as error:
            if error.limit != "max_tokens" or budget == settings.max_tokens:
                raise
            raise ValueError(
                f"the prompt has {prompt_length} tokens, which leaves too little room for an answer "
                f"in the model's context of {self.model.context_length}"
            ) from None

    def _offsets(self, result: Result) -> list[int]:
        """Where in the text each token starts, and where the end token starts and ends."""
        spelled, decoder = self.model.vocabulary.tokens, codecs.getincrementaldecoder("utf-8")("replace")
        lengths = (len(decoder.decode(spelled.get(token, b""))) for token in result.tokens)
        return [*accumulate(lengths, initial=0), len(result.text)]


def _why_incomplete(result: Result, max_tokens: int) -> str:
    if result.finish_reason != "length":
        cause = f"a {result.finish_reason.replace('_', ' ')} of the sampler"
    elif len(result.tokens) < max_tokens:
        cause = "the end of the model's context; shorten the text"
    else:
        cause = f"max_tokens={max_tokens}"
    return f"the answer was cut off after {result.text[-60:]!r} by {cause}"
