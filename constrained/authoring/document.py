"""A grammar or schema named on the command line."""

import os
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from constrained import grammars
from constrained.engines import State, native
from constrained.errors import GrammarError, SchemaError
from constrained.formatter import FormatterBuilder
from constrained.frontends.grammar_file import rules_of
from constrained.frontends.json_schema import compile_schema, read_schema
from constrained.frontends.kbnf import kbnf_rules
from constrained.frontends.rules import Rules, Syntax
from constrained.frontends.source import Source, read_source
from constrained.grammar.nodes import Node
from constrained.limits import DEFAULT_LIMITS, Limits
from constrained.printer.kbnf import to_kbnf
from constrained.vocabulary import Vocabulary

_SCHEMA_SUFFIXES = (".json", ".yaml", ".yml")


def locate(name: str) -> Path:
    """The file of that name, or else the built-in grammar."""
    if name in grammars.NAMES and not os.path.isfile(name):
        return grammars.path(name)
    if os.path.isdir(name):
        raise FileNotFoundError(f"{name} is a folder, not a file")
    if not os.path.exists(name):
        built_in = "" if Path(name).suffix else f"; the built-in grammars are {', '.join(grammars.NAMES)}"
        raise FileNotFoundError(f"there is no file {name}{built_in}")
    return Path(name)


@dataclass
class FormatDocument:
    """A grammar or schema file. It is read at first use, which raises any error in it."""

    path: Path
    start: str | None = None
    schema_options: dict[str, Any] = field(default_factory=dict)
    syntax: Syntax | None = None
    database: Path | None = None
    """For the built-in `sql`: the schema to bind it to."""

    @property
    def is_schema(self) -> bool:
        return not self.syntax and self.path.suffix.lower() in _SCHEMA_SUFFIXES

    @cached_property
    def text(self) -> str:
        return grammars.sql_for(self.database) if self.database else read_source(self.path)

    @cached_property
    def schema(self) -> dict[str, Any] | bool:
        """A fault in the file's syntax is raised with its line and column, as for a grammar."""
        try:
            return read_schema(self.path)
        except SchemaError as error:
            cause = error.__context__
            if not isinstance(cause, GrammarError) or cause.line is None or cause.column is None:
                raise
            offset = Source(self.text).offset_of(cause)
            raise GrammarError(cause.reason, source=self.text, offset=offset, file=str(self.path)) from None

    @cached_property
    def root(self) -> Node:
        if not self.is_schema:
            return self.rules.root(self.start)
        return compile_schema(self.schema, file=self.path, **self.schema_options)

    @cached_property
    def rules(self) -> Rules:
        """The file's own rules, with its errors listed in them; for a schema, those of its KBNF."""
        if self.is_schema:
            return kbnf_rules(to_kbnf(self.root), file=str(self.path))
        if self.text.lstrip().startswith("{"):
            reason = "this looks like a JSON Schema; the name of such a file must end in .json"
            raise GrammarError(reason, source=self.text, offset=self.text.index("{"), file=str(self.path))
        return rules_of(self.text, str(self.path), syntax=self.syntax)

    def builder(self) -> FormatterBuilder:
        builder = FormatterBuilder()
        if self.is_schema:
            builder.append_str(f"{builder.json(self.path, **self.schema_options)}")
        else:
            self.rules.start_rule(self.start)
            source = self.text if self.database else self.path
            builder.append_str(f"{builder.grammar(source, self.start, syntax=self.syntax)}")
        return builder


def start_state(grammar: Node, limits: Limits = DEFAULT_LIMITS) -> State:
    """The engine at the start of a grammar, for reading bytes."""
    return native.start_state(grammar, _bytes(), limits)


@cache
def _bytes() -> Vocabulary:
    return Vocabulary([bytes([byte]) for byte in range(256)])
