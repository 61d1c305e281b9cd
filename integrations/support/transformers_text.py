"""Prompts from a tokenizer of transformers, which the models of transformers and of MLX both have."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from constrained.chat import ChatTemplate
from constrained.generation.model import Message
from constrained.integrations.support.chats import ChatEncoder, has_disguise
from constrained.vocabulary import Vocabulary

_tokenizing = threading.Lock()
"""A tokenizer keeps options, such as whether to split special tokens, in state that threads share."""


class TokenizerEncoder(ChatEncoder):
    tokenizer: Any
    processor: Any = None
    """The processor of an image-text model, if it has one; else None."""

    @property
    def chat_template(self) -> ChatTemplate | None:
        """The model's template, with thinking turned off; None if it has none."""
        owner = self.processor if getattr(self.processor, "chat_template", None) else self.tokenizer
        if self._is_mistral_common or not owner.chat_template:
            return None
        return _template(owner, repr(owner.chat_template))

    def encode(self, text: str, /) -> list[int]:
        """The tokens of a text. Names of special tokens in it stay text."""
        return self._encode(text, special=False, add_special_tokens=True)

    def _encode_in_code(
        self, messages: Sequence[Message], tools: list[dict[str, Any]] | None, needs_template: bool
    ) -> list[int] | None:
        if not self._is_mistral_common:
            return None
        if needs_template:
            raise ValueError(
                "a tokenizer of mistral-common has a chat format of its own, and takes no template"
            )
        chat = [dict(message) for message in messages]
        return list(self.tokenizer.apply_chat_template(chat, tools=tools, return_dict=False))

    def _tokenize_with_images(self, prompt: str, images: list[Any]) -> list[int]:
        if self.processor is None:
            return super()._tokenize_with_images(prompt, images)
        from constrained.integrations.support.transformers_images import ImageCarrier  # It loads torch.

        with _tokenizing:
            processed = self.processor(
                text=[prompt], images=[images], add_special_tokens=False, return_tensors="pt"
            )
            tokens = processed["input_ids"][0].tolist()
            expanded = self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False)
        if has_disguise(prompt):
            tokens = self._tokenize_prompt(expanded)
        return [ImageCarrier(tokens[0], processed), *tokens[1:]]

    @property
    def _template_tokens(self) -> dict[str, Any]:
        return dict(self.tokenizer.special_tokens_map)

    @property
    def _is_mistral_common(self) -> bool:
        """That library lays out a chat in code, and never reads a special token's name in a text."""
        return hasattr(getattr(self.tokenizer, "tokenizer", None), "instruct_tokenizer")

    def _tokenize(self, text: str, *, special: bool) -> list[int]:
        return self._encode(text, special=special, add_special_tokens=False)

    def _encode(self, text: str, *, special: bool, add_special_tokens: bool) -> list[int]:
        options = {} if self._is_mistral_common else {"split_special_tokens": not special}
        with _tokenizing:
            return list(
                self.tokenizer.encode(text, add_special_tokens=add_special_tokens, verbose=False, **options)
            )


@lru_cache(maxsize=4)
def _template(owner: Any, source: str) -> ChatTemplate:
    """Cached, so what is learnt of a template is kept. `source` renews it if the template is replaced."""
    return ChatTemplate(owner, enable_thinking=False)


def shared_vocabulary(tokenizer: Any, ends: Sequence[int], width: int) -> Vocabulary:
    """One for all the wrappers of a model, so that they share their masks. `width` is that of the logits."""
    return _vocabulary(tokenizer, len(tokenizer), tuple(sorted(set(ends))), max(width, len(tokenizer)))


@lru_cache(maxsize=4)
def _vocabulary(tokenizer: Any, token_count: int, ends: tuple[int, ...], size: int) -> Vocabulary:
    """`token_count` renews it if tokens are added."""
    return Vocabulary.from_tokenizer(tokenizer, eos_token_ids=ends, size=size)
