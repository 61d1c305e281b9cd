"""Replays the fuzzers' seeds, and each input that once found a fault. The targets hold the assertions."""

import importlib
from pathlib import Path

import pytest

FUZZ = Path(__file__).parents[2] / "fuzz"


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(FUZZ)
    return importlib.import_module


@pytest.mark.parametrize("target", ["regex", "kbnf", "gbnf", "lark", "schema", "native"])
def test_the_seeds(target, load):
    for seed in load("seeds").seeds(target):
        load("targets").TARGETS[target](seed)


@pytest.mark.parametrize(
    "path", sorted(FUZZ.glob("found/*/*")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_a_fault_that_was_found(path, load):
    load("targets").TARGETS[path.parent.name](path.read_bytes())
