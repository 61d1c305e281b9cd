"""A page of railroad diagrams, one for each rule, that needs no other file and runs no script."""

from collections import defaultdict
from collections.abc import Generator
from html import escape
from typing import Any

import railroad

from constrained.authoring.expectations import abridged
from constrained.frontends.rules import Rules
from constrained.grammar.nodes import (
    Choice,
    Complement,
    Intersection,
    Node,
    Repeat,
    Rule,
    Sequence,
    Shortest,
    Text,
)
from constrained.grammar.walk import children, each, evaluate, own_nodes

_ROW_WIDTH = 900
_OPERATORS = {Shortest: "the shortest match of", Complement: "any text but", Intersection: "all of"}
_STYLE = """
:root { color-scheme: light dark; --ink: light-dark(#24292f, #d8dee6); --link: light-dark(#0550ae, #8cbcff); }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem; }
h1, h2, nav, p a { font-family: ui-monospace, monospace; overflow-wrap: anywhere; }
h2 { font-size: 1.1rem; margin: 0; }
a { color: var(--link); }
nav a { margin-right: .6rem; }
section { border-top: 1px solid #8884; margin-top: 1rem; padding-top: 1rem; overflow-x: auto; }
section:target h2 { background: #fc04; }
section p { margin: 0; font-size: .85rem; }
svg path { stroke: var(--ink); stroke-width: 1.5; fill: none; }
svg rect { stroke: var(--ink); stroke-width: 1.5; fill: #58f3; }
svg .terminal rect { fill: #4b63; }
svg .pattern rect { fill: #fb34; }
svg text { font: 14px monospace; text-anchor: middle; white-space: pre; fill: var(--ink); }
svg text.comment { font-size: 12px; }
svg a text { fill: var(--link); text-decoration: underline; }
"""


def page(rules: Rules, title: str) -> str:
    users: dict[str, dict[str, None]] = defaultdict(dict)
    for name in rules.definitions:
        for node in own_nodes(rules.rule(name)):
            if isinstance(node, Rule):
                users[node.name][name] = None
    sections = "\n".join(_section(rules, name, users[name]) for name in rules.definitions)
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n<h1>{escape(title)}</h1>\n"
        f"<nav>{' '.join(map(_link, rules.definitions))}</nav>\n{sections}\n</html>\n"
    )


def _link(name: str) -> str:
    return f'<a href="#{escape(name)}">{escape(name)}</a>'


def _section(rules: Rules, name: str, users: dict[str, None]) -> str:
    svg: list[str] = []
    railroad.Diagram(_drawing(rules, rules.rule(name).body)).writeSvg(svg.append)
    used_by = f"<p>used by {', '.join(map(_link, users))}</p>" if users else ""
    used_by += "<p>ignored between lexemes</p>" * (rules.rule(name) in rules.lexer.ignored)
    return f'<section id="{escape(name)}"><h2>{escape(name)}</h2>{"".join(svg)}{used_by}</section>'


def _drawing(rules: Rules, body: Node) -> Any:
    def visit(place: tuple[Node, object]) -> Generator[tuple[Node, object], Any, Any]:
        node = place[0]
        if span := rules.terminals.get(node):
            kind = "" if isinstance(node, Text) else "pattern"
            return railroad.Terminal(abridged(span.text, 80), title=span.text, cls=kind)
        if isinstance(node, Rule):
            return railroad.NonTerminal(
                node.name, href=f"#{node.name}" if node.name in rules.definitions else None
            )
        if not isinstance(node, Sequence | Choice | Repeat | Shortest | Complement | Intersection):
            return railroad.Skip()
        # A drawing can stand at only one place, so each use of a node gets a key of its own.
        parts: list[Any] = yield from each((part, object()) for part in children(node))
        if isinstance(node, Shortest | Complement | Intersection):
            return railroad.Group(railroad.Choice(0, *parts), _OPERATORS[type(node)])
        if isinstance(node, Repeat):
            return _loop(parts[0], node.least, node.most)
        if isinstance(node, Choice):
            return railroad.Choice(0, *parts) if parts else railroad.Comment("nothing matches")
        return _rows(parts)

    return evaluate((body, object()), visit)


def _loop(body: Any, least: int, most: int | None) -> Any:
    if most != 1:
        counts = f"{least}" if least == most else f"{least} to {most}" if most else f"{least} or more"
        body = railroad.OneOrMore(body, railroad.Comment(f"{counts} times") if most or least > 1 else None)
    return body if least else railroad.Optional(body)


def _rows(parts: list[Any]) -> Any:
    rows: list[list[Any]] = [[]]
    for part in parts:
        if rows[-1] and sum(each.width for each in rows[-1]) + part.width > _ROW_WIDTH:
            rows.append([])
        rows[-1].append(part)
    lines = [railroad.Sequence(*row) for row in rows]
    return railroad.Stack(*lines) if len(lines) > 1 else lines[0]
