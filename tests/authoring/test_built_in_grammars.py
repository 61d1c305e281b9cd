"""Each built-in grammar against an independent parser."""

import ast
import csv
import datetime
import io
import json
import re
import sqlite3
from contextlib import closing

import pytest
import yaml
from markdown_it import MarkdownIt
from support.texts import build, matches

from constrained import grammars
from constrained.cli import main

MARKDOWN = MarkdownIt().enable("table")


def read_csv(text):
    assert list(csv.reader(io.StringIO(text, newline=""), strict=True))


def read_sql(text):
    """SQLite looks at names and meaning only once a statement has parsed."""
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            database.execute(text)
        except sqlite3.OperationalError as error:
            assert str(error).startswith("no such table"), text


def read_call(text):
    call = ast.parse(text, mode="eval").body
    for argument in [*call.args, *(keyword.value for keyword in call.keywords)]:
        ast.literal_eval(argument)


def read_table(text):
    tokens = MARKDOWN.parse(text)
    assert (tokens[0].type, tokens[-1].type) == ("table_open", "table_close"), text
    assert tokens[0].map == [0, text.rstrip("\n").count("\n") + 1]


def read_iso(text):
    (datetime.time if text[2] == ":" else datetime.datetime).fromisoformat(text)


def read_yaml(text):
    mapping = yaml.load(text, yaml.BaseLoader)
    assert all(isinstance(value, str) for value in mapping.values()), text


READERS = {
    "arithmetic": lambda text: ast.parse(text, mode="eval"),
    "csv": read_csv,
    "iso_datetime": read_iso,
    "json": json.loads,
    "markdown_table": read_table,
    "python_call": read_call,
    "sql": read_sql,
    "yaml_mapping": read_yaml,
}


@pytest.mark.parametrize("name", grammars.NAMES)
def test_500_samples_are_varied_and_parse(name, capsys):
    assert main(["sample", name, "-n", "500", "--seed", "1", "--json"]) == 0
    samples = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert len(samples) == 500
    assert len(set(samples)) > 350
    for sample in samples:
        READERS[name](sample)


def test_all_are_clean_and_their_examples_hold_and_reach_every_rule(capsys):
    assert main(["check", *grammars.NAMES]) == 0
    assert main(["test", *grammars.NAMES]) == 0
    assert "no example" not in capsys.readouterr().out


def test_the_dates_are_those_of_the_calendar():
    formatter = build(lambda f: f.grammar("iso_datetime", "date"))
    for year in (1900, 2000, 2023, 2024):
        first = datetime.date(year, 1, 1)
        real = {str(first + datetime.timedelta(days)) for days in range(366)}
        for text in (
            f"{year}-{month:02}-{day:02}" for month in range(14) for day in (0, 1, 28, 29, 30, 31, 32)
        ):
            assert matches(formatter, text) == (text in real), text


def test_no_keyword_that_sqlite_refuses_as_a_name_passes_as_one():
    formatter = build(lambda f: f.grammar("sql"))
    words = set(re.findall("[a-z_]+", grammars.path("sql").read_text("utf-8").lower()))
    for word in words:
        if matches(formatter, query := f"SELECT {word}, ({word}.{word}) AS {word} FROM {word} {word}"):
            read_sql(query)
    assert not matches(formatter, "SELECT a FROM Order")


def test_sql_takes_the_tables_and_columns_that_it_is_given():
    def query(f):
        return f.grammar("sql", rules={"table": "people", "column": f.choose("name", "age")})

    formatter = build(query)
    assert matches(formatter, "SELECT name FROM people WHERE age > 30 ORDER BY age DESC LIMIT 3;")
    assert not matches(formatter, "SELECT salary FROM people")
    assert not matches(formatter, "SELECT name FROM secrets")
