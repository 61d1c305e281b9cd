"""A draft's findings and failing examples, each with the stretch of text that an editor should underline."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from constrained.authoring.checks import check
from constrained.authoring.document import FormatDocument, start_state
from constrained.authoring.drafts import DraftDocument, RegexDocument, offset_of, real_path
from constrained.authoring.examples import read_examples, run_examples, run_schema_examples
from constrained.authoring.findings import Finding
from constrained.authoring.pointers import placed
from constrained.errors import GrammarError, LimitError, SchemaError

_LEXEME = re.compile(r"""(?:#\w*)?(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')|%?[\w-]+|\\?\S""")
_MISSPELLING = re.compile(r"`([^`]+)`[^`]*; did you mean `([^`]+)`\?")


class Fix(NamedTuple):
    """Puts `text` in the place of a misspelled name."""

    start: int
    end: int
    text: str


class Diagnostic(NamedTuple):
    start: int
    end: int
    severity: Literal["error", "warning"]
    code: str
    message: str
    fix: Fix | None = None


class TestedExample(NamedTuple):
    text: str
    accepted: bool
    rule: str | None
    offset: int
    failure: str | None


@dataclass
class Diagnosis:
    diagnostics: list[Diagnostic]
    compiles: bool = False
    examples: list[TestedExample] = field(default_factory=list)
    unreached: list[str] = field(default_factory=list)
    """The rules that no accepted example uses."""
    rules: list[str] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    """The real paths of the other files on which all this depends."""


def diagnose(document: DraftDocument) -> Diagnosis:
    findings = _check_regex(document) if isinstance(document, RegexDocument) else check(document)
    diagnosis = Diagnosis([_diagnostic(finding, document) for finding in findings])
    diagnosis.compiles = all(finding.severity != "error" for finding in findings)
    if document.is_grammar and "rules" in vars(document):  # Else the file could not be parsed at all.
        diagnosis.rules = list(document.rules.definitions)
    if diagnosis.compiles:
        try:
            _test_examples(document, diagnosis)
        except LimitError as error:
            diagnosis.diagnostics.append(at_top(f"the examples can't be run: {error.reason}"))
    diagnosis.imports = list(map(str, document.imports))
    diagnosis.diagnostics.sort(key=lambda diagnostic: diagnostic.start)
    return diagnosis


def at_top(reason: str) -> Diagnostic:
    """An error of the file as a whole."""
    return Diagnostic(0, 0, "error", "invalid", reason)


def _check_regex(document: RegexDocument) -> list[Finding]:
    try:
        start_state(document.root)
    except (GrammarError, LimitError) as error:
        return [
            Finding(
                "error", "invalid", error if isinstance(error, GrammarError) else GrammarError(error.reason)
            )
        ]
    return []


def _test_examples(document: DraftDocument, diagnosis: Diagnosis) -> None:
    if document.is_schema:
        diagnosis.examples = _schema_examples(document)
    elif document.is_grammar and (examples := read_examples(document.rules)[0]):
        report = run_examples(document.rules, document.start)
        failures = {offset_of(error, document.text): error.reason for error in report.failures}
        diagnosis.unreached = report.unreached
        diagnosis.examples = [
            TestedExample(each.text, each.accepted, each.rule, each.offset, failures.get(each.offset))
            for each in examples
        ]
    for example in diagnosis.examples:
        if example.failure:
            end = _lexeme_end(document.text, example.offset)
            diagnosis.diagnostics.append(Diagnostic(example.offset, end, "error", "example", example.failure))


def _schema_examples(document: DraftDocument) -> list[TestedExample]:
    values = document.schema.get("examples") if isinstance(document.schema, dict) else None
    if not isinstance(values, list):
        return []
    report = run_schema_examples(FormatDocument(document.path, schema_options=document.schema_options))
    failures = {str(error.file).rpartition("#")[2]: error.reason for error in report.failures}
    examples = []
    for index, value in enumerate(values):
        pointer, text = f"/examples/{index}", json.dumps(value, ensure_ascii=False, default=float)
        offset = offset_of(placed(SchemaError("", pointer=pointer), document), document.text)
        examples.append(TestedExample(text, True, None, offset, failures.get(pointer)))
    return examples


def _diagnostic(finding: Finding, document: DraftDocument) -> Diagnostic:
    error, text = finding.error, document.text
    if error.file and real_path(error.file) != real_path(document.path):
        return _from_another_file(finding, Path(error.file), text)
    start = offset_of(error, text)
    end = _lexeme_end(text, start) if error.line else start
    return Diagnostic(
        start, end, finding.severity, finding.code, error.reason, _fix(error.reason, text, start, end)
    )


def _from_another_file(finding: Finding, file: Path, text: str) -> Diagnostic:
    """It is shown where the text names that file, and at the top if the import is an indirect one."""
    line = f", line {finding.error.line}" if finding.error.line else ""
    mention = re.search(rf"(?<=[\"'./]){re.escape(file.stem)}\b(?:{re.escape(file.suffix)})?", text)
    start, end = mention.span() if mention else (0, 0)
    return Diagnostic(
        start, end, finding.severity, finding.code, f"{file.name}{line}: {finding.error.reason}"
    )


def _lexeme_end(text: str, start: int) -> int:
    found = _LEXEME.match(text, start)
    return found.end() if found else start


def _fix(reason: str, text: str, start: int, end: int) -> Fix | None:
    """A fix only if the misspelled name stands at this place, as a missing start rule's does not."""
    if (found := _MISSPELLING.search(reason)) and text[start:end].strip("\"'") == found[1]:
        start = text.index(found[1], start)
        return Fix(start, start + len(found[1]), found[2])
    return None
