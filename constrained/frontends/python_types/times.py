"""Dates, times and durations, in the ISO 8601 forms that pydantic writes.

pydantic takes a time without an offset, which JSON Schema's formats don't, so those formats get
other names here, which constrain nothing by themselves.
"""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, timezone
from fractions import Fraction
from typing import Any, NamedTuple

from pydantic_core import SchemaValidator, ValidationError

from constrained.frontends.decimals import scaled_decimals
from constrained.frontends.json_schema.formats.times import DATE, HOUR_AND_MINUTE
from constrained.frontends.python_types.demands import BOUNDS, DISTINCT, integer_bounds
from constrained.frontends.python_types.marks import (
    Core,
    JsonSchema,
    NoJsonForm,
    intersection,
    regex,
    string_in,
    without_trailing_zeros,
)
from constrained.grammar.nodes import (
    ANY_TEXT,
    EMPTY,
    NOTHING,
    Chars,
    Complement,
    Node,
    Text,
    choice,
    sequence,
)

_MICROSECOND = timedelta(microseconds=1)
_SECOND = 10**6
_MINUTE = 60 * _SECOND
_DAY = 24 * 60 * _MINUTE
_TIME_TO_GENERATE = timedelta(minutes=10)
"""A time that must be in the future is at least this far ahead, so that it outlasts the generation."""

_FRACTION = r"(?:\.\d{1,6})?"
_CLOCK = rf"{HOUR_AND_MINUTE}(?::[0-5]\d{_FRACTION})?"
_CLOCK_IN_ONE_SPELLING = rf"{HOUR_AND_MINUTE}:[0-5]\d(?:\.\d{{0,5}}[1-9])?"


class _Zone(NamedTuple):
    """Endings of a time, and the range of their offsets from UTC; None for local time."""

    suffix: Node
    offsets: tuple[int, int] | None


def calendar_date(core: Core) -> JsonSchema:
    bounds = _bounds(core)
    last = date.max.toordinal()
    low, high = integer_bounds(bounds, date.toordinal, 1, last)
    if core.get("now_op") == "past":
        high = min(high, _now(core).toordinal() - 1)
    elif core.get("now_op") == "future":
        low = max(low, (_now(core) + _TIME_TO_GENERATE).toordinal() + 1)
    if (low, high) == (1, last):
        return {"type": "string", "format": "date"}
    days = _between(regex(DATE), low - 1, high - 1, last - 1, lambda day: str(date.fromordinal(day + 1)))
    return string_in(days, format="date")


def clock_time(core: Core) -> JsonSchema:
    def spell(micros: int) -> str:
        return (datetime.min + micros * _MICROSECOND).time().isoformat()

    return string_in(_moments(core, "", _DAY - 1, spell), format="iso-time")


def date_and_time(core: Core) -> JsonSchema:
    def spell(micros: int) -> str:
        return (datetime.min + micros * _MICROSECOND).isoformat()

    return string_in(_moments(core, f"{DATE}T", _micros(datetime.max), spell), format="iso-date-time")


def _moments(core: Core, prefix: str, last: int, spell: Callable[[int], str]) -> Node:
    shape = regex(prefix + (_CLOCK_IN_ONE_SPELLING if core.get(DISTINCT) else _CLOCK))
    bounds = _bounds(core)
    clock: dict[str, Any] = {}
    if "now_op" in core:
        now = _now(core)
        clock = {"lt": now} if core["now_op"] == "past" else {"gt": now + _TIME_TO_GENERATE}
    spellings = []
    for suffix, offsets in _zones(core, bounds, clock):
        low, high = 0, last
        for limits in (bounds, clock):
            # Whatever the offset within the range, the local time must be inside the bounds.
            low = integer_bounds(limits, _local_micros(offsets and offsets[1]), low, last)[0]
            high = integer_bounds(limits, _local_micros(offsets and offsets[0]), 0, high)[1]
        spellings.append(sequence(_between(shape, low, high, last, spell), suffix))
    return choice(spellings)


def _zones(core: Core, bounds: Core, clock: Core) -> list[_Zone]:
    wanted = core.get("tz_constraint")
    if wanted is None and bounds:  # Python can't compare a time that has an offset with one that has none.
        wanted = "naive" if all(bound.utcoffset() is None for bound in bounds.values()) else "aware"
    if isinstance(wanted, int):
        return [_fixed_zone(wanted * _SECOND)]
    zones = [] if wanted == "aware" else [_Zone(EMPTY, None)]
    if wanted == "naive":
        return zones
    if core.get(DISTINCT):
        return [*zones, _Zone(Text("Z"), (0, 0))]
    zones.append(_Zone(regex(f"Z|[+-]{HOUR_AND_MINUTE}"), (-_DAY, _DAY)))
    offsets = {bound.utcoffset() for bound in (*bounds.values(), *clock.values())} - {None}
    return zones + [
        _fixed_zone(micros) for micros in sorted({0, *(o // _MICROSECOND for o in offsets)}) if offsets
    ]


def _fixed_zone(offset: int) -> _Zone:
    minutes, rest = divmod(abs(offset), _MINUTE)
    written = Text(f"{'-' if offset < 0 else '+'}{minutes // 60:02}:{minutes % 60:02}")
    return _Zone(NOTHING if rest else written if offset else choice([Text("Z"), written]), (offset, offset))


def _local_micros(offset: int | None) -> Callable[[datetime | time], int]:
    """What a clock with this offset shows at a bound. If either has none, pydantic ignores offsets."""

    def position(bound: datetime | time) -> int:
        own = bound.utcoffset()
        return _micros(bound) + (0 if own is None or offset is None else offset - own // _MICROSECOND)

    return position


def _micros(moment: datetime | time) -> int:
    if isinstance(moment, time):
        moment = datetime.combine(date.min, moment)
    return (moment.replace(tzinfo=None) - datetime.min) // _MICROSECOND


def _between(shape: Node, low: int, high: int, last: int, spell: Callable[[int], str]) -> Node:
    if low > high:
        return NOTHING
    lower = [_at_or_after(spell(low))] if low > 0 else []
    upper = [Complement(_at_or_after(spell(high + 1)))] if high < last else []
    return intersection(shape, *lower, *upper)


def _at_or_after(bound: str) -> Node:
    """The texts in the bound's layout that sort at or after it. Missing digits count as 0."""
    bound = bound.rstrip("0.:T-")
    later = [
        sequence(Text(bound[:index]), Chars(((ord(digit) + 1, ord("9")),)))
        for index, digit in enumerate(bound)
        if "0" <= digit < "9"
    ]
    return sequence(choice([*later, Text(bound)]), ANY_TEXT)


def _now(core: Core) -> datetime:
    offset = core.get("now_utc_offset")
    return datetime.now(UTC).astimezone(None if offset is None else timezone(timedelta(seconds=offset)))


def _bounds(core: Core) -> dict[str, Any]:
    """A schema's bounds, as values of its own type: pydantic takes strings and numbers for them too."""
    names = [name for name in (*BOUNDS, "multiple_of") if name in core]
    try:
        return {name: SchemaValidator({"type": core["type"]}).validate_python(core[name]) for name in names}
    except ValidationError as error:
        raise NoJsonForm(f"{error.errors()[0]['input']!r} is no bound for a {core['type']}") from None


# Durations. The counts are short enough for their sum to fit pydantic's 32 bits of seconds.

_ANY_DURATION = (
    r"-?P(?:\d{1,6}Y)?(?:\d{1,6}M)?(?:\d{1,6}W)?(?:\d{1,8}D)?"
    rf"(?:T(?:\d{{1,5}}H)?(?:\d{{1,7}}M)?(?:\d{{1,9}}{_FRACTION}S)?)?"
)
_SECONDS = rf"(?:[1-5]?\d{_FRACTION}S)?"
_MINUTES = rf"(?:[1-5]?\dM)?{_SECONDS}"
_HOURS = rf"(?:T(?:(?:1?\d|2[0-3])H)?{_MINUTES})?"


class _Unit(NamedTuple):
    before: str
    letter: str
    micros: int
    digits: int
    smaller: str
    """What may follow, and adds up to less than one of this unit."""


_UNITS = (
    _Unit("P", "Y", 365 * _DAY, 6, rf"(?:(?:[1-9]?\d|[12]\d\d|3[0-5]\d|36[0-4])D)?{_HOURS}"),
    _Unit("P", "W", 7 * _DAY, 6, ""),
    _Unit("P", "D", _DAY, 8, _HOURS),
    _Unit("PT", "H", 60 * _MINUTE, 5, _MINUTES),
    _Unit("PT", "M", _MINUTE, 7, _SECONDS),
)


def duration(core: Core) -> JsonSchema:
    bounds = _bounds(core)
    language = regex(_ANY_DURATION)
    if bounds or core.get(DISTINCT):
        largest = timedelta.max // _MICROSECOND
        low, high = integer_bounds(bounds, lambda bound: bound // _MICROSECOND, -largest, largest)
        step = abs(bounds["multiple_of"]) // _MICROSECOND if "multiple_of" in bounds else 1
        forward = _durations(max(low, 0), high, step, bool(core.get(DISTINCT)))
        backward = _durations(max(-high, 1), -low, step, bool(core.get(DISTINCT)))
        language = choice([forward, sequence(Text("-"), backward)])
    return string_in(intersection(language, regex("[^]*[YMWDHS]")), format="iso-duration")


def _durations(low: int, high: int, step: int, distinct: bool) -> Node:
    seconds = scaled_decimals(low, min(high, 10**9 * _SECOND - 1), 6, step)
    spellings = [sequence(Text("PT"), without_trailing_zeros(seconds) if distinct else seconds, Text("S"))]
    for unit in () if distinct else _UNITS:
        least, most = -(-low // unit.micros), 10**unit.digits - 1
        whole = scaled_decimals(
            least, min(most, high // unit.micros), 0, Fraction(step, unit.micros).numerator
        )
        spellings.append(sequence(Text(unit.before), whole, Text(unit.letter)))
        if step == 1:
            with_room = scaled_decimals(least, min(most, (high + 1) // unit.micros - 1))
            spellings.append(sequence(Text(unit.before), with_room, Text(unit.letter), regex(unit.smaller)))
    return choice(spellings)
