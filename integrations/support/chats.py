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
from constrained.chat.fitting import prompt_for
from constrained.chat.messages import checked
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

    @property
    def _template_tokens(self) -> dict[str, Any]:
        """The variables by which a template names special tokens, such as `eos_token`."""
        return {}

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
        prefix: str = "",
    ) -> list[int]:
        """The prompt for the assistant's next turn, by the chat template or else as plain text.

        `template` replaces the model's own, and `tools` are OpenAI's definitions. `prefix` is markup
        with which the turn begins. Names of special tokens in the messages and tools stay text. A part of a
        content may be `{"type": "image", "image": a Pillow image}`, if the model reads images.
        """
        if (
            tokens := self._encode_in_code(messages, tools, template is not None or bool(prefix))
        ) is not None:
            return tokens
        template = template or self.chat_template
        chat, images = _without_images(checked(messages))
        if template is None:
            if tools or images:
                raise ValueError("the model has no chat template with which to show it tools or images")
            return self.encode(_transcript(chat) + prefix)
        names = self.vocabulary.special_tokens
        if quoted := _pattern(names, "\0".join(_texts([chat, tools]))):
            chat, tools = _disguised([chat, tools], re.compile(f"(?=(?:{quoted})).", re.DOTALL))
        prompt = prompt_for(template, chat, tools) + prefix
        return self._tokenize_with_images(prompt, images) if images else self._tokenize_prompt(prompt)

    def _encode_in_code(
        self, messages: Sequence[Message], tools: list[dict[str, Any]] | None, needs_template: bool
    ) -> list[int] | None:
        """The prompt, if the tokenizer lays out a chat by itself. Then `needs_template` is an error."""
        return None

    def _tokenize_with_images(self, prompt: str, images: list[Any]) -> list[int]:
        raise ValueError(
            "the model reads no images: that takes an image-text model of transformers with its processor"
        )

    def _tokenize_prompt(self, prompt: str) -> list[int]:
        if not has_disguise(prompt):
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


def has_disguise(prompt: str) -> bool:
    return _MARK in prompt


def _without_images(chat: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], list[Any]]:
    """The chat with bare image parts, which a template turns into placeholders, and the images in order."""
    images = []

    def bare(part: Any) -> Any:
        if not isinstance(part, Mapping) or part.get("type") not in ("image", "image_url"):
            return part
        if isinstance(image := part.get("image", ""), str):  # A processor would fetch it.
            raise ValueError('an image part is {"type": "image", "image": a Pillow image}')
        images.append(image)
        return {"type": "image"}

    for message in chat:
        if isinstance(message["content"], list):
            message["content"] = list(map(bare, message["content"]))
    return chat, images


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
