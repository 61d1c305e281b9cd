"""The dates and times of a text, as people write them. The names of months are English."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone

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
_GAP = r"(?:\s*+[,./-]){0,2}\s*+"
_DATES = [
    re.compile(rf"(?<![a-z\d]){form}(?:(?<=[日일])|(?!\.?\d))", re.IGNORECASE)
    for form in (
        rf"{_DAY}(?:\s+of)?{_GAP}{_NAME}{_GAP}{_YEAR}",
        rf"{_NAME}{_GAP}(?:the\s+)?{_DAY}(?!\d){_GAP}{_YEAR}",
        rf"{_YEAR}[\s-]{_NAME}[\s-]{_DAY}",
        rf"{_YEAR}[-/.年년] ?{_MONTH}[-/.月월] ?{_DAY}[日일]?",
        rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}",
        rf"{_MONTH}[-/]{_DAY}[-/]{_YEAR}",
        rf"{_DAY}\. {_MONTH}\. {_YEAR}",
    )
]
_HALF = r"\s?(?P<half>[ap])\.?m\b"
_CLOCK = (
    r"(?<![\d+])(?<!\d[:：.])(?P<hour>\d\d?)"
    r"(?:(?:[:：]|\.(?=\d\d\s?[ap]\.?m\b))(?P<minute>\d\d)(?:[:：](?P<second>\d\d)(?:\.(?P<fraction>\d+))?)?)?"
    r"(?![:：]?\d)"
)
# A hyphen after the minutes begins the end of a range, as in 9:00-11:00, except in a timestamp.
_OFFSET = r"(?:\+|(?(second)-|(?<=T\d\d:\d\d)-))[01]\d:?(?:00|30|45)(?!:?\d)"
_ZONE = rf"Z\b|\s?(?:UTC|GMT)\b(?P<named>[-+][01]?\d(?::?[0-5]\d)?\b)?|\s?(?P<offset>{_OFFSET})"
_TIME = re.compile(rf"{_CLOCK}(?:{_HALF})?(?P<zone>{_ZONE})?", re.IGNORECASE)
_END_OF_A_RANGE = re.compile(rf"\s*(?:[-–]|to|until)\s*(?P<hour>\d\d?)(?:[:.]\d\d)?{_HALF}", re.IGNORECASE)
_BEFORE_THE_TIME = re.compile(r"T|,?\s+(?:at\s+|[-–]\s+)?|(?<=[日일])")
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
        hour, half = int(match["hour"]), match["half"]
        if not (hour <= 12 if half else match["minute"]):
            continue
        if half:
            hour = hour % 12 + 12 * (half in "pP")
        elif 0 < hour <= 12 and (until := _END_OF_A_RANGE.match(text, match.end())):  # 2:30-3:30 pm
            passes_twelve = hour % 12 > int(until["hour"]) % 12
            hour = hour % 12 + 12 * ((until["half"] in "pP") != passes_twelve)
        minute, second = int(match["minute"] or 0), int(match["second"] or 0)
        microsecond = int((match["fraction"] or "").ljust(6, "0")[:6])
        with suppress(ValueError):
            yield match.span(), (time(hour, minute, second, microsecond, _zone(match)),)


def _zone(match: re.Match[str]) -> timezone | None:
    if not (offset := match["named"] or match["offset"]):
        return UTC if match["zone"] else None
    digits = offset[1:].replace(":", "")
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    return timezone(timedelta(hours=hours, minutes=minutes) * (-1 if offset[0] == "-" else 1))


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
