"""The format of an answer: the schema as `json.dumps` would spell it, with any quotes of the text."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from constrained.errors import IncompleteOutput, SchemaError, TokenRejected
from constrained.extraction.answering import CAPTURE
from constrained.extraction.fields import has_free_form_object
from constrained.extraction.tree import Value, dumps, keys_of
from constrained.formatter import Formatter, FormatterBuilder
from constrained.formatter.parts.basic import JsonPart
from constrained.formatter.parts.quotes import replaced_at
from constrained.frontends.json_schema import read_schema
from constrained.frontends.json_schema.repairs import repaired
from constrained.frontends.quoting import QuotedField, quoting_schema, runs_of_words
from constrained.frontends.schema_view import SchemaView
from constrained.grounding.source import Source
from constrained.limits import Limits
from constrained.quote import Quote, located
from constrained.vocabulary import Vocabulary

Field = str | tuple[str, ...]


class AnswerFormat:
    def __init__(
        self,
        schema: Any,
        registry: Any,
        quote: str | Iterable[Field],
        limits: Limits | None = None,
        file: Path | None = None,
    ) -> None:
        """`file` is where a schema that is no `Path` was read from."""
        if isinstance(quote, Mapping) or not isinstance(quote, Iterable):
            raise TypeError(
                f"quote lists the fields that quote each text, and is not a {type(quote).__name__}"
            )
        if isinstance(schema, str | bytes):
            raise SchemaError("the first argument is a type, a schema or its Path, and the text comes second")
        if isinstance(schema, os.PathLike) and not isinstance(schema, dict):
            file, schema = Path(schema), read_schema(Path(schema))
        names = [quote] if isinstance(quote, str) else list(quote)
        self._arguments = schema, registry, names, limits, file
        self._limits = limits
        self._part = JsonPart(schema, {}, None)
        if registry is None and (described := self._part._description()):
            registry = described.registry
        self.json_schema = repaired(self._part._schema()).schema
        self.view = SchemaView(self.json_schema)
        # Models ramble in keys that nobody asked for, so those are allowed only if the schema needs them.
        extra_keys = has_free_form_object(self.json_schema)
        self._options = {"whitespace": "spaced", "extra_keys": extra_keys, "registry": registry, "file": file}
        try:
            self.unquoted = _builder(schema, self._options)
        except SchemaError:  # As with minProperties. A real fault is raised again.
            self._options["extra_keys"] = True
            self.unquoted = _builder(schema, self._options)
        self.quoted = [QuotedField.named(name, self.view) for name in names]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def builder(self, source: Source, also: dict[str, Any] | None = None) -> FormatterBuilder:
        """The format for one text. `also` is a further schema that the answer must fit."""
        schema = self._part._schema()
        if not self.quoted:
            return _builder(schema, self._options | {"also": also}) if also else self.unquoted
        strings = runs_of_words(source.text)
        quoting = quoting_schema((field, source, strings) for field in self.quoted)
        try:
            return _builder(schema, self._options | {"also": (also or {}) | quoting})
        except SchemaError as error:  # The schema alone is sound.
            reason = f"the text has nothing to quote that fits ({error.reason} with a quote of the text)"
            raise SchemaError(reason, pointer=error.pointer, file=error.file) from None

    def fits(self, text: str) -> bool:
        """Whether JSON that was changed after it was written still fits the schema."""
        judge = self._judge.clone()
        try:
            judge.accept_bytes(text.encode())
            judge.finish()
        except (TokenRejected, IncompleteOutput):
            return False
        return True

    def value(self, tree: Value, source: Source) -> Any:
        """The validated object, with its quotes."""
        quotes = {field.keys: list[Value]() for field in self.quoted}
        for path, leaf in tree.leaves() if quotes else ():
            if keys_of(path) in quotes and leaf.place and leaf.string is not None:
                quotes[keys_of(path)].append(leaf)
        copied = [leaf for field in self.quoted if "string" in field.kinds for leaf in quotes[field.keys]]
        self._restore_whitespace(tree, copied, source.text)
        value = self._part._value(tree.as_json())
        for field in self.quoted:
            quoter = _KnownPlaces(quotes[field.keys], source.text)
            value = replaced_at(value, field.keys, partial(field.quoted, source, quoter))
        return value

    def _restore_whitespace(self, tree: Value, leaves: list[Value], text: str) -> None:
        """A quote gets the text's own line breaks, unless a pattern or a length forbids them."""
        written = {}
        for leaf in leaves:
            verbatim = text[slice(*leaf.place or ())]
            if verbatim != leaf.string and verbatim.split() == str(leaf.string).split():
                written[leaf], leaf.content = leaf.content, dumps(verbatim)
        if written and not self.fits(tree.as_json()):
            verbatims = {leaf: leaf.content for leaf in written}
            for leaf in written:
                leaf.content = written[leaf]
            for leaf in written:
                leaf.content = verbatims[leaf]
                if not self.fits(tree.as_json()):
                    leaf.content = written[leaf]

    @cached_property
    def _judge(self) -> Formatter:
        builder = _builder(self._part._schema(), self._options | {"key_order": "any"})
        single_bytes = Vocabulary([bytes([byte]) for byte in range(256)], eos_token_ids=256)
        return builder.build(single_bytes, limits=self._limits)

    @cached_property
    def for_pieces(self) -> AnswerFormat:
        """Without what only a whole text can meet: the least size of a list, and a required quote."""
        schema = _copied(self.json_schema)
        quoted = {field.keys for field in self.quoted}
        pending: list[tuple[tuple[str, ...], SchemaView]] = [((), SchemaView(schema))]
        seen: set[int] = set()
        for keys, view in pending:
            # A definition that two fields share may lead to a quote by only the second of them.
            if seen.issuperset(map(id, view.schemas)) and all(keys != each[: len(keys)] for each in quoted):
                continue
            seen.update(map(id, view.schemas))
            pending += (((*keys, key), inner) for key, inner in view.properties.items())
            for each in view.schemas:
                if "prefixItems" not in each:
                    each.pop("minItems", None)
                if isinstance(each.get("required"), list):
                    each["required"] = [
                        key
                        for key in each["required"]
                        if (*keys, key) not in quoted or "array" in view.at(key).types
                    ]
        return AnswerFormat(schema, self._options["registry"], *self._arguments[2:])


class _KnownPlaces:
    """Gives each string of a field the place that was found for it."""

    def __init__(self, leaves: list[Value], text: str) -> None:
        self._text = text
        self._starts: dict[str, deque[int]] = {}
        for start, end in filter(None, (leaf.place for leaf in leaves)):
            self._starts.setdefault(text[start:end], deque()).append(start)

    def __call__(self, value: Any) -> Any:
        if type(value) in (str, Quote) and self._starts.get(value):
            return Quote(value, self._starts[value].popleft())
        return located(value, self._text)


def _builder(schema: Any, options: dict[str, Any]) -> FormatterBuilder:
    builder = FormatterBuilder()
    builder.append_str(str(builder._add(JsonPart(schema, dict(options), CAPTURE))))
    return builder


def _copied(schema: Any) -> Any:
    """Only lists and dicts are copied, since a type's schema also holds nodes of the IR."""
    if isinstance(schema, dict):
        return {key: _copied(value) for key, value in schema.items()}
    return list(map(_copied, schema)) if isinstance(schema, list) else schema
