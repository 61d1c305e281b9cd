"""`constrained lsp`: a language server for KBNF, GBNF and Lark, on standard input and output."""

import argparse
import logging

from constrained.cli.status import needing_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stdio", action="store_true", help="changes nothing; some editors pass it")


def run(arguments: argparse.Namespace) -> int:
    with needing_extra("editor"):
        from constrained.lsp.features import language_server
    logging.getLogger("pygls").setLevel(logging.ERROR)  # It warns of each notification that has no handler.
    language_server().start_io()
    return 0
