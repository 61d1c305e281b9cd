"""`constrained convert`: any grammar or schema as KBNF or GBNF."""

import argparse
import sys

from constrained.authoring.document import FormatDocument
from constrained.authoring.examples import read_examples
from constrained.cli.grammar_arguments import add_grammar_arguments, documents, errors_as, write
from constrained.cli.status import Failure, Misuse
from constrained.printer.gbnf import to_gbnf
from constrained.printer.kbnf import to_kbnf
from constrained.printer.quoting import quoted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_grammar_arguments(parser)
    parser.add_argument("--to", choices=["kbnf", "gbnf"], default="kbnf", help="default: %(default)s")
    parser.add_argument(
        "--loosen", action="store_true", help="leave out what GBNF can't say, and list it on standard error"
    )


def run(arguments: argparse.Namespace) -> int:
    if arguments.loosen and arguments.to != "gbnf":
        raise Misuse("--loosen needs --to gbnf")
    [document] = documents(arguments)
    with errors_as(Failure):
        if not document.is_schema:
            document.rules.bind_tokens(None)  # It refuses any, which would otherwise become text.
        write(_as_gbnf(document, arguments.loosen) if arguments.to == "gbnf" else _as_kbnf(document))
    return 0


def _as_kbnf(document: FormatDocument) -> str:
    rules = to_kbnf(document.root)
    comments = (example.replace("*)", r"\x2a)") for example in _examples(document))
    return "".join(f"(* {comment} *)\n" for comment in comments) + rules


def _as_gbnf(document: FormatDocument, loosen: bool) -> str:
    gbnf = to_gbnf(document.root, loosen=loosen)
    for constraint in gbnf.lost:
        print(f"constrained convert: not enforced: {constraint}", file=sys.stderr)
    # A looser grammar may accept an example that the file rejects.
    return "".join(f"# {example}\n" for example in _examples(document) if not gbnf.lost) + gbnf.text


def _examples(document: FormatDocument) -> list[str]:
    """The examples of the whole grammar, as they are written in a comment."""
    examples = [] if document.is_schema or document.start else read_examples(document.rules)[0]
    return [
        f"{'accept' if example.accepted else 'reject'}: {quoted(example.text)}"
        for example in examples
        if example.rule is None
    ]
