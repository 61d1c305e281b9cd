"""`ChatTemplate`: a model's Jinja template. Each fact about it is learnt on first use, and kept."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from copy import copy
from functools import cached_property
from typing import Any

from constrained.chat import described
from constrained.chat.calls import CallSyntax, learn_calls
from constrained.chat.definitions import spelled_out
from constrained.chat.messages import Message, adapted, as_parts, checked, with_plain_text
from constrained.chat.probes import CONTENT, NAMES, QUESTION, Call, Probes, Unlearnable, probes_for
from constrained.chat.turns import Turn, learn_turn
from constrained.errors import GrammarError
from constrained.frontends.source import read_source

_MOST_KEPT = 16
_kept: dict[object, ChatTemplate] = {}


class ChatTemplate:
    """A chat template, which is rendered in Jinja's sandbox.

    Args:
        template: Its text, the `Path` of its file or a tokenizer's config, or a tokenizer or processor.
        variables: Values for the template, such as `enable_thinking=False`.
    """

    def __init__(self, template: Any, **variables: Any) -> None:
        self._sources, self._name, tokens = _read(template)
        self._variables = {"bos_token": "", "eos_token": ""} | tokens | variables
        self._describes_tools = self._writes_calls_as_text = False

    @staticmethod
    def of(template: Any) -> ChatTemplate:
        """The same, but what was learnt of the latest few templates is shared."""
        return template if isinstance(template, ChatTemplate) else ChatTemplate(template)._shared()

    def render(
        self,
        messages: Iterable[Mapping[str, Any]],
        tools: list[dict[str, Any]] | None = None,
        add_generation_prompt: bool = True,
    ) -> str:
        """The prompt for OpenAI's messages and tool definitions."""
        chat = checked(messages)
        if any(message["role"] == "assistant" for message in chat):
            chat = adapted(chat, self.probes.habits)
        has_one_source = self._sources[0] == self._sources[1]
        # Where a tokenizer has a template for tools, the other one can't show a past call.
        is_for_tools = tools or (not has_one_source and any("tool_calls" in message for message in chat))
        try:
            return self._render(chat, (tools or []) if is_for_tools else None, add_generation_prompt)
        except GrammarError:
            if not (tools or has_one_source):
                raise
        # Some templates need simple schemas, and some loop over the tools even if there are none.
        return self._render(chat, list(map(spelled_out, tools or [])), add_generation_prompt)

    def with_variables(self, **variables: Any) -> ChatTemplate:
        """The same template with other values, such as `enable_thinking=True`."""
        twin = copy(self)  # Without what was learnt.
        twin._variables = self._variables | variables
        return twin._shared()

    def with_tools(self) -> ChatTemplate:
        """This template if it has tools. If not, one that describes them, and writes calls if need be."""
        return self._with_tools

    @cached_property
    def ignores_tools(self) -> bool:
        """Whether the prompt says nothing of the tools."""
        try:
            return NAMES[0] not in self.probes.prompt()
        except GrammarError:
            return True

    @cached_property
    def probes(self) -> Probes:
        return probes_for(self._render)

    @cached_property
    def turn(self) -> Turn:
        """The layout of the model's turn."""
        without_tools = Probes(lambda chat, _, more: self._render(chat, None, more), self.probes.habits)
        return learn_turn(without_tools if self.ignores_tools else self.probes, self._sources[1])

    @cached_property
    def calls(self) -> CallSyntax:
        """The syntax of the model's calls."""
        try:
            return learn_calls(self.probes, self.turn)
        except Unlearnable as reason:
            raise self.refusal(str(reason)) from None

    def refusal(self, reason: str) -> GrammarError:
        return GrammarError(
            f"no call syntax can be learnt from the chat template: it {reason}", file=self._name
        )

    @cached_property
    def _with_tools(self) -> ChatTemplate:
        writes_calls = self.probes.writes_calls()
        if writes_calls and not self.ignores_tools:
            return self
        twin = copy(self)  # Without what was learnt.
        twin._writes_calls_as_text = not writes_calls
        twin._describes_tools = True
        return twin

    @cached_property
    def _example_call(self) -> str:
        if self._writes_calls_as_text:
            return described.EXAMPLE_CALL
        probes = probes_for(self._run)
        turn = probes.turn([Call(described.EXAMPLE_NAME, described.EXAMPLE_ARGUMENTS)])
        layout = learn_turn(probes, self._sources[1])
        return layout.after_empty_reasoning(turn).partition(layout.text_end.strip() or QUESTION)[0].strip()

    @cached_property
    def _has_system_role(self) -> bool:
        return self._shows([{"role": "system", "content": CONTENT}, {"role": "user", "content": QUESTION}])

    @cached_property
    def _needs_parts(self) -> bool:
        """Whether content must be a list of parts, as in the templates of some vision models."""
        as_text, in_parts = ([{"role": "user", "content": each}] for each in (CONTENT, as_parts(CONTENT)))
        return not self._shows(as_text, as_given=True) and self._shows(in_parts, as_given=True)

    def _shared(self) -> ChatTemplate:
        key = (
            self._sources,
            repr((self._name, self._variables, self._describes_tools, self._writes_calls_as_text)),
        )
        if key not in _kept and len(_kept) >= _MOST_KEPT:
            _kept.clear()
        return _kept.setdefault(key, self)

    def _shows(self, chat: list[Message], *, as_given: bool = False) -> bool:
        try:
            return CONTENT in (self._evaluate if as_given else self._run)(chat, None, True)
        except GrammarError:
            return False

    def _render(self, chat: list[Message], tools: list[dict[str, Any]] | None, prompts: bool) -> str:
        if self._writes_calls_as_text:
            chat = described.with_calls_as_text(chat)
        if self._describes_tools and tools:
            role = "system" if self._has_system_role else "user"
            chat, tools = described.with_description(chat, tools, self._example_call, role), None
        return self._run(chat, tools, prompts)

    def _run(self, chat: list[Message], tools: list[dict[str, Any]] | None, prompts: bool) -> str:
        if self._needs_parts:
            chat = [message | {"content": as_parts(message["content"] or "")} for message in chat]
        else:
            chat = [with_plain_text(message) for message in chat]
        return self._evaluate(chat, tools, prompts)

    def _evaluate(self, chat: list[Message], tools: list[dict[str, Any]] | None, prompts: bool) -> str:
        from constrained.chat import sandbox  # It loads Jinja.

        given = {"messages": chat, "tools": tools, "documents": None, "add_generation_prompt": prompts}
        try:
            return sandbox.rendered(self._sources[tools is not None], given | self._variables)
        except Exception as error:  # A template is a program, and can raise anything.
            line = f" at line {error.lineno}" if hasattr(error, "lineno") else ""
            reason = f"the chat template failed{line}: {error} ({type(error).__name__})"
            raise GrammarError(reason, file=self._name) from error

    def __getstate__(self) -> dict[str, Any]:
        learnt = (name for name, value in vars(ChatTemplate).items() if isinstance(value, cached_property))
        return {name: vars(self)[name] for name in vars(self).keys() - learnt}


def _read(template: Any) -> tuple[tuple[str, str], str | None, dict[str, Any]]:
    """The sources for chats without and with tools, the name for errors, and the special tokens."""
    if isinstance(template, os.PathLike):
        text, file = read_source(template), os.fspath(template)
        return _in_config(text, file) if file.lower().endswith(".json") else ((text, text), file, {})
    if isinstance(template, str):
        if "{{" not in template and "{%" not in template:
            raise GrammarError(
                f"{template!r:.60} is no Jinja template; pass its text, its Path or a tokenizer"
            )
        return (template, template), None, {}
    if not hasattr(template, "chat_template"):
        raise TypeError(f"a chat template is a text, a Path or a tokenizer, not a {type(template).__name__}")
    tokenizer, named = getattr(template, "tokenizer", template), template.chat_template
    name = getattr(tokenizer, "name_or_path", None) or None
    return _sources(named, name), name, dict(getattr(tokenizer, "special_tokens_map", {}))


def _in_config(text: str, file: str) -> tuple[tuple[str, str], str | None, dict[str, Any]]:
    """The same from a `tokenizer_config.json`, in which a token is a text or an object with its content."""
    try:
        config = json.loads(text)
        named = config.get("chat_template")
        named = {each["name"]: each["template"] for each in named} if isinstance(named, list) else named
    except (ValueError, AttributeError, KeyError, TypeError) as error:
        raise GrammarError(f"this is not a tokenizer's config: {error}", file=file) from None
    given = {key: value for key, value in config.items() if key.endswith("_token")}
    tokens = {key: each.get("content") if isinstance(each, dict) else each for key, each in given.items()}
    return _sources(named, file), file, {key: each for key, each in tokens.items() if isinstance(each, str)}


def _sources(named: Any, name: str | None) -> tuple[str, str]:
    if not named:
        raise GrammarError("the tokenizer has no chat template", file=name)
    named = named if isinstance(named, Mapping) else {"default": named}
    default = named.get("default") or next(iter(named.values()))
    return default, named.get("tool_use", default)
