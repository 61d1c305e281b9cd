"""The responder for a model on a server: ask under a constraint, judge the answer, ask again if need be."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from constrained.errors import IncompleteOutput, ServerError, TokenRejected
from constrained.extraction.answering import Question, Reply, Settings, Turn, correction
from constrained.extraction.remote.constraints import Constraint, constraints_for
from constrained.extraction.remote.jobs import Threads
from constrained.extraction.remote.judging import (
    StreamFilter,
    answer_format,
    closed,
    could_go_on,
    is_json,
    judged,
    start_of,
)
from constrained.extraction.remote.sampling import OPEN_SERVERS, sampling_fields
from constrained.extraction.remote.server import OLLAMA, Completion, RequestRefused, Server
from constrained.generation.scheduler import Steps

_ATTEMPTS = 3
"""How often a server may miss the format. `retries` is for validators, and adds to this."""
_WHOLE = ("stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn")


class RemoteResponder:
    def __init__(self, client: Any, name: str) -> None:
        self._server = Server(client, name)
        self._threads = Threads()
        self.submit, self.run_until = self._threads.submit, self._threads.run_until
        self._constraints = lru_cache(maxsize=16)(constraints_for)
        self._refused: set[int] = set()
        """The keys of the constraints that the server has refused."""

    def reply(self, question: Question, on_text: Callable[[str | None], object]) -> Steps[Reply]:
        start_of(question)  # A format that can't be judged should cost no request.

        def pass_on(text: str | None) -> None:
            on_text(text)
            self._threads.notify()

        attempts = _ATTEMPTS + question.settings.retries
        for _ in range(attempts):
            stream = StreamFilter(question, pass_on)
            completion = self._complete(question, stream.take if question.wants_stream else None)
            try:
                reply = _reply(question, completion)
            except TokenRejected as error:
                stream.settle("")
                question, misfit = _corrected(question, completion, error), error
            else:
                stream.settle(reply.text)
                return reply
        raise TokenRejected(f"the model's answer did not fit the format in {attempts} attempts: {misfit}")
        yield  # It blocks on its own thread, and never waits for logits.

    def _complete(self, question: Question, on_text: Callable[[str], object] | None) -> Completion:
        """Under the strongest constraint that the server takes."""
        kind, turn, format = self._server.kind, question.turn, answer_format(question)
        fields = sampling_fields(question.sampler, kind) | {"max_tokens": question.settings.max_tokens}
        may_reason = bool(turn and turn.max_reasoning)
        if kind in OPEN_SERVERS:
            fields["chat_template_kwargs"] = {"enable_thinking": may_reason}
        elif kind == OLLAMA and (turn is None or turn.max_reasoning == 0):
            fields["reasoning_effort"] = "none"  # Its models think if they can, and use up `max_tokens`.
        known = self._constraints(format, kind, question.settings.limits) if format else [Constraint("none")]
        usable = [each for each in known if each.key not in self._refused]
        if may_reason:  # Some servers hold the reasoning to a grammar too.
            usable = [each for each in usable if each.kind != "grammar"]
        if turn and turn.tools and turn.tool_choice != "none":
            fields |= _tool_fields(turn)
            usable = usable[-1:]  # Most servers would let a constraint on the answer rule out calls.
        refused: list[Constraint] = []
        for constraint in usable:
            chat = _with_description(question.chat, constraint.description)
            try:
                completion = self._server.complete(chat, fields | constraint.fields, on_text)
            except (RequestRefused, ServerError) as error:
                # llama.cpp and Ollama answer 500 to a grammar or a schema that they can't read.
                if constraint is usable[-1] or (isinstance(error, ServerError) and error.status != 500):
                    raise
                if isinstance(error, RequestRefused):
                    refused.append(constraint)
            else:
                break
        self._refused.update(each.key for each in refused)  # The fault was theirs, and not the chat's.
        if constraint.kind == "grammar" and not completion.text and completion.reasoning:
            # The template had opened a reasoning block, so the server took the answer for reasoning.
            return replace(completion, text=completion.reasoning, reasoning=None)
        return completion


def _reply(question: Question, completion: Completion) -> Reply:
    """Raises `TokenRejected` if another attempt may help."""
    if completion.refusal:
        raise IncompleteOutput(f"the model declined to answer: {completion.refusal}", text=completion.text)
    settings, reason = question.settings, completion.finish_reason
    if completion.was_closed:
        if settings.on_limit == "close":
            return replace(judged(question, completion), closed_from=0)
    elif reason in _WHOLE or not reason:
        # Ollama gives no reason when it aborts an answer that repeats itself.
        reply = judged(question, completion)
        if reason or completion.calls or not could_go_on(question, reply):
            return reply
    may_close = settings.on_limit == "close" and reason in (None, "", "length")
    if may_close and (short := closed(question, completion)):
        return short
    raise IncompleteOutput(
        f"the answer was cut off after {completion.text[-60:]!r} by {_cause(completion, settings)}",
        text=completion.text,
    )


def _cause(completion: Completion, settings: Settings) -> str:
    if completion.finish_reason == "length" or completion.was_closed:
        remark = "; the model's reasoning counts too" if completion.reasoning else ""
        return f"max_tokens={settings.max_tokens} or the end of the server's context{remark}"
    if completion.finish_reason:
        return f"the server, for the reason {completion.finish_reason!r}"
    return "the server, which gave no reason"


def _corrected(question: Question, completion: Completion, error: Exception) -> Question:
    written = "\n".join([completion.text, *(f"{name}({arguments})" for name, arguments in completion.calls)])
    turn = question.turn
    if turn and turn.tool_choice == "auto" and not completion.calls:
        turn = replace(turn, tool_choice="none")  # It has chosen to answer, so the answer can be constrained.
    turns = correction(written.strip() or "(nothing)", error, turn, is_json(question))
    # JSON can bring half of a surrogate pair, which the client could not send back.
    turns = [{**each, "content": each["content"].encode(errors="replace").decode()} for each in turns]
    return replace(question, chat=[*question.chat, *turns], turn=turn)


def _tool_fields(turn: Turn) -> dict[str, Any]:
    choice: Any = turn.tool_choice
    if choice not in ("auto", "required"):
        choice = {"type": "function", "function": {"name": choice}}
    one_call = {"parallel_tool_calls": False} if turn.max_calls == 1 else {}
    return {"tools": turn.tools, "tool_choice": choice, **one_call}


def _with_description(chat: list[Any], description: str) -> list[Any]:
    """It goes in the system turn, so that no text of the user's can seem to go on with it."""
    if not description:
        return chat
    if chat[0]["role"] == "system" and isinstance(chat[0]["content"], str):
        return [{**chat[0], "content": f"{chat[0]['content']}\n\n{description}"}, *chat[1:]]
    return [{"role": "system", "content": description}, *chat]
