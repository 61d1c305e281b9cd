"""The benchmarks read MaskBench's layout and users' files, and tell outcomes apart."""

import json
import lzma
import runpy
import subprocess
import sys
from types import SimpleNamespace

import pytest
from support.pages import ROOT

schemas = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks/harness/schemas.py")))


def case(schema, valid=(), invalid=()):
    tests = [{"valid": each is valid, "data": data} for each in (valid, invalid) for data in each]
    return {"schema": schema, "tests": tests} if tests else {"schema": schema}


def lay_out(root, cases):
    """As in the public repository, whose top-level `data` has bare schemas and is not MaskBench."""
    files = {"data/bare": {}} | {f"maskbench/data/{name}": cases[name] for name in cases}
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / f"{path}.json").write_text(json.dumps(content, indent=4))
    return root


def test_every_source_gives_the_same_fair_order(tmp_path):
    cases = {
        f"{split}---o{n}": case({"const": n}, [n], ["é"]) for split in ("easy", "hard") for n in range(100)
    }
    clone = lay_out(tmp_path / "clone", cases)
    lines = "".join(json.dumps({"id": name, **each}) + "\n" for name, each in cases.items()).encode()
    (tmp_path / "cases.jsonl").write_bytes(lines)
    (tmp_path / "cases.jsonl.xz").write_bytes(lzma.compress(lines))

    whole = schemas.load(clone)
    assert len(whole) == 200
    assert ("hard---o7", {"const": 7}, [("7", True), ('"é"', False)]) in whole
    assert 15 <= sum(each.id.startswith("easy") for each in whole[:50]) <= 35
    for source in ["clone/maskbench", "clone/maskbench/data", "cases.jsonl", "cases.jsonl.xz"]:
        assert schemas.load(tmp_path / source, 50) == whole[:50]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"schema": {}}\n{"schema"', "line 2 is not JSON"),
        ("a.jsonl", '{"type": "object"}', 'line 1 needs a "schema"'),
        ("a.jsonl", '{"schema": {}, "tests": [1]}', 'line 1 needs a "schema", and "data"'),
        ("a.jsonl", "", "there are no schemas"),
        ("a.jsonl.xz", "this is not compressed", "cannot read the schemas in .*a.jsonl.xz"),
    ],
)
def test_a_bad_file_is_reported_with_its_place(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(SystemExit, match=message):
        schemas.load(tmp_path / name)


def test_a_clone_is_of_the_commit_or_leaves_nothing(tmp_path):
    origin, clone = tmp_path / "origin", tmp_path / "build" / "clone"

    def git(*arguments):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", "-C", origin, *author, *arguments], text=True).strip()

    for name in ("first", "second"):
        lay_out(origin, {name: case({})})
        git("init")
        git("add", ".")
        git("commit", "--no-gpg-sign", "--message", name)

    for repository, commit in [(tmp_path / "missing", "HEAD"), (origin, "0000000")]:
        with pytest.raises(SystemExit, match="SCHEMAS=PATH"):
            schemas.clone(str(repository), commit, clone)
        assert not list(clone.parent.iterdir())
    schemas.clone(str(origin), git("rev-parse", "--short", "HEAD~"), clone)
    assert [each.id for each in schemas.load(clone)] == ["first"]


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks need Linux")
def test_each_outcome_is_counted(tmp_path):
    """Wrong labels stand in for a wrong engine."""
    cases = {
        "passes": case({"type": "integer", "minimum": 10}, [12], [1, "a"]),
        "has no tests": case({"type": "string"}),
        "is refused": case({"$ref": "#/nowhere"}),
        "seems too strict": case({"type": "integer"}, ["a"]),
        "seems unsound": case({"type": "integer"}, ["a"], [1]),
    }
    script, data = ROOT / "benchmarks/side_by_side.py", lay_out(tmp_path, cases)
    output = subprocess.check_output([sys.executable, script, "constrained", "--data", data], text=True)
    table = dict(line.strip("| ").split(" | ") for line in output.splitlines())
    assert "5 schemas, 2 timed" in table
    expected = {"pass %": "40.0", "refused": "1", "too strict": "1", "unsound": "1", "crash": "0"}
    assert {label: table[label] for label in expected} == expected
