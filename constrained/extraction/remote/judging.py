"""Run a server's answer through its format, on a vocabulary of single bytes."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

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
_CLOSING_BYTES = 1024
_CLOSING_ORDER = b'"}],:n0'
"""The bytes that end JSON soonest come first. The `n` is that of null."""


def answer_format(question: Question) -> FormatterBuilder | None:
    """The format of the answer without any calls; None for free text."""
    return question.turn.answer if question.turn else question.format


def start_of(question: Question) -> Formatter:
    return _built(question.format, question.settings.limits, None).clone()


@lru_cache(maxsize=16)
def _built(format: FormatterBuilder, limits: Limits | None, budget: int | None) -> Formatter:
    return format.build(_BYTES, limits=limits, max_tokens=budget)


def _is_json(question: Question) -> bool:
    format = answer_format(question)
    return format is not None and json_part(format) is not None


def judged(question: Question, completion: Completion) -> Reply:
    """The reply, if the completion fits the format. If not, a `ValueError` says why."""
    start, text, reasoning = start_of(question), completion.text, completion.reasoning
    if thought := _THOUGHT.match(text):
        readings = [(text[thought.end() :], thought[1].strip() or None), (text, reasoning)]
    else:
        readings = [(text, reasoning)]
        if reasoning:  # The format may have a place of its own for what the server has set apart.
            readings.append((f"<think>{reasoning}</think>{text}", None))
    refusals = []
    for text, reasoning in readings:
        try:
            formatter = _after_turn(start, question, text, completion.calls)
        except (ValueError, IncompleteOutput) as refusal:
            refusals.append(refusal)
        except RecursionError:
            refusals.append(ValueError("it nests too deeply"))
        else:
            return Reply(formatter.text, formatter, reasoning=reasoning)
    raise refusals[0] if isinstance(refusals[0], LimitError) else TokenRejected(str(refusals[0]))


def _after_turn(start: Formatter, question: Question, text: str, calls: list[tuple[str, str]]) -> Formatter:
    if calls:
        return _finished(_after_calls(start, text.strip(), calls))
    fenced = _FENCED.fullmatch(text)
    bare = fenced[1] if fenced else text.strip()
    for spelling in (text, bare, bare + "\n"):
        with suppress(TokenRejected, IncompleteOutput):
            return _finished(after_text(start, spelling))
    if not _is_json(question):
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
    text = completion.text.rstrip("\ufffd")
    if completion.calls or not text.strip():
        return None
    try:
        start = _built(question.format, question.settings.limits, _CLOSING_BYTES)
    except LimitError as error:
        if error.enough is None:
            return None
        start = _built(question.format, question.settings.limits, error.enough + _CLOSING_BYTES)
    try:  # Bytes take nothing from the budget, which is there so that the ending is sure to end.
        formatter = after_text(start, text, *([Respacer()(text)] if _is_json(question) else []))
    except TokenRejected:
        return None
    written = len(formatter.text)
    while not formatter.can_stop():
        allowed = formatter.get_allowed_tokens_since_last_computation()
        formatter.accept_token(next((byte for byte in _CLOSING_ORDER if byte in allowed), allowed[0]))
    return Reply(formatter.text, _finished(formatter), written, reasoning=completion.reasoning)


class StreamFilter:
    """Passes on a stream for as long as it fits the format. In the end, all that was passed is the reply."""

    def __init__(self, question: Question, on_text: Callable[[str | None], object]) -> None:
        self._on_text = on_text
        self._formatter: Formatter | None = start_of(question)
        self._respaced: Callable[[str], str] = Respacer() if _is_json(question) else str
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
