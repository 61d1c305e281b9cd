"""Files that users stored with the first release (commit c0884fc) keep their meaning.

That release wrote or checked everything in stored/. Add files for later releases; never renew these.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.surface import RECORD
from support.texts import BYTES
from support.toy_models import Answerer

from constrained import FormatterBuilder, Sampler, TokenRejected, Vocabulary
from constrained.cli import main

STORED = Path(__file__).parent / "stored"

GBNF = (
    [
        "count:aabbcd",
        "count:aabbbbccddeef",
        "class:_xé]",
        'escapes:\n\t\r\\"Aé🙂',
        "list:x,x,x",
        "late:second",
    ],
    ["count:abbcd", "count:aabcd", "count:aabbcccd", 'class:a"x-', "class:dxx[", "list:x,", "late:first"],
)
# For each file, some of its sentences, and some texts that are not.
TEXTS = {
    "constructs.kbnf": (
        [
            *("list:a", "list:ab!,bb;", "date:2024-12", "nest:(()(()))", "sum:0+12+999", "note:a\nbEND"),
            *("free:a-b.", "part:<ïve c>", "part:<>", "escapes:\n\t\r\b\f\\/'\"Aé🙂A", "empty:"),
            *("regex:SeLeCt y_λon!", "lines:one\ntwo"),
        ],
        [
            *("list:", "list:a,", "date:2024-13", "nest:(()", "sum:01", "sum:1000", "note:ENDEND", "free:."),
            *("free:a--b.", "part:<naive>", "empty: ", "regex:select x_λon!", "regex:select yéλon!"),
            *("regex:select y_lon!", "regex:select y_λno!", 'regex:select y_λon"', "lines:one two"),
        ],
    ),
    "constructs.gbnf": GBNF,
    "converted_gbnf.kbnf": GBNF,
    "converted_schema.kbnf": (
        ['{"name": "Zo\\u00eb", "age": -7}', '{"name": "", "age": 0}'],
        ['{"name": "Bo"}', '{"name":"Bo","age":7}', '{"name": "Bo", "age": 07}'],
    ),
    "json.kbnf": (['{"a": [1.5e3, null, "\\ud83d\\udc1f"]}\n'], ['{"a": 1,}', "[01]", '"\\ud83d"', '"\t"']),
    "csv.kbnf": (['id,note\r\n1,"says ""hi"",\ntwice"\n2,'], ['a,"unclosed\n', 'a,b"c\n']),
}


def is_sentence(formatter, text):
    formatter.reset()
    try:
        formatter.accept_bytes(text.encode())
    except TokenRejected:
        return False
    return formatter.can_stop()


@pytest.mark.parametrize("name", TEXTS)
def test_a_grammar_file_has_the_same_sentences(name):
    f = FormatterBuilder()
    f.append_str(f"{f.grammar(STORED / name)}")
    formatter, (sentences, others) = f.build(BYTES), TEXTS[name]
    assert [text for text in sentences + others if is_sentence(formatter, text)] == sentences


def test_examples_in_comments_still_run(capsys):
    assert main(["test", str(STORED / "constructs.kbnf"), str(STORED / "constructs.gbnf")]) == 0
    printed = capsys.readouterr().out
    assert "3 of 3 examples hold" in printed and "1 of 1 examples hold" in printed


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


SAMPLERS = read_lines(STORED / "samplers.jsonl")


@pytest.mark.parametrize("stored", SAMPLERS, ids=lambda stored: next(iter(stored["config"])))
def test_a_sampler_config_draws_the_same_tokens(stored):
    vocabulary = Vocabulary([bytes([ord("a") + token]) for token in range(23)], eos_token_ids=[23])
    sampler = Sampler.from_config(stored["config"])
    histories, probabilities, done_at = [[] for _ in stored["tokens"]], [], []
    for step in range(16):
        logits = np.tile(2 * np.sin(np.arange(24) * (1.7 + step % 3)), (len(histories), 1))
        drawn = sampler.sample(logits, histories, vocabulary=vocabulary)
        for history, token in zip(histories, drawn.token.tolist(), strict=True):
            history.append(token)
        probabilities += drawn.probability.tolist()
        done_at += [step] * bool(drawn.done.any())
    assert (histories, done_at) == (stored["tokens"], stored["done_at"])
    assert probabilities == pytest.approx(stored["probabilities"], abs=1e-4)


def test_the_stored_configs_use_every_setting():
    lines = RECORD.read_text("utf-8").splitlines()
    settings = {line.split()[1].removesuffix(":") for line in lines if line.startswith("setting ")}
    assert {name for stored in SAMPLERS for name in stored["config"]} == settings | {"seed", "rows"}


def test_an_interrupted_bulk_run_resumes(tmp_path, monkeypatch):
    model = Answerer({"Cy": '{"name": "Cy", "age": 19}', "Di": '{"name": "Di", "age": 63}'})
    monkeypatch.setattr("constrained.cli.extract.text_model", lambda name: model)
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    files = "--schema person.json --input people.csv --output results.jsonl --examples examples.jsonl"
    status = main(f"extract {files} --column bio --quote name --instructions Copy.".split())

    assert status == 1  # The second row has no text.
    assert {chat[-1]["content"] for chat in model.chats} == {"Cy is 19", "Di is 63"}
    results = Path("results.jsonl")
    assert results.read_bytes().startswith((STORED / "results.jsonl").read_bytes())
    assert [(line["row"], line.get("value"), line.get("quotes")) for line in read_lines(results)] == [
        (1, {"name": "Zoë", "age": 7}, {"/name": [0, 3]}),
        (2, None, None),
        (3, {"name": "Bo", "age": 41}, {"/name": [0, 2]}),
        (4, {"name": "Cy", "age": 19}, {"/name": [0, 2]}),
        (5, {"name": "Di", "age": 63}, {"/name": [0, 2]}),
    ]
