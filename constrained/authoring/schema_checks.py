"""A schema's errors, its repairs, and the keywords in it that look misspelled.

The compiler stops at its first error. To find the next, the faulty keyword is taken out of a copy.
"""

import difflib
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

from constrained.authoring.document import FormatDocument, start_state
from constrained.authoring.findings import Finding
from constrained.authoring.pointers import placed
from constrained.errors import ConstrainedError, SchemaError
from constrained.frontends.json_schema import compile_schema
from constrained.frontends.json_schema.repairs import Repair, Repaired, repaired
from constrained.frontends.json_schema.subschemas import CONSTRAINING, HOLD_BY_NAME, KEYWORDS, subschemas
from constrained.frontends.regex.ecma import foreign_spellings
from constrained.json_pointers import json_pointer, steps_of

_MOST_ERRORS = 20


def check_schema(document: FormatDocument) -> list[Finding]:
    try:
        read = repaired(document.schema)
    except SchemaError as error:
        return [Finding("error", "invalid", placed(error, document))]
    findings = [Finding("error", "invalid", placed(error, document)) for error in _errors(document, read)]
    if not findings:
        start_state(document.root)
    warnings = {"repaired": [*read.repairs, *_foreign_patterns(read)], "unknown-keyword": _misspellings(read)}
    for code, found in warnings.items():
        for pointer, reason in found:
            findings.append(Finding("warning", code, placed(SchemaError(reason, pointer=pointer), document)))
    return findings


def _foreign_patterns(read: Repaired) -> Iterator[Repair]:
    for path, subschema in subschemas(read.schema):
        patterns: dict[tuple[str, ...], Any] = {("pattern",): subschema.get("pattern")}
        if isinstance(by_pattern := subschema.get("patternProperties"), dict):
            patterns |= {("patternProperties", each): each for each in by_pattern}
        for steps, pattern in patterns.items():
            for spelling in foreign_spellings(pattern) if isinstance(pattern, str) else ():
                reason = f"`{spelling}` is not ECMA-262, and is read as in Python, Rust or PCRE"
                yield Repair(json_pointer(*read.root, *path, *steps), reason)


def _errors(document: FormatDocument, read: Repaired) -> Iterator[SchemaError]:
    try:
        document.root  # noqa: B018
        return
    except SchemaError as first:
        error = first
    schema, seen = deepcopy(read.schema), set[str]()
    wrapped = schema
    for key in reversed(read.root):  # So that the pointers stay those of the file.
        wrapped = {key: wrapped}
    while error.pointer not in seen and len(seen) < _MOST_ERRORS:
        seen.add(error.pointer)
        yield error
        is_own = Path(error.file or document.path).resolve() == document.path.resolve()
        if not (is_own and _take_out(schema, steps_of(error.pointer)[len(read.root) :])):
            return
        try:
            compile_schema(wrapped, file=document.path, **document.schema_options)
            return
        except SchemaError as following:
            error = following
        except ConstrainedError:
            return


def _take_out(schema: Any, steps: list[str]) -> bool:
    """Drop the innermost keyword on a path. A whole subschema stays, as `true`: others may refer to it."""
    for path, subschema in subschemas(schema):
        if list(path) == steps and subschema and path:
            subschema.clear()
            return True
    holders = [(len(path), each) for path, each in subschemas(schema) if list(path) == steps[: len(path)]]
    depth, holder = max(holders, key=lambda found: found[0], default=(0, {}))
    if depth == len(steps) or steps[depth] not in holder:
        return False
    keyword = steps[depth]
    if keyword in HOLD_BY_NAME and len(steps) > depth + 1 and isinstance(holder[keyword], dict):
        holder[keyword][steps[depth + 1]] = True
    else:
        del holder[keyword]
    return True


def _misspellings(read: Repaired) -> Iterator[tuple[str, str]]:
    """JSON Schema ignores a keyword that it does not know, so a typo silently drops a constraint."""
    for path, subschema in subschemas(read.schema):
        for key, value in subschema.items():
            if not isinstance(key, str) or key in KEYWORDS or key.startswith(("x-", "_")):
                continue
            if similar := difflib.get_close_matches(key, KEYWORDS - subschema.keys(), n=1, cutoff=0.8):
                reason = f"`{key}` is no keyword, so it constrains nothing; did you mean `{similar[0]}`?"
                yield json_pointer(*read.root, *path, key), reason
            elif (
                not path
                and CONSTRAINING.isdisjoint(subschema)
                and isinstance(value, dict)
                and "type" in value
            ):
                reason = f"`{key}` is no keyword, so any JSON passes; did you mean it to be in `properties`?"
                yield json_pointer(*read.root, key), reason
