"""The chat that asks a model for an object: the task, any worked examples, and the text last."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

from constrained.extraction.fields import Outline
from constrained.extraction.images import is_image
from constrained.generation import Message

Template = str | Callable[[str], str]

_PLACEHOLDER = re.compile(r"\{(text|fields)\}")


class Prompt:
    def __init__(
        self,
        outline: Outline,
        instructions: str | None,
        template: Template | None,
    ) -> None:
        if isinstance(template, str) and "{text}" not in template:
            raise ValueError("prompt must hold {text}, where each text goes")
        if not (template is None or isinstance(template, str) or callable(template)):
            raise TypeError(f"prompt must be a str or a function, not a {type(template).__name__}")
        self._outline = outline
        self._instructions = checked_instructions(instructions)
        self._template = template

    def chat(self, text: str, examples: Iterable[tuple[str, str]]) -> list[Message]:
        """Each example is a text and its answer in JSON."""
        turns = [(self._question(example), answer) for example, answer in examples]
        task = self._task() if self._template is None else None
        return chat_of(paragraphs(task, self._instructions), turns, self._question(text))

    def _task(self) -> str:
        outline = self._outline
        if not outline.fields:
            task = f"Extract this from the user's text as JSON: {outline.kind}."
        elif outline.keys:
            task = f"Extract these fields from the user's text as JSON:\n{outline.fields}"
        else:
            task = f"Extract a JSON list from the user's text. Each item has these fields:\n{outline.fields}"
        return paragraphs(outline.description, task)

    def _question(self, text: str) -> str:
        if self._template is None:
            return text
        if isinstance(self._template, str):
            # One pass, so that braces in the text or in a description stay as they are.
            values = {"text": text, "fields": self._outline.fields}
            return _PLACEHOLDER.sub(lambda match: values[match[1]], self._template)
        if not isinstance(question := self._template(text), str):
            raise TypeError(f"prompt must return a str, not a {type(question).__name__}")
        return question


def chat_of(task: str, examples: Iterable[tuple[str, str]], question: str) -> list[Message]:
    turns: list[Message] = [{"role": "system", "content": task}] if task else []
    for asked, answered in examples:
        turns += {"role": "user", "content": asked}, {"role": "assistant", "content": answered}
    return [*turns, {"role": "user", "content": question}]


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


def checked_instructions(instructions: str | None) -> str | None:
    if not isinstance(instructions, str | None):
        raise TypeError(f"instructions must be a str, not a {type(instructions).__name__}")
    return instructions


def checked_examples(examples: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
    pairs = list(examples)
    for number, pair in enumerate(pairs):
        if not (isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[0], str)):
            raise TypeError(f"examples[{number}] must be a pair of a text and its answer, not {pair!r}")
    return pairs


def checked_texts(texts: Any, *, takes_images: bool = False) -> list[Any]:
    if takes_images and is_image(texts):
        return [texts]
    if isinstance(texts, bytes | dict) or not isinstance(texts, Iterable):
        raise TypeError(f"expected a text or a list of texts, not a {type(texts).__name__}")
    listed = [texts] if isinstance(texts, str) else list(texts)
    for number, text in enumerate(listed):
        if not (isinstance(text, str) or (takes_images and is_image(text))):
            raise TypeError(f"text {number} must be a str, not a {type(text).__name__}")
    return listed


def require_content(text: str) -> None:
    """Given nothing to read, a model would make its answer up."""
    if not text.strip():
        raise ValueError("the text is empty")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(
            f"the text has a lone surrogate at offset {error.start}, which is no character"
        ) from None
