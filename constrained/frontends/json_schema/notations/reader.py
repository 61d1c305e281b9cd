"""Turns a value in a notation back into JSON.

A raw `4` is a number or a string, and only the schema can tell. So the text is first parsed into all its
readings, and then a search finds the first one that the schema's own JSON grammar accepts.
"""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from constrained.frontends.json_schema.notations.notation import KEY, KINDS, Container, Frame, Notation
from constrained.grammar.queries import Recognizer

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""", re.DOTALL)
_JSON = json.JSONDecoder(parse_int=str, parse_float=str)  # Only the end of the value is wanted.

_Reading = list["str | _Either"]
"""JSON text, in pieces."""


class _Either(NamedTuple):
    readings: list[_Reading]


class _Parsed(NamedTuple):
    reading: _Reading
    end: int


def to_json(text: str, notation: Notation, schema: Callable[[], Recognizer]) -> str | None:
    """The JSON text of an object, or None if the text is not one. `schema` is called only in doubt."""
    parsed = _Parser(text).container(notation, "object", 0, "")
    if parsed is None or parsed.end != len(text):
        return None
    certain = [piece for piece in parsed.reading if isinstance(piece, str)]
    return "".join(certain) if len(certain) == len(parsed.reading) else _first_valid(parsed.reading, schema())


def _first_valid(reading: _Reading, schema: Recognizer) -> str | None:
    """A depth-first search. A wrong reading usually fails at once, since the grammar has no dead ends."""
    written: list[str] = []
    attempts = [(schema.start, 0, reading[::-1])]
    while attempts:
        state, count, pending = attempts.pop()
        del written[count:]
        while state is not None and pending:
            if isinstance(piece := pending.pop(), str):
                state = state.after_bytes(piece.encode())
                written.append(piece)
            else:
                first, *others = piece.readings
                attempts += [(state, len(written), pending + other[::-1]) for other in reversed(others)]
                pending += reversed(first)
        if state is not None and state.can_stop:
            return "".join(written)
    return None


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._containers: dict[tuple[int, str, int, str], _Parsed | None] = {}

    def container(self, notation: Notation, kind: str, at: int, follow: str) -> _Parsed | None:
        """An object or array. `follow` comes after it; where it has no closing text, that ends it."""
        place = id(notation), kind, at, follow
        if place not in self._containers:
            self._containers[place] = self._container(notation, kind, at, follow)
        return self._containers[place]

    def _container(self, notation: Notation, kind: str, at: int, follow: str) -> _Parsed | None:
        container, brackets = (notation.objects, "{}") if kind == "object" else (notation.arrays, "[]")
        if container is None:
            return None
        if self._ends(container.empty, follow, at):
            return _Parsed([brackets], at + len(container.empty))
        reading: _Reading = [brackets[0]]
        mark = container.opening
        while self._text.startswith(mark, at) and (
            member := self._member(notation, container, at + len(mark))
        ):
            reading += member.reading
            at, mark = member.end, container.separator
            if self._ends(container.closing, follow, at):
                return _Parsed([*reading, brackets[1]], at + len(container.closing))
            reading.append(", ")
        return None

    def _ends(self, closing: str, follow: str, at: int) -> bool:
        return self._text.startswith(closing + follow, at) if closing or follow else at == len(self._text)

    def _member(self, notation: Notation, container: Container, at: int) -> _Parsed | None:
        text, key, reading = self._text, "", _Reading()
        if KEY in container.frames[0].before:
            start = at + len(container.lead)
            if not text.startswith(container.lead, at) or (end := text.find(container.key_end, start)) < 0:
                return None
            key = text[start:end]
            reading.append(f"{_as_json(key)}: ")
        found: list[_Parsed] = []
        for frame in sorted(
            container.frames, key=lambda frame: (KINDS.index(frame.kind), -len(frame.before))
        ):
            before, after = frame.before.replace(KEY, key), frame.after.replace(KEY, key)
            if text.startswith(before, at):
                value = self._value(notation, container, frame, at + len(before), after)
                if value and text.startswith(after, value.end):
                    found.append(_Parsed(value.reading, value.end + len(after)))
                    if frame.kind == "string":
                        break
        if not found:
            return None
        readings = [each.reading for each in found if each.end == found[0].end]
        return _Parsed(reading + (readings[0] if len(readings) == 1 else [_Either(readings)]), found[0].end)

    def _value(
        self, notation: Notation, container: Container, frame: Frame, at: int, follow: str
    ) -> _Parsed | None:
        text = self._text
        if frame.kind == "number":
            return _Parsed([number[0]], number.end()) if (number := _NUMBER.match(text, at)) else None
        if frame.kind == "string":
            return self._quoted(at) if notation.quotes else self._raw(container, frame, at)
        if frame.kind in ("boolean", "null"):
            for spelling, meant in notation.literals:
                if (meant == "null") == (frame.kind == "null") and text.startswith(spelling, at):
                    return _Parsed([meant], at + len(spelling))
            return None
        for inner in notation.nested or [notation]:
            if parsed := self.container(inner, frame.kind, at, follow) if inner else self._json(frame, at):
                return parsed
        return None

    def _json(self, frame: Frame, at: int) -> _Parsed | None:
        if not self._text.startswith("{" if frame.kind == "object" else "[", at):
            return None
        try:
            end = _JSON.raw_decode(self._text, at)[1]
        except ValueError:
            return None
        return _Parsed([self._text[at:end]], end)

    def _quoted(self, at: int) -> _Parsed | None:
        if not (found := _QUOTED.match(self._text, at)):
            return None
        for read in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError):
                return _Parsed([_as_json(read(found[0]))], found.end())
        return None

    def _raw(self, container: Container, frame: Frame, at: int) -> _Parsed | None:
        stop = re.compile("|".join(map(re.escape, container.stops(frame)))).search(self._text, at)
        if stop is None:
            return None
        end = stop.start() - max(frame.after.find(stop[0]), 0)  # Less the whitespace before a closing tag.
        return _Parsed([_as_json(self._text[at:end])], end) if end >= at else None


def _as_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
