"""Join a builder's template and parts into one grammar, in which each part is a `Capture`."""

import re
from collections.abc import Mapping, Sequence

from constrained.errors import GrammarError
from constrained.formatter._extractor import Extractor
from constrained.formatter._parts import ChoiceExtractor, Part
from constrained.frontends.kbnf import parse_kbnf
from constrained.grammar import nodes
from constrained.grammar.nodes import Capture, Node, Rule, Text
from constrained.limits import Limits

_NAME = re.compile(r"(\w+)(\s*(?:::)?=)?", re.ASCII)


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
        rule.body = _custom_grammar(part, [other for other, _ in custom if other is not part], linked, limits)
    return nodes.sequence(*map(node_of, template))


def _custom_grammar(
    part: Extractor, others: list[Extractor], linked: Mapping[str, Node], limits: Limits
) -> Node:
    """An extractor's helper rules are its own, unless it needs those of the others, as Formatron allows."""
    try:
        return _parse(part, part.kbnf_definition, linked, limits)
    except GrammarError as error:
        try:
            return _parse(part, "\n".join(each.kbnf_definition for each in [part, *others]), linked, limits)
        except GrammarError:
            raise error from None


def _parse(part: Extractor, definition: str, linked: Mapping[str, Node], limits: Limits) -> Node:
    """Parse with a stub for each other part that the rules name, and then fill in the stubs."""
    names = _NAME.findall(definition)
    defined = {name for name, sign in names if sign} | {part.kbnf_reference}
    borrowed = list(dict.fromkeys(name for name, _ in names if name in linked and name not in defined))
    stubs = "".join(f'{name} ::= "stub";' for name in borrowed)
    text = f"{definition}\n__own ::= {part.kbnf_reference};\n__all ::= __own {' '.join(borrowed)};{stubs}"
    root = parse_kbnf(text, start="__all", file=type(part).__name__, limits=limits)
    assert isinstance(root, Rule)
    own, *rules = root.body.parts if isinstance(root.body, nodes.Sequence) else [root.body]
    for rule in rules:
        assert isinstance(rule, Rule)
        rule.body = linked[rule.name]
    assert isinstance(own, Rule)
    return own.body
