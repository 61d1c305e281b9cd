import fcntl
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.toy_models import Answerer

from constrained.cli import main

SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
NAMES = {'Ada, "the first"; 36': "Ada", "Zoë is 7": "Zoë", "Bo": "Bo"}
BULK = ["--input", "in.txt", "--output", "out.jsonl", "--batch-size", "2"]


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    answers = {text: json.dumps({"name": name}, ensure_ascii=False) for text, name in NAMES.items()}
    model = Answerer(answers | {"": '{"name": "' + "x" * 600})
    monkeypatch.setattr("constrained.cli.extract.text_model", lambda name: model)
    monkeypatch.chdir(tmp_path)
    Path("schema.json").write_text(json.dumps(SCHEMA))
    Path("in.txt").write_text("\n".join(NAMES), encoding="utf-8")
    return model


def run(*arguments):
    return main(["extract", "--schema", "schema.json", "--max-tokens", "30", *arguments])


def results():
    return [json.loads(line) for line in Path("out.jsonl").read_bytes().splitlines()]


def summary():
    return [(line["row"], line["text"], line.get("value") or line["error"]["kind"]) for line in results()]


CLEAN = [(row, text, {"name": name}) for row, (text, name) in enumerate(NAMES.items(), 1)]


def test_one_text_from_the_arguments_or_standard_input(capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("Zoë is 7\r\n".encode("utf-16"))))
    assert run("Bo") == run() == 0
    assert capsys.readouterr().out == '{"name": "Bo"}\n{"name": "Zoë"}\n'


def test_cut_off_output_prints_no_json(capsys):
    assert run("Nobody") == 1
    printed = capsys.readouterr()
    assert printed.out == "" and "max_tokens=30" in printed.err


def test_examples_and_instructions_reach_the_model(model):
    Path("examples.jsonl").write_text('{"text": "I am Cy.", "value": {"name": "Cy"}}\n')
    assert run("Bo", "--examples", "examples.jsonl", "--instructions", "Be exact.") == 0
    task, *turns = [turn["content"] for turn in model.chats[0]]
    assert task.endswith("Be exact.") and turns == ["I am Cy.", '{"name": "Cy"}', "Bo"]


FILES = {
    "lines.txt": 'Ada, "the first"; 36\n\n  \nZoë is 7 \nBo',
    "objects.jsonl": "".join(json.dumps({"id": 1, "text": text}) + "\n\n" for text in NAMES),
    "strings.jsonl": "\n".join(json.dumps(text, ensure_ascii=False) for text in NAMES),
    "commas.csv": 'id,text\n1,"Ada, ""the first""; 36"\n\n,\n2,Zoë is 7\n3,Bo,\n',
    "semicolons.CSV": 'sep=;\nA, B\n\n"Text";"a, b"\n"Ada, ""the first""; 36";1,5\nZoë is 7;"2\n3"\nBo;\n',
    "tabs.tsv": 'id\ttext\n\tAda, "the first"; 36\n2\tZoë is 7\n3\tBo\n',
    "one column.csv": 'text\nAda, "the first"; 36\n"Zoë is 7"\nBo\n',
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\r")]
)
def test_files_as_people_save_them(name, encoding, newline):
    Path(name).write_bytes(FILES[name].replace("\n", newline).encode(encoding))
    assert run("--input", name, "--output", "out.jsonl") == 0
    assert summary() == CLEAN


def test_another_column_format_and_encoding():
    Path("table").write_bytes("id|note\n1|Zoë is 7\n".encode("cp1252"))
    assert run(*BULK, "--input", "table", "--format", "csv", "--column", "note", "--encoding", "cp1252") == 0
    assert summary() == [(1, "Zoë is 7", {"name": "Zoë"})]


def test_each_row_gets_a_result_or_an_error(capsys):
    lines = ['{"text": "Nobody"}', "{oops", '{"id": 1}', '{"text": null}', '"\\ud800"', '"Bo"']
    Path("in.jsonl").write_text("\n".join(lines))
    for _ in range(2):
        assert run(*BULK, "--input", "in.jsonl") == 1
        assert [row[2] for row in summary()] == [
            "cut_off",
            "input",
            "input",
            "input",
            "failed",
            {"name": "Bo"},
        ]
    assert results()[0]["error"]["output"].startswith('{"name": "xx')
    assert results()[1]["error"]["message"].startswith("line 2: not JSON")
    assert capsys.readouterr().err.splitlines() == [
        "6 of 6 rows done, 5 failed",
        "6 of 6 rows done, 5 failed (6 were done before)",
    ]


def test_quotes_come_with_their_offsets_and_make_another_job():
    Path("in.txt").write_text("Is it Bo?")
    assert run(*BULK, "--quote", "name") == 0
    assert results()[0]["quotes"] == {"/name": [6, 8]}
    assert run(*BULK) == 2


def test_a_closed_value_is_marked(capsys):
    assert run("Nobody", "--on-limit", "close") == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["name"].startswith("xxx") and "cut short" in printed.err
    Path("in.txt").write_text("Nobody\nBo")
    assert run(*BULK, "--on-limit", "close") == 0
    assert [line.get("closed") for line in results()] == [True, None]


def test_a_shifted_or_empty_cell_is_an_error_of_its_row():
    Path("in.csv").write_text("id,text\n1,Ada, 36\n2,\n3\n4,Bo\n")
    assert run(*BULK, "--input", "in.csv") == 1
    assert [row[2] for row in summary()] == ["input", "input", "input", {"name": "Bo"}]


def test_without_an_output_file_the_results_are_printed(capsys):
    assert run("--input", "in.txt") == run(*BULK) == 0
    assert capsys.readouterr().out == Path("out.jsonl").read_text(encoding="utf-8")


def test_a_run_goes_on_from_wherever_the_file_was_cut(model):
    run(*BULK)
    whole = Path("out.jsonl").read_bytes()
    first_end = whole.index(b"\n")
    for cut in [
        *range(0, len(whole), 17),
        3,
        first_end,
        first_end + 1,
        whole.index("ë".encode()) + 1,
        len(whole),
    ]:
        Path("out.jsonl").write_bytes(whole[:cut])
        model.chats.clear()
        assert run(*BULK) == 0
        assert Path("out.jsonl").read_bytes() == whole
        assert len(model.chats) == 3 - whole[: cut + 1].count(b"\n")


def test_an_interrupt_keeps_the_finished_batches(model, monkeypatch):
    def interrupt(messages):
        if messages[-1]["content"] == "Bo":
            raise KeyboardInterrupt
        return Answerer.encode_chat(model, messages)

    with monkeypatch.context() as patch:
        patch.setattr(model, "encode_chat", interrupt)
        assert run(*BULK) == 130
    assert summary() == CLEAN[:2]
    assert run(*BULK) == 0 and summary() == CLEAN


def test_deleted_results_and_added_texts_are_done_next_time():
    run(*BULK)
    Path("out.jsonl").write_bytes(Path("out.jsonl").read_bytes().split(b"\n", 1)[1])
    Path("in.txt").write_text("\n".join([*NAMES, "Bo"]), encoding="utf-8")
    assert run(*BULK) == 0
    assert summary() == [*CLEAN[1:], CLEAN[0], (4, "Bo", {"name": "Bo"})]


def test_version_1_of_the_format_stays_readable(model):
    line = '{"version": 1, "job": "47397061557b", "row": 1, "text": "Bo", "value": {"name": "Bo"}}\n'
    Path("in.txt").write_text("Bo")
    Path("out.jsonl").write_text(line)
    assert run(*BULK, "--model", "any") == 0
    assert Path("out.jsonl").read_text() == line and model.chats == []


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("in.txt", lambda data: b"Bo\n" + data, "another text than the input's row 1"),
        ("in.txt", lambda data: data[:-2], "another text than the input's row 3"),
        ("schema.json", lambda data: data.replace(b"name", b"who"), "another schema"),
        ("out.jsonl", lambda data: data.replace(b'"version": 1', b'"version": 2'), "version 2"),
        ("out.jsonl", lambda data: data + data, "line 4 repeats row 1"),
        ("out.jsonl", lambda data: data[:30] + b"\n" + data, "line 1 is not a result"),
        ("out.jsonl", lambda data: b"my notes", "line 1 is not a result"),
    ],
)
def test_a_file_of_other_work_is_left_alone(name, change, message, capsys):
    run(*BULK)
    Path(name).write_bytes(change(Path(name).read_bytes()))
    before = Path("out.jsonl").read_bytes()
    assert run(*BULK) == 2
    assert message in capsys.readouterr().err and Path("out.jsonl").read_bytes() == before


def test_two_runs_cannot_share_a_file(capsys):
    with open("out.jsonl", "w") as other:
        fcntl.flock(other, fcntl.LOCK_EX)
        assert run(*BULK) == 2
    assert "another run" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (b"id,note\n1,Bo\n", ["--input", "x.csv"], "no column 'text'; it begins 'id,note'"),
        (b"text,text\n1,Bo\n", ["--input", "x.csv"], "2 columns"),
        (b'id,text\n1,"Bo\n2,Ada\n', ["--input", "x.csv"], "line 2: a quoted cell is never closed"),
        (b"Bo\nZo\xeb\n", ["--input", "x.txt"], "line 2: byte 0xeb is not utf-8"),
        (b"Bo is seven years old\nA\0da\n", ["--input", "x.txt"], "line 2: a zero byte"),
        (b"PK\3\4", ["--input", "x.xlsx"], "spreadsheet"),
        (b'["Bo"]', ["--input", "x.json"], "not JSON Lines"),
        (b'{"note": "Bo"}', ["--input", "x.jsonl"], "no key 'text' among ['note']"),
        (b"Bo", ["--column", "a", "--input", "x.txt"], "no columns"),
        (b"Bo", ["--encoding", "none", "--input", "x.txt"], "no encoding named"),
        (b"Bo", ["Bo", "--examples", "x.jsonl"], "x.jsonl, line 1"),
        (b'{"type": "text"}', ["Bo", "--schema", "x.json"], "x.json#/type"),
        (None, ["--input", "missing.txt"], "missing.txt: No such file"),
        (None, ["--input", "in.txt", "--output", "in.txt"], "is not a result"),
        (None, ["--input", "in.txt", "--output", "."], "not a plain file"),
        (None, ["Bo", "--output", "out.jsonl"], "--output needs --input"),
        (None, ["Bo", "--input", "in.txt"], "not both"),
        (None, ["Bo", "--quote", "nam"], "did you mean 'name'"),
        (None, ["--input", "in.txt", "--on-limit", "close", "--max-tokens", "1"], "would do"),
        (None, [" "], "empty"),
    ],
)
def test_misuse_is_named(content, arguments, message, capsys):
    if content is not None:
        Path(arguments[-1]).write_bytes(content)
    assert run(*arguments) == 2
    assert message in capsys.readouterr().err


def test_a_model_that_does_not_load_fails_the_run_and_no_row(monkeypatch, capsys):
    monkeypatch.setattr("constrained.cli.extract.text_model", open)
    assert run(*BULK, "--model", "missing") == 1
    assert "cannot load the model 'missing'" in capsys.readouterr().err and results() == []


def test_the_command_runs_as_a_module():
    done = subprocess.run(
        [sys.executable, "-m", "constrained", "extract", "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "--schema FILE" in done.stdout
