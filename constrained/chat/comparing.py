"""What two renderings have in common. A comparison never cuts a word, or a marker such as `</tool_call>`."""

import re
from itertools import takewhile

MARKER = re.compile(r"<[^<>\n]*>|\[/?[A-Z][A-Z_ ]+\]")
_MOST_PLAIN_CHARACTERS = 40
_UNIT = re.compile(rf"{MARKER.pattern}|\w+|.", re.DOTALL)


def units(text: str) -> list[str]:
    return _UNIT.findall(text)


def has_prose(text: str) -> bool:
    """Whether there is more between the markers than the few words of a header."""
    return len(MARKER.sub("", text)) > _MOST_PLAIN_CHARACTERS


def common_prefix(one: str, other: str) -> str:
    return "".join(_while_equal(units(one), units(other)))


def common_suffix(one: str, other: str) -> str:
    return "".join(reversed(_while_equal(units(one)[::-1], units(other)[::-1])))


def _while_equal(one: list[str], other: list[str]) -> list[str]:
    return [unit for unit, _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))]


def through_first_marker(text: str, start: int = 0) -> str:
    """The text up to the end of its first marker from `start` on; all of it if there is none."""
    found = MARKER.search(text, start)
    return text[: found.end()] if found else text
