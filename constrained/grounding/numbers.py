"""The numbers of a text, as people write them: $1,249.90, 1.249,90 €, 1 249, -5, twenty-one, 2.5 million."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal

from constrained.grounding.words import Span

_SPACES = "\u00a0\u202f\u2009"
_OTHER_POINT = re.compile(r"(?<=\d)[٫．](?=\d)")
_OTHER_GROUPING = re.compile(r"(?<=\d)٬(?=\d)|(?<=[０-９])，(?=[０-９]{3}(?!\d))")
# Not the tail of a name or of a longer number, as in A123 or 1.2.3, but that of 1920x1080 or USD12.
_START = r"(?:(?<![A-Za-z\d])(?<!\d[.,])|(?<=\dx)(?<!\b0x)|(?<=\b(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)))"
_DIGITS = re.compile(rf"{_START}(?:\d+(?:[.,'’{_SPACES}]\d+)*|(?<![\w.])\.\d+)")
_GROUPED_BY_SPACES = re.compile(r"(?<![\w.,])\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?![.,]?\d)")
_GROUPS = re.compile(r"(?!0)\d{1,3}(?:_\d{3})+|(?!0)\d{1,2}(?:_\d\d)+_\d{3}|\d*")  # The second is India's.
_MINUS = re.compile(r"(?<![\w)%-])[-−–][$€£¥₹]?\Z")
_EXPONENT = re.compile(r"[eE][-+]?\d{1,2}\b")
_DOLLARS = re.compile(r"[$£] ?\Z")
_MONEY = re.compile(r"[$€£¥₹] ?\Z")

_SMALL = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_VALUES = {word: value for value, word in [*enumerate(_SMALL), *zip(range(20, 100, 10), _TENS, strict=True)]}
_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
_FACTORS = _SCALES | {"k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9}
_SCALE = re.compile(rf"(?:\s*+(?=\w\w)|\s?)((?ai:{'|'.join(_FACTORS)}))\b")
_ONLY_OF_MONEY = ("m", "b")
"""Elsewhere they are metres and bytes."""
_NUMERAL = "|".join([*_VALUES, *_SCALES])
_JOINT = r"[\s-]+|(?:(?<=hundred)|(?<=thousand))\s+and\s+"
_IN_WORDS = re.compile(rf"(?ai)\b(?:{_NUMERAL})\b(?:(?:{_JOINT})(?:{_NUMERAL})\b)*")
# Half a million is not a million, and twenty-first is not twenty.
_PART_BEFORE = re.compile(r"(?i)\b(?:half|thirds?|quarters?)\s+(?:of\s+)?(?:a\s+)?\Z")
_PART_AFTER = re.compile(
    r"(?i)-(?:half|first|(?<=ty-)second|third|quarter|(?:four|fif|six|seven|eigh|nin|ten)th)s?\b"
    r"|\s+and\s+a\s+(?:half|quarter)\b"
)


def numbers(text: str) -> Iterator[tuple[Span, tuple[Decimal, ...]]]:
    """Each number's place, and what it may mean: 1,249 has two meanings, unless the text shows its habit."""
    text, other_points = _OTHER_POINT.subn(".", _OTHER_GROUPING.sub("'", text))
    found = [
        (match, _meanings(match[0]))
        for pattern in (_DIGITS, _GROUPED_BY_SPACES)
        for match in pattern.finditer(text)
    ]
    habits = {point for _, meanings in found if len(meanings) == 1 for point in meanings} - {""}
    scales = set()
    for match, meanings in found:
        start, end = match.span()
        before = text[max(0, start - 3) : start]
        points = habits | {"."} if other_points or _DOLLARS.search(before) else habits
        values = [value for point, value in meanings.items() if len(meanings) == 1 or point in points]
        values = values or list(meanings.values())
        if minus := _MINUS.search(before):
            start, values = start - len(minus[0]), [value.copy_negate() for value in values]
        if exponent := _EXPONENT.match(text, end):
            end, values = exponent.end(), [Decimal(f"{value:f}{exponent[0]}") for value in values]
        if values:
            yield (start, end), tuple(values)
            scale = _SCALE.match(text, end)
            if scale and (scale[1].lower() not in _ONLY_OF_MONEY or _MONEY.search(before)):
                scales.add(scale.start(1))
                yield (start, scale.end()), tuple(_scaled(value, scale[1]) for value in values)
        else:  # A list such as 1,2,3.
            for part in re.finditer(r"(?<![^,])\d+(?![^,])", match[0]):
                yield (start + part.start(), start + part.end()), (Decimal(part[0]),)
    for match in _IN_WORDS.finditer(text):
        if match.start() not in scales:
            yield from (each for each in _numerals(match) if not _is_part(text, *each[0]))


def _is_part(text: str, start: int, end: int) -> bool:
    """Whether numerals belong to a fraction or an ordinal."""
    is_scaled_down = _SCALE.match(text, start) and _PART_BEFORE.search(text, max(0, start - 24), start)
    return bool(is_scaled_down or _PART_AFTER.match(text, end))


def _meanings(digits: str) -> dict[str, Decimal]:
    """The value under each decimal point that makes sense. The key is "" if the point makes no difference."""
    meanings = {}
    for point, other in ".,", ",.":
        whole, _, fraction = re.sub(f"[{other}'’ {_SPACES}]", "_", digits).partition(point)
        if _GROUPS.fullmatch(whole) and (fraction.isdecimal() or not fraction):
            meanings[point] = Decimal(f"{whole}.{fraction}")
    return {"": meanings["."]} if meanings and not set(digits) & set(".,") else meanings


def _scaled(value: Decimal, scale: str) -> Decimal:
    product = value * _FACTORS[scale.lower()]
    return Decimal(int(product)) if product == int(product) else product


def _numerals(run: re.Match[str]) -> Iterator[tuple[Span, tuple[Decimal]]]:
    """The numbers in a run of English numerals: "two hundred and six" is one, and "two three" are two."""
    total = group = 0
    room = 100  # A numeral that goes on with the number must be less than this.
    start = end = run.start()
    for match in re.finditer(r"(?ai)\b(?!and)\w+", run[0]):
        word = match[0].lower()
        if word in _VALUES and _VALUES[word] >= room:
            yield (start, end), (Decimal(total + group),)
            total, group, start = 0, 0, run.start() + match.start()
        if word in _VALUES:
            group, room = group + _VALUES[word], 10 if word in _TENS else 0
        elif 0 < total < _SCALES[word]:  # A thousand million.
            total, group, room = (total + group) * _SCALES[word], 0, 100
        else:
            group, room = max(group, 1) * _SCALES[word], 100
            if _SCALES[word] >= 1000:
                total, group = total + group, 0
        end = run.start() + match.end()
    yield (start, end), (Decimal(total + group),)
