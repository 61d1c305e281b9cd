"""Run a server's answer through its format, on a vocabulary of single bytes."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from constrained import _native
from constrained.engines.native import budgeted
from constrained.errors import IncompleteOutput, LimitError, TokenRejected
from constrained.extraction.answering import Question, Reply
from constrained.extraction.remote.constraints import json_part
from constrained.extraction.remote.respelling import Respacer, after_text, after_value, parse_json
from constrained.extraction.remote.server import Completion
from constrained.formatter import Formatter, FormatterBuilder
from constrained.limits import Limits
from constrained.vocabulary import Vocabulary

_BYTES = Vocabulary([bytes([byte]) for byte in range(256)], eos_token_ids=256)
_THOUGHT = re.compile(r"\s*<think>(.*?)</think>\s*", re.DOTALL)
_FENCED = re.compile(r"\s*```[\w-]*\n(.*?)\n?```\s*", re.DOTALL)
_OPENING = re.compile(r"^\s*(```[\w-]*\n)?")
_CLOSING_ORDER = bytes([*b'"}],:n0', *range(0x20, 0x100), *range(0x20)])
"""The bytes that end JSON soonest come first, and control characters last. The `n` is that of null."""


def answer_format(question: Question) -> FormatterBuilder | None:
    """The format of the answer without any calls; None for free text."""
    return question.turn.answer if question.turn else question.format


def start_of(question: Question) -> Formatter:
    return _built(question.format, question.settings.limits).clone()


@lru_cache(maxsize=16)
def _built(format: FormatterBuilder, limits: Limits | None) -> Formatter:
    return format.build(_BYTES, limits=limits)


def is_json(question: Question) -> bool:
    format = answer_format(question)
    return format is not None and json_part(format) is not None


def judged(question: Question, completion: Completion) -> Reply:
    """The reply, if the completion fits the format. If not, a `ValueError` says why."""
    start, refusals = start_of(question), []
    for text, reasoning in _readings(completion):
        try:
            formatter = _after_turn(start, question, text, completion.calls)
        except (ValueError, IncompleteOutput) as refusal:
            refusals.append(refusal)
        except RecursionError:
            refusals.append(ValueError("it nests too deeply"))
        else:
            return Reply(formatter.text, formatter, reasoning=reasoning)
    raise refusals[0] if isinstance(refusals[0], LimitError) else TokenRejected(str(refusals[0]))


def _readings(completion: Completion) -> list[tuple[str, str | None]]:
    """The ways to part a completion into the format's text and the reasoning, the likeliest first."""
    text, reasoning = completion.text, completion.reasoning
    if thought := _THOUGHT.match(text):
        return [(text[thought.end() :], thought[1].strip() or None), (text, reasoning)]
    if reasoning:  # The format may have a place of its own for what the server has set apart.
        return [(text, reasoning), (f"<think>{reasoning}</think>{text}", None)]
    return [(text, None)]


def could_go_on(question: Question, reply: Reply) -> bool:
    """Whether the reply also begins a longer one, as `12` does and `{}` does not."""
    return not after_text(start_of(question), reply.text).is_completed()


def _after_turn(start: Formatter, question: Question, text: str, calls: list[tuple[str, str]]) -> Formatter:
    if calls:
        return _finished(_after_calls(start, text.strip(), calls))
    fenced = _FENCED.fullmatch(text)
    bare = fenced[1] if fenced else text.strip()
    for spelling in (text, bare, bare + "\n"):
        with suppress(TokenRejected, IncompleteOutput):
            return _finished(after_text(start, spelling))
    if not is_json(question):
        return _finished(after_text(start, bare))
    value = parse_json(bare)
    with suppress(TokenRejected):  # Usually only the whitespace differs, and this is far quicker.
        return _finished(after_text(start, Respacer()(bare)))
    return _finished(after_value(start, value))


def _after_calls(formatter: Formatter, text: str, calls: list[tuple[str, str]]) -> Formatter:
    """The calls are written in the default syntax of `FormatterBuilder.tools`."""
    if text:
        with suppress(TokenRejected):  # Where the format has no place for a remark before the calls.
            after_text(formatter, f"{text}\n<tool_call>")
            formatter = after_text(formatter, text)
    for name, arguments in calls:
        formatter = after_text(formatter, *(["\n<tool_call>\n"] * bool(formatter.text)), "<tool_call>\n")
        formatter = after_value(formatter, {"name": name, "arguments": parse_json(arguments or "{}")})
        formatter = after_text(formatter, "\n</tool_call>")
    return formatter


def _finished(formatter: Formatter) -> Formatter:
    formatter.finish()
    return formatter


def closed(question: Question, completion: Completion) -> Reply | None:
    """An answer that was cut off, with a short ending that makes it whole; None if it does not fit so far."""
    is_in_thought = completion.text.lstrip().startswith("<think>") and not _THOUGHT.match(completion.text)
    holds_thought = question.turn is not None and question.turn.max_reasoning is None
    if completion.calls or (is_in_thought and not holds_thought):
        return None
    for text, reasoning in _readings(completion):
        text = text.rstrip("\ufffd")
        if not (bare := _OPENING.sub("", text)):
            return None
        with suppress(TokenRejected):
            respaced = [Respacer()(bare)] if is_json(question) else []
            formatter = after_text(start_of(question), text, bare, *respaced)
            written = len(formatter.text)
            formatter.accept_bytes(_short_ending(formatter))
            return Reply(formatter.text, _finished(formatter), written, reasoning=reasoning)
    return None


def _short_ending(formatter: Formatter) -> bytes:
    """Under the smallest token budget that will do, any allowed byte leads to the end."""
    if formatter.can_stop():
        return b""
    assert isinstance(formatter._state, _native.State)
    try:
        state = budgeted(formatter._state, 1, _BYTES)
    except LimitError as error:
        if error.enough is None:
            raise
        state = budgeted(formatter._state, error.enough, _BYTES)
    ending = bytearray()
    while not state.can_stop:
        byte, state = next((byte, after) for byte in _CLOSING_ORDER if (after := state.after_token(byte)))
        ending.append(byte)
    return bytes(ending)


class StreamFilter:
    """Passes on a stream for as long as it fits the format. In the end, all that was passed is the reply."""

    def __init__(self, question: Question, on_text: Callable[[str | None], object]) -> None:
        self._on_text = on_text
        self._formatter: Formatter | None = start_of(question)
        self._respaced: Callable[[str], str] = Respacer() if is_json(question) else str
        self._passed: list[str] = []

    def take(self, piece: str) -> None:
        if self._formatter is not None and (piece := self._respaced(piece)):
            try:
                self._formatter = after_text(self._formatter, piece)
            except TokenRejected:
                self._formatter = None
            else:
                self._passed.append(piece)
                self._on_text(piece)

    def settle(self, text: str) -> None:
        """Pass on what is missing of the final text. If it begins otherwise, start anew."""
        passed = "".join(self._passed)
        if not text.startswith(passed):
            self._on_text(None)
            passed = ""
        if text != passed:
            self._on_text(text[len(passed) :])
