"""Join a builder's template and parts into one grammar, in which each part is a `Capture`."""

from collections.abc import Mapping, Sequence

from constrained.formatter._extractor import Extractor
from constrained.formatter._parts import ChoiceExtractor, Part
from constrained.grammar import nodes
from constrained.grammar.nodes import Capture, Node, Rule, Text
from constrained.limits import Limits


def link(template: Sequence[str | Extractor], parts: Mapping[str, Extractor], limits: Limits) -> Node:
    """`parts` go by their references, and a choice comes after the parts that it holds."""
    linked: dict[str, Node] = {}
    custom: list[tuple[Extractor, Rule]] = []

    def node_of(piece: str | Extractor) -> Node:
        return Text(piece) if isinstance(piece, str) else linked[piece.kbnf_reference]

    for reference, part in parts.items():
        body: Node
        if isinstance(part, Part):
            body = part._grammar(limits)
        elif isinstance(part, ChoiceExtractor):
            body = nodes.choice(map(node_of, part._choices))
        else:
            body = Rule("extractor", nodes.NOTHING)  # Its rules may refer to parts that come later.
            custom.append((part, body))
        linked[reference] = Capture(body, part)
    for part, rule in custom:
        from constrained.frontends.kbnf import parse_kbnf

        text = f"{part.kbnf_definition}\n__root ::= {part.kbnf_reference};"
        rule.body = parse_kbnf(text, start="__root", limits=limits)
    return nodes.sequence(*map(node_of, template))
