"""Each format's two languages, against `jsonschema`'s checkers and the standard library."""

import calendar
import itertools
import random
import warnings
from functools import cache
from urllib.parse import quote

import pytest
from jsonschema import Draft202012Validator

from constrained.frontends.json_schema.formats import string_format
from constrained.grammar.queries import Recognizer, automaton

# Each format's everyday values, and then values that no validator should take.
EXAMPLES = {
    "date": (
        ["2024-02-29", "2000-02-29", "0001-01-01"],
        ["2023-02-29", "1900-02-29", "2024-04-31", "2024-1-1"],
    ),
    "time": (["08:30:06Z", "23:59:59.123456789+05:45", "00:00:00z"], ["08:30:06", "24:00:00Z", "08:30Z"]),
    "date-time": (
        ["1963-06-19T08:30:06.28Z", "2024-02-29t00:00:00-08:00"],
        ["2023-02-29T00:00:00Z", "2024-01-01"],
    ),
    "duration": (["P4DT12H30M5S", "P1Y2M", "PT36H", "P2W", "PT0S"], ["P", "PT", "P1YT", "P2D1Y", "4D"]),
    "ipv4": (["192.168.0.1", "0.0.0.0", "255.255.255.255"], ["256.1.1.1", "01.2.3.4", "1.2.3"]),
    "ipv6": (
        ["::", "::1", "fe80::a:1", "1:2:3:4:5:6:7:8", "::ffff:1.2.3.4"],
        ["1::2::3", "12345::", "1:2:3"],
    ),
    "hostname": (
        ["www.example.com", "localhost", "r3---a.example", "a" * 63],
        ["-a.com", "a_b", "a" * 64, ""],
    ),
    "idn-hostname": (["www.example.com"], ["ab--cd.example", "a..b"]),
    "email": (["jo.bloggs+x@example.com", '"a b"@example.com', "a@[127.0.0.1]"], ["a", ".a@b.c", "a..b@c.d"]),
    "idn-email": (["jö@example.com"], ["jö"]),
    "uri": (
        ["https://u:p@[::1]:80/a%20b?q=1#f", "urn:isbn:1", "mailto:a@b.c"],
        ["/a", "http://a b", "a:%zz"],
    ),
    "uri-reference": (["", "/a/b", "../a?x#y", "//host", "http://a"], ["\\a", "#a#b", "1:a"]),
    "iri": (["https://例え.jp/ü?ß#é"], ["/ü", "http://a b"]),
    "iri-reference": (["/ü", "//例え.jp"], ["\\ü"]),
    "uri-template": (["http://a/{b}{?c,d*}{+e:3}", "plain"], ["{a", "{}", "a}"]),
    "uuid": (["2EB8AA08-aa98-11ea-b4aa-73b441d16380"], ["2eb8aa08aa9811eab4aa73b441d16380"]),
    "json-pointer": (["", "/", "/a~0b/~1/0", "/ü \n"], ["a", "/~", "/~2"]),
    "relative-json-pointer": (["0", "1/a", "2#", "120/a"], ["/a", "01", "-1/a", "0##"]),
    "regex": ([r"^[A-Za-z0-9_]{2,8}(?:-\d+)*$", "(a|b)+?"], ["(", "a**", "[z-a]", "a{3,2}"]),
}
formats = pytest.mark.parametrize("name", EXAMPLES)


def judged_valid(name, text):
    if name.startswith("iri"):  # RFC 3987, section 3.1: an IRI maps to a URI.
        name, text = "u" + name[1:], "".join(c if c.isascii() else quote(c) for c in text)
    checker = Draft202012Validator.FORMAT_CHECKER
    assert name in checker.checkers, f"the package that checks {name} is missing"
    with warnings.catch_warnings(action="ignore"):
        try:
            return checker.conforms(text, name)
        except (ArithmeticError, ValueError):  # Some checkers trip over what they should turn down.
            return False


@cache
def recognizers(name):
    return [Recognizer(language) for language in string_format(name)]


def samples(name, rng, count):
    """Random paths through the automaton of the strings that surely fit."""
    sure = string_format(name)[0]
    # A host name's automaton times its length limit is too large to write out.
    states = automaton(sure.parts[0] if "hostname" in name else sure, 100_000)
    for _ in range(count):
        text, (accepts, edges), length = "", states[0], rng.choice([1, 5, 20, 60])
        while edges and not (accepts and len(text) >= length) and len(text) < 200:
            first, last, target = rng.choice(edges)
            text += chr(rng.choice([first, last, rng.randint(first, last)]))
            accepts, edges = states[target]
        if accepts:
            yield text


def mutated(text, rng):
    for _ in range(rng.randint(1, 2)):
        at = rng.randint(0, len(text))
        insert = rng.choice(["", text[at // 2 : at], *"0169afzTZP-+.:/@%#[]{}~_ \n٣é"])
        text = text[:at] + insert + text[at + rng.randint(0, 1) :]
    return text


@formats
def test_examples(name):
    sure, possible = recognizers(name)
    valid, invalid = EXAMPLES[name]
    assert [text for text in valid if not (sure.matches(text) and possible.matches(text))] == []
    assert [text for text in invalid if sure.matches(text)] == []


@formats
def test_what_surely_fits_passes_the_checker(name):
    texts = list(samples(name, random.Random(1), 300))
    assert len(texts) > 50
    assert [text for text in texts if not judged_valid(name, text)] == []


@formats
def test_the_checker_lies_between_the_two_languages(name):
    sure, possible = recognizers(name)
    rng = random.Random(2)
    for text in [*EXAMPLES[name][0] * 50, *samples(name, rng, 300)]:
        text = mutated(text, rng)
        if judged_valid(name, text):
            assert possible.matches(text), text
        else:
            assert not sure.matches(text), text


def test_dates_are_the_days_of_the_calendar():
    sure = recognizers("date")[0]
    for year in range(1, 10_000):
        assert sure.matches(f"{year:04}-02-29") == calendar.isleap(year)
    for year, month, day in itertools.product((2023, 2024), range(14), range(33)):
        exists = 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]
        assert sure.matches(f"{year}-{month:02}-{day:02}") == exists


def test_ipv6_is_exact_for_every_arrangement_of_groups():
    sure = recognizers("ipv6")[0]
    for left, right, gap, last in itertools.product(range(10), range(10), (":", "::"), ([], ["1.2.3.4"])):
        text = ":".join(["a"] * left) + gap + ":".join(["b"] * right + last)
        assert sure.matches(text) == judged_valid("ipv6", text), text


def test_a_host_name_has_at_most_253_characters():
    sure = recognizers("hostname")[0]
    assert sure.matches("a." * 126 + "a")
    assert not sure.matches("a." * 126 + "aa")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("date", "0000-01-01"),
        ("time", "23:59:60Z"),
        ("date-time", "1998-12-31T15:59:60.123-08:00"),
        ("hostname", "xn--mnchen-3ya.de"),
        ("idn-hostname", "münchen.de"),
        ("regex", r"(a)\1"),
    ],
)
def test_what_validators_dispute_is_neither_sure_nor_ruled_out(name, text):
    sure, possible = recognizers(name)
    assert possible.matches(text)
    assert not sure.matches(text)


def test_other_names_mean_nothing():
    assert string_format("int32") is None
