"""Bulk results with ids, as CSV, for a Python type, and on a terminal."""

import csv
import io
import json
import sys
from pathlib import Path

import pytest
from support.toy_models import Answerer

from constrained.cli import main

STRING = {"type": "string"}
SCHEMA = {
    "type": "object",
    "properties": {
        "text": STRING,
        "home": {"type": "object", "properties": {"floor": {"type": "integer"}}},
        "tags": {"type": "array", "items": STRING},
    },
    "required": ["text"],
}
VALUES = {
    "Ada": {"text": "Ada", "home": {"floor": -1}, "tags": ["ä"]},
    "=1+1": {"text": "=1+1"},
    "Zoë": {"text": "Zoë"},
}
INPUT = 'id;text\n007;"Ada\nis in"\n;\n@x;=1+1\n9;\n-4;Zoë\n'
BULK = ["--input", "in.csv", "--output", "out.csv", "--keep", "id"]


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    model = Answerer({text: json.dumps(value, ensure_ascii=False) for text, value in VALUES.items()})
    monkeypatch.setattr("constrained.cli.extract.text_model", lambda name: model)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    Path("schema.json").write_text(json.dumps(SCHEMA))
    Path("in.csv").write_text(INPUT, encoding="utf-8")
    return model


def run(*arguments):
    return main(["extract", "--schema", "schema.json", *arguments])


def table(*columns):
    with open("out.csv", encoding="utf-8", newline="") as file:
        return [tuple(row[name] for name in columns) for row in csv.DictReader(file)]


def test_a_table_has_the_ids_and_a_column_for_each_field_and_no_formula():
    assert run(*BULK) == 1
    assert table("id", "text", "value.text", "home.floor", "tags", "error") == [
        ("007", "Ada\nis in", "Ada", "-1", '["ä"]', ""),
        ("'@x", "'=1+1", "'=1+1", "", "", ""),
        ("9", "", "", "", "", "line 6: the text is empty"),
        ("-4", "Zoë", "Zoë", "", "", ""),
    ]


def test_json_lines_carry_the_ids_unchanged(capsys):
    Path("in.jsonl").write_text(
        '{"id": 12345678901234567890, "text": "Zoë"}\n{"id": "=a"}\n', encoding="utf-8"
    )
    assert run("--input", "in.jsonl", "--keep", "id") == 1
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    assert (first["kept"], second["kept"]) == ({"id": 12345678901234567890}, {"id": "=a"})
    assert first["fields"]["/text"]["place"] == [0, 3] and 0 < first["confidence"] <= 1


def test_a_table_goes_on_from_wherever_it_was_cut():
    run(*BULK)
    whole = Path("out.csv").read_bytes()
    end = whole.index(b"\r\n", whole.index(b"007"))
    inside = [whole.index(b"\nis in") + 1, whole.index("ä".encode()) + 1]
    for cut in [*range(0, len(whole), 97), *range(end - 2, end + 3), *inside]:
        Path("out.csv").write_bytes(whole[:cut] + b"\0" * (cut % 2))
        assert run(*BULK) == 1
        assert Path("out.csv").read_bytes() == whole


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl"])
def test_a_failed_row_that_was_mended_is_redone(model, output):
    run(*BULK, "--output", output)
    Path("in.csv").write_text(INPUT.replace("9;", "9;Zoë again"), encoding="utf-8")
    model.chats.clear()
    assert run(*BULK, "--output", output) == 0
    assert len(model.chats) == 1 and "empty" not in Path(output).read_text(encoding="utf-8")
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", output, "schema.json"]
    if output == "out.csv":
        assert table("row", "value.text") == [("1", "Ada"), ("2", "'=1+1"), ("3", "Zoë"), ("4", "Zoë")]


def test_a_table_that_a_spreadsheet_saved_again_resumes(model):
    run(*BULK)
    whole = Path("out.csv").read_bytes()
    header, _, *rest = csv.reader(io.StringIO(whole.decode(), newline=""))
    with open("out.csv", "w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";", lineterminator="\n").writerows([header, *reversed(rest)])
    model.chats.clear()
    assert run(*BULK) == 1
    assert Path("out.csv").read_bytes() == whole and len(model.chats) == 1


def test_json_lines_stay_so_whatever_their_file_is_called():
    run(*BULK, "--output", "out.jsonl")
    whole = Path("out.jsonl").read_bytes()
    Path("out.csv").write_bytes(whole[: whole.index(b"\n") + 9])
    assert run(*BULK) == 1
    assert Path("out.csv").read_bytes() == whole


def test_results_whose_lines_end_in_carriage_returns_are_not_taken_for_a_torn_line(model):
    run(*BULK, "--output", "out.jsonl")
    Path("out.jsonl").write_bytes(Path("out.jsonl").read_bytes().replace(b"\n", b"\r"))
    model.chats.clear()
    assert run(*BULK, "--output", "out.jsonl") == 1
    assert not model.chats and Path("out.jsonl").read_bytes().count(b"\n") == 4


def test_results_serve_as_examples_without_their_failed_rows(model):
    assert run(*BULK, "--output", "out.jsonl") == 1
    model.chats.clear()
    assert run("Zoë", "--examples", "out.jsonl") == 0
    assert [turn["content"] for turn in model.chats[0][1::2]] == ["Ada\nis in", "=1+1", "Zoë", "Zoë"]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("in.csv", lambda data: data.replace(b"007", b"008"), "other kept values than the input's row 1"),
        ("out.csv", lambda data: b"note," + data, "other columns"),
        ("out.csv", lambda data: b"a,b\n1,2\n", "not a result of this command"),
    ],
)
def test_a_table_of_other_work_is_left_alone(name, change, message, capsys):
    run(*BULK)
    Path(name).write_bytes(change(Path(name).read_bytes()))
    before = Path("out.csv").read_bytes()
    assert run(*BULK) == 2
    assert message in capsys.readouterr().err and Path("out.csv").read_bytes() == before


MODULE = """
from pydantic import BaseModel, field_validator

class Person(BaseModel):
    text: str

    @field_validator("text")
    @classmethod
    def shouted(cls, text):
        assert text.isalpha(), "not a name"
        return text.upper()
"""


@pytest.mark.parametrize("schema", ["people_a:Person", "people_b.py:Person"])
def test_a_python_type_brings_its_validators(schema):
    Path(f"{schema[:8]}.py").write_text(MODULE)
    assert run(*BULK, "--schema", schema) == run(*BULK, "--schema", schema) == 1
    rows = table("value.text", "error")
    assert rows[3] == ("ZOË", "") and "not a name" in rows[1][1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*BULK, "--keep", "ident"], "no column 'ident' among ['id', 'text']"),
        (["--input", "in.csv", "--format", "lines", "--keep", "id"], "no columns"),
        (["Ada", "--keep", "id"], "--keep needs --input"),
        (["Ada", "--min-confidence", "50"], "from 0 to 1"),
        (["Ada", "--schema", "no_such_module:Person"], "cannot import 'no_such_module'"),
        (["Ada", "--schema", "json:Person"], "has nothing named 'Person'"),
    ],
)
def test_misuse_is_named(arguments, message, capsys):
    assert run(*arguments) == 2
    assert message in capsys.readouterr().err


def test_details_of_one_text_refer_to_it_as_it_was_given(capsys):
    assert run("  Zoë ", "--details") == 0
    assert json.loads(capsys.readouterr().out)["fields"]["/text"]["place"] == [2, 5]


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_progress_shows_on_a_terminal_only(monkeypatch, capsys):
    monkeypatch.setattr("constrained.extraction.progress._QUIET_SECONDS", 0)
    Path("in.txt").write_text("Ada\nZoë", encoding="utf-8")
    assert run("--input", "in.txt") == 0 and capsys.readouterr().err == ""
    monkeypatch.setattr(sys, "stderr", Terminal())
    assert run("--input", "in.txt") == 0
    assert all(
        words in sys.stderr.getvalue() for words in ["0/2 texts", "text/s", "left", "2 of 2 rows done"]
    )
