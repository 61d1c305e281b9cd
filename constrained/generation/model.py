"""What the loop asks of a language model: tokens in, logits out.

A model is shared and keeps nothing between calls. All that it remembers of a run (a key-value cache,
a recurrent state) lives in the `Batch` that the run starts.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from constrained.chat import ChatTemplate

if TYPE_CHECKING:
    from constrained.vocabulary import Vocabulary

Message = Mapping[str, Any]
"""One turn of a chat: its `role` ("system", "user" or "assistant") and its `content`."""


class Batch(Protocol):
    """Some rows of tokens that a model is reading."""

    def feed(self, tokens: Sequence[Sequence[int]], /) -> Any:
        """Append tokens to each row, and return the logits of what follows: `[rows, width]`.

        The first call brings the prompts, which may differ in length. Later calls give every row the
        same number of tokens, at least one. The logits are a NumPy array or a torch tensor.

        If the model has `is_ragged = True`, any call may give a row any number of tokens, even none, and
        the logits are those of the rows that got some. `keep` should then copy a row cheaply. If
        a copy takes a whole cache of its own once it is fed, the model also has `copies_rows = True`.
        """

    def keep(self, rows: Sequence[int], /) -> None:
        """Go on with only these rows, in this order. A row that is named twice is copied."""


@runtime_checkable
class Model(Protocol):
    """A language model that works on token ids.

    One whose output does not go on from its prompt also has `is_encoder_decoder = True`.
    """

    @property
    def vocabulary(self) -> Vocabulary:
        """The bytes of its tokens, and its end tokens."""

    @property
    def context_length(self) -> int | None:
        """How many tokens a prompt and its output may have together; None if there is no limit."""

    def start(self) -> Batch:
        """A batch that has read nothing yet."""


@runtime_checkable
class TextModel(Model, Protocol):
    """A model that can also turn text into a prompt. Names of special tokens in the text stay text."""

    def encode(self, text: str, /) -> list[int]:
        """The prompt for going on from a text, with any start token that the model expects."""

    def encode_chat(self, messages: Sequence[Message], /) -> list[int]:
        """The prompt for the assistant's next turn."""


def answer_prompt(model: TextModel, chat: Sequence[Message]) -> list[int]:
    """The prompt after which an answer comes at once. A block or header that is left open is closed."""
    template = getattr(model, "chat_template", None)
    if prefix := template.turn.answer_prefix if isinstance(template, ChatTemplate) else "":
        return model.encode_chat(chat, prefix=prefix)  # type: ignore[call-arg]
    return model.encode_chat(chat)


def continues_prompt(model: Model) -> bool:
    return not getattr(model, "is_encoder_decoder", False)


def is_ragged(model: Model) -> bool:
    return getattr(model, "is_ragged", False)


def shares_rows(model: Model) -> bool:
    """Whether rows that begin alike hold that beginning's cache just once."""
    return is_ragged(model) and not getattr(model, "copies_rows", False)


def output_room(model: Model, prompt_length: int) -> int | None:
    """How many tokens of output the model's context holds after a prompt; None if there is no limit."""
    length, is_shared = model.context_length, continues_prompt(model)
    if length is None:
        return None
    if prompt_length + is_shared > length:
        raise ValueError(
            f"the prompt has {prompt_length} tokens, which leaves no room for output "
            f"in the model's context of {length}"
        )
    return length - prompt_length if is_shared else length
