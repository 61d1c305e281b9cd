"""How a model's turn is laid out: its reasoning block, and the header and end of its text."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from constrained.chat.comparing import MARKER, common_prefix, has_prose, through_first_marker
from constrained.chat.probes import CONTENT, NAMES, QUESTION, SIMPLE_CALLS, THOUGHT, Probes

_REASONING_TAG = re.compile(r"([<\[])/?((?<!\[)[^\s<>/]*(?i:think|thought|reason)[^\s<>/]*>|THINK\])")


class Reasoning(NamedTuple):
    start: str
    """Blank if the generation prompt opens the block."""
    end: str


@dataclass(frozen=True)
class Turn:
    reasoning: Reasoning | None = None
    """None if the model has no such block, or if the generation prompt has closed it."""
    no_reasoning: str = ""
    """What stands for the block when the model does not reason."""
    text_start: str = ""
    """The header of a text, such as `<|channel|>final<|message|>`."""
    text_end: str = ""
    """All that follows a text, with the end of the turn."""
    markers: Reasoning | None = None
    """The block's markers, even if the generation prompt has closed it."""

    @property
    def answer_prefix(self) -> str:
        """What to append to the generation prompt, so that the answer comes next."""
        return self.no_reasoning + self.text_start

    def after_empty_reasoning(self, text: str) -> str:
        if self.markers is None:
            return text
        start, end = (re.escape(marker.strip()) for marker in self.markers)
        return re.sub(rf"\A\s*(?:{start})?\s*{end}\s*", "", text)


THINK_TAGS = Turn(Reasoning("<think>", "</think>"))
"""For a model with no template."""


def learn_turn(probes: Probes, source: str) -> Turn:
    prompt = probes.prompt().rpartition(QUESTION)[2].rstrip()
    before, found, end = probes.turn_or_blank(content=CONTENT).partition(CONTENT)
    before = before if found else ""
    markers = _rendered_markers(probes, before) or _tags(source, prompt)
    turn = Turn(markers=markers, text_end=turn_end(end))
    if markers and markers.start.strip() and prompt.endswith(markers.start.strip()):
        before, markers = before.removeprefix(markers.start), markers._replace(start="")
    start = turn.after_empty_reasoning(before)
    turn = replace(turn, text_start=start if start.strip() else "")
    if markers is None or _is_closed(prompt, markers):
        return turn
    skipped = before.removesuffix(start) if markers.start.strip() else markers.end
    return replace(turn, reasoning=markers, no_reasoning=skipped)


def _is_closed(prompt: str, markers: Reasoning) -> bool:
    """Where a thought is a message of its own, it ends as the user's message does, and so as the prompt."""
    return prompt.endswith(markers.end.strip()) and prompt.strip() != markers.end.strip()


def turn_end(text: str) -> str:
    """Blank if the template goes on with instructions of its own, which the model does not write."""
    return "" if has_prose(text) else text


def _rendered_markers(probes: Probes, before_text: str) -> Reasoning | None:
    """The markers around a thought. Some templates write one only before a text, and some before a call."""
    start, to_text = _around_thought(probes.turn_or_blank(content=CONTENT, thought=THOUGHT), CONTENT)
    call_start, to_call = _around_thought(probes.turn_or_blank(SIMPLE_CALLS[:1], thought=THOUGHT), NAMES[0])
    if to_text.endswith(before_text) and to_text.removesuffix(before_text).strip():
        end = to_text.removesuffix(before_text)
    elif not (end := common_prefix(to_text, to_call)).strip():
        end = through_first_marker(to_text or to_call)
    return Reasoning(start if to_text else call_start, end) if MARKER.search(end) else None


def _around_thought(turn: str, following: str) -> tuple[str, str]:
    found = re.match(f"(.*?){THOUGHT}(.*?){following}", turn, re.DOTALL)
    return (found[1], found[2]) if found else ("", "")


def _tags(source: str, prompt: str) -> Reasoning | None:
    """Some templates drop all past reasoning, and show its tags only in the prompt or in their code."""
    found = _REASONING_TAG.search(prompt) or _REASONING_TAG.search(source)
    return Reasoning(f"{found[1]}{found[2]}", f"{found[1]}/{found[2]}") if found else None
