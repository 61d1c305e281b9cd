"""Write a server's JSON in the spelling that a format wants, so that the format can judge its values.

A format fixes the whitespace, the order of keys and the form of numbers, and a server has habits of its own.
The value is never changed: nothing is added, dropped or converted to another type.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from typing import Any

from constrained.errors import TokenRejected
from constrained.formatter import Formatter


class _Number(str):
    """A number as it was written, since a float would lose digits."""


def parse_json(text: str) -> Any:
    """Raises `ValueError` for what is not JSON."""

    def refuse(name: str) -> None:
        raise ValueError(f"{name} is not JSON")

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError("an object has the same key twice")
        return found

    try:
        return json.loads(
            text, parse_int=_Number, parse_float=_Number, parse_constant=refuse, object_pairs_hook=unique
        )
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON: {error}") from None


def after_text(formatter: Formatter, *spellings: str) -> Formatter:
    """A clone that has read the first of the spellings that fits; or else the first one's `TokenRejected`."""
    clone = formatter.clone()
    clone.accept_bytes(_first_fit(formatter, spellings) or spellings[0].encode(errors="surrogatepass"))
    return clone


def _first_fit(formatter: Formatter, spellings: Iterable[str]) -> bytes | None:
    """It asks the engine, since a formatter's error takes time in proportion to all the text so far."""
    encoded = (spelling.encode(errors="surrogatepass") for spelling in spellings)
    return next((data for data in encoded if formatter._state.after_bytes(data) is not None), None)


def after_value(formatter: Formatter, value: Any) -> Formatter:
    """A clone that has read a value of `parse_json`."""
    if isinstance(value, dict):
        return _after_object(formatter, value)
    if isinstance(value, list):
        formatter = after_text(formatter, "[")
        for number, item in enumerate(value):
            formatter = after_value(after_text(formatter, ", ", ",") if number else formatter, item)
        return after_text(formatter, "]")
    if isinstance(value, _Number):
        return after_text(formatter, value, *_plain_forms(value))
    return after_text(formatter, _quoted(value))


def _after_object(formatter: Formatter, members: dict[str, Any]) -> Formatter:
    formatter, waiting = after_text(formatter, "{"), list(members)
    while waiting:
        is_first = len(waiting) == len(members)
        # Keys may be skipped but never gone back to. So the next is the one that shuts out no other.
        chosen, after = waiting[0], None
        for key in waiting:
            at_value = _at_value(formatter, key, is_first)
            if at_value and not (after and _at_value(after, key, is_first=False)):
                chosen, after = key, after_value(at_value, members[key])
        if after is None:
            raise TokenRejected(_why_no_key(formatter, chosen))
        formatter = after
        waiting.remove(chosen)
        # A value may be read twice. Left in order, it is quick the second time, or depth would cost 2^n.
        members[chosen] = members.pop(chosen)
    return after_text(formatter, "}")


def _key_spellings(key: str, is_first: bool) -> list[str]:
    return [f"{'' if is_first else ',' + space}{_quoted(key)}:{space}" for space in (" ", "")]


def _at_value(formatter: Formatter, key: str, is_first: bool) -> Formatter | None:
    spellings = _key_spellings(key, is_first)
    return after_text(formatter, *spellings) if _first_fit(formatter, spellings) else None


def _why_no_key(formatter: Formatter, key: str) -> str:
    needed = formatter.forced_bytes().decode(errors="ignore").strip(", :")
    if needed.startswith('"') and len(needed) > 1:
        return f"the key {needed} is missing"
    return f"the key {_quoted(key)} is not allowed here, or a required key is missing"


def _quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _plain_forms(written: str) -> list[str]:
    """`1.50e1` is also `15.0` and `15`."""
    try:
        number = Decimal(written)
    except InvalidOperation:  # The exponent has too many digits.
        return []
    if abs(number.adjusted()) > 400:
        return []
    plain = f"{number:f}"
    return [plain, plain.rstrip("0").rstrip(".")] if "." in plain else [plain]


class Respacer:
    """Gives JSON that comes in pieces the whitespace of `json.dumps`."""

    def __init__(self) -> None:
        self._is_in_string = self._is_escaped = self._is_in_word = self._is_after_word = False

    def __call__(self, piece: str) -> str:
        return "".join(map(self._respaced, piece))

    def _respaced(self, character: str) -> str:
        if self._is_in_string:
            self._is_in_string = self._is_escaped or character != '"'
            self._is_escaped = character == "\\" and not self._is_escaped
            return character
        if character in " \t\r\n":
            self._is_after_word = self._is_in_word
            return ""
        self._is_in_string, self._is_in_word = character == '"', character not in '"{}[],:'
        gap, self._is_after_word = " " * (self._is_after_word and self._is_in_word), False  # `1 2` is not 12.
        return f"{character} " if character in ",:" else gap + character
