"""From rules as they were written to a `Lexed` region.

The rules are copied, with a new lexeme for each use of a terminal. Once it is known which lexemes are
expected together, each gets its rivals, and the gap that follows it.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from constrained.errors import LimitError
from constrained.frontends.lexing.contexts import Contexts
from constrained.frontends.lexing.indentation import Layout, indented
from constrained.frontends.lexing.lookbehind import classes_for, outward_lookbehinds
from constrained.frontends.lexing.spec import ErrorAt, LexerSpec
from constrained.frontends.lexing.terminals import Kinds, NotRegular, TerminalKind, Terminals
from constrained.frontends.regex.assertions import not_before
from constrained.grammar import charsets
from constrained.grammar.deadline import Deadline, check_deadline
from constrained.grammar.loops import without_counts
from constrained.grammar.nodes import (
    EMPTY,
    NOTHING,
    Capture,
    Chars,
    Choice,
    Embedded,
    Gap,
    Lexed,
    Lexeme,
    Node,
    Repeat,
    Role,
    Rule,
    Sequence,
    sequence,
)
from constrained.grammar.walk import reachable
from constrained.limits import Limits


def lexed(root: Rule, spec: LexerSpec, error_at: ErrorAt, limits: Limits) -> Lexed:
    try:
        with Deadline(limits.compile_seconds):
            return _Layer(spec, error_at, limits).region(root)
    except NotRegular as error:
        reason = "a terminal can't hold a rule that is recursive, JSON or a special token"
        raise error_at(f"{reason}, as `{error.rule.name}` is", error.rule) from None
    except RecursionError:
        raise LimitError("a terminal is nested too deeply", limit="nesting") from None


class _Layer:
    def __init__(self, spec: LexerSpec, error_at: ErrorAt, limits: Limits) -> None:
        self._spec = spec
        self._error_at = error_at
        self._limits = limits
        self._terminals = Terminals(spec, limits)
        self._copies: dict[Rule, Rule] = {}
        self._uncopied: list[Rule] = []
        self._counted: list[Repeat] = []
        self._leaves: dict[Node, Hashable] = {}
        """The kind of each lexeme. Other leaves stand for the rule that they were made from."""
        self._markers = spec.indentation[1:] if spec.indentation else ()
        self._gaps: dict[object, Gap] = {}
        self._gap_of_mode: dict[int, Gap] = {}
        self._ignored_lexemes: dict[Kinds, tuple[Lexeme, ...]] = {}

    def region(self, root: Rule) -> Lexed:
        spec, terminals = self._spec, self._terminals
        whole = Rule(root.name, self._copy(root), Role.INLINE)
        for rule in self._uncopied:
            check_deadline()
            self._copies[rule].body = self._copy(rule.body)
        self._ignored = list(dict.fromkeys(map(terminals.kind, spec.ignored)))
        self._everywhere = set(self._ignored)
        newline = terminals.kind(spec.indentation.newline) if spec.indentation else None
        if newline and spec.follows_lark:  # The indenter has the lexer look for it first, everywhere.
            self._everywhere.add(newline)
            newline.wins_ties = True
            for kind in self._ignored:
                kind.priority = min(kind.priority, newline.priority - 1)
        if spec.names:
            written = [leaf for leaf, spelling in spec.spellings.items() if spelling.literal is not None]
            inside = {
                node for rule in spec.terminals if rule.body not in spec.spellings for node in reachable(rule)
            }
            for leaf in written:
                if leaf not in inside:
                    terminals.kind(leaf)
        terminals.find_rivals([terminals.kind(name) for name in spec.names])
        self._classes = self._lookbehind_classes()
        self._threats = list(dict.fromkeys(rival for kind in self._ignored for rival in kind.rivals))
        self._contexts = Contexts(whole, self._leaves)
        self._assign_rivals()
        for leaf, position in self._contexts.position_of.items():
            assert isinstance(leaf, (Lexeme, Embedded))
            mode = self._contexts.after[position]
            leaf.gap = self._gap_of_mode.get(mode) or self._gap(mode)
        for loop in self._counted:
            loop.body, loop.least, loop.most = without_counts(loop.body, loop.least, loop.most), 1, 1
        region = Lexed(whole.body, self._gap(self._contexts.first_mode), root)
        return indented(region, self._layout(newline), spec, self._limits) if newline else region

    def _copy(self, node: Node) -> Node:
        if type(node) is Rule:
            return self._copies.get(node) or self._first_copy(node)
        if type(node) is Sequence:
            copy = Sequence(tuple(map(self._copy, node.parts)))
            return Rule(self._spec.aliases[node], copy, Role.ALIAS) if node in self._spec.aliases else copy
        if type(node) is Choice:
            return Choice(tuple(map(self._copy, node.parts)))
        if type(node) is Repeat:
            loop = Repeat(self._copy(node.body), node.least, node.most)
            if node.least > 1 or node.most not in (1, None):
                self._counted.append(loop)
            return loop
        if type(node) is Capture:
            return Capture(self._copy(node.body), node.label)
        if node is EMPTY:
            return node
        return self._leaf(Lexeme(NOTHING, NOTHING, NOTHING, None, node), self._terminals.kind(node))

    def _first_copy(self, rule: Rule) -> Node:
        if rule in self._markers:
            return self._leaf(Lexeme(EMPTY, source=rule), rule)
        if rule in self._spec.terminals and rule.body is NOTHING:
            return NOTHING  # It is only declared. As a lexeme that never fits, it would leave no state safe.
        if rule in self._spec.terminals or rule in self._spec.foreign:
            try:
                return self._leaf(Lexeme(NOTHING, source=rule), self._terminals.kind(rule))
            except NotRegular:
                if rule not in self._spec.foreign:
                    raise
                return self._leaf(Embedded(rule, Gap()), rule)
        self._uncopied.append(rule)
        return self._copies.setdefault(rule, Rule(rule.name, NOTHING, rule.role, rule.priority))

    def _leaf(self, leaf: Node, kind: Hashable) -> Node:
        self._leaves[leaf] = kind
        return leaf

    def _present(self, kinds: Iterable[TerminalKind], mode: int) -> Kinds:
        of_kind = self._contexts.positions
        return tuple([kind for kind in kinds if mode & of_kind[kind] or kind in self._everywhere])

    def _assign_rivals(self) -> None:
        """A lexeme gets all the rivals that it meets anywhere. Gaps say where it has fewer."""
        contested: dict[tuple[TerminalKind, Kinds], int] = defaultdict(int)
        met_by, everywhere = self._contexts.met_by, self._everywhere
        for leaf, kind in self._leaves.items():
            if type(leaf) is Lexeme and type(kind) is TerminalKind:
                rivals: Kinds = ()
                if kind.rivals:
                    bit = 1 << self._contexts.position_of[leaf]
                    rivals = tuple([each for each in kind.rivals if met_by(each) & bit or each in everywhere])
                    contested[kind, rivals] |= bit
                leaf.pattern, leaf.rivals, leaf.excluded = self._terminals.contested(kind, rivals)
        of_kind = self._contexts.positions
        self._contests = [
            (positions, [of_kind[each] for each in rivals if each not in everywhere], kind, rivals)
            for (kind, rivals), positions in contested.items()
            if rivals
        ]

    def _gap(self, mode: int) -> Gap:
        """Ignored text has rivals too, so it also depends on which lexemes are expected."""
        threats = self._present(self._threats, mode) if self._threats else ()
        fewer = tuple(
            [
                (kind, rivals, self._present(rivals, mode))
                for positions, of_rivals, kind, rivals in self._contests
                if mode & positions and not all(map(mode.__and__, of_rivals))
            ]
        )
        if (threats, fewer) not in self._gaps:
            contested = self._terminals.contested
            exceptions = [
                (Lexeme(*contested(kind, usual)), Lexeme(*contested(kind, few))) for kind, usual, few in fewer
            ]
            self._gaps[threats, fewer] = Gap(self._ignored_with(threats), self._classes, tuple(exceptions))
        return self._gap_of_mode.setdefault(mode, self._gaps[threats, fewer])

    def _ignored_with(self, threats: Kinds) -> tuple[Lexeme, ...]:
        if threats not in self._ignored_lexemes:
            self._ignored_lexemes[threats] = tuple(
                self._skipped(kind, tuple(rival for rival in kind.rivals if rival in threats))
                for kind in self._ignored
            )
        return self._ignored_lexemes[threats]

    def _skipped(self, kind: TerminalKind, rivals: Kinds) -> Lexeme:
        characters = charsets.from_node(kind.regex)
        if characters and not any(
            kind.start.meets(other.start) for other in self._terminals.all() if other is not kind
        ):
            # One lexeme for the whole run, so that the parser need not run at each of its characters.
            return Lexeme(sequence(Repeat(kind.regex, 1, None), not_before(characters)))
        return Lexeme(*self._terminals.contested(kind, rivals))

    def _lookbehind_classes(self) -> tuple[Chars, ...]:
        lookbehinds = []
        for kind in (kind for kind in self._terminals.all() if kind.literal is None):
            for lookbehind, reach in outward_lookbehinds(kind.regex, self._terminals.width).items():
                if reach > 1:
                    reason = "a lookbehind in this terminal may see only one character before the terminal"
                    raise self._error_at(reason, kind.source)
                lookbehinds.append(lookbehind)
        return classes_for(lookbehinds)

    def _layout(self, newline: TerminalKind) -> Layout:
        assert self._spec.indentation
        contexts, (_, indent, dedent) = self._contexts, self._spec.indentation
        mode = 0
        for leaf, kind in self._leaves.items():
            after = contexts.after[contexts.position_of[leaf]]
            mode |= after if kind in (newline, indent, dedent) else 0
            if kind is dedent and after & contexts.positions[indent]:
                reason = f"`{indent.name}` can't directly follow `{dedent.name}`: a line has one column"
                raise self._error_at(reason, indent)
        return Layout(newline, self._leaves, self._gap(mode), self._error_at)
