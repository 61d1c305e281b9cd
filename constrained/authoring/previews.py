"""A draft's random samples and its railroad diagrams."""

from random import Random

from constrained.authoring.diagram import page
from constrained.authoring.document import FormatDocument
from constrained.authoring.drafts import DraftDocument, RegexDocument
from constrained.authoring.sampling import SentenceSampler
from constrained.frontends.rules import Rules, Span
from constrained.frontends.source import Source
from constrained.grammar import nodes
from constrained.grammar.walk import children, reachable
from constrained.printer.quoting import quoted, regex_class

_STRUCTURE = nodes.Sequence | nodes.Choice | nodes.Repeat
_ASSERTIONS = {nodes.Ahead: "lookahead", nodes.Behind: "lookbehind"}


def samples(document: DraftDocument, rule: str | None, count: int, seed: int) -> list[str]:
    """Up to `count` different sentences, of one rule or of the whole format."""
    root = document.rules.root(rule) if rule else document.root
    if document.is_schema and document.schema_options.get("whitespace", "flexible") == "flexible":
        # Random whitespace would hide the values, and flexible whitespace allows this spelling too.
        root = _with_whitespace(document, "spaced").root
    sampler = SentenceSampler(root, Random(seed))
    return list(dict.fromkeys(sampler.sentence() for _ in range(count)))


def diagrams(document: DraftDocument) -> str:
    """The page that `constrained diagram` writes. A schema's whitespace would crowd it, and is left out."""
    root = document.root  # It raises any error.
    if isinstance(document, RegexDocument):
        return page(_as_rules(root), document.path.name)
    drawn = _with_whitespace(document, "compact") if document.is_schema else document
    return page(drawn.rules, document.path.name)


def _with_whitespace(schema: FormatDocument, whitespace: str) -> FormatDocument:
    return FormatDocument(schema.path, schema_options=schema.schema_options | {"whitespace": whitespace})


def _as_rules(regex: nodes.Node) -> Rules:
    """A regex as one rule, so that its alternatives and loops are drawn."""
    rules = Rules(Source(""))
    body = rules.define("regex", 0).body = regex.body if isinstance(regex, nodes.Terminal) else regex
    for node in reachable(body, lambda node: children(node) if isinstance(node, _STRUCTURE) else ()):
        if isinstance(node, nodes.Chars):
            rules.terminals[node] = Span(0, quoted(regex_class(node.ranges))[1:-1].replace("\\\\", "\\"))
        elif isinstance(node, nodes.Text):
            rules.terminals |= {node: Span(0, quoted(node.text))} if node.text else {}
        elif not isinstance(node, _STRUCTURE):
            rules.terminals[node] = Span(0, _ASSERTIONS.get(type(node), "pattern"))
    return rules
