"""The playground over HTTP: whom it answers, which files it touches, and what its views say."""

import json
import os
import re
import socket
import sys
from pathlib import Path
from typing import NamedTuple

import httpx
import jsonschema
import psutil
import pytest
from support.playground import playground, train_tokenizer
from tokenizers import ByteLevelBPETokenizer

from constrained.cli import main

GRAMMAR = 'start ::= "é" word "!";\nword ::= "yes" | "yesterday" | "no";\n'


class Served(NamedTuple):
    client: httpx.Client
    file: Path
    tokenizer: ByteLevelBPETokenizer

    def ask(self, route, source, document="file", **body):
        return self.client.post(f"api/{route}", json={"document": document, "source": source, **body}).json()

    def save(self, text, version=None):
        version = version or self.client.get("api/file").json()["version"]
        return self.client.post("api/save", json={"text": text, "version": version})


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    top = tmp_path_factory.mktemp("playground")
    (top / "project").mkdir()
    tokenizer = train_tokenizer(["yes no yesterday é!", "yesterday", "no"], top / "tokenizer.json")
    file = top / "project" / "main.kbnf"
    with (
        playground(file, "--tokenizer", top / "tokenizer.json", "--model", top / "no-model") as address,
        httpx.Client(base_url=address, timeout=60, trust_env=False) as client,
    ):
        yield Served(client, file, tokenizer)


@pytest.fixture
def served(running):
    running.file.unlink(missing_ok=True)
    running.file.write_text(GRAMMAR, "utf-8")
    return running


def test_it_listens_on_loopback_only(served):
    sockets = [
        each for child in psutil.Process().children(recursive=True) for each in child.net_connections()
    ]
    port = served.client.base_url.port
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN" and each.laddr.port == port] == [
        "127.0.0.1"
    ]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "site.example"},
        {"Host": "127.0.0.1.site.example"},
        {"Host": "site.example", "Origin": "http://site.example"},
        {"Origin": "http://site.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_another_site_gets_no_answer(served, headers):
    body = {"text": "gone", "version": served.client.get("api/file").json()["version"]}
    for path in ("", "main.js", "api/file"):
        assert served.client.get(path, headers=headers).status_code == 403
    assert served.client.post("api/save", json=body, headers=headers).status_code == 403
    assert served.file.read_text("utf-8") == GRAMMAR


def test_a_forwarded_port_and_a_link_from_elsewhere_work(served):
    forwarded = {"Host": "localhost:9000", "Origin": "http://localhost:9000", "Sec-Fetch-Site": "same-origin"}
    assert served.client.get("api/file", headers=forwarded).json()["text"] == GRAMMAR
    page = served.client.get("", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    assert page.status_code == 200 and "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


def test_a_malformed_request_gets_its_cause(served):
    assert (
        served.client.post("api/save", content="{}", headers={"Content-Type": "text/plain"}).status_code
        == 415
    )
    assert served.client.post("api/check", json={"document": "kbnf"}).json() == {
        "error": "source: Field required"
    }
    assert "document: " in served.ask("check", "", document="../other")["error"]
    assert served.client.get("%2e%2e/server.py").status_code == 404


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_saved_file_keeps_its_encoding_and_line_ending(served, encoding, newline):
    served.file.write_text(GRAMMAR, encoding, newline=newline)
    assert served.client.get("api/file").json()["text"] == GRAMMAR
    edited = GRAMMAR.replace("no", "🐟")
    assert served.save(edited).status_code == 200
    assert served.file.read_bytes() == edited.replace("\n", newline).encode(encoding)


def test_saving_keeps_a_link_and_permissions_and_leaves_nothing_behind(served, tmp_path):
    target = served.file.replace(tmp_path / "target.kbnf")
    target.chmod(0o640)
    served.file.symlink_to(target)
    served.save("new")
    assert served.file.is_symlink() and target.read_text() == "new"
    assert target.stat().st_mode & 0o777 == 0o640 and os.listdir(tmp_path) == ["target.kbnf"]


@pytest.mark.parametrize("before, after", [(GRAMMAR, GRAMMAR.upper()), (GRAMMAR, None), (None, "")])
def test_a_change_on_disk_is_never_overwritten(served, before, after):
    def put(text):
        served.file.unlink() if text is None else served.file.write_text(text, "utf-8")

    put(before)
    version = served.client.get("api/file").json()["version"]
    put(after)
    assert served.save("mine", version).status_code == 409
    assert (served.file.read_text("utf-8") if served.file.exists() else None) == after


def test_a_scratch_schema_reads_no_file(served, tmp_path):
    (tmp_path / "other.json").write_text('{"const": "private"}')
    source = json.dumps({"$ref": (tmp_path / "other.json").as_uri()})
    assert "with a FILE" in served.ask("check", source, "schema")["findings"][0]["message"]
    assert "with a FILE" in served.ask("samples", source, "schema")["error"]


def test_unsaved_text_imports_only_formats_beside_the_file(served):
    near, far = served.file.with_name("near.kbnf"), served.file.parents[1] / "far.kbnf"
    near.with_name("notes.txt").write_text('word ::= "private";')
    far.write_text('word ::= "far";')
    for text in ("one", "two"):
        near.write_text(f'word ::= "{text}";')
        source = '%import "near.kbnf"; start ::= word;'
        assert served.ask("samples", source) == [text]
        assert (
            "".join(each["text"] for each in served.ask("mask", source, path=[], position=0)["forced"])
            == text
        )
    for name in ("notes.txt", "../far.kbnf"):
        source = f'%import "{name}"; start ::= word;'
        assert "save main.kbnf first" in served.ask("samples", source)["error"]
    served.save(source)
    assert served.ask("samples", source) == ["far"]


def test_every_starter_is_clean_and_takes_its_text(served):
    for language, starter in served.client.get("api/setup").json()["starters"].items():
        assert served.ask("check", starter["source"], language)["findings"] == [], language
        examples = served.ask("examples", starter["source"], language)["examples"]
        assert not any(example["failure"] for example in examples), language
        assert served.ask("try", starter["source"], language, text=starter["text"])["tree"], language
        assert "<svg" in served.ask("diagrams", starter["source"], language)


@pytest.mark.parametrize(
    "language, source, marked, words",
    [
        ("kbnf", 'start ::= "🐟" wrod;\nword ::= "a";', "wrod", "did you mean `word`"),
        ("gbnf", 'root ::= "a"\nspare-rule ::= "b"', "spare-rule", "can't be reached"),
        ("regex", "a|b \n", "", "end with this whitespace"),
        ("regex", "🐟(a|b", "(", "never closed"),
        ("schema", '{"title": "🐟",\n "maxLenght": 3}', '"maxLenght"', "did you mean `maxLength`"),
        ("schema", '{"type": "string",}', "}", "remove the comma"),
        ("kbnf", "start ::= " + "(" * 500 + '"a"' + ")" * 500 + ";", "", "nest over"),
        ("regex", "(" * 500 + "a" + ")" * 500, "", "nest"),
    ],
    ids=range(8),
)
def test_a_finding_has_its_place(served, language, source, marked, words):
    [found] = served.ask("check", source, language)["findings"]
    assert source[found["start"] : found["end"]] == marked and words in found["message"]


@pytest.mark.parametrize(
    "language, source",
    [
        ("kbnf", '(* accept: "🐟", "b" *) start ::= "🐟";'),
        ("schema", '{"const": "🐟", "examples": ["🐟", "b"]}'),
    ],
)
def test_a_failing_example_has_its_place(served, language, source):
    holding, failing = served.ask("examples", source, language)["examples"]
    assert holding["failure"] is None and "should be accepted" in failing["failure"]
    assert source[failing["start"] : failing["end"]] == '"b"'


def test_another_start_changes_the_findings_only_if_there_is_no_default(served):
    source = f'(* accept: "éno!" *) {GRAMMAR}'
    assert served.ask("check", source, start="word")["findings"] == []
    assert served.ask("examples", source, start="word")["examples"][0]["failure"] is None
    assert served.ask("try", source, start="word", text="no")["can_stop"]
    [found] = served.ask("check", source.replace("start", "top"), start="word")["findings"]
    assert found["message"] == "`top` can't be reached from `word`"


def test_a_trial_says_how_far_a_text_fits_and_what_could_follow(served):
    trial = served.ask("try", GRAMMAR, text="éyesX")
    assert (trial["fits"], trial["can_stop"], trial["continuations"]) == (4, False, ["!", "terday!"])
    assert served.ask("try", 'start ::= "α" | "β" "x";', text="")["continuations"] == ["α", "βx"]


@pytest.mark.parametrize(
    "language, source, text, rows",
    [
        (
            "regex",
            r"(?P<a>x(y)?)(z)?(é+)",
            "xyéé",
            [(0, "match", "xyéé"), (1, "a", "xy"), (2, "group 2", "y"), (1, "group 4", "éé")],
        ),
        ("kbnf", GRAMMAR, "éno!", [(0, "start", "éno!"), (1, "word", "no")]),
        ("regex", "a+\n\n", "aa", [(0, "match", "aa")]),
        (
            "schema",
            "{}",
            r'{"a\"": [1, "]"]}',
            [
                (0, "object", r'{"a\"": [1, "]"]}'),
                (1, r'"a\""', '[1, "]"]'),
                (2, "number", "1"),
                (2, "string", '"]"'),
            ],
        ),
    ],
)
def test_a_tree_has_spans(served, language, source, text, rows):
    tree = served.ask("try", source, language, text=text)["tree"]
    assert [(row["depth"], row["label"], text[row["start"] : row["end"]]) for row in tree] == rows


def test_samples_pass_their_judges(served):
    schema = {"type": "array", "items": {"type": "integer", "minimum": 5}, "maxItems": 4}
    texts = served.ask("samples", json.dumps(schema), "schema")
    assert len(texts) > 3 and all(jsonschema.validate(json.loads(text), schema) is None for text in texts)
    texts = served.ask("samples", r"\d{2}-[a-f]+", "regex")
    assert len(texts) > 3 and all(re.fullmatch(r"\d{2}-[a-f]+", text) for text in texts)
    assert sorted(served.ask("samples", GRAMMAR, rule="word")) == ["no", "yes", "yesterday"]


def test_a_mask_holds_the_tokens_that_can_go_on(served):
    assert served.client.post("api/tokenizer", json={}).json()["is_loaded"]
    tokenizer, sentences = served.tokenizer, ["yes!", "yesterday!", "no!"]
    prefix = tokenizer.encode("é").ids
    mask = served.ask("mask", GRAMMAR, path="éyesterday?", position=len(prefix))
    assert [token["id"] for token in mask["path"]] == tokenizer.encode("éyesterday?").ids
    assert mask["fits"] == len(mask["path"]) - 1
    vocabulary = tokenizer.get_vocab()
    expected = {
        token for text, token in vocabulary.items() if any(each.startswith(text) for each in sentences)
    }
    assert {token["id"] for token in mask["allowed"]} == expected and vocabulary["yesterday"] in expected

    found = served.ask("mask", GRAMMAR, path=prefix, position=9, search="no")
    assert [[token["text"] for token in found[kind]] for kind in ("allowed", "forbidden")] == [
        ["no"],
        [" no"],
    ]
    forced = served.ask("mask", GRAMMAR, path=[*prefix, vocabulary["n"]], position=9)["forced"]
    assert "".join(token["text"] for token in forced) == "o!"
    assert served.ask("mask", GRAMMAR, path=[10**9], position=1)["position"] == 0


def test_forced_text_has_whole_characters_where_tokens_split_them(served):
    mask = served.ask("mask", 'start ::= "漢字" #"[ab]";', path=[], position=0)
    assert (mask["forced_text"], len(mask["forced"])) == ("漢字", 6)


def test_a_token_s_name_in_a_text_is_that_token_where_the_format_allows_it(served):
    assert served.client.post("api/tokenizer", json={}).json()["is_loaded"]
    think, yes = map(served.tokenizer.token_to_id, ["<think>", "yes"])
    source, text = f'root ::= <think> <[{yes}]> "<think>"', f"<think><[{yes}]><think>"
    assert served.ask("try", source, "gbnf", text=text)["can_stop"]
    mask = served.ask("mask", source, "gbnf", path=text, position=99)
    ids = [token["id"] for token in mask["path"]]
    assert mask["can_stop"] and ids[:2] == [think, yes] and served.tokenizer.decode(ids[2:]) == "<think>"
    for position, kind in enumerate(["allowed", "forbidden"]):
        found = served.ask("mask", source, "gbnf", path=ids, position=position, search="think")
        assert [token["id"] for token in found[kind]] == [think]


def test_a_model_that_is_missing_is_an_error_of_the_run(served):
    assert re.search("the model .*no-model can't be loaded", served.ask("run", GRAMMAR, prompt="Hi")["error"])


@pytest.mark.parametrize(
    "argument, words",
    [
        (".", "is not a file"),
        ("no/such.kbnf", "no folder no"),
        ("latin.kbnf", "0xE9 is not valid"),
        ("--port=70000", "65535"),
    ],
)
def test_the_command_refuses_what_it_cannot_open(argument, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("latin.kbnf").write_text(GRAMMAR, "latin-1")
    assert main(["playground", "--no-browser", argument]) == 2
    assert words in capsys.readouterr().err


def test_a_port_that_is_taken_is_named(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["playground", "--no-browser", f"--port={port}"]) == 2
    assert f"port {port}" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command, module, package",
    [("playground", "playground.server", "uvicorn"), ("lsp", "lsp.features", "lsprotocol")],
)
def test_a_missing_extra_is_named(command, module, package, monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, f"constrained.{module}", raising=False)
    monkeypatch.setitem(sys.modules, package, None)
    assert main([command]) == 2
    assert "pip install '.[editor]'" in capsys.readouterr().err
