"""Fits a chat to a template that takes fewer shapes of chat than OpenAI's API does.

Some templates refuse a system message, or two messages of the user in a row. Many others drop a second
system message without a word. So the chat is simplified step by step, until its prompt has them all.
"""

from collections.abc import Iterator
from typing import Any

from constrained.chat.messages import Message, as_parts
from constrained.chat.probes import CONTENT
from constrained.chat.template import ChatTemplate
from constrained.errors import GrammarError

_Tools = list[dict[str, Any]] | None


def prompt_for(template: ChatTemplate, chat: list[Message], tools: _Tools) -> str:
    refusals = []
    for shape in _shapes(chat):
        try:
            prompt = template.render(shape, tools)
            if _has_system_messages(prompt, template, shape, tools):
                return prompt
        except GrammarError as error:
            refusals.append(error)
    raise refusals[0]  # The last shape has no system message to drop.


def _shapes(chat: list[Message]) -> Iterator[list[Message]]:
    """The chat; then with one system message, at the start; then with that in the user's first message."""
    yield chat
    system = [message for message in chat if message["role"] == "system"]
    rest = [message for message in chat if message["role"] != "system"]
    yield _with_runs_joined(system + rest)
    yield _with_runs_joined([message | {"role": "user"} for message in system] + rest)


def _with_runs_joined(chat: list[Message]) -> list[Message]:
    found: list[Message] = []
    for message in chat:
        if found and found[-1]["role"] == message["role"] in ("system", "user"):
            message = message | {"content": _joined(found.pop()["content"], message["content"])}
        found.append(message)
    return found


def _joined(first: Any, second: Any) -> Any:
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return [*as_parts(first), *as_parts(second)]


def _has_system_messages(prompt: str, template: ChatTemplate, chat: list[Message], tools: _Tools) -> bool:
    """A template may escape or edit a text, so one that is not found counts if it changes the prompt."""
    for at, message in enumerate(chat):
        content = message["content"]
        if message["role"] == "system" and not (isinstance(content, str) and content.strip() in prompt):
            probe = [*chat[:at], message | {"content": CONTENT}, *chat[at + 1 :]]
            if template.render(probe, tools) == prompt:
                return False
    return True
