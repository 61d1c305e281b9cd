"""A draft's findings and failing examples, each with the stretch of text that an editor should underline."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from constrained.authoring.checks import check
from constrained.authoring.document import FormatDocument, start_state
from constrained.authoring.drafts import DraftDocument, RegexDocument, real_path
from constrained.authoring.examples import Example, read_examples, run_examples, run_schema_examples
from constrained.authoring.findings import Finding
from constrained.authoring.pointers import placed
from constrained.errors import ConstrainedError, GrammarError, LimitError, SchemaError
from constrained.frontends.rules import Rules
from constrained.frontends.source import Source

_LEXEME = re.compile(r"""(?:#\w*)?(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')|%?[\w-]+|\\?\S""")
_LAST_BLANKS = re.compile(r"(?<![\\\s])\s+\Z")
_VERBOSE = re.compile(r"\(\?[a-z]*x")
_MISSPELLING = re.compile(r"`([^`]+)`[^`]*; did you mean `([^`]+)`\?")


class Fix(NamedTuple):
    """Puts `text` in the place of a misspelled name."""

    start: int
    end: int
    text: str


class Diagnostic(NamedTuple):
    start: int
    end: int
    severity: Literal["error", "warning", "note"]
    code: str
    message: str
    fix: Fix | None = None


@dataclass
class PlacedExample:
    text: str
    accepted: bool
    rule: str | None
    start: int
    end: int
    failure: str | None = None

    @property
    def claim(self) -> tuple[str, bool, str | None]:
        return self.text, self.accepted, self.rule


class Outcome(NamedTuple):
    examples: list[PlacedExample]
    unreached: list[str]
    """The rules that no accepted example uses."""


@dataclass
class Diagnosis:
    findings: list[Diagnostic]
    compiles: bool = False
    examples: list[PlacedExample] = field(default_factory=list)
    """Empty unless it compiles."""
    rules: dict[str, int] = field(default_factory=dict)
    """Where each is first defined."""
    start: str | None = None
    """The rule from which it was checked, unless that is the default one."""
    imports: list[str] = field(default_factory=list)
    """The real paths of the other files on which all this depends."""

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The findings and the failing examples, in the order of the text."""
        failures = [
            Diagnostic(each.start, each.end, "error", "example", each.failure)
            for each in self.examples
            if each.failure
        ]
        return sorted(self.findings + failures, key=lambda diagnostic: diagnostic.start)


def diagnose(document: DraftDocument) -> Diagnosis:
    """It lists the examples, but does not run them."""
    document = _as_a_whole(document)
    findings = _check_regex(document) if isinstance(document, RegexDocument) else check(document)
    # A file that is imported along two paths has its errors listed twice.
    diagnostics = dict.fromkeys(_diagnostic(finding, document) for finding in findings)
    diagnosis = Diagnosis(list(diagnostics), start=document.start)
    if document.start and not document.draft.start:
        diagnosis.findings = _without_start(diagnosis.findings, document, document.start)
    diagnosis.compiles = all(finding.severity != "error" for finding in findings)
    if document.is_grammar and "rules" in vars(document):  # Else the file could not be parsed at all.
        diagnosis.rules = {name: offsets[0] for name, offsets in document.rules.definitions.items()}
    if diagnosis.compiles:
        diagnosis.examples = _examples(document)
    diagnosis.imports = list(map(str, document.imports))
    return diagnosis


def outcome_of_examples(document: DraftDocument) -> Outcome:
    document = _as_a_whole(document)
    examples = _examples(document)
    if not examples:
        return Outcome([], [])
    if document.is_schema:
        report = run_schema_examples(FormatDocument(document.path, schema_options=document.schema_options))
        for error in report.failures:
            examples[int(str(error.file).rpartition("/")[2])].failure = error.reason
    else:
        report = run_examples(document.rules, document.start)
        failures = {document.rules.source.offset_of(error): error.reason for error in report.failures}
        for example in examples:
            example.failure = failures.get(example.start)
    return Outcome(examples, report.unreached)


def _as_a_whole(document: DraftDocument) -> DraftDocument:
    """To try one rule should not make the others unreachable, nor the examples of the whole fail."""
    start = document.start
    with suppress(ConstrainedError):
        if start and document.rules.has(document.rules.default_start):
            start = None
        elif not start and document.draft.may_lack_start and document.is_grammar:
            start = _stand_in_for_start(document.rules)
    if start != document.start:
        document = copy(document)
        document.start = start
    return document


def _stand_in_for_start(rules: Rules) -> str | None:
    """The first rule of a grammar that has no start rule, not even in other capitals."""
    if rules.default_start in map(str.lower, [*rules.definitions, *rules.imports]):
        return None
    return next((name for name in rules.definitions if rules.rule(name) not in rules.instances), None)


def _without_start(findings: list[Diagnostic], document: DraftDocument, first: str) -> list[Diagnostic]:
    """A note takes the place of the warnings that only make sense for a whole grammar."""
    rules = document.rules
    at = rules.definitions[first][0]
    reason = f"no rule is named `{rules.default_start}`, so whoever uses this file must name a rule of it"
    note = Diagnostic(at, at + len(first), "note", "no-start", reason)
    kept = [each for each in findings if each.code not in ("unreachable", "open-ending")]
    return kept if rules.errors else [note, *kept]  # A syntax error may hide the start rule.


def at_top(reason: str) -> Diagnostic:
    """An error of the file as a whole."""
    return Diagnostic(0, 0, "error", "invalid", reason)


def _check_regex(document: RegexDocument) -> list[Finding]:
    try:
        start_state(document.root)
    except GrammarError as error:
        return [Finding("error", "invalid", error)]
    except LimitError as error:
        return [Finding("error", "invalid", GrammarError(error.reason))]
    if (blank := _LAST_BLANKS.search(document.pattern)) and not _VERBOSE.match(document.pattern):
        reason = "the text must end with this whitespace too; delete it, or write [ ] if you mean it"
        place = GrammarError(reason, source=document.text, offset=blank.start())
        return [Finding("warning", "invisible-character", place)]
    return []


def _examples(document: DraftDocument) -> list[PlacedExample]:
    examples = read_examples(document.rules)[0] if document.is_grammar else _schema_examples(document)
    return [
        PlacedExample(text, accepted, rule, offset, _lexeme_end(document.text, offset))
        for accepted, rule, text, offset in examples
    ]


def _schema_examples(document: DraftDocument) -> Iterator[Example]:
    schema = document.is_schema and document.schema
    values = schema.get("examples") if isinstance(schema, dict) else None
    for index, value in enumerate(values if isinstance(values, list) else []):
        place = placed(SchemaError("", pointer=f"/examples/{index}"), document)
        text = json.dumps(value, ensure_ascii=False, default=float)
        yield Example(True, None, text, Source(document.text).offset_of(place))


def _diagnostic(finding: Finding, document: DraftDocument) -> Diagnostic:
    error, text = finding.error, document.text
    if error.file and real_path(error.file) != real_path(document.path):
        return _from_another_file(finding, Path(error.file), text)
    start = Source(text).offset_of(error)
    end = _lexeme_end(text, start) if error.line else start
    return Diagnostic(
        start, end, finding.severity, finding.code, error.reason, _fix(error.reason, text, start, end)
    )


def _from_another_file(finding: Finding, file: Path, text: str) -> Diagnostic:
    """It is shown where the text names that file, and at the top if the import is an indirect one."""
    line = f", line {finding.error.line}" if finding.error.line else ""
    name = rf"(?<![\w-])({re.escape(file.stem)}(?:{re.escape(file.suffix)})?)(?![\w-])"
    mention = re.search(rf"(?:%import|\$ref).*?{name}", text)
    start, end = mention.span(1) if mention else (0, 0)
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
