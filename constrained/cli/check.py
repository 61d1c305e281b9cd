"""`constrained check`: errors and warnings, for people or for editors."""

import argparse
import json

from constrained.authoring.checks import check
from constrained.authoring.findings import Finding
from constrained.cli.grammar_arguments import add_grammar_arguments, documents, write


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_grammar_arguments(parser, many=True)
    parser.add_argument("--json", action="store_true", help="print the findings as a JSON array")


def run(arguments: argparse.Namespace) -> int:
    findings = [finding for document in documents(arguments) for finding in check(document)]
    if arguments.json:
        print(json.dumps([_as_data(finding) for finding in findings], indent=2))
    else:
        write("".join(map(_as_text, findings)))
    return 1 if findings else 0


def _as_data(finding: Finding) -> dict[str, object]:
    error = finding.error
    place = {"file": error.file, "line": error.line, "column": error.column}
    return {**place, "severity": finding.severity, "code": finding.code, "message": error.reason}


def _as_text(finding: Finding) -> str:
    """In the form that editors and terminals know from compilers."""
    error = finding.error
    place = f"{error.file}:{error.line}:{error.column}" if error.line else error.file
    code = f" [{finding.code}]" if finding.severity == "warning" else ""
    excerpt = str(error).split("\n")[-2:] if error.line else []
    return "\n".join([f"{place}: {finding.severity}: {error.reason}{code}", *excerpt, ""])
