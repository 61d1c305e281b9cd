"""Texts that people wrote and labelled: the Snips NLU benchmark (Coucke et al., 2018; CC0), or one's own.

A file is a JSON list of `{"task": name, "fields": [...], "examples": [...], "tests": [...]}`. An
example or a test is `[text, {field: string}]`, and leaves out the fields that its text lacks.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, create_model

from harness.schemas import clone

REPOSITORY = "https://github.com/sonos/nlu-benchmark"
CLONE = Path(__file__).parents[2] / "build" / "nlu-benchmark"
EXAMPLES = 70

Labelled = tuple[str, dict[str, str]]


class Task(NamedTuple):
    schema: type[BaseModel]
    """An object of optional strings."""
    examples: list[Labelled]
    tests: list[Labelled]


def add_arguments(parser: argparse.ArgumentParser, skip: int, limit: int) -> None:
    add = parser.add_argument
    add(
        "--data",
        type=Path,
        help="a file of tasks, or a clone of the Snips benchmark; by default it is cloned",
    )
    add("--skip", type=int, default=skip, help="leave out each task's first texts (default: %(default)s)")
    add("--limit", type=int, default=limit, help="texts for each task (default: %(default)s)")


def load(arguments: argparse.Namespace) -> list[Task]:
    path = arguments.data or clone(REPOSITORY, "origin/HEAD", CLONE)
    try:
        listed = _from_clone(path) if path.is_dir() else json.loads(path.read_bytes())
        tasks = [
            Task(
                create_model(each["task"], **dict.fromkeys(each["fields"], (str | None, None))),
                [tuple(example) for example in each["examples"]],
                each["tests"][arguments.skip :][: arguments.limit],
            )
            for each in listed
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"cannot read the tasks in {path}: {error!r}")
    if not any(task.tests for task in tasks):
        sys.exit(f"there are no texts to read in {path}")
    return tasks


def _from_clone(folder: Path) -> list[dict]:
    tasks = []
    for intent in sorted(filter(Path.is_dir, (folder / "2017-06-custom-intent-engines").iterdir())):
        train, tests = (_labelled(intent / f"{part}_{intent.name}.json") for part in ("train", "validate"))
        fields = sorted({field for _, label in train + tests for field in label})
        tasks.append({"task": intent.name, "fields": fields, "examples": train[:EXAMPLES], "tests": tests})
    return tasks


def _labelled(file: Path) -> list[Labelled]:
    """Without the texts that give one field several values."""
    (queries,) = json.loads(file.read_text(encoding="utf-8", errors="replace")).values()
    texts = []
    for parts in (query["data"] for query in queries):
        pairs = [(part["entity"], part["text"].strip()) for part in parts if "entity" in part]
        if len(dict(pairs)) == len(pairs):
            texts.append(("".join(part["text"] for part in parts).strip(), dict(pairs)))
    return texts
