"""The entry point of the `constrained` command: it parses the arguments and runs a subcommand.

Each subcommand is one module with `add_arguments(parser)` and `run(arguments)`, which returns the exit
status. Only the chosen one is imported, so none pays for another's imports.
"""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from constrained.cli.status import CommandError

_COMMANDS = {
    "extract": "turn a text into JSON that fits a schema",
    "review": "write a page on which to check extracted values",
    "check": "list the errors and warnings of grammars",
    "match": "say whether a text fits a grammar, or where it fails",
    "test": "run the examples in grammars' comments",
    "sample": "print random sentences of a grammar",
    "explain": "show the tokens that a grammar allows after a text",
    "diagram": "draw a grammar as a page of railroad diagrams",
    "convert": "print a grammar or a schema as KBNF or GBNF",
    "generate": "stream a model's answer under a grammar",
    "playground": "write and try a grammar in the browser",
    "lsp": "serve an editor over the Language Server Protocol",
}
_INTERRUPTED = 130
_BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 0 for success, 1 for a failure and 2 for misuse."""
    argv = sys.argv[1:] if argv is None else argv
    arguments = _parser(chosen=argv[0] if argv else None).parse_args(argv)
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except CommandError as error:
        print(f"constrained {arguments.command}: {error}", file=sys.stderr)
        return error.status
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as `head` does. Without this, Python's last flush would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    return status


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="constrained", description="Make a language model's output fit a format, always."
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == chosen:
            module = importlib.import_module(f"{__package__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
