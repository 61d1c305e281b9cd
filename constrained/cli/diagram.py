"""`constrained diagram`: a page of linked railroad diagrams."""

import argparse
from pathlib import Path

from constrained.authoring.diagram import page
from constrained.cli.grammar_arguments import add_grammar_arguments, documents, errors_as, write
from constrained.cli.status import Misuse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_grammar_arguments(parser, whitespace="spaced")
    parser.add_argument("-o", "--output", type=Path, metavar="OUT.html", help="default: standard output")


def run(arguments: argparse.Namespace) -> int:
    [document] = documents(arguments)
    with errors_as(Misuse):
        document.rules.root(document.start)
    try:
        html = page(document.rules, document.path.name)
    except RecursionError:
        raise Misuse(f"{document.path} nests too deeply to draw") from None
    if arguments.output is None:
        write(html)
        return 0
    if arguments.output.exists() and arguments.output.samefile(document.path):
        raise Misuse(f"{arguments.output} is the grammar itself; name another file for the page")
    try:
        arguments.output.write_text(html, encoding="utf-8", errors="replace")
    except OSError as error:
        raise Misuse(f"{arguments.output} can't be written: {error.strerror}") from None
    return 0
