"""KBNF's directives that name rules and files: `%token`, `%keywords`, `%indent` and `%import`."""

from collections.abc import Callable
from pathlib import Path

from constrained import grammars
from constrained.frontends.kbnf.lexer import Lexeme, unquote
from constrained.frontends.lexing import Indentation
from constrained.frontends.rules import Import, Rules, Span

DIRECTIVES = ("%ignore", "%token", "%keywords", "%indent", "%import")


def declare_terminals(rules: Rules, directive: Lexeme, words: list[Lexeme]) -> None:
    """`words` are the lexemes between the directive and its semicolon, without commas."""
    lexer, error = rules.lexer, rules.source.error
    rules.has_lexer = True
    for before, word in zip([directive, *words], words, strict=False):
        is_priority = word.kind == "number" and before.kind == "name" and directive.text == "%token"
        if is_priority:
            lexer.terminals[rules.rule(before.text)] = int(word.text)
        elif word.kind != "name":
            raise error(f"{directive.text} takes the names of rules, and then a semicolon", word.offset)
    names = [word for word in words if word.kind == "name"]
    if directive.text == "%indent":
        if len(names) != 3 or len({name.text for name in names}) != 3 or lexer.indentation:
            reason = "%indent stands once, with three names: the newline's rule, the indent and the dedent"
            raise error(reason, directive.offset)
        markers = [rules.define(name.text, name.offset) for name in names[1:]]
        lexer.indentation = Indentation(rules.rule(names[0].text), *markers)
        lexer.terminals.update(dict.fromkeys(markers, 0))
        del names[1:]
    elif not names:
        raise error(f"{directive.text} needs the name of a rule", directive.offset)
    for name in names:
        lexer.terminals.setdefault(rule := rules.use(name.text, name.offset), 0)
        lexer.names += [rule] * (directive.text == "%keywords")


def import_rules(
    rules: Rules, directive: Lexeme, words: list[Lexeme], parse: Callable[[Rules], object]
) -> None:
    """`%import "file" a, b as c;`. Without names, it takes all but `start`."""
    if not words or words[0].kind != "string" or any(word.kind != "name" for word in words[1:]):
        raise rules.source.error(
            'expected a file and names, as in %import "a.kbnf" x, y as z;', directive.offset
        )
    pairs: list[tuple[Span, Span]] = []
    names = [Span(word.offset, word.text) for word in words[1:]]
    while names:
        has_alias = len(names) > 2 and names[1].text == "as"
        pairs.append((names[0], names[2 * has_alias]))
        del names[: 1 + 2 * has_alias]
    for name, alias in pairs:
        if rules.has(alias.text) or alias.text in rules.by_name:
            raise rules.source.error(
                f"`{alias.text}` is taken; import it under another name with `as`", alias.offset
            )
        rules.imports[alias.text] = Import(None, name, alias)
    file, offset = unquote(words[0], rules.source).value, words[0].offset
    is_built_in = file in grammars.NAMES
    if not is_built_in and Path(file).suffix.lower() in (".gbnf", ".lark"):
        raise rules.source.error(
            "only KBNF can be imported; fill a rule with `rules=` for another syntax", offset
        )
    other = rules.imported(
        grammars.path(file) if is_built_in else Path(file), offset, parse, is_built_in=is_built_in
    )
    if not pairs:
        pairs = [(Span(offset, name),) * 2 for name in other.definitions if name != other.default_start]
        if taken := [name.text for name, _ in pairs if name.text in rules.by_name]:
            raise rules.source.error(f"`{taken[0]}` is taken; list the names to import", offset)
    for name, alias in pairs:
        rules.take(other, name, alias)
