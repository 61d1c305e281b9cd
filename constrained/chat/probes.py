"""Renders made-up turns whose words occur in no template, so that all the other text is the template's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

from constrained.chat.comparing import common_prefix, has_prose, units
from constrained.chat.messages import Habits, Message, adapted
from constrained.errors import GrammarError

Render = Callable[[list[Message], list[dict[str, Any]] | None, bool], str]
"""From messages, tools and whether to add the generation prompt, to text."""

QUESTION, CONTENT, THOUGHT, PURPOSE = "Qzask", "Qzsay", "Qzmull", "Qzpurpose"
NAMES = ("qztool_a", "qztool_b", "qztool_c")
KEYS = ("qzkey_a", "qzkey_b", "qzkey_c")
NUMBERS = (70101, 70202, 70303)
IDS = ("qzid0000a", "qzid0000b", "qzid0000c")

_THOUGHT_FIELDS = ("reasoning_content", "reasoning", "thinking")
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


class Unlearnable(Exception):
    """The template writes something that no syntax here describes. The message completes "it ..."."""


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]
    id: str = IDS[0]


SIMPLE_CALLS = [Call(name, {KEYS[0]: NUMBERS[0]}, id) for name, id in zip(NAMES, IDS, strict=True)]


class Probes:
    def __init__(self, render: Render, habits: Habits) -> None:
        self._render, self.habits = render, habits

    def prompt(self, calls: Sequence[Call] = ()) -> str:
        return self._render([{"role": "user", "content": QUESTION}], _tools(calls), True)

    def turn(self, calls: Sequence[Call] = (), *, content: str = "", thought: str = "") -> str:
        """What the template writes for an assistant's message, from where the generation prompt ends."""
        message: Message = {"role": "assistant", "content": content}
        message |= dict.fromkeys(_THOUGHT_FIELDS, thought) if thought else {}
        if calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
                for name, arguments, id in calls
            ]
        chat = adapted([{"role": "user", "content": QUESTION}, message], self.habits)
        whole = self._render(chat, _tools(calls), False).rpartition(QUESTION)[2]
        prompt = self.prompt(calls).rpartition(QUESTION)[2]
        shared = common_prefix(prompt, whole)
        turn = whole.removeprefix(shared)
        # A prompt may put instructions before the header, and then the texts part before that header ends.
        unshared = prompt.removeprefix(shared)
        return turn.removeprefix(units(unshared)[-1]) if has_prose(unshared) else turn

    def turn_or_blank(self, calls: Sequence[Call] = (), *, content: str = "", thought: str = "") -> str:
        """For turns that a template may refuse, such as one with two calls."""
        try:
            return self.turn(calls, content=content, thought=thought)
        except GrammarError:
            return ""

    def writes_calls(self) -> bool:
        turn = self.turn_or_blank(SIMPLE_CALLS[:1])
        return NAMES[0] in turn and str(NUMBERS[0]) in turn and f"{{'{KEYS[0]}'" not in turn


def probes_for(render: Render) -> Probes:
    """With the first habits under which the template writes a call, or else a text."""
    tried = [
        Probes(render, Habits(content, as_text, reasons))
        for reasons, as_text, content in product([False, True], [False, True], ["", None])
    ]
    for probes in tried:
        if probes.writes_calls():
            long_id = "call_" + IDS[0] * 3
            turn = probes.turn_or_blank([SIMPLE_CALLS[0]._replace(id=long_id)])
            is_cut = long_id not in turn and (not turn or IDS[0] in turn)
            return Probes(render, probes.habits._replace(short_ids=is_cut))
    return next((probes for probes in tried if probes.turn_or_blank(content=CONTENT)), tried[0])


def _tools(calls: Sequence[Call]) -> list[dict[str, Any]]:
    """Definitions that fit the calls, since a template may look up an argument's type."""
    tools = {}
    for call in calls or SIMPLE_CALLS[:1]:
        properties = {
            key: {"type": _TYPES.get(type(value), "string"), "description": "A value."}
            for key, value in call.arguments.items()
        }
        parameters = {"type": "object", "properties": properties, "required": list(properties)}
        tools[call.name] = {"name": call.name, "description": PURPOSE, "parameters": parameters}
    return [{"type": "function", "function": tool} for tool in tools.values()]
