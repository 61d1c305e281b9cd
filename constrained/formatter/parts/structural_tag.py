"""A structural tag as a part. Its grammar depends on which of its markers are special tokens."""

from typing import Any

from constrained.formatter.parts.compound import Compound
from constrained.formatter.parts.markers import Prose
from constrained.formatter.parts.part import LinkContext, fresh_nonterminal
from constrained.frontends.markup import Markup
from constrained.frontends.structural_tags import compile_structural_tag, read_structural_tag
from constrained.grammar.nodes import Node


class StructuralTagPart(Compound):
    _is_transparent = True

    def __init__(self, spec: Any, capture_name: str | None) -> None:
        super().__init__(fresh_nonterminal("structural_tag"), capture_name)
        self._spec = read_structural_tag(spec)

    def _link(self, context: LinkContext) -> Node:
        node = compile_structural_tag(self._spec, context.vocabulary, context.limits)
        return Prose.around(node, token_names=Markup.of(context.vocabulary).names)
