"""What goes into the loop, and what comes out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from constrained.formatter import Formatter
from constrained.sampling import Sampler

FinishReason = Literal["format", "end_token", "stop_token", "stop_string", "filter", "length"]
"""Why a row ended: its format, an end token, a stop token or string, a filter, or a limit on length."""


@dataclass(frozen=True)
class Request:
    """One row of a run. Its formatter and its sampler are advanced in place."""

    prompt: str | Sequence[int]
    """A text, which needs a `TextModel`, or token ids."""
    _: KW_ONLY

    formatter: Formatter | None = None
    """The output goes on from wherever this stands."""

    sampler: Sampler | None = None
    """Greedy by default. It also brings the row's filters and stop tokens."""

    max_tokens: int = 256
    """The output is cut off after this many tokens."""

    stop_strings: Sequence[str] = ()
    """The text ends just before the first of these."""

    token_healing: bool = False
    """Whether to drop the prompt's last token, and begin with any token that starts with its bytes."""

    jump_forward: bool = False
    """Whether to feed the model the text that the format forces in one pass, and not draw it."""

    def __post_init__(self) -> None:
        if not isinstance(self.formatter, Formatter | None):
            raise TypeError(f"formatter must be a built Formatter, not a {type(self.formatter).__name__}")
        if not isinstance(self.sampler, Sampler | None):
            raise TypeError(f"sampler must be a Sampler, not a {type(self.sampler).__name__}")
        require_count("max_tokens", self.max_tokens, least=0)
        stops = (self.stop_strings,) if isinstance(self.stop_strings, str) else tuple(self.stop_strings)
        if not all(isinstance(stop, str) and stop for stop in stops):
            raise ValueError(f"stop_strings must be strings that are not empty, not {stops!r}")
        object.__setattr__(self, "stop_strings", stops)


@dataclass(frozen=True)
class Result:
    """The whole output of one row."""

    text: str
    """The output, without the prompt or a stop string."""

    tokens: tuple[int, ...]
    """Without the end token. With healing, the first one replaces the prompt's last."""

    finish_reason: FinishReason
    """Why the row ended; `"length"` means that it was cut off."""

    stop_string: str | None = None
    """The stop string that ended the row, if any."""


@dataclass(frozen=True)
class Chunk:
    """What one step added to a row. A row's chunks join up to its result."""

    row: int
    """The request's position in the batch."""
    text: str
    """The new text, in whole characters."""
    tokens: tuple[int, ...]
    """The new tokens, whose text may come in a later chunk."""

    result: Result | None = None
    """Set on the row's last chunk."""


def require_count(name: str, value: object, *, least: int) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}")
