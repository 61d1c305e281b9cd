"""What the commands that take a grammar share: their arguments, and how they report a broken file."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from constrained.authoring.document import FormatDocument, locate
from constrained.cli.status import CommandError, Misuse
from constrained.errors import ConstrainedError
from constrained.frontends.grammar_file import SYNTAXES


def add_grammar_arguments(
    parser: argparse.ArgumentParser, *, many: bool = False, whitespace: str = "flexible"
) -> None:
    parser.add_argument(
        "files",
        metavar="FILE",
        nargs="+" if many else 1,
        help="a .kbnf, .gbnf or .lark grammar, a JSON Schema (.json, .yaml), or a built-in grammar's name",
    )
    parser.add_argument("--start", metavar="RULE", help="the rule to begin with (default: start, or root)")
    parser.add_argument("--syntax", choices=SYNTAXES, help="of the grammar (default: by the file's suffix)")
    parser.add_argument(
        "--database", metavar="FILE", type=Path, help="bind sql to a SQLite file or a SQL script"
    )
    schemas = parser.add_argument_group("for schemas")
    schemas.add_argument(
        "--whitespace",
        choices=["flexible", "spaced", "compact"],
        default=whitespace,
        help="default: %(default)s",
    )
    schemas.add_argument("--key-order", choices=["schema", "any"], default="schema", help="default: schema")
    schemas.add_argument("--no-extra-keys", action="store_true", help="allow only the keys that it names")


def documents(arguments: argparse.Namespace) -> list[FormatDocument]:
    options = {
        "whitespace": arguments.whitespace,
        "key_order": arguments.key_order,
        "extra_keys": not arguments.no_extra_keys,
    }
    try:
        found = [
            FormatDocument(locate(name), arguments.start, options, arguments.syntax, arguments.database)
            for name in arguments.files
        ]
    except FileNotFoundError as error:
        raise Misuse(error) from None
    if arguments.start and any(document.is_schema for document in found):
        raise Misuse("--start names a rule, and a schema has none")
    if arguments.database and arguments.files != ["sql"]:
        raise Misuse("--database is for the built-in grammar sql")
    return found


@contextmanager
def errors_as(kind: type[CommandError]) -> Iterator[None]:
    """Ends the command with all of a grammar's errors, and no traceback."""
    try:
        yield
    except ConstrainedError as error:
        raise kind(with_notes(error)) from None


def with_notes(error: Exception) -> str:
    return "\n".join([str(error), *getattr(error, "__notes__", [])])


def checked_text(text: str) -> str:
    """An argparse type for text, since the shell can pass bytes that are not UTF-8."""
    if text.encode(errors="ignore").decode() != text:
        raise argparse.ArgumentTypeError("this is not valid UTF-8")
    return text


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def write(text: str) -> None:
    """Writes UTF-8 with its line endings as they are, whatever the platform would make of them."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
