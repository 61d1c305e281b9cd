"""What a front end says about a grammar's lexer, beside the rules as they were written."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from constrained.errors import GrammarError
from constrained.grammar.nodes import Choice, Node, Rule
from constrained.grammar.walk import reachable


class Spelling(NamedTuple):
    """What a string or a regex in the grammar stands for."""

    key: str
    """The same for the same terminal."""
    regex: Node
    """Its assertions see the text around it."""
    literal: str | None = None


class Indentation(NamedTuple):
    newline: Rule
    indent: Rule
    dedent: Rule


ErrorAt = Callable[[str, Node], GrammarError]
"""Makes an error at the place of a rule or a terminal."""


@dataclass
class LexerSpec:
    follows_lark: bool = False
    """A regex takes the match that `re` finds first, and not its longest; the first line has any column."""
    spellings: dict[Node, Spelling] = field(default_factory=dict)
    lazy: set[Node] = field(default_factory=set)
    """The repeats that prefer fewer rounds."""
    terminals: dict[Rule, int] = field(default_factory=dict)
    """The rules that are one lexeme each, with their priorities."""
    ignored: list[Node] = field(default_factory=list)
    names: list[Rule] = field(default_factory=list)
    """Terminals that never spell one of the grammar's literals, wherever they stand."""
    indentation: Indentation | None = None
    aliases: dict[Node, str] = field(default_factory=dict)
    """Alternatives that have a name of their own in a parse tree."""
    foreign: set[Rule] = field(default_factory=set)
    """Rules whose bodies come from elsewhere, such as a schema, and are taken as they are."""
    filled: set[Rule] = field(default_factory=set)
    """Those of them that the program has filled. They must not run into the words beside them."""

    def has_layout(self) -> bool:
        return bool(self.ignored or self.indentation)

    def layout_rules(self) -> list[Rule]:
        """Those for ignored text and indentation, with all that they are made of."""
        nodes = reachable(Choice((*self.ignored, *(self.indentation or ()))))
        return [node for node in nodes if isinstance(node, Rule)]

    def include(self, other: "LexerSpec") -> None:
        """Adds the terminals of an imported file that has no layout."""
        self.spellings |= other.spellings
        self.terminals = other.terminals | self.terminals
        self.names += other.names
        self.foreign |= other.foreign
