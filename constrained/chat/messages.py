"""OpenAI's messages, brought into the form that one template expects."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

Message = dict[str, Any]

SHORT_ID_LENGTH = 9


class Habits(NamedTuple):
    """Where templates disagree about an assistant's message. The defaults suit most."""

    no_content: str | None = ""
    """The content of a message that has only calls."""
    text_arguments: bool = False
    """Whether a call's arguments are JSON text, and not a dict."""
    needs_reasoning: bool = False
    """Whether every message must have a `reasoning_content`."""
    short_ids: bool = False
    """Whether a call's id must have exactly nine letters and digits."""


def checked(messages: Iterable[Mapping[str, Any]]) -> list[Message]:
    """Copies, in which each call has an id and a dict of arguments, and each result its tool's name."""
    if isinstance(messages, str | Mapping):
        raise TypeError(f"messages must be a list of dicts, not a {type(messages).__name__}")
    found: list[Message] = []
    names: dict[str, str] = {}
    for number, given in enumerate(messages):
        if hasattr(given, "model_dump"):  # OpenAI's client returns pydantic models.
            given = given.model_dump()
        if not (isinstance(given, Mapping) and isinstance(given.get("role"), str)):
            raise TypeError(f"messages[{number}] must be a dict with a role, not {given!r:.80}")
        message = {key: value for key, value in given.items() if value is not None}
        message.setdefault("content", "")
        if calls := message.pop("tool_calls", None):
            message["tool_calls"] = [
                _checked_call(call, f"messages[{number}]['tool_calls'][{index}]")
                for index, call in enumerate(calls)
            ]
            names |= {call["id"]: call["function"]["name"] for call in message["tool_calls"]}
        if message.get("tool_call_id") in names:
            message.setdefault("name", names[message["tool_call_id"]])
        found.append(message)
    return found


def _checked_call(call: Any, place: str) -> dict[str, Any]:
    function = call.get("function", call) if isinstance(call, Mapping) else None
    if not (isinstance(function, Mapping) and isinstance(function.get("name"), str)):
        raise TypeError(f"{place} must be a dict with a function's name, not {call!r:.80}")
    arguments = function.get("arguments") or {}
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except ValueError as error:
            raise ValueError(f"the arguments of {place} are not JSON: {error}") from None
    if not isinstance(arguments, Mapping):
        raise ValueError(f"the arguments of {place} must be an object, not {arguments!r:.80}")
    named = {"name": function["name"], "arguments": arguments}
    return {"id": call.get("id") or _short_id(place), "type": "function", "function": named}


def adapted(messages: list[Message], habits: Habits) -> list[Message]:
    return [_adapted(message, habits) for message in messages]


def _adapted(message: Message, habits: Habits) -> Message:
    message = dict(message)
    if habits.needs_reasoning and message["role"] == "assistant":
        message.setdefault("reasoning_content", "")
    if habits.short_ids and "tool_call_id" in message:
        message["tool_call_id"] = _short_id(message["tool_call_id"])
    if "tool_calls" in message:
        message["content"] = message["content"] or habits.no_content
        message["tool_calls"] = [_adapted_call(call, habits) for call in message["tool_calls"]]
    return message


def _adapted_call(call: dict[str, Any], habits: Habits) -> dict[str, Any]:
    function = call["function"]
    if habits.text_arguments:
        function = function | {"arguments": json.dumps(function["arguments"], ensure_ascii=False)}
    return call | {"id": _short_id(call["id"]) if habits.short_ids else call["id"], "function": function}


def _short_id(given: str) -> str:
    if len(given) == SHORT_ID_LENGTH and given.isalnum():
        return given
    return hashlib.sha256(given.encode()).hexdigest()[:SHORT_ID_LENGTH]


def with_plain_text(message: Message) -> Message:
    """Content that is a list of text parts becomes one text. With other parts, such as images, it stays."""
    parts = message["content"]
    if isinstance(parts, list) and all(isinstance(part, Mapping) and "text" in part for part in parts):
        return message | {"content": "\n".join(part["text"] for part in parts)}
    return message


def as_parts(content: Any) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
