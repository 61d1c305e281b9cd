"""What `tools` captures."""

from __future__ import annotations

import json
import secrets
from dataclasses import dataclass, field
from typing import Any

from constrained.chat.messages import SHORT_ID_LENGTH
from constrained.formatter.captures.reader import Child
from constrained.formatter.parts.markers import Prose
from constrained.formatter.parts.turns import Answer, Thought


def _fresh_id() -> str:
    return secrets.token_hex(SHORT_ID_LENGTH)[:SHORT_ID_LENGTH]


@dataclass(frozen=True)
class ToolCall:
    """A call that the model asks for."""

    name: str
    """The name of the tool."""
    arguments: Any
    """For a function, a dict by parameter; for a class, an instance; for a JSON Schema, plain data."""
    id: str = field(default_factory=_fresh_id, compare=False, repr=False)
    """For the `tool_call_id` of the result: the model's own if its syntax has ids, and otherwise random."""
    arguments_json: str | None = field(default=None, compare=False, repr=False)
    """The arguments as JSON text, without the defaults and conversions that validation adds."""

    def to_message(self, result: Any) -> dict[str, Any]:
        """The message that gives the model this call's result. Anything but a text is written as JSON."""
        content = result if isinstance(result, str) else as_json(result)
        return {"role": "tool", "tool_call_id": self.id, "name": self.name, "content": content}


@dataclass(frozen=True)
class Reply:
    """What `FormatterBuilder.tools` captures."""

    text: str
    """All the text outside the calls and the reasoning. For an answer, that is its JSON."""
    calls: list[ToolCall]
    """The calls, in the order in which they were written."""
    answer: Any = None
    """The typed answer, if the format has one and there are no calls."""
    reasoning: str = ""
    """The text of the model's reasoning block."""

    def to_message(self, *, parsed_arguments: bool = False) -> dict[str, Any]:
        """The assistant's message in OpenAI's form, to append to the chat.

        Args:
            parsed_arguments: Give arguments as dicts, as `apply_chat_template` needs, and not as JSON text.
        """
        message: dict[str, Any] = {"role": "assistant", "content": self.text}
        if self.reasoning:
            message["reasoning_content"] = self.reasoning
        for call in self.calls:
            text = call.arguments_json or as_json(call.arguments)
            function = {"name": call.name, "arguments": json.loads(text) if parsed_arguments else text}
            message.setdefault("tool_calls", []).append(
                {"id": call.id, "type": "function", "function": function}
            )
        return message


def reply_of(inner: list[Child], call: type, *, has_text: bool) -> Reply:
    """From the parts that matched in a reply, of which those of the class `call` are its calls."""

    def values(kind: type) -> list[Any]:
        return [child.value() for child in inner if type(child.part) is kind]

    text, answer = (values(Answer) or [("".join(values(Prose)) if has_text else "", None)])[0]
    return Reply(text, values(call), answer, "".join(values(Thought)).strip())


def as_json(value: Any) -> str:
    from pydantic_core import to_jsonable_python

    return json.dumps(to_jsonable_python(value, by_alias=True, fallback=_as_data), ensure_ascii=False)


def _as_data(value: Any) -> Any:
    """For what pydantic does not know: a tool's error, and the arrays and numbers of NumPy or torch."""
    if isinstance(value, Exception):
        return {"error": f"{type(value).__name__}: {value}"}
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"the type {type(value).__name__} can't be written as JSON; pass a text or plain data")
