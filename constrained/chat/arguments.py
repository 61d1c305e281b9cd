"""Learns the notation of arguments that are not JSON, by comparing objects that differ in one value."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from constrained.chat.comparing import common_prefix, common_suffix
from constrained.chat.probes import KEYS, NUMBERS, Unlearnable
from constrained.frontends.json_schema.notations.notation import (
    JSON_LITERALS,
    KEY,
    PYTHON,
    Container,
    Frame,
    Notation,
)

Write = Callable[[Any], str]
"""The text that the template writes for a value."""

JSON_OBJECT = re.compile(rf'\{{\s*"{KEYS[0]}"\s*:\s*{NUMBERS[0]}\s*\}}')

_WORD = "qzword"
_SPECIAL_CHARACTERS = "\"'\\\n\t<>&é"
_AWKWARD = _WORD + "x".join(_SPECIAL_CHARACTERS) + _WORD
_MARKER_STARTS = {"<|": "<|qz|>", "</": "</qz>"}
"""Some templates break up text that looks like a marker."""
_LITERALS = {"true": (True, "true"), "false": (False, "false"), "null": (None, "null|none|nil")}
_PYTHON_OBJECT = re.compile(rf"\{{'{KEYS[0]}': {NUMBERS[0]}\}}")
_BRACKETED = re.compile(rf"\[\s*{NUMBERS[0]}\s*\]")
_SAMPLES = {"object": {KEYS[0]: NUMBERS[0]}, "array": [NUMBERS[0]]}


def learn_notation(write: Write) -> Notation:
    """`write` gives the text of a call's arguments."""
    members = _Layout(write, is_object=True)
    sample = members.framed(_SAMPLES["object"])
    found = JSON_OBJECT.search(sample) or _PYTHON_OBJECT.search(sample)
    if found is None:
        nested: tuple[Notation | None, ...] = (_recursive(members),)
        frames = members.shared_frames()
    else:
        listed = members.framed(_SAMPLES["array"])
        frames = [members.frame_at("object", sample, found)]
        frames.append(members.frame_at("array", listed, _BRACKETED.search(listed)))
        are_python = [found.re is _PYTHON_OBJECT, f"['{_WORD}']" in members.framed([_WORD])]
        nested = tuple(PYTHON if is_python else None for is_python in sorted(set(are_python)))
    notation = members.notation(frames, nested=nested)
    if notation.quotes or notation.objects.separator.strip() == ",":
        return notation
    # Between tags, Python's spelling comes from Jinja's `string` filter, and the models write JSON's too.
    literals = tuple(dict.fromkeys(notation.literals + JSON_LITERALS))
    return replace(notation, literals=literals, nested=(None, PYTHON) if PYTHON in nested else nested)


def _recursive(outer: _Layout) -> Notation:
    """The template's own notation for arrays and objects, which is taken to be the same at every depth."""
    frame = outer.shared_frames()[0]

    def write(value: Any) -> str:
        return outer.framed(value).removeprefix(_keyed(frame.before)).removesuffix(_keyed(frame.after))

    members, items = _Layout(write, is_object=True), _Layout(write, is_object=False)
    arrays = items.notation(items.shared_frames()).objects
    return replace(members.notation(members.shared_frames()), arrays=arrays)


def _keyed(text: str) -> str:
    return text.replace(KEY, KEYS[1])


class _Layout:
    """An object or an array. Its punctuation is learnt from numbers, which every notation writes alike."""

    def __init__(self, write: Write, *, is_object: bool) -> None:
        self._write, self._is_object = write, is_object
        pieces = re.split("|".join(map(str, NUMBERS)), self._text(NUMBERS[1]))
        if len(pieces) != 4:
            raise Unlearnable("does not write each argument once")
        head, between, _, tail = (re.sub("|".join(KEYS), KEY, piece) for piece in pieces)
        after = common_prefix(between, tail)
        before = common_suffix(head, between.removeprefix(after))
        if before.count(KEY) != is_object:
            raise Unlearnable("does not write each argument's name once, before its value")
        self._number = Frame("number", before, after)
        separator = between.removeprefix(after).removesuffix(before)
        empty = write({} if is_object else [])
        self._container = Container((), head.removesuffix(before), separator, tail.removeprefix(after), empty)

    def _text(self, value: Any) -> str:
        values = [NUMBERS[0], value, NUMBERS[2]]
        return self._write(dict(zip(KEYS, values, strict=True)) if self._is_object else values)

    def framed(self, value: Any) -> str:
        """A value in its frame, as the second of three; blank if the template leaves it out."""
        (_, before, after), container = self._number, self._container
        first, last = (f"{before}{NUMBERS[index]}{after}".replace(KEY, KEYS[index]) for index in (0, 2))
        head, tail = (
            container.opening + first + container.separator,
            container.separator + last + container.closing,
        )
        text = self._text(value)
        return (
            text[len(head) : len(text) - len(tail)] if text.startswith(head) and text.endswith(tail) else ""
        )

    def frame_at(self, kind: str, text: str, value: re.Match[str] | None) -> Frame:
        if value is None:
            raise Unlearnable(f"writes an argument of the type {kind} in an unknown way")
        return Frame(
            kind, *(part.replace(KEYS[1], KEY) for part in (text[: value.start()], text[value.end() :]))
        )

    def shared_frames(self) -> list[Frame]:
        """For arrays and objects in the template's own notation: as much of a number's frame as they have."""
        _, before, after = self._number
        for sample in _SAMPLES.values():
            text = self.framed(sample)
            while not text.startswith(_keyed(before)):
                before = before[:-1]
            while not text.endswith(_keyed(after)):
                after = after[1:]
        if before.count(KEY) != self._is_object:
            raise Unlearnable("writes nested values in an unknown way")
        return [Frame(kind, before, after) for kind in _SAMPLES]

    def notation(self, frames: list[Frame], nested: tuple[Notation | None, ...] = ()) -> Notation:
        frames, literals = [*frames, self._number], []
        for meant, (value, spellings) in _LITERALS.items():
            text = self.framed(value)
            # The last match, since an attribute may come first, as in `string="false">false`.
            if found := list(re.finditer(rf"\b(?:{spellings})\b", text, re.IGNORECASE))[-1:]:
                literals.append((found[0][0], meant))
                frames.append(self.frame_at("null" if value is None else "boolean", text, found[0]))
        strings, quotes, excluded = self._strings()
        excluded += tuple(start for start, text in _MARKER_STARTS.items() if text not in self.framed(text))
        container = replace(self._container, frames=tuple(dict.fromkeys(frames + strings)))
        return Notation(container, None, tuple(literals), quotes, excluded, nested)

    def _strings(self) -> tuple[list[Frame], str, tuple[str, ...]]:
        """The frames of strings, their quotes if they have escapes, and what they cannot hold."""
        text, awkward = self.framed(_WORD), self.framed(_AWKWARD)
        plain = self.frame_at("string", text, re.search(_WORD, text))
        _, before, after = plain
        if verbatim := re.search(re.escape(_AWKWARD), awkward):  # Perhaps in another frame, such as CDATA.
            return [plain, self.frame_at("string", awkward, verbatim)], "", ()
        if after[:1] in ("'", '"') and before.endswith(after[0]):
            outside = Frame("string", before[:-1], after[1:])
            if _evaluated(awkward.removeprefix(_keyed(outside.before)).removesuffix(_keyed(outside.after))):
                return [outside], "'\"" if after[0] == "'" else '"', ()
        changed = (each for each in _SPECIAL_CHARACTERS if f"x{each}x" not in self.framed(f"x{each}x"))
        has_escapes = "x\x01x" not in self.framed("x\x01x")
        return [plain], "", tuple(dict.fromkeys([*changed, *map(chr, range(32 if has_escapes else 0))]))


def _evaluated(literal: str) -> bool:
    """Whether a quoted string has the escapes of Python and JSON."""
    try:
        return bool(ast.literal_eval(literal.replace("\n", "\\n")) == _AWKWARD)
    except (SyntaxError, ValueError):
        return False
