"""The format of an answer: the schema as `json.dumps` would spell it, with any quotes of the text."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from constrained.errors import SchemaError
from constrained.extraction.answering import CAPTURE
from constrained.extraction.fields import has_free_form_object
from constrained.formatter import FormatterBuilder
from constrained.formatter.parts.quotes import QuotingJsonPart
from constrained.frontends.json_schema import read_schema
from constrained.frontends.json_schema.repairs import repaired

Field = str | tuple[str, ...]


class AnswerFormat:
    def __init__(self, schema: Any, registry: Any, quote: str | Iterable[Field]) -> None:
        if isinstance(quote, Mapping) or not isinstance(quote, Iterable):
            raise TypeError(
                f"quote lists the fields that quote each text, and is not a {type(quote).__name__}"
            )
        self.json_schema = _json_schema(schema)
        self.quoted = [quote] if isinstance(quote, str) else list(quote)
        self._schema = schema
        # Models ramble in keys that nobody asked for, so those are allowed only if the schema needs them.
        extra_keys = has_free_form_object(self.json_schema)
        self._options = {"whitespace": "spaced", "extra_keys": extra_keys, "registry": registry}
        try:
            self.unquoted = self._builder({})
        except SchemaError:  # As with minProperties. A real fault is raised again.
            self._options["extra_keys"] = True
            self.unquoted = self._builder({})
        # A misspelt field is refused now, and not once for each text.
        QuotingJsonPart(schema, dict(self._options), None, dict.fromkeys(self.quoted, ""))

    def builder(self, text: str) -> FormatterBuilder:
        if not self.quoted:
            return self.unquoted
        try:
            return self._builder(dict.fromkeys(self.quoted, text))
        except SchemaError as error:  # The schema alone is sound.
            reason = f"the text has nothing to quote that fits ({error.reason})"
            raise SchemaError(reason, pointer=error.pointer, file=error.file) from None

    def _builder(self, quotes: dict[Field, str]) -> FormatterBuilder:
        builder = FormatterBuilder()
        builder.append_str(
            str(builder.json(self._schema, capture_name=CAPTURE, quotes=quotes, **self._options))
        )
        return builder


def _json_schema(schema: Any) -> Any:
    if isinstance(schema, str | bytes):
        raise SchemaError("the first argument is a type, a schema or its Path, and the text comes second")
    if isinstance(schema, dict | bool):
        return repaired(schema).schema
    if isinstance(schema, os.PathLike):
        return repaired(read_schema(Path(schema))).schema
    from constrained.frontends.python_types import describe  # It loads pydantic.

    return describe(schema).schema
