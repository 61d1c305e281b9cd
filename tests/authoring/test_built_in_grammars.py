"""Each built-in grammar against an independent parser."""

import ast
import csv
import datetime
import io
import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt
from support.texts import build, matches

from constrained import GrammarError, Limits, grammars, parse
from constrained.cli import main

MARKDOWN = MarkdownIt().enable("table")


def read_csv(text):
    assert list(csv.reader(io.StringIO(text, newline=""), strict=True))


def read_sql(text):
    """SQLite looks at names and meaning only once a statement has parsed, and any name may stand here."""
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            database.execute(text)
        except sqlite3.OperationalError as error:
            assert not re.search("syntax error|unrecognized|incomplete|should come", str(error)), text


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
    "python": ast.parse,
    "python_call": read_call,
    "sql": read_sql,
    "yaml_mapping": read_yaml,
}


@pytest.mark.filterwarnings("ignore:invalid .*escape")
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


@pytest.mark.parametrize("module", [ast, csv, json.decoder, re, sqlite3.dbapi2])
def test_python_takes_the_standard_library(module):
    formatter = build(lambda f: f.grammar("python"))
    formatter.accept_bytes(Path(module.__file__).read_bytes())
    assert formatter.can_stop()


def test_python_plans_its_endings_in_little_memory():
    """A plan for every statement in every column took over 100 MB, and was made again at each step."""
    formatter = build(lambda f: f.grammar("python"), max_tokens=3, limits=Limits(engine_bytes=80 << 20))
    formatter.accept_bytes(b"def f(a):\n    if a:\n        return g([a, {")
    assert not matches(formatter, "a}])")
    assert matches(formatter, "}])")


def test_a_python_tree_has_the_functions_that_ast_finds():
    text = Path(json.__file__).read_text("utf-8")
    functions = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]
    found = parse("python", text).find_all("function")
    assert [(node.children[1].text, text.count("\n", 0, node.start) + 1) for node in found] == [
        (node.name, node.lineno) for node in functions
    ]


SCHEMA = """
    -- Two tables; and a view.
    CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT DEFAULT ';', "full name", "order", first);
    INSERT INTO people VALUES (1, 'no such; thing');
    CREATE TABLE [pet "x"] (id, owner REFERENCES people, größe);
    CREATE VIEW rows AS SELECT name AS who FROM people
"""


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "a #1.db")) as connection:
        connection.executescript(SCHEMA.replace("INSERT", "-- "))
    return path


@pytest.mark.parametrize(
    "query, fits",
    [
        ('SELECT Name, people.id, "order", first FROM PEOPLE WHERE "full name" LIKE \'A%\';', True),
        (
            'SELECT p.name, count(*) n FROM people p JOIN "pet ""x""" x ON x.owner = p.id ORDER BY n',
            True,
        ),
        ('SELECT p.*, x."größe" FROM "pet ""x""" x LEFT JOIN people AS p ON owner = p.id', True),
        ("SELECT people.* FROM people, rows WHERE rows.who = name", True),
        ("WITH cte AS (SELECT id FROM people) SELECT max(id) FROM cte", True),
        ("SELECT salary FROM people", False),
        ("SELECT name FROM people ORDER BY salary", False),
        ("SELECT name FROM secrets", False),
        ("SELECT people.owner FROM people", False),
        ("SELECT p.salary FROM people p", False),
        ("SELECT q.* FROM people p", False),
        ("SELECT people.* FROM people p", False),
        ("SELECT nameFROM people", False),
        ("SELECT order FROM people", False),
    ],
)
def test_sql_bound_to_a_schema(query, fits, database):
    assert (grammar := grammars.sql_for(database)) == grammars.sql_for(SCHEMA)
    assert matches(build(lambda f: f.grammar(grammar)), query) == fits
    if fits:
        with closing(sqlite3.connect(database)) as connection:
            connection.execute(query)


def test_sql_bound_to_many_tables():
    columns = [[f"c{table}_number_{at}" for at in range(20)] for table in range(40)]
    schema = "".join(f"CREATE TABLE t_{at} ({', '.join(each)});" for at, each in enumerate(columns))
    formatter = build(lambda f: f.grammar(grammars.sql_for(schema)))
    assert matches(formatter, "SELECT t_9.C9_number_7 FROM t_9")
    assert not matches(formatter, "SELECT t_9.c8_number_7 FROM t_9")


def test_sqlite_knows_every_table_in_500_samples(database, capsys):
    assert main(["sample", "sql", "--database", str(database), "-n", "500", "--seed", "1", "--json"]) == 0
    samples, valid = [json.loads(line) for line in capsys.readouterr().out.splitlines()], 0
    with closing(sqlite3.connect(database)) as connection:
        for sample in samples:
            try:
                connection.execute(f"EXPLAIN {sample}")
                valid += 1
            except sqlite3.OperationalError as error:
                assert not re.search("no such table|syntax error|unrecognized|incomplete", str(error)), sample
    assert valid > 10  # Most name a column whose table is not in FROM.
    assert sum("from" in sample.lower() for sample in samples) > 200


@pytest.mark.parametrize(
    "schema, reason",
    [
        ("CREATE TABLE a (x);\nCREATE TABLE b (", "line 2, column 1: SQLite can't run"),
        ("SELECT 1", "no tables"),
        ("shop.db", r"pass Path\('shop.db'\)"),
        (Path("missing.db"), "missing.db: can't be read"),
    ],
)
def test_a_schema_that_cannot_be_read(schema, reason):
    with pytest.raises(GrammarError, match=reason):
        grammars.sql_for(schema)
