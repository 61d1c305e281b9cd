"""Read and run the `accept:` and `reject:` examples in a grammar's comments."""

import json
import re
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from constrained.authoring.document import FormatDocument
from constrained.authoring.matching import Matcher, abridged
from constrained.authoring.trees import BranchReader
from constrained.errors import GrammarError
from constrained.frontends.kbnf.lexer import Lexeme, unquote
from constrained.frontends.rules import Rules
from constrained.grammar.queries import is_empty
from constrained.printer.quoting import quoted

_HEAD = re.compile(r"^[ \t]*(accept|reject)(?:[ \t]+([\w-]+))?[ \t]*:[ \t]*", re.MULTILINE | re.IGNORECASE)
_STRING = re.compile(r"""("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')[ \t]*,?[ \t]*""")
_MALFORMED = (
    r"""expected an example in straight quotes, as in accept: "text"; inside one, *) is written \x2a)"""
)


class Example(NamedTuple):
    accepted: bool
    rule: str | None
    text: str
    offset: int


@dataclass
class Report:
    count: int
    failures: list[GrammarError] = field(default_factory=list)
    unreached: list[str] = field(default_factory=list)
    """The rules that no accepted example uses."""


def read_examples(rules: Rules) -> tuple[list[Example], list[GrammarError]]:
    """The examples, and an error for each malformed one."""
    examples: list[Example] = []
    errors: list[GrammarError] = []
    for offset, comment in rules.comments.items():
        for head in _HEAD.finditer(comment):
            try:
                examples += _line(rules, head, offset)
            except GrammarError as error:
                errors.append(error)
    return examples, errors


def named_rules(rules: Rules) -> list[tuple[str, int]]:
    """The names in heads such as `accept number:`, with their offsets."""
    heads = ((head, offset) for offset, text in rules.comments.items() for head in _HEAD.finditer(text))
    return [(head[2], offset + head.start(2)) for head, offset in heads if head[2]]


def _line(rules: Rules, head: re.Match[str], offset: int) -> list[Example]:
    if head[2] and not rules.has(head[2]):
        raise rules.source.error(rules.missing(head[2]), offset + head.start(2))
    examples, at = [], head.end()
    while string := _STRING.match(head.string, at):
        text = unquote(Lexeme("string", string[1], offset + at), rules.source).value
        examples.append(Example(head[1].lower() == "accept", head[2], text, offset + at))
        at = string.end()
    if not examples or head.string[at : at + 1] not in ("", "\n"):
        raise rules.source.error(_MALFORMED, offset + at)
    return examples


def run_examples(rules: Rules, start: str | None) -> Report:
    root = rules.start_rule(start)
    examples, errors = read_examples(rules)
    report = Report(len(examples) + len(errors), errors)
    reached: set[str] = set()
    root_of = cache(rules.root)
    matcher_of = cache(lambda rule: None if is_empty(rule) else Matcher(rule, rules))
    reader_of = cache(BranchReader)
    for example in examples:
        rule = root_of(example.rule or start)
        matcher, shown, reason = matcher_of(rule), abridged(quoted(example.text)), ""
        if not (matcher and matcher.matches(example.text)):
            if example.accepted:
                mismatch = matcher and matcher.mismatch(example.text)
                why = (
                    f"at character {mismatch.offset + 1}, {mismatch.reason}"
                    if mismatch
                    else "nothing matches"
                )
                reason = f"{shown} should be accepted; {why}"
        elif example.accepted:
            reached |= reader_of(rule).rules_used(example.text)
        else:
            reason = f"{shown} should be rejected, but `{example.rule or root.name}` matches it"
        if reason:
            report.failures.append(rules.source.error(reason, example.offset))
    reached |= {rule.name for rule in rules.lexer.layout_rules()}
    report.unreached = [name for name in rules.definitions if name not in reached]
    return report


def run_schema_examples(document: FormatDocument) -> Report:
    """A schema's own `examples`, each of which should be accepted with its keys in any order."""
    options = document.schema_options | {"key_order": "any", "whitespace": "spaced"}
    matcher = Matcher(replace(document, schema_options=options).root)
    schema = document.schema
    examples = schema.get("examples", []) if isinstance(schema, dict) else []
    report = Report(len(examples))
    for index, example in enumerate(examples):
        text = json.dumps(example, ensure_ascii=False, default=float)
        if mismatch := matcher.mismatch(text):
            reason = (
                f"{abridged(text)} should be accepted; at character {mismatch.offset + 1}, {mismatch.reason}"
            )
            report.failures.append(GrammarError(reason, file=f"{document.path}#/examples/{index}"))
    return report
