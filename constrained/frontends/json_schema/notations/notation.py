"""A notation as data: the literal text that stands around and between values.

Qwen3-Coder's `<parameter=city>\\nOslo\\n</parameter>\\n` is a `Frame` around a raw string. Python's
`{'a': 1, 'b': 2}` is a `Container` with braces, a comma, and the frame `'KEY': ` before each value.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from os.path import commonprefix
from typing import NamedTuple

KEY = "\ue000"
"""Stands for a member's key in a frame. It is a private-use character, which no template writes."""

PAD = "\ue005"
"""Stands for optional whitespace. A notation that has it can be written, but not read back."""

KINDS = ("array", "object", "number", "boolean", "null", "string")
"""The JSON types. A text that could be of two of them is read as the earlier one, if the schema allows."""

JSON_LITERALS = (("true", "true"), ("false", "false"), ("null", "null"))
PYTHON_LITERALS = (("True", "true"), ("False", "false"), ("None", "null"))


class Frame(NamedTuple):
    """What stands before and after a member or an item whose value is of one JSON type."""

    kind: str
    before: str
    after: str

    @property
    def closer(self) -> str:
        """The fixed text that follows the value."""
        return self.after.partition(KEY)[0].lstrip(PAD)


def frames_of(before: str, after: str = "", *, quote: str = "") -> tuple[Frame, ...]:
    """The same frame for all types, with `quote` on both sides of a raw string."""
    plain = [Frame(kind, before, after) for kind in KINDS if kind != "string"]
    return (*plain, Frame("string", before + quote, quote + after))


@dataclass(frozen=True)
class Container:
    """An object or an array. A value of a type that has no frame can't be written in it."""

    frames: tuple[Frame, ...]
    opening: str = ""
    separator: str = ""
    closing: str = ""
    empty: str = ""

    @cached_property
    def lead(self) -> str:
        """What all the frames have before the key."""
        return self.frames[0].before.partition(KEY)[0] if KEY in self.frames[0].before else ""

    @cached_property
    def key_end(self) -> str:
        """What all the frames have right after the key."""
        return commonprefix([frame.before.partition(KEY)[2] for frame in self.frames])  # noqa: RUF071

    def stops(self, frame: Frame) -> list[str]:
        """The texts at which a raw string ends.

        A closing tag is enough. A bare quote counts only before a separator or the end, as in `'it's', `.
        """
        closer = frame.closer
        if len(closer.strip()) > 1:
            return [closer.strip()]
        return list(dict.fromkeys([closer + self.separator, closer + self.closing]))


@dataclass(frozen=True)
class Notation:
    objects: Container
    arrays: Container | None = None
    literals: tuple[tuple[str, str], ...] = JSON_LITERALS
    """Each spelling of true, false and null, with JSON's."""
    quotes: str = ""
    """The quotes of strings that have backslash escapes. With none, strings are raw."""
    excluded: tuple[str, ...] = ()
    """What no string can hold."""
    nested: tuple[Notation | None, ...] = ()
    """The notations of the arrays and objects inside, where None is JSON. With none, it is this one."""

    @cached_property
    def text(self) -> str:
        """All the literal text, for a search."""
        texts = [inner.text for inner in self.nested if inner]
        for each in filter(None, [self.objects, self.arrays]):
            texts += each.opening, each.separator, each.closing, each.empty
            texts += [text for frame in each.frames for text in (frame.before, frame.after)]
        return KEY.join(texts)


PYTHON = Notation(
    Container(frames_of(f"'{KEY}': "), "{", ", ", "}", "{}"),
    Container(frames_of(""), "[", ", ", "]", "[]"),
    PYTHON_LITERALS,
    quotes="'\"",
)
