"""The pages on grammars, followed as a reader would: save each file, run each command and program.

The commands that name a model get stand-ins, unless REAL_MODEL=1 lets them download and run it.
"""

import codecs
import os
import re
import shlex
from pathlib import Path

import pytest
from support.texts import BYTES
from support.toy_models import Answerer

DOCS = Path(__file__).parents[2] / "docs"
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
REAL_MODEL = os.environ.get("REAL_MODEL") == "1"


def run_session(session, command, monkeypatch):
    for entry in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
        line, _, shown = entry.partition("\n")
        words, stdin = shlex.split(line), ""
        if words[0] == "printf":
            stdin, words = codecs.decode(words[1], "unicode_escape"), words[3:]
        assert words[0] == "constrained"
        if not REAL_MODEL:
            model = Answerer({"": shown.removesuffix("\n")})
            monkeypatch.setattr("constrained.cli.generate.text_model", lambda name, model=model: model)
            monkeypatch.setattr("constrained.cli.explain.load_tokenizer", lambda name: (BYTES, str.encode))
        out = command(*words[1:], stdin=stdin).out
        if "--tokenizer" in words and not REAL_MODEL:
            out, shown = (text.partition("allowed tokens")[0] for text in (out, shown))
        assert out == shown, line


@pytest.mark.parametrize(
    "page",
    ["grammars.md", "grammar-syntax.md", "lark.md", "lexer.md", "commands.md", "regex.md", "kbnf-engine.md"],
)
def test_a_page_s_examples_give_what_it_shows(page, command, monkeypatch):
    blocks = BLOCK.findall((DOCS / page).read_text("utf-8"))
    assert {"console", "python"} & {language for language, _, _ in blocks}
    for language, file, text in blocks:
        if file:
            Path(file).write_text(text, encoding="utf-8")
        elif language == "console":
            run_session(text, command, monkeypatch)
        elif language == "python":
            exec(text, {})
