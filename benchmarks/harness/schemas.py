"""Real JSON Schemas with valid and invalid instances: MaskBench, or the user's own in its format.

A case is `{"schema": ..., "tests": [{"valid": true, "data": ...}]}`, and `tests` may be missing. A folder has
one case in each `.json` file. A `.jsonl` or `.jsonl.xz` file has one on each line, with an `id`.
"""

import argparse
import hashlib
import json
import lzma
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

REPOSITORY = "https://github.com/guidance-ai/jsonschemabench"
COMMIT = "ba103c7"
CLONE = Path(__file__).parents[2] / "build" / f"jsonschemabench-{COMMIT}"


class Case(NamedTuple):
    id: str
    schema: Any
    instances: list[tuple[str, bool]]
    """Each instance's JSON text, and whether it is valid."""


def add_arguments(parser: argparse.ArgumentParser, limit: int | None = None) -> None:
    """Add the options whose values `load` takes."""
    parser.add_argument(
        "--data", type=Path, help="a folder, .jsonl or .jsonl.xz of schemas; by default MaskBench is cloned"
    )
    parser.add_argument("--limit", type=_positive, default=limit, help="take a fair sample of this many")


def load(path: Path | None, limit: int | None = None) -> list[Case]:
    """The first `limit` cases in the order of their ids' hashes, so that any prefix is a fair sample."""
    path = path or clone(REPOSITORY, COMMIT, CLONE)
    try:
        cases = _from_folder(path, limit) if path.is_dir() else _from_lines(path, limit)
    except (OSError, EOFError, lzma.LZMAError, ValueError) as error:
        sys.exit(f"cannot read the schemas in {path}: {error}")
    if not cases:
        sys.exit(f"there are no schemas in {path}")
    return cases


def clone(repository: str, commit: str, folder: Path) -> Path:
    """Check the commit out in `folder`, unless that exists. A clone that fails leaves nothing behind."""
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        partial = Path(scratch, "clone")
        try:
            for arguments in (
                ["clone", "--filter=blob:none", "--no-checkout", repository, partial],
                ["-C", partial, "checkout", "--quiet", "--detach", commit],
            ):
                subprocess.run(["git", *arguments], check=True, env=os.environ | {"GIT_TERMINAL_PROMPT": "0"})
        except (OSError, subprocess.CalledProcessError):
            sys.exit(
                f"git could not fetch {repository} at {commit}. To use data that you already have, "
                "run `make bench SCHEMAS=PATH SLOTS=PATH`, or give the script `--data PATH`."
            )
        return partial.rename(folder)


def _from_folder(folder: Path, limit: int | None) -> list[Case]:
    """Takes a clone, its `maskbench` folder, or the folder that holds the cases."""
    inner = (each for each in (folder / "maskbench" / "data", folder / "data") if each.is_dir())
    files = sorted(next(inner, folder).glob("*.json"), key=lambda file: _rank(file.stem))
    return [_parse(file.read_bytes(), file.name, file.stem) for file in files[:limit]]


def _from_lines(path: Path, limit: int | None) -> list[Case]:
    with (lzma.open if path.suffix == ".xz" else open)(path, "rb") as file:
        lines = [(f"line {number}", line) for number, line in enumerate(file, 1) if line.strip()]
    # Only the sample is kept parsed, since the engines' processes inherit this one's memory.
    lines.sort(key=lambda each: _rank(_parse(each[1], each[0], each[0]).id))
    return [_parse(line, place, place) for place, line in lines[:limit]]


def _parse(text: bytes, place: str, default_id: str) -> Case:
    try:
        case = json.loads(text)
        schema, tests = case["schema"], case.get("tests", [])
        instances = [(json.dumps(test["data"], ensure_ascii=False), test["valid"]) for test in tests]
    except ValueError as error:
        raise ValueError(f"{place} is not JSON: {error}") from None
    except (KeyError, TypeError):
        raise ValueError(f'{place} needs a "schema", and "data" and "valid" in each of its "tests"') from None
    return Case(str(case.get("id", default_id)), schema, instances)


def _rank(case_id: str) -> bytes:
    return hashlib.sha256(case_id.encode()).digest()


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return int(text)
