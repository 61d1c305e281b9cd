"""`constrained convert`: any grammar or schema as KBNF."""

import argparse

from constrained.authoring.examples import read_examples
from constrained.cli.grammar_arguments import add_grammar_arguments, documents, errors_as, write
from constrained.cli.status import Failure
from constrained.printer.kbnf import to_kbnf
from constrained.printer.quoting import quoted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_grammar_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    [document] = documents(arguments)
    with errors_as(Failure):
        rules = to_kbnf(document.root)
    for example in [] if document.is_schema or document.start else read_examples(document.rules)[0]:
        if example.rule is None:
            text = quoted(example.text).replace("*)", r"\x2a)")
            write(f"(* {'accept' if example.accepted else 'reject'}: {text} *)\n")
    write(rules)
    return 0
