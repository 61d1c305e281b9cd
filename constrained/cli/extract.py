"""`constrained extract`: one text to JSON, or a file of texts to a file of results."""

import argparse
import hashlib
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from constrained.cli.status import Failure, Misuse
from constrained.errors import ConstrainedError, GrammarError, LimitError, SchemaError
from constrained.extraction import DEFAULT_MODEL, ExtractionTask
from constrained.extraction.bulk import Record, json_line, open_results, records
from constrained.extraction.hosts import text_model
from constrained.extraction.input import FORMATS, FileError, InputRow, decode, read_examples, read_rows
from constrained.frontends.json_schema import read_schema


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("text", metavar="TEXT", nargs="?", help="by default, standard input")
    add("--schema", metavar="FILE", type=Path, required=True, help="a JSON Schema")
    add("--model", metavar="NAME", default=DEFAULT_MODEL, help="a name or a folder (default: %(default)s)")
    add("--examples", metavar="FILE", type=Path, help='JSON Lines of {"text": ..., "value": ...}')
    add("--instructions", metavar="TEXT", help="more for the model to read before each text")
    add(
        "--max-tokens", metavar="N", type=_positive, default=512, help="for one answer (default: %(default)s)"
    )
    add(
        "--on-limit",
        choices=["raise", "close"],
        default="raise",
        help="whether a longer answer fails, or is cut short and stays valid (default: %(default)s)",
    )
    add("--quote", metavar="FIELD", action="append", default=[], help="a field that must quote the text")
    add("--encoding", metavar="NAME", help="of the input, if it is not UTF-8 or UTF-16")

    add = parser.add_argument_group("many texts").add_argument
    add("--input", metavar="FILE", type=Path, help="lines of text, JSON Lines or CSV")
    add(
        "--output", metavar="FILE", type=Path, help="JSON Lines; a second run goes on where the first stopped"
    )
    add("--column", metavar="NAME", help="the column or key with the texts (default: text)")
    add("--format", choices=FORMATS, help="of the input (default: by its suffix)")
    add("--batch-size", metavar="N", type=_positive, default=8, help="texts at once (default: %(default)s)")


def run(arguments: argparse.Namespace) -> int:
    if arguments.input is not None and arguments.text is not None:
        raise Misuse("give either TEXT or --input, not both")
    for option in ("output", "column", "format"):
        if arguments.input is None and getattr(arguments, option) is not None:
            raise Misuse(f"--{option} needs --input")
    with _reporting_errors():
        examples = read_examples(arguments.examples) if arguments.examples else []
        task = ExtractionTask(
            arguments.schema,
            model=_ModelByName(arguments.model),
            examples=examples,
            instructions=arguments.instructions,
            quote=arguments.quote,
            max_tokens=arguments.max_tokens,
            on_limit=arguments.on_limit,
            batch_size=arguments.batch_size,
        )
        if arguments.input is None:
            return _run_text(task, arguments)
        settings = [read_schema(arguments.schema), arguments.model, arguments.instructions, examples]
        return _run_file(task, _fingerprint(*settings, *sorted(set(arguments.quote))), arguments)


class _ModelByName:
    """Loads only once there is work for it, and reports a failure to load as such."""

    def __init__(self, name: str) -> None:
        self._name = name

    def as_model(self) -> Any:
        try:
            return text_model(self._name)
        except (ImportError, OSError, ValueError) as error:
            raise Failure(f"cannot load the model {self._name!r}: {error}") from None


def _run_text(task: ExtractionTask, arguments: argparse.Namespace) -> int:
    text: str | None = arguments.text
    if text is None:
        text = decode(sys.stdin.buffer.read(), "standard input", arguments.encoding)
    if not text.strip():
        raise Misuse("the text is empty")
    (attempt,) = task._settled([text.strip()])
    if attempt.error is not None:
        raise attempt.error
    _print(attempt.value)
    if attempt.was_closed:
        print(f"the value may be cut short by --max-tokens {arguments.max_tokens}", file=sys.stderr)
    return 0


def _run_file(task: ExtractionTask, job: str, arguments: argparse.Namespace) -> int:
    rows = read_rows(
        arguments.input, format=arguments.format, column=arguments.column, encoding=arguments.encoding
    )
    with _destination(arguments.output, rows, job) as (failed, write):
        earlier = len(failed)
        numbers = [number for number in range(1, len(rows) + 1) if number not in failed]
        for batch in records(task, rows, numbers, job, arguments.batch_size):
            write(batch)
            failed |= {record["row"]: "error" in record for record in batch}
            if len(failed) < len(rows):
                _show_progress(failed, len(rows), earlier)
    _show_progress(failed, len(rows), earlier)
    return int(any(failed.values()))


@contextmanager
def _destination(
    path: Path | None, rows: list[InputRow], job: str
) -> Iterator[tuple[dict[int, bool], Callable[[list[Record]], None]]]:
    if path is None:
        yield {}, lambda batch: _print(*batch)
    else:
        with open_results(path, rows, job) as results:
            yield results


def _show_progress(failed: dict[int, bool], total: int, earlier: int) -> None:
    """On a terminal one line is rewritten; a log gets a line for each batch."""
    line = f"{len(failed)} of {total} rows done, {sum(failed.values())} failed"
    if earlier:
        line += f" ({earlier} were done before)"
    rewrite = sys.stderr.isatty() and len(failed) < total
    print(line, end="\r" if rewrite else "\n", file=sys.stderr, flush=True)


def _fingerprint(*settings: Any) -> str:
    """A hash of the settings that affect results, so that a run never resumes a different job."""
    return hashlib.sha256(json.dumps(settings, default=str).encode()).hexdigest()[:12]


def _print(*values: Any) -> None:
    """JSON is UTF-8, whatever the locale is."""
    sys.stdout.buffer.write(b"".join(map(json_line, values)))
    sys.stdout.buffer.flush()


@contextmanager
def _reporting_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        if error.filename is None:
            raise Failure(str(error)) from None
        raise Misuse(f"{error.filename}: {error.strerror}") from None
    except (FileError, SchemaError, GrammarError, LimitError) as error:
        raise Misuse(str(error)) from None
    except (ConstrainedError, ValueError) as error:
        raise Failure(str(error)) from None


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)
