"""Quotes of whole words, and numbers and dates that are read from the text."""

import json
import random
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import Field, PastDate, create_model
from support.texts import build, matches
from support.toy_models import Answerer, babbler

from constrained import Sampler, SchemaError, extract
from constrained.extraction import ExtractionTask


def record(kind):
    return create_model("Record", x=(kind, ...))


def at_random(kind, text, count=12):
    options = {"model": babbler(), "sampler": Sampler(temperature=3, seed=0), "on_limit": "close"}
    return ExtractionTask(record(kind), quote="x", details=True, **options)(
        [text] * count, return_errors=True
    )


@pytest.mark.parametrize(
    ("kind", "text", "span", "value"),
    [
        (Decimal, "paid $1,249.90 today", "1,249.90", Decimal("1249.90")),
        (Decimal, "1.249,90 € bezahlt", "1.249,90", Decimal("1249.90")),
        (Decimal, "is 0.12345678901234567891", "0.12345678901234567891", Decimal("0.12345678901234567891")),
        (float, "a loss of -$3.50", "-$3.50", -3.5),
        (int, "$12,000 for A7", "12,000", 12000),
        (int, "₹12,34,567", "12,34,567", 1234567),
        (int, "two hundred and six sheep", "two hundred and six", 206),
        (int, "عمره ٣٦", "٣٦", 36),
        (Annotated[int, Field(gt=9)], "worth 2.5 million, or 3", "2.5 million", 2500000),
        (date, "due 3 March 2024.", "3 March 2024", date(2024, 3, 3)),
        (PastDate, "on Sept. 21st, 2001", "Sept. 21st, 2001", date(2001, 9, 21)),
        (date, "am 31.12.2024", "31.12.2024", date(2024, 12, 31)),
        (date, "2024年3月5日に", "2024年3月5日", date(2024, 3, 5)),
        (time, "at 7:30 pm sharp", "7:30 pm", time(19, 30)),
        (datetime, "3 May 2024 at 9am", "3 May 2024 at 9am", datetime(2024, 5, 3, 9)),
        (datetime, "2024-05-03T09:15:00Z", "2024-05-03T09:15:00Z", datetime(2024, 5, 3, 9, 15, tzinfo=UTC)),
        (float, "0.0000001e5", "0.0000001e5", 0.01),
        (int, "5 MİLLİON", "5", 5),
        (int, "at –5 °C", "–5", -5),
        (int, "a thousand million", "thousand million", 10**9),
        (int, "half a million on the twenty-first, one and a half for six", "six", 6),
        (float, "وزنه ١٢٫٥٠٠", "١٢٫٥٠٠", 12.5),
        (float, "１，２４９円", "１，２４９", 1249),
        (Decimal, "USD1,249.90", "1,249.90", Decimal("1249.90")),
        (Annotated[int, Field(lt=1900)], "1920x1080", "1080", 1080),
        (Annotated[int, Field(gt=9)], "$2.5M for 3m of 4B", "2.5M", 2500000),
        (date, "3 March\n      2024", "3 March\n      2024", date(2024, 3, 3)),
        (date, "2024-03-03,12.50", "2024-03-03", date(2024, 3, 3)),
        (date, "dne 1. 2. 2024", "1. 2. 2024", date(2024, 2, 1)),
        (time, "Doors:19:30: be there", "19:30", time(19, 30)),
        (time, "at 7.30 pm", "7.30 pm", time(19, 30)),
        (time, "الساعة ٠٩:٣٠", "٠٩:٣٠", time(9, 30)),
        (datetime, "2024年3月5日19:30に", "2024年3月5日19:30", datetime(2024, 3, 5, 19, 30)),
        *(
            (datetime, stamp, stamp, datetime(2024, 5, 3, 9, tzinfo=UTC))
            for stamp in [
                "03 May 2024 04:00:00 -0500",
                "2024-05-03T04:00-05:00",
                "2024-05-03T14:30:00.000000000+05:30",
                "3 May 2024, 11:00 UTC+2",
                "3 May 2024 9:00 GMT",
            ]
        ),
    ],
)
def test_a_value_is_read_as_people_write_it(kind, text, span, value):
    for found in at_random(kind, text, count=4):
        assert found.value.x == value and (kind is not Decimal or str(found.value.x) == str(value))
        assert text[slice(*found.fields["/x"].place)] == span


@pytest.mark.parametrize(("kind", "text"), [(float, "about 1,249 of them"), (date, "on 03/04/2024")])
def test_what_is_ambiguous_is_an_error(kind, text):
    for error in at_random(kind, text, count=4):
        assert re.search(
            r"cannot read x: '[\d,/]+' at offset \d is ambiguous: it may mean .* or ", str(error)
        )


def test_the_rest_of_the_text_can_settle_what_is_meant():
    values = {found.value.x for found in at_random(date, "from 03/04/2024 to 25/04/2024")}
    assert values == {date(2024, 4, 3), date(2024, 4, 25)}


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("2:30-3:30 pm", {time(14, 30), time(15, 30)}),
        ("11:30 to 1 pm", {time(11, 30), time(13)}),
        ("10:00:00-12:00:00", {time(10), time(12)}),
        ("9:00-11:00", {time(9), time(11)}),
    ],
)
def test_a_range_is_two_times(text, times):
    assert {found.value.x for found in at_random(time, text, count=24)} == times


def test_a_list_of_sections_does_not_turn_dollars_into_thousandths():
    assert "ambiguous" in str(at_random(Annotated[float, Field(lt=2)], "$1,249, as in 3,4", count=1)[0])


def test_a_text_without_a_date_gives_null_or_an_error():
    assert {found.value.x for found in at_random(date | None, "some day in March")} == {None}
    assert "the text has nothing to quote" in str(at_random(date, "some day in March")[0])


@pytest.mark.parametrize(
    ("kind", "name"), [(bool, "boolean"), (timedelta, "duration"), (dict[str, str], "object")]
)
def test_what_cannot_be_grounded_is_refused_by_name(kind, name):
    with pytest.raises(SchemaError, match=f"cannot quote 'x': .* not {name}"):
        ExtractionTask(record(kind | None), quote="x")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("order KX-48213 arrived", "order KX - 48213 arrived"),
        ("Total 12.50, qty 12", "Total 12.50 , qty 12"),
        ("Привет,\n мир", "Привет , мир"),
        ("नमस्ते दुनिया", "नमस्ते दुनिया"),
        ("cafe\u0301 東京タワー", "cafe\u0301 東 京 タワー"),
    ],
)
def test_a_quote_is_whole_words_in_any_script(text, words):
    edges, end = [], 0
    for word in words.split():
        start = text.index(word, end)
        edges.append((start, end := start + len(word)))
    quotes = [found.value.x for found in at_random(Annotated[str, Field(min_length=1)], text, count=30)]
    for quote in quotes:
        assert text[quote.start : quote.end] == quote
        assert quote.start in dict(edges) and quote.end in dict(edges).values()
    assert len(set(quotes)) > 2


@pytest.mark.parametrize("sampler", [None, Sampler(top_k=1)])
def test_a_line_break_does_not_cut_a_value(sampler):
    text, model = (
        "We hired North\nHarbour  Logistics last week.",
        Answerer({"": '{"x": "North Harbour Logistics"}'}),
    )
    quote = extract(record(str), text, model=model, quote="x", sampler=sampler).x
    assert (quote, quote.start) == ("North\nHarbour  Logistics", 9)
    one_line = record(Annotated[str, Field(pattern="^[A-Za-z ]+$")])
    found = extract(one_line, text, model=model, quote="x", sampler=sampler, details=True)
    assert (found.value.x, found.fields["/x"].place) == ("North Harbour Logistics", (9, 33))


@pytest.mark.parametrize(
    ("text", "value", "starts"),
    [
        ("Mo rang Li. Li rang Mo.", ["Mo", "Li", "Li", "Mo"], [0, 8, 12, 20]),
        ("Total 12.50, qty 12", ["12"], [17]),
    ],
)
def test_each_mention_has_its_own_place(text, value, starts):
    formatter = build(lambda f: f.json(list[str], quotes={"": text}, capture_name="value"))
    formatter.accept_bytes(json.dumps(value).encode())
    formatter.finish()
    extracted = extract(list[str], text, model=Answerer({"": json.dumps(value)}), quote="")
    assert (
        [quote.start for quote in formatter.captures["value"]]
        == [quote.start for quote in extracted]
        == starts
    )


def test_a_builder_binds_numbers_too():
    formatter = build(lambda f: f.json(record(Decimal), quotes={"x": "paid $1,249.90"}, capture_name="value"))
    assert not any(matches(formatter, f'{{"x": {other}}}') for other in ["33.99", '"33.99"', "1249", '"1"'])
    formatter.accept_bytes(b'{"x": 1249.9}')
    formatter.finish()
    assert str(formatter.captures["value"].x) == "1249.90"


def test_numbers_that_python_formats_are_read_back():
    rng = random.Random(0)
    for _ in range(40):
        number = Decimal(rng.randrange(-(10 ** rng.randrange(1, 12)), 10**9)).scaleb(-2)
        point, group = rng.choice([".,", ",.", ".'", ",\u00a0"])
        written = f"{number:,}".translate({ord("."): point, ord(","): group})
        assert at_random(Decimal, f"Sum: {written}.", count=1)[0].value.x == number
