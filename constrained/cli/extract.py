"""`constrained extract`: one text to JSON, or a file of texts to a file of results."""

import argparse
import hashlib
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from constrained.cli.model_arguments import add_model_arguments, remote_model
from constrained.cli.schemas import named_schema, schema_identity
from constrained.cli.status import Failure, Misuse
from constrained.errors import ConstrainedError, GrammarError, LimitError, SchemaError
from constrained.extraction import ExtractionTask
from constrained.extraction.bulk.input import FORMATS, FileError, InputRow, decode, read_examples, read_rows
from constrained.extraction.bulk.json_lines import json_line
from constrained.extraction.bulk.records import Record, outcome_of, records
from constrained.extraction.bulk.results import open_results
from constrained.extraction.bulk.table import Table
from constrained.extraction.hosts import text_model
from constrained.extraction.plain_data import plain_data
from constrained.extraction.progress import is_terminal, progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("text", metavar="TEXT", nargs="?", help="by default, standard input")
    add("--schema", metavar="FILE", required=True, help="a JSON Schema, or a Python type as module:Class")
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
    add("--min-confidence", metavar="P", type=float, default=0.0, help="leave out optional values below this")
    add("--chunk-tokens", metavar="N", type=_positive, help="read a longer text in pieces")
    add("--details", action="store_true", help="print each field's confidence and place beside the value")
    add("--encoding", metavar="NAME", help="of the input, if it is not UTF-8 or UTF-16")
    add_model_arguments(parser)

    add = parser.add_argument_group("many texts").add_argument
    add("--input", metavar="FILE", type=Path, help="lines of text, JSON Lines or CSV")
    add(
        "--output",
        metavar="FILE",
        type=Path,
        help="JSON Lines, or .csv; a second run goes on where the first stopped",
    )
    add("--column", metavar="NAME", help="the column or key with the texts (default: text)")
    add("--keep", metavar="COLUMN", action="append", default=[], help="a column to copy into the results")
    add("--format", choices=FORMATS, help="of the input (default: by its suffix)")
    add("--batch-size", metavar="N", type=_positive, default=8, help="texts at once (default: %(default)s)")


def run(arguments: argparse.Namespace) -> int:
    if arguments.input is not None and arguments.text is not None:
        raise Misuse("give either TEXT or --input, not both")
    for option in ("output", "column", "keep", "format"):
        if arguments.input is None and getattr(arguments, option) not in (None, []):
            raise Misuse(f"--{option} needs --input")
    if not 0 <= arguments.min_confidence <= 1:
        raise Misuse(f"--min-confidence is from 0 to 1, not {arguments.min_confidence}")
    with _reporting_errors():
        schema = named_schema(arguments.schema)
        examples = read_examples(arguments.examples) if arguments.examples else []
        if remote := remote_model(arguments):
            arguments.model = remote[1]
        task = ExtractionTask(
            schema,
            model=remote or _ModelByName(arguments.model),
            examples=examples,
            instructions=arguments.instructions,
            quote=arguments.quote,
            max_tokens=arguments.max_tokens,
            on_limit=arguments.on_limit,
            batch_size=arguments.batch_size,
            details=arguments.details,
            min_confidence=arguments.min_confidence,
            chunk_tokens=arguments.chunk_tokens,
        )
        if arguments.input is None:
            return _run_text(task, arguments)
        return _run_file(task, _job(schema, examples, arguments), arguments)


class _ModelByName:
    """Loads only once there is work for it, and reports a failure to load as such."""

    def __init__(self, name: str) -> None:
        self._name = name

    def as_model(self) -> Any:
        try:
            return text_model(self._name)
        except (ImportError, OSError, ValueError) as error:
            raise Failure(f"cannot load the model {self._name!r}: {error}") from None


def _run_text(task: ExtractionTask[Any], arguments: argparse.Namespace) -> int:
    text: str | None = arguments.text
    if text is None:
        text = decode(sys.stdin.buffer.read(), "standard input", arguments.encoding)
    if not text.strip():
        raise Misuse("the text is empty")
    with progress_bar(1) as advance:
        (details,) = task._outcomes([text.strip()], advance)
    if isinstance(details, Exception):
        raise Failure(outcome_of(details)["error"]["message"])
    if arguments.details:  # The places are in the text as it was given.
        _print(outcome_of(details, offset=len(text) - len(text.lstrip())))
    else:
        _print(plain_data(details.value))
    if details.closed:
        print(f"the value may be cut short by --max-tokens {arguments.max_tokens}", file=sys.stderr)
    return 0


def _run_file(task: ExtractionTask[Any], job: str, arguments: argparse.Namespace) -> int:
    keep = list(dict.fromkeys(arguments.keep))
    rows = read_rows(
        arguments.input,
        format=arguments.format,
        column=arguments.column,
        encoding=arguments.encoding,
        keep=keep,
    )
    table = Table(task._brief.format.view, keep, like=arguments.input)
    with _destination(arguments.output, rows, job, table) as (failed, write):
        earlier = len(failed)
        numbers = [number for number in range(1, len(rows) + 1) if number not in failed]
        # Results that scroll by on the terminal are progress enough, and would tear the bar.
        is_wanted = arguments.output is not None or not sys.stdout.isatty()
        with progress_bar(len(rows), done=earlier, is_wanted=is_wanted) as advance:
            for record in records(task, rows, numbers, job, advance):
                write(record)
                failed[record["row"]] = "error" in record
    if is_terminal() or any(failed.values()):
        before = f" ({earlier} were done before)" if earlier else ""
        print(
            f"{len(failed)} of {len(rows)} rows done, {sum(failed.values())} failed{before}", file=sys.stderr
        )
    return int(any(failed.values()))


@contextmanager
def _destination(
    path: Path | None, rows: list[InputRow], job: str, table: Table
) -> Iterator[tuple[dict[int, bool], Callable[[Record], None]]]:
    if path is None:
        yield {}, _print
    else:
        with open_results(path, rows, job, table) as results:
            yield results


def _job(schema: Any, examples: list[tuple[str, Any]], arguments: argparse.Namespace) -> str:
    """A hash of the settings that affect results, so that a run never resumes a different job."""
    settings = [schema_identity(schema), arguments.model, arguments.instructions, examples]
    settings += sorted(set(arguments.quote))
    # These count only if they are given, since stored results have hashes without them.
    given = {name: getattr(arguments, name) for name in ("keep", "min_confidence", "chunk_tokens")}
    settings += [[name, value] for name, value in given.items() if value]
    return hashlib.sha256(json.dumps(settings, default=str).encode()).hexdigest()[:12]


def _print(value: Any) -> None:
    """JSON is UTF-8, whatever the locale is."""
    sys.stdout.buffer.write(json_line(value))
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
