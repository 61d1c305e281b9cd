"""The responder for a model whose logits we have: it draws the answer under masks."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import accumulate

from constrained.chat import ChatTemplate
from constrained.chat.described import plain_chat
from constrained.errors import IncompleteOutput, LimitError
from constrained.extraction.answering import EncodedChat, Question, Reply, Turn
from constrained.extraction.images import has_images, with_decoded_images
from constrained.formatter import Formatter, FormatterBuilder
from constrained.frontends.markup import Markup
from constrained.generation import Chunk, Request, Result, TextModel
from constrained.generation.context import Beginnings
from constrained.generation.draw import row_samplers
from constrained.generation.loop import decode
from constrained.generation.model import output_room
from constrained.generation.row import ActiveRequest
from constrained.generation.scheduler import Steps, shared_scheduler
from constrained.sampling import Sampler

_ONLY_AN_ANSWER = Turn(None, [], "none", 0, 0)
_THINKING_VARIABLES = ("enable_thinking", "thinking")
"""Templates ignore the one that they don't know."""

_busy_states: dict[object, object] = {}
"""For the state of a sampler's row, who is drawing with it."""


class LocalResponder:
    def __init__(self, model: TextModel) -> None:
        self.model = model
        self._beginnings = Beginnings(model.vocabulary)
        scheduler = shared_scheduler(model)
        self.submit, self.run_until = scheduler.submit, scheduler.run_until
        self._built = lru_cache(maxsize=4)(partial(FormatterBuilder.build, vocabulary=model.vocabulary))

    def encode(self, question: Question) -> EncodedChat:
        turn, chat, model = question.turn or _ONLY_AN_ANSWER, question.chat, self.model
        template = self.template_for(question)
        if shows_images := has_images(chat):
            if template is None or getattr(model, "processor", None) is None:
                raise ValueError(
                    "the model reads no images: that takes an image-text model of transformers with its "
                    "processor and a chat template, or a server"
                )
            chat = with_decoded_images(chat)
        if template is None:
            tokens = model.encode_chat(plain_chat(chat, turn.tools))
        else:
            # Unless the format does so, close any block or header that the template leaves open.
            prefix = "" if turn.tools or turn.max_reasoning != 0 else template.turn.answer_prefix
            tokens = model.encode_chat(chat, template=template, tools=turn.tools, prefix=prefix)  # type: ignore[call-arg]
        can_share = question.own_text and not shows_images
        return EncodedChat(tokens, self._beginnings.of(tokens, question.own_text) if can_share else None)

    def template_for(self, question: Question) -> ChatTemplate | None:
        """The question's chat template or else the model's, set up for it. None if there is neither."""
        turn, given = question.turn or _ONLY_AN_ANSWER, question.template
        template = getattr(self.model, "chat_template", "")
        if not isinstance(template, ChatTemplate | None):  # A user's own model may use the name too.
            if given is not None:
                raise ValueError(
                    f"a {type(self.model).__name__} lays out its own chats, and takes no template"
                )
            return None
        if given is not None:
            template = ChatTemplate.of(given)
            if isinstance(given, str | os.PathLike):  # Unlike a tokenizer, it brings no `bos_token`.
                template = template.with_variables(**getattr(self.model, "_template_tokens", {}))
        if template is None:
            return None
        template = template.with_variables(**dict.fromkeys(_THINKING_VARIABLES, turn.max_reasoning != 0))
        has_calls = turn.tools or any(message["role"] == "tool" for message in question.chat)
        return template.with_tools() if has_calls else template

    def reply(self, question: Question, on_text: Callable[[str], object]) -> Steps[Reply]:
        with _unshared(row_samplers([question.sampler])[0]) as sampler:
            return (yield from self._reply(question, sampler, on_text))

    def _reply(self, question: Question, sampler: Sampler, on_text: Callable[[str], object]) -> Steps[Reply]:
        prompt, beginning = question.encoded or self.encode(question)
        settings = question.settings
        formatter = self._formatter(question, len(prompt))
        request = Request(
            prompt, formatter=formatter, max_tokens=settings.max_tokens, jump_forward=settings.jump_forward
        )
        row = ActiveRequest(0, request, sampler, self.model)
        row.log_probabilities = {} if question.wants_probabilities else None
        results: list[Result] = []
        turn = question.turn or _ONLY_AN_ANSWER
        # A stream's reader finds the parts of a turn by its markers, which may be special tokens.
        names = Markup.of(self.model.vocabulary).names if turn.tools or turn.max_reasoning else {}

        def take(chunk: Chunk) -> None:
            on_text("".join(names.get(token, "") for token in chunk.tokens) + chunk.text)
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


@contextmanager
def _unshared(sampler: Sampler) -> Iterator[Sampler]:
    """The sampler, or a copy while another caller is using it: filters and Mirostat follow one output."""
    state, owner = sampler._state(0), object()
    if _busy_states.setdefault(state, owner) is not owner:
        state.next_point()
        yield sampler.clone(seed=int(state.point * 2**53))
        return
    try:
        yield sampler
    finally:
        del _busy_states[state]


def _why_incomplete(result: Result, max_tokens: int) -> str:
    if result.finish_reason != "length":
        cause = f"a {result.finish_reason.replace('_', ' ')} of the sampler"
    elif len(result.tokens) < max_tokens:
        cause = "the end of the model's context; shorten the text"
    else:
        cause = f"max_tokens={max_tokens}"
    return f"the answer was cut off after {result.text[-60:]!r} by {cause}"
