"""Join a builder's template and parts into one grammar, in which each part is a `Capture`."""

from collections.abc import Mapping, Sequence

from constrained.errors import GrammarError
from constrained.formatter.parts.basic import ChoiceExtractor, Part, checked_text
from constrained.formatter.parts.compound import Compound, Setting
from constrained.formatter.parts.extractor import Extractor
from constrained.frontends.kbnf.parser import Parser
from constrained.frontends.source import Source
from constrained.grammar import nodes
from constrained.grammar.nodes import Capture, Node, Rule, Text
from constrained.limits import Limits
from constrained.vocabulary import Vocabulary


def link(
    template: Sequence[str | Extractor],
    parts: Mapping[str, Extractor],
    limits: Limits,
    vocabulary: Vocabulary | None = None,
) -> Node:
    """`parts` go by their references, and each comes after the parts that it holds."""
    linked: dict[str, Node] = {}
    custom: list[_CustomPart] = []

    def node_of(piece: str | Extractor) -> Node:
        return Text(piece) if isinstance(piece, str) else linked[piece.kbnf_reference]

    setting = Setting(node_of, limits, vocabulary)
    for reference, part in parts.items():
        body: Node
        if isinstance(part, Compound):
            body = part._link(setting)
        elif isinstance(part, Part):
            body = part._grammar(limits)
        elif isinstance(part, ChoiceExtractor):
            body = nodes.choice(map(node_of, part._choices))
        else:
            custom.append(_CustomPart(part, limits))
            body = custom[-1].root
        linked[reference] = Capture(body, part)
    for each in custom:
        each.resolve(linked, custom)
    return nodes.sequence(*map(node_of, template))


class _CustomPart:
    """An extractor's rules are its own. A name that it lacks is another part, or else another's rule."""

    def __init__(self, part: Extractor, limits: Limits) -> None:
        self._reference = part.kbnf_reference
        self._source = Source(checked_text(part.kbnf_definition, "kbnf_definition"), type(part).__name__)
        self._rules = Parser(self._source, limits).parse()
        self._defined = {name: self._rules.by_name[name] for name in self._rules.definitions}
        reference = Source(f"__reference ::= {self._reference};", f"{type(part).__name__}.kbnf_reference")
        self._referred: dict[str, Rule] = Parser(reference, limits).parse().by_name
        self.root = self._referred.pop("__reference").body

    def resolve(self, linked: Mapping[str, Node], everyone: Sequence["_CustomPart"]) -> None:
        """Give a body to each rule that is used but not defined."""

        def meanings(name: str) -> list[Node]:
            if name in self._defined:
                return [self._defined[name]]
            if name in linked and name != self._reference:
                return [linked[name]]
            return [other._defined[name] for other in everyone if name in other._defined]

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
