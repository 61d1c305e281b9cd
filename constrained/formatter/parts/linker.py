"""Join a builder's template and parts into one grammar, in which each part is a `Capture`."""

from collections.abc import Mapping, Sequence
from typing import Any

from constrained.errors import GrammarError
from constrained.formatter.parts.extractor import Extractor
from constrained.formatter.parts.part import LinkContext, Part, Piece, checked_text
from constrained.frontends.kbnf.parser import KbnfParser
from constrained.frontends.rules import Rules
from constrained.frontends.source import Source
from constrained.grammar import nodes
from constrained.grammar.nodes import Capture, Node, Rule, Text
from constrained.limits import Limits
from constrained.vocabulary import Vocabulary


def link(
    template: Sequence[Piece],
    parts: Mapping[str, Extractor],
    limits: Limits,
    vocabulary: Vocabulary | None = None,
    *,
    is_native: bool = False,
) -> Node:
    """`parts` is keyed by `kbnf_reference`, and lists each part after the parts that it holds."""
    linked: dict[str, Node] = {}
    custom: list[_CustomPart] = []

    def node_of(piece: Piece) -> Node:
        return Text(piece) if isinstance(piece, str) else linked[piece.kbnf_reference]

    context = LinkContext(node_of, limits, vocabulary, is_native)
    for reference, part in parts.items():
        if not isinstance(part, Part):
            custom.append(part := _CustomPart(part, limits))
        linked[reference] = Capture(part._link(context), part)
    for each in custom:
        each.resolve(linked, custom)
    return nodes.sequence(*map(node_of, template))


class _CustomPart(Part):
    """A user's extractor, whose grammar is its KBNF text.

    A name in that text means the extractor's own rule, or else a part of the builder, or else the
    rule of another custom extractor.
    """

    _is_leaf = False

    def __init__(self, part: Extractor, limits: Limits) -> None:
        super().__init__(part.kbnf_reference, part.capture_name)
        self._extractor = part
        self._reference = part.kbnf_reference
        self._source = Source(checked_text(part.kbnf_definition, "kbnf_definition"), type(part).__name__)
        self._rules = KbnfParser(Rules(self._source, limits)).parse()
        if self._rules.has_lexer or self._rules.imports:
            raise GrammarError(
                "an extractor's rules can't have directives; use grammar()", file=self._source.file
            )
        self._defined = {name: self._rules.by_name[name] for name in self._rules.definitions}
        reference = Source(f"__reference ::= {self._reference};", f"{type(part).__name__}.kbnf_reference")
        self._referred: dict[str, Rule] = KbnfParser(Rules(reference, limits)).parse().by_name
        self._root = self._referred.pop("__reference").body

    def _compile(self, limits: Limits) -> Node:
        return self._root

    def _value(self, text: str) -> Any:
        extracted = self._extractor.extract(text)
        return None if extracted is None else extracted[1]

    def resolve(self, linked: Mapping[str, Node], custom: Sequence["_CustomPart"]) -> None:
        """Give a body to each rule that is used but not defined."""

        def meanings(name: str) -> list[Node]:
            if name in self._defined:
                return [self._defined[name]]
            if name in linked and name != self._reference:
                return [linked[name]]
            return [other._defined[name] for other in custom if name in other._defined]

        for name, offsets in self._rules.uses.items():
            if name not in self._defined:
                if len(found := meanings(name)) != 1:
                    reason = "several other extractors define" if found else "no rule is named"
                    raise self._source.error(f"{reason} {name}", offsets[0])
                self._rules.by_name[name].body = found[0]
        for name, rule in self._referred.items():
            if len(found := meanings(name)) != 1:
                raise GrammarError(f"the definition has no rule named {name}", file=self._source.file)
            rule.body = found[0]
