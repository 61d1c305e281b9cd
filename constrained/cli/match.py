"""`constrained match`: whether a text is a sentence, with its parse or the place where it fails."""

import argparse
import sys
from pathlib import Path

from constrained.authoring.expectations import abridged
from constrained.authoring.matching import Matcher, mismatch_error
from constrained.authoring.trees import BranchReader
from constrained.cli.grammar_arguments import add_grammar_arguments, documents, errors_as, write
from constrained.cli.status import Misuse
from constrained.frontends.source import decoded
from constrained.printer.quoting import quoted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_grammar_arguments(parser)
    parser.add_argument(
        "text_file", metavar="TEXT_FILE", nargs="?", default="-", help="default: standard input"
    )
    parser.add_argument("--tree", action="store_true", help="show the rules that make up the text")


def run(arguments: argparse.Namespace) -> int:
    [document] = documents(arguments)
    name = "<stdin>" if arguments.text_file == "-" else arguments.text_file
    with errors_as(Misuse):
        matcher = Matcher(document.root, None if document.is_schema else document.rules)
        text = decoded(_read(arguments.text_file), name)
        if document.is_schema:
            # Files end with a newline, though a model's JSON ends with its value.
            text = text.rstrip(" \t\r\n")
        if mismatch := matcher.mismatch(text):
            write(f"{mismatch_error(mismatch, text, name)}\n")
            return 1
        if not arguments.tree:
            write(f"{name} matches\n")
            return 0
        for branch in BranchReader(document.rules.root(document.start)).read(text):
            if branch.text or not branch.depth:
                write(f"{'  ' * branch.depth}{branch.rule} {abridged(quoted(branch.text[:80]), 70)}\n")
    return 0


def _read(file: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    except OSError as error:
        raise Misuse(f"{file} can't be read: {error.strerror}") from None
