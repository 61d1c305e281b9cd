"""`constrained test`: the examples in a grammar's comments, or under a schema's `examples`."""

import argparse

from constrained.authoring.examples import run_examples, run_schema_examples
from constrained.cli.grammar_arguments import add_grammar_arguments, documents, with_notes, write
from constrained.errors import ConstrainedError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_grammar_arguments(parser, many=True)


def run(arguments: argparse.Namespace) -> int:
    status = 0
    for name, document in zip(arguments.files, documents(arguments), strict=True):
        try:
            report = (
                run_schema_examples(document)
                if document.is_schema
                else run_examples(document.rules, document.start)
            )
        except ConstrainedError as error:
            write(f"{with_notes(error)}\n")
            status = 1
            continue
        write("".join(f"{failure}\n" for failure in report.failures))
        if not report.count:
            where = 'an "examples" array' if document.is_schema else 'a comment with the line accept: "text"'
            write(f"{name}: no examples; add {where}\n")
        else:
            write(f"{name}: {report.count - len(report.failures)} of {report.count} examples hold\n")
            if report.unreached:
                write(f"{name}: no example reaches {', '.join(report.unreached)}\n")
        if report.failures or not report.count:
            status = 1
    return status
