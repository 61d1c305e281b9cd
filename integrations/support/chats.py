"""Turn a chat into a prompt, in which only the template's own special tokens are special.

A text that says `<|im_end|>` must not end its turn. So such names are disguised before the template sees
them, and the stretches of the prompt that hold a disguise are tokenized as plain text.
"""

from __future__ import annotations

import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from constrained.chat import ChatTemplate
from constrained.chat.messages import as_parts, checked
from constrained.errors import GrammarError
from constrained.generation.model import Message
from constrained.vocabulary import Vocabulary

# Letters and digits pass through any filter of a template, and no text can guess these.
_MARK = "x" + secrets.token_hex(12)
_DISGUISED = re.compile(_MARK + "([0-9a-f]{6})")


class ChatEncoder(ABC):
    """The base of the models that have a tokenizer and perhaps a Jinja template."""

    vocabulary: Vocabulary

    @property
    @abstractmethod
    def chat_template(self) -> ChatTemplate | None:
        """The model's template, with thinking turned off; None if it has none."""

    @abstractmethod
    def encode(self, text: str, /) -> list[int]:
        """The tokens of a text, with any start token. Names of special tokens in it stay text."""

    @abstractmethod
    def _tokenize(self, text: str, *, special: bool) -> list[int]:
        """Without a start token. With `special`, the name of a special token stands for that token."""

    def encode_chat(
        self,
        messages: Sequence[Message],
        /,
        *,
        template: ChatTemplate | None = None,
        tools: list[dict[str, Any]] | None = None,
    ) -> list[int]:
        """The prompt for the assistant's next turn, by the chat template or else as plain text.

        `template` replaces the model's own, and `tools` are OpenAI's definitions. Names of special tokens
        in the messages and tools stay text.
        """
        template = template or self.chat_template
        if template is None:
            if tools:
                raise ValueError("the model has no chat template with which to show it tools")
            return self.encode(_transcript(messages))
        names = self.vocabulary.special_tokens
        chat = checked(messages)
        if quoted := _pattern(names, "\0".join(_texts([chat, tools]))):
            chat, tools = _disguised([chat, tools], re.compile(f"(?=(?:{quoted})).", re.DOTALL))
        return self._tokenize_prompt(_rendered(template, chat, tools))

    def _tokenize_prompt(self, prompt: str) -> list[int]:
        if _MARK not in prompt:
            return self._tokenize(prompt, special=True)
        names = _pattern(self.vocabulary.special_tokens, prompt) or "(?!)"
        tokens, ordinary = [], ""
        for stretch in re.split(f"({names})", prompt):
            if _MARK in stretch:
                text = _DISGUISED.sub(lambda match: chr(int(match[1], 16)), stretch)
                tokens += self._tokenize(ordinary, special=True) + self._tokenize(text, special=False)
                ordinary = ""
            else:
                ordinary += stretch
        return tokens + self._tokenize(ordinary, special=True)


def _rendered(template: ChatTemplate, chat: list[dict[str, Any]], tools: list[dict[str, Any]] | None) -> str:
    try:
        return template.render(chat, tools)
    except GrammarError:
        if len(chat) < 2 or chat[0]["role"] != "system":
            raise
    # Some templates refuse a system turn.
    system, first, *rest = chat
    if isinstance(system["content"], str) and isinstance(first["content"], str):
        content: Any = f"{system['content']}\n\n{first['content']}"
    else:
        content = [*as_parts(system["content"]), *as_parts(first["content"])]
    return template.render([first | {"content": content}, *rest], tools)


def _transcript(messages: Sequence[Message]) -> str:
    """A chat as plain text, for a model that has no template."""
    return "".join(
        message["content"] + ("\n" if message["role"] == "user" else "\n\n") for message in messages
    )


def _pattern(names: Iterable[str], text: str) -> str:
    """A regex for those of the names that are in the text, the longest first."""
    found = [name for name in names if name.strip() and name in text]
    return "|".join(map(re.escape, sorted(found, key=len, reverse=True)))


def _texts(value: Any) -> Iterable[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _texts(item)


def _disguised(value: Any, first_character: re.Pattern[str]) -> Any:
    if isinstance(value, str):
        return first_character.sub(lambda match: f"{_MARK}{ord(match[0]):06x}", value)
    if isinstance(value, Mapping):
        return dict(_disguised(list(value.items()), first_character))
    if isinstance(value, list | tuple):
        return [_disguised(item, first_character) for item in value]
    return value
