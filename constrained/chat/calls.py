"""Learns how a template writes calls: the text before, inside, between and after them."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from constrained.chat.arguments import JSON_OBJECT, learn_notation
from constrained.chat.comparing import MARKER, common_prefix, common_suffix, through_first_marker, units
from constrained.chat.probes import (
    CONTENT,
    IDS,
    KEYS,
    NAMES,
    NUMBERS,
    SIMPLE_CALLS,
    Call,
    Probes,
    Unlearnable,
)
from constrained.chat.turns import Turn, turn_end
from constrained.frontends.json_schema.notations.notation import Notation

NAME, ARGUMENTS, ID, INDEX = "\ue001\ue002\ue003\ue004"
"""Private-use characters that stand for the parts of a call. `INDEX` is its number in the turn."""

_HOLE = re.compile(f"[{NAME}{ARGUMENTS}{ID}]")
_RECIPIENT_BEFORE_CHANNEL = re.compile(rf"( to=\S*{NAME})(<\|channel\|>\w+).*(<\|message\|>{ARGUMENTS})")


@dataclass(frozen=True)
class CallSyntax:
    opening: str
    """What precedes the first call of a turn without text."""
    after_text: str | None
    """What stands between a text and the first call; None if a turn can't have both."""
    bodies: tuple[str, ...]
    """The ways to write a call, from its first hole to its last."""
    separator: str | None
    """None if a turn has only one call."""
    closings: tuple[str, ...]
    """What follows the last call. A template may close one call and many differently."""
    turn_end: str
    notation: Notation | None
    """That of the arguments; None for JSON."""
    short_ids: bool
    triggers: tuple[str, ...]
    """What no text can hold, since it starts a call."""


def learn_calls(probes: Probes, turn: Turn) -> CallSyntax:
    if not probes.writes_calls():
        probes.turn(SIMPLE_CALLS[:1])  # If the template fails, its own error says the most.
        raise Unlearnable("writes no tool calls")
    arguments, notation = _arguments(probes)

    def with_holes(count: int, content: str = "") -> str:
        text = probes.turn_or_blank(SIMPLE_CALLS[:count], content=content).replace(arguments, ARGUMENTS)
        text = re.sub("|".join(IDS), ID, re.sub("|".join(NAMES), NAME, text))
        return turn.after_empty_reasoning(text)

    opening, body, rest = _split(with_holes(1), 1)
    closing, end = _closing_and_end(rest, probes)
    separator, closings = None, [closing]
    if (many := with_holes(3)).count(ARGUMENTS) == 3 and body.count(ARGUMENTS) == 1:
        with suppress(Unlearnable):  # Then a turn has one call.
            _, first, between, second, later, _, rest = _split(many, 3)
            body, separator = _with_index(first, second), _with_index(between, later)
            closings.append(_closing_and_end(rest, probes)[0])
    before, found, after_text = _HOLE.split(with_holes(1, CONTENT))[0].partition(CONTENT)
    can_have_text = found and before.strip() == turn.text_start.strip()
    if not can_have_text:
        after_text = opening
    elif not turn.text_start and opening.strip():  # The text may have been made a message of its own.
        after_text = after_text[: len(after_text) - len(after_text.lstrip())] + opening.lstrip()
    if INDEX in (separator or ""):
        opening, after_text = (re.sub(r"\b[01]\b(?=\D*\Z)", INDEX, text) for text in (opening, after_text))
    follows_text = after_text if can_have_text or not turn.text_start else None
    syntax = CallSyntax(
        opening,
        follows_text,
        (body,),
        separator,
        tuple(dict.fromkeys(closings)),
        end,
        notation,
        probes.habits.short_ids,
        () if follows_text is None else (_trigger(follows_text, turn),),
    )
    return _with_both_harmony_headers(syntax)


def _arguments(probes: Probes) -> tuple[str, Notation | None]:
    """The text of the simple calls' arguments, and their notation."""

    def turn(arguments: dict[str, Any]) -> str:
        return probes.turn([Call(NAMES[0], arguments)])

    one = turn(SIMPLE_CALLS[0].arguments)
    if found := JSON_OBJECT.search(one):
        return found[0], None
    none = turn({})
    head = common_prefix(one, none)
    tail = common_suffix(one.removeprefix(head), none.removeprefix(head))
    if len(one.removesuffix(tail).rpartition(str(NUMBERS[0]))[2].strip()) <= 1:
        tail = tail.removeprefix(
            "".join(units(tail)[:1])
        )  # A value with no closing tag ends at this bracket.
    if KEYS[0] in head + tail or NAMES[0] not in head + tail:
        raise Unlearnable("mixes a call's name with its arguments")

    def write(arguments: dict[str, Any]) -> str:
        return turn(arguments).removeprefix(head).removesuffix(tail)

    return write(SIMPLE_CALLS[0].arguments), learn_notation(write)


def _split(text: str, count: int) -> list[str]:
    """The text before the first of `count` calls, and then each call and the text after it."""
    holes = [found.start() for found in _HOLE.finditer(text)]
    if not holes or len(holes) % count:
        raise Unlearnable("writes the calls of one turn in different ways")
    each = len(holes) // count
    cuts = [cut for at in range(0, len(holes), each) for cut in (holes[at], holes[at + each - 1] + 1)]
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def _with_index(one: str, other: str) -> str:
    """The text of two successive calls, with a hole where they count."""
    pieces = [re.split(r"(\d+)", text) for text in (one, other)]
    if pieces[0][::2] != pieces[1][::2]:
        raise Unlearnable("writes the calls of one turn in different ways")
    return "".join(mine if mine == theirs else INDEX for mine, theirs in zip(*pieces, strict=True))


def _trigger(opening: str, turn: Turn) -> str:
    """The opening up to the first marker that tells it from the end of a text."""
    fixed = opening.partition(INDEX)[0].strip()
    if not fixed:
        raise Unlearnable("writes nothing that tells a call from a text")
    return through_first_marker(fixed, len(common_prefix(fixed, turn.text_end.strip())))


def _closing_and_end(rest: str, probes: Probes) -> tuple[str, str]:
    """Split what follows the last call into the part that closes it, and the end of the turn."""
    text_end, rest = probes.turn_or_blank(content=CONTENT).partition(CONTENT)[2].rstrip(), rest.rstrip()
    shared = common_suffix(rest, text_end).lstrip()
    if MARKER.search(shared) or (shared and shared == text_end.strip()):
        cut = rest.find(shared)
    elif MARKER.search(text_end) and MARKER.fullmatch(last := "".join(units(rest)[-1:])):
        cut = len(rest) - len(last)  # A turn with calls has an end token of its own.
    else:
        cut = len(rest)
    closing = rest[:cut].rstrip()
    return closing, turn_end(rest.removeprefix(closing))


def _with_both_harmony_headers(syntax: CallSyntax) -> CallSyntax:
    """Harmony lets the recipient stand before or after the channel. Templates write one, models both."""
    written = syntax.opening + syntax.bodies[0]
    if not (found := _RECIPIENT_BEFORE_CHANNEL.fullmatch(written)):
        return syntax
    recipient, channel, message = found.groups()
    bodies = [
        written,
        *(channel + recipient + kind + message for kind in ("", " json", " <|constrain|>json")),
    ]
    separator = syntax.separator and syntax.separator.removesuffix(syntax.opening)
    after_text = syntax.after_text and syntax.after_text.removesuffix(syntax.opening)
    return replace(syntax, opening="", after_text=after_text, bodies=tuple(bodies), separator=separator)
