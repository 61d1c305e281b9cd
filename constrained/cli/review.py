"""`constrained review`: a file of results as a page for a person to check."""

import argparse
from pathlib import Path

from constrained.cli.status import Misuse
from constrained.extraction.bulk.results import read_results
from constrained.extraction.bulk.review import SIGNATURE, review_page


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", metavar="RESULTS", type=Path, help="what `constrained extract --output` wrote")
    add("--output", "-o", metavar="FILE", type=Path, help="the page (default: RESULTS, ending in .html)")


def run(arguments: argparse.Namespace) -> int:
    try:
        page = review_page(read_results(arguments.results), arguments.results.name)
        output = arguments.output or arguments.results.with_suffix(".html")
        if output.is_file() and output.stat().st_size and SIGNATURE.encode() not in output.read_bytes()[:200]:
            raise Misuse(f"{output} exists and is not a review page; choose another --output")
        output.write_bytes(page.encode(errors="replace"))
    except OSError as error:
        raise Misuse(f"{error.filename}: {error.strerror}") from None
    except ValueError as error:
        raise Misuse(str(error)) from None
    print(output)
    return 0
