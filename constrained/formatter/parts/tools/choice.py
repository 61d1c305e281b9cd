"""What a reply may be: which tools, how many calls, how much text, and what answer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from constrained.errors import GrammarError
from constrained.formatter.parts.compound import check_count, check_range
from constrained.formatter.parts.extractor import Extractor
from constrained.formatter.parts.tools.definitions import Tool


@dataclass(frozen=True)
class ReplyRules:
    tools: list[Tool]
    min_calls: int
    max_calls: int | None
    max_length: int | None
    """The most characters in each stretch of free text."""
    answer: Extractor | None
    max_reasoning: int | None = None
    asks_for_reasoning: bool = False
    """Whether `max_reasoning` was given, and is not just `max_length`."""

    def __post_init__(self) -> None:
        check_range("min_calls", self.min_calls, "max_calls", self.max_calls)
        check_count("max_length", self.max_length)
        check_count("max_reasoning", self.max_reasoning)

    def under(self, tool_choice: str | Mapping[str, Any]) -> ReplyRules:
        """With OpenAI's `tool_choice`. A model that must call or answer gets no free text to ramble in."""
        mode, names = _mode_and_names(tool_choice)
        known = [tool.name for tool in self.tools]
        for name in names:
            if name not in known:
                raise GrammarError(f"tool_choice names {name!r}, but the tools are {', '.join(known):.200}")
        rules = replace(self, tools=[tool for tool in self.tools if tool.name in names or not names])
        if mode == "none":
            rules = replace(rules, max_calls=0)
        elif mode != "auto":
            rules = replace(rules, min_calls=max(rules.min_calls, 1))
        if mode == "named" and rules.max_calls is None:
            rules = replace(rules, max_calls=rules.min_calls)
        if rules.max_reasoning is None:
            rules = replace(rules, max_reasoning=rules.max_length)
        else:
            rules = replace(rules, asks_for_reasoning=True)
        if rules.max_length is None and (rules.answer or mode in ("required", "named")):
            rules = replace(rules, max_length=0)
        return rules


def _mode_and_names(choice: Any) -> tuple[str, list[str]]:
    if isinstance(choice, str):
        return (choice, []) if choice in ("auto", "required", "none") else ("named", [choice])
    if isinstance(choice, Mapping):
        inner = choice.get("function") or choice.get("allowed_tools") or choice
        if isinstance(inner, Mapping) and isinstance(inner.get("name"), str):
            return "named", [inner["name"]]
        if isinstance(inner, Mapping) and inner.get("mode") in ("auto", "required") and inner.get("tools"):
            return inner["mode"], [name for tool in inner["tools"] for name in _mode_and_names(tool)[1]]
        if choice.get("type") in ("auto", "none", "any"):  # Anthropic's spelling.
            return choice["type"].replace("any", "required"), []
    raise TypeError(f"tool_choice must be 'auto', 'required', 'none' or a tool's name, not {choice!r}")
