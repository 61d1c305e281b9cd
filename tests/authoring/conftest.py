import io
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from constrained.cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `constrained` in an empty folder, after writing any `files` there."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, files=(), stdin=""):
        for name, text in dict(files).items():
            Path(name).write_text(text, encoding="utf-8", newline="")
        data = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        try:
            status = main(list(arguments))
        except SystemExit as stop:
            status = stop.code
        return Ran(status, *capsys.readouterr())

    return run
