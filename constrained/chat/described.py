"""Tools for a template that has none: they are described in the prompt, and calls are written as text."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from constrained.chat.messages import Message, as_parts, checked, with_plain_text

EXAMPLE_NAME, EXAMPLE_ARGUMENTS = "tool_name", {"parameter": "value"}


def call_as_text(name: str, arguments: Any) -> str:
    return (
        f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments}, ensure_ascii=False)}\n</tool_call>"
    )


EXAMPLE_CALL = call_as_text(EXAMPLE_NAME, EXAMPLE_ARGUMENTS)


def plain_chat(messages: Iterable[Mapping[str, Any]], tools: list[dict[str, Any]] | None) -> list[Message]:
    """OpenAI's messages and tools, for a model with no template. Calls have the default syntax of `tools`."""
    chat = with_calls_as_text(checked(messages))
    return with_description(chat, tools, EXAMPLE_CALL, "system") if tools else chat


def with_calls_as_text(messages: list[Message]) -> list[Message]:
    """Calls become the assistant's text, and successive results one message of the user."""
    found: list[Message] = []
    follows_result = False
    for message in map(with_plain_text, messages):
        if message["role"] == "tool":
            result = f"<tool_response>\n{message['content']}\n</tool_response>"
            earlier = [found.pop()["content"]] if follows_result else []
            found.append({"role": "user", "content": "\n".join([*earlier, result])})
        elif "tool_calls" in message:
            calls = [call_as_text(**call["function"]) for call in message["tool_calls"]]
            content = "\n".join(filter(None, [message["content"], *calls]))
            found.append({key: message[key] for key in message if key != "tool_calls"} | {"content": content})
        else:
            found.append(message)
        follows_result = message["role"] == "tool"
    return found


def with_description(
    messages: list[Message], tools: list[dict[str, Any]], example: str, role: str
) -> list[Message]:
    """The tools are listed in the first message that has the role, or else in a new one."""
    listed = "\n".join(json.dumps(tool.get("function", tool), ensure_ascii=False) for tool in tools)
    text = f"You can call these tools:\n{listed}\n\nTo call a tool, write:\n{example}"
    at = next((at for at, message in enumerate(messages) if message["role"] == role), None)
    if at is None:
        return [{"role": role, "content": text}, *messages]
    content = messages[at]["content"]
    joined = f"{text}\n\n{content}" if isinstance(content, str) else as_parts(text) + content
    return [*messages[:at], messages[at] | {"content": joined}, *messages[at + 1 :]]
