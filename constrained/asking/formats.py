"""Each kind of format that `ask` takes, as a builder and a way to read what was written under it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from constrained import grammars
from constrained.errors import SchemaError
from constrained.extraction.answering import CAPTURE
from constrained.extraction.fields import Outline
from constrained.extraction.formats import AnswerFormat
from constrained.extraction.partial import partial_values
from constrained.extraction.prompt import paragraphs
from constrained.formatter import FormatterBuilder
from constrained.formatter.parts.extractor import Extractor
from constrained.frontends.json_schema.subschemas import CONSTRAINING, is_annotation
from constrained.json_pointers import json_pointer

_SCHEMA_SUFFIXES = (".json", ".yaml", ".yml")


@dataclass(frozen=True)
class Format:
    builder: FormatterBuilder | None
    """None for free text."""
    value: Callable[[dict[str, Any], str], Any] = lambda _, text: text
    """The answer, from the captures and the text."""
    growing: Callable[[Iterable[str]], Iterator[Any]] = accumulate
    """The answer so far, each time that a piece of its text adds to it."""
    description: str = ""
    """What the prompt should say of the format."""


def format_of(format: Any, registry: Any) -> Format:
    if format is str or format is None:
        return Format(None)
    if isinstance(format, FormatterBuilder):
        # A copy, since what is built from a builder is cached, and its owner may extend it.
        builder = with_parts_of(format)
        builder._template += format._template
        return Format(builder, lambda captures, _: captures) if builder._capture_names else Format(builder)
    if isinstance(format, re.Pattern):
        return Format(_builder_of(lambda f: f.regex(format)))
    if _is_grammar(format):
        return Format(_builder_of(lambda f: f.grammar(format)))
    if isinstance(format, str | bytes):
        raise TypeError(
            f"the format comes before the prompt, and {format!r:.60} is no format: pass a type, a JSON "
            f"Schema, a compiled regex, a file's Path, a builder, or one of {', '.join(grammars.NAMES)}"
        )
    json = AnswerFormat(format, registry, quote=())
    if isinstance(format, dict | os.PathLike):
        _refuse_fields(json.json_schema)
    description = _description(Outline(json.json_schema))
    return Format(json.unquoted, lambda captures, _: captures[CAPTURE], partial_values, description)


def with_parts_of(other: FormatterBuilder | None) -> FormatterBuilder:
    """An empty builder in which the other's parts can be placed."""
    builder = FormatterBuilder()
    if other is not None:
        builder._parts |= other._parts
        builder._capture_names |= other._capture_names
    return builder


def _builder_of(part: Callable[[FormatterBuilder], Extractor]) -> FormatterBuilder:
    builder = FormatterBuilder()
    builder.append_str(str(part(builder)))
    return builder


def _is_grammar(format: Any) -> bool:
    if isinstance(format, os.PathLike):
        return Path(format).suffix.lower() not in _SCHEMA_SUFFIXES
    return isinstance(format, str) and format in grammars.NAMES


def _refuse_fields(schema: Any) -> None:
    """`{"name": "string"}` is a valid schema that allows any JSON, but no caller means it so."""
    if not (isinstance(schema, dict) and CONSTRAINING.isdisjoint(schema)):
        return
    for key in schema:
        if not is_annotation(key):
            reason = f"{key!r} is no keyword, so any JSON would pass; list an object's fields in `properties`"
            raise SchemaError(reason, pointer=json_pointer(key))


def _description(outline: Outline) -> str:
    if not outline.fields:
        form = f"Answer in JSON: {outline.kind}."
    elif outline.keys:
        form = f"Answer in JSON, with these fields:\n{outline.fields}"
    else:
        form = f"Answer with a JSON list. Each item has these fields:\n{outline.fields}"
    return paragraphs(outline.description, form)
