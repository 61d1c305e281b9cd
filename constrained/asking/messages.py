"""Whatever a caller passes as a prompt or as messages, as a checked chat in the JSON of OpenAI's API.

Content is a text, unless it holds an image. The caller's messages are never changed.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from constrained.chat.messages import Habits, Message, adapted, as_parts, checked, with_plain_text
from constrained.extraction.images import image_part, image_parts, is_image, with_images
from constrained.extraction.prompt import paragraphs
from constrained.formatter import Reply
from constrained.formatter.parts.tools.reply import as_json

_ROLES = ("system", "developer", "user", "assistant", "tool")


def checked_chat(prompt: Any, images: Any) -> list[Message]:
    """`images` go into the user's last message."""
    if isinstance(prompt, str):
        prompt = [{"role": "user", "content": prompt}]
    if isinstance(prompt, bytes | Mapping) or not isinstance(prompt, Iterable):
        raise TypeError(f"the prompt is a text or a list of messages, not a {type(prompt).__name__}")
    chat = []
    for number, message in enumerate(prompt):
        try:
            chat.append(_message(message))
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"messages[{number}]: {error}") from None
    chat = with_images(adapted(checked(chat), Habits(text_arguments=True)), image_parts(images))
    if not any(isinstance(message["content"], list) or message["content"].strip() for message in chat):
        raise ValueError("the prompt is empty")
    return chat


def with_instruction(chat: list[Message], instruction: str, *, role: str) -> list[Message]:
    """The chat with one more paragraph: in the user's message that ends it, or else in a system message."""
    if role == chat[-1]["role"] == "user":
        place = len(chat) - 1
    elif chat[0]["role"] == "system":
        place = 0
    else:
        return [{"role": "system", "content": instruction}, *chat]
    content = chat[place]["content"]
    if isinstance(content, str):
        content = paragraphs(content, instruction)
    else:
        content = [*content, *as_parts(f"\n\n{instruction}")]
    return [*chat[:place], chat[place] | {"content": content}, *chat[place + 1 :]]


def _message(given: Any) -> Message:
    if isinstance(given, Reply):
        given = given.to_message()
    message = _as_dict(given, 'a message is a dict such as {"role": "user", "content": "..."}')
    role = message.get("role")
    if role not in _ROLES:
        raise ValueError(f"the role is {role!r}, and must be one of {', '.join(_ROLES)}")
    if role == "developer":  # OpenAI's later name for it, which few templates know.
        message["role"] = "system"
    if "function_call" in message:
        raise ValueError("function_call is OpenAI's old form; put the call in tool_calls")
    if media := [key for key in ("images", "audio") if message.get(key)]:
        raise ValueError(f"the field {media[0]!r} is not read; an image is a part of the content")
    if "tool_calls" in message:
        message["tool_calls"] = [_as_dict(call, "a tool call is a dict") for call in message["tool_calls"]]
    if "content" not in message and role not in ("assistant", "tool"):
        raise ValueError(f"a message of the role {role!r} needs a content")
    content = message.get("content", message.pop("refusal", ""))
    if role == "tool" and not (isinstance(content, str) or _is_parts(content)):
        content = as_json(content)  # A tool may return any data.
    return with_plain_text(message | {"content": _content(content)})


def _as_dict(value: Any, wanted: str) -> dict[str, Any]:
    """A copy without the fields that are None. The classes of OpenAI's client are pydantic models."""
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    if not isinstance(value, Mapping):
        raise TypeError(f"{wanted}, not a {type(value).__name__}")
    return {key: field for key, field in value.items() if field is not None}


def _is_parts(content: Any) -> bool:
    def is_part(value: Any) -> bool:
        kind = value.get("type") if isinstance(value, Mapping) else None
        return kind in ("text", "image", "image_url") and kind in value

    return isinstance(content, list) and bool(content) and all(map(is_part, content))


def _content(content: Any) -> str | list[dict[str, Any]]:
    if isinstance(content, str):
        return _text(content)
    if not isinstance(content, list | tuple):
        raise TypeError(f"the content is a text or a list of parts, not a {type(content).__name__}")
    return [_part(part) for part in content]


def _part(given: Any) -> dict[str, Any]:
    if isinstance(given, str):
        return {"type": "text", "text": _text(given)}
    if isinstance(given, bytes) or is_image(given):
        return image_part(given)
    part = _as_dict(given, "a part of the content is a dict, a text or an image")
    kind = part.get("type")
    if kind in ("text", "input_text", "output_text", "refusal"):
        return {"type": "text", "text": _text(part.get("text", part.get("refusal")))}
    if kind not in ("image_url", "input_image", "image"):
        raise ValueError(f"a part has the type {kind!r}, and only 'text', 'image_url' and 'image' are read")
    image = part.get("image_url", part.get("image", part.get("url")))
    if isinstance(image, str):
        image = {"url": image}
    if not isinstance(image, Mapping):
        return image_part(image)
    if not isinstance(image.get("url"), str):
        raise ValueError("an image_url part needs a url")
    return {"type": "image_url", "image_url": dict(image)}


def _text(text: Any) -> str:
    if not isinstance(text, str):
        raise TypeError(f"a part's text must be a str, not a {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"the text has a lone surrogate at offset {error.start}") from None
    return text
