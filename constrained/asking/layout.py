"""Tell the reasoning from the text in a turn that is still being written.

Only streams need this. A finished turn is read by its captures.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from constrained.chat.comparing import through_first_marker
from constrained.chat.turns import Turn
from constrained.generation.text import partial_match


@dataclass(frozen=True)
class Layout:
    markup: Turn
    first_triggers: Sequence[str] = ()
    """These start a call if the text begins with them."""
    triggers: Sequence[str] = ()
    """These start one anywhere."""

    def split(self, written: str) -> tuple[str, str]:
        """The reasoning and the text so far. Neither holds what may turn out to be a part of a marker."""
        reasoning, rest = "", written.lstrip()
        if self.markup.reasoning:
            start, end = (marker.strip() for marker in self.markup.reasoning)
            skipped = self.markup.no_reasoning.strip()
            if start.startswith(rest) or skipped.startswith(rest):
                return "", ""
            if rest.startswith(start):
                reasoning = _before(rest[len(start) :], [through_first_marker(end)])
                rest = rest[len(start) :].partition(end)[2].lstrip()
            else:
                rest = rest.removeprefix(skipped).lstrip()
        return reasoning.strip(), self._text(rest)

    def _text(self, rest: str) -> str:
        header = self.markup.text_start.strip()
        if not rest.startswith(header):
            return ""
        text = rest.removeprefix(header).lstrip()
        if any(trigger.startswith(text[: len(trigger)]) for trigger in self.first_triggers):
            return ""
        return _before(text, [*self.triggers, through_first_marker(self.markup.text_end.strip())]).rstrip()


def _before(text: str, markers: Iterable[str]) -> str:
    """The text up to the first of the markers, or to the beginning of one at its end."""
    ends = (at if (at := text.find(each)) >= 0 else partial_match(text, each) for each in markers if each)
    return text[: min(ends, default=len(text))]
