"""The dates and times of a text, as people write them. The names of months are English."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time

from constrained.grounding.words import Span

_MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_NUMBERS = {name: number for number, month in enumerate(_MONTHS, 1) for name in (month, month[:3])}
_NUMBERS["sept"] = 9

_YEAR = r"(?P<year>\d{4})"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH = r"(?P<month>\d\d?)"
_NAME = rf"(?P<month>(?a:{'|'.join(_NUMBERS)}))\.?"
_GAP = r"[\s,./-]{0,3}"
_DATES = [
    re.compile(rf"(?<![a-z\d]){form}(?![.,]?\d)", re.IGNORECASE)
    for form in (
        rf"{_DAY}(?:\s+of)?{_GAP}{_NAME}{_GAP}{_YEAR}",
        rf"{_NAME}{_GAP}(?:the\s+)?{_DAY}(?!\d){_GAP}{_YEAR}",
        rf"{_YEAR}[\s-]{_NAME}[\s-]{_DAY}",
        rf"{_YEAR}[-/.年년] ?{_MONTH}[-/.月월] ?{_DAY}[日일]?",
        rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}",
        rf"{_MONTH}[-/]{_DAY}[-/]{_YEAR}",
    )
]
_TIME = re.compile(
    r"(?<![\d:.+])(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d{1,6})?)?)?(?![\d:])"
    r"(?:\s?(?P<half>[ap])\.?m\b|(?P<zone>Z\b|(?<=:\d\d:\d\d)[+-]\d\d:\d\d|\s?UTC\b(?![+-])))?",
    re.IGNORECASE,
)
_BEFORE_THE_TIME = re.compile(r"T|,?\s+(?:at\s+)?")
_BEFORE_THE_DATE = re.compile(r"\.?,?\s+(?:on\s+)?")


def dates(text: str) -> Iterator[tuple[Span, tuple[date, ...]]]:
    """Each date's place, and what it may mean: 03/04/2024 has two meanings, unless others settle it."""
    found: dict[Span, dict[int, date]] = {}
    for form, pattern in enumerate(_DATES):
        for match in pattern.finditer(text):
            month = _NUMBERS.get(match["month"].lower()) or int(match["month"])
            with suppress(ValueError):
                meaning = date(int(match["year"]), month, int(match["day"]))
                found.setdefault(match.span(), {})[form] = meaning
    habits = {form for meanings in found.values() if len(meanings) == 1 for form in meanings}
    for span, meanings in found.items():
        usual = [meaning for form, meaning in meanings.items() if form in habits]
        yield span, tuple(dict.fromkeys(usual or meanings.values()))


def times(text: str) -> Iterator[tuple[Span, tuple[time]]]:
    for match in _TIME.finditer(text):
        hour, half, zone = int(match["hour"]), match["half"], match["zone"] or ""
        if hour <= 12 if half else match["rest"]:
            hour = hour % 12 + 12 * (half in "pP") if half else hour
            offset = zone if ":" in zone or not zone else "Z"
            with suppress(ValueError):
                yield match.span(), (time.fromisoformat(f"{hour:02}{match['rest'] or ':00'}{offset}"),)


def moments(text: str) -> Iterator[tuple[Span, tuple[datetime, ...]]]:
    """Each date that has a time of day just after or before it."""
    clocks = dict(times(text))
    starting = {start: (start, end) for start, end in clocks}
    before = {gap.end(): span for span in clocks if (gap := _BEFORE_THE_DATE.match(text, span[1]))}
    for (start, end), days in dates(text):
        gap = _BEFORE_THE_TIME.match(text, end)
        if span := (gap and starting.get(gap.end())) or before.get(start):
            whole = min(start, span[0]), max(end, span[1])
            yield whole, tuple(datetime.combine(day, clocks[span][0]) for day in days)
