"""Dates, times and durations, after RFC 3339.

Python's `datetime` has no year 0 and no leap second, so the inner languages have neither.
"""

_YEAR = r"(?:[1-9]\d{3}|0(?:[1-9]\d\d|0(?:[1-9]\d|0[1-9])))"
_MULTIPLE_OF_FOUR = r"(?:0[48]|[2468][048]|[13579][26])"  # From 04 to 96.
_LEAP_YEAR = rf"(?:\d\d{_MULTIPLE_OF_FOUR}|{_MULTIPLE_OF_FOUR}00)"
_MONTH = "(?:0[1-9]|1[0-2])"
_DAY_OF_ANY_YEAR = rf"(?:{_MONTH}-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"

DATE = f"(?:{_YEAR}-{_DAY_OF_ANY_YEAR}|{_LEAP_YEAR}-02-29)"
OUTER_DATE = rf"\d{{4}}-{_MONTH}-[0-3]\d"

HOUR_AND_MINUTE = r"(?:[01]\d|2[0-3]):[0-5]\d"
TIME = rf"{HOUR_AND_MINUTE}:[0-5]\d(?:\.\d+)?(?:[Zz]|[+-]{HOUR_AND_MINUTE})"
# Validators that end their pattern with Python's `$` let a final newline through.
OUTER_TIME = r"\d\d:\d\d:\d\d(?:\.\d+)?(?:[Zz]|[+-]\d\d:\d\d)\n?"

DATE_TIME = f"{DATE}[Tt]{TIME}"
OUTER_DATE_TIME = f"{OUTER_DATE}[Tt ]{OUTER_TIME}"


def _units(large: str, middle: str, small: str) -> str:
    """Counts of one to three units, in order. Appendix A lets none be skipped between two others."""
    return rf"\d+(?:{large}(?:\d+{middle}(?:\d+{small})?)?|{middle}(?:\d+{small})?|{small})"


_CLOCK_UNITS = "T" + _units("H", "M", "S")
DURATION = rf"P(?:{_units('Y', 'M', 'D')}(?:{_CLOCK_UNITS})?|{_CLOCK_UNITS}|\d+W)"
# ISO 8601 has signs, fractions and gaps too, and validators often follow it.
OUTER_DURATION = "[+-]?[Pp][^]*[DMYWHSdmywhs]"
