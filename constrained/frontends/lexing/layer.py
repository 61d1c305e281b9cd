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
    Token,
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
        self._contested: dict[tuple[TerminalKind, Kinds], int] = defaultdict(int)
        """The positions at which a kind has these rivals."""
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
        for leaf in self._leaves:
            assert isinstance(leaf, Lexeme | Embedded)
            leaf.gap = self._gap(self._contexts.after[leaf])
        for loop in self._counted:
            loop.body, loop.least, loop.most = without_counts(loop.body, loop.least, loop.most), 1, 1
        region = Lexed(whole.body, self._gap(self._contexts.first_mode), root)
        return indented(region, self._layout(newline), spec, self._limits) if newline else region

    def _copy(self, node: Node) -> Node:
        if node in self._spec.aliases:
            return Rule(self._spec.aliases[node], self._copy_parts(node), Role.ALIAS)
        return self._copy_parts(node)

    def _copy_parts(self, node: Node) -> Node:
        if isinstance(node, Sequence | Choice):
            return type(node)(tuple([self._copy(part) for part in node.parts]))
        if isinstance(node, Rule):
            return self._copies.get(node) or self._first_copy(node)
        if isinstance(node, Repeat):
            loop = Repeat(self._copy(node.body), node.least, node.most)
            self._counted += [loop] * (node.least > 1 or node.most not in (1, None))
            return loop
        if isinstance(node, Capture):
            return Capture(self._copy(node.body), node.label)
        if isinstance(node, Token):
            return self._leaf(Embedded(node, Gap()), node)
        return node if node is EMPTY else self._leaf(Lexeme(NOTHING, source=node), self._terminals.kind(node))

    def _first_copy(self, rule: Rule) -> Node:
        if rule in self._markers:
            return self._leaf(Lexeme(EMPTY, source=rule), rule)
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

    def _present(self, kinds: Iterable[TerminalKind], positions: int) -> Kinds:
        of_kind = self._contexts.positions
        return tuple([kind for kind in kinds if positions & of_kind[kind] or kind in self._everywhere])

    def _assign_rivals(self) -> None:
        """A lexeme gets all the rivals that it meets anywhere. Gaps say where it has fewer."""
        for leaf, kind in self._leaves.items():
            if isinstance(leaf, Lexeme) and isinstance(kind, TerminalKind):
                rivals = self._present(kind.rivals, self._contexts.together[leaf]) if kind.rivals else ()
                leaf.pattern, leaf.rivals, leaf.excluded = self._terminals.contested(kind, rivals)
                if rivals:
                    self._contested[kind, rivals] |= self._contexts.bits[leaf]

    def _gap(self, mode: int) -> Gap:
        """Ignored text has rivals too, so it also depends on which lexemes are expected."""
        if mode not in self._gap_of_mode:
            threats = self._present(self._threats, mode)
            fewer = tuple(
                (kind, rivals, present)
                for (kind, rivals), positions in self._contested.items()
                if positions & mode and (present := self._present(rivals, mode)) != rivals
            )
            if (threats, fewer) not in self._gaps:
                contested = self._terminals.contested
                exceptions = (
                    (Lexeme(*contested(kind, rivals)), Lexeme(*contested(kind, present)))
                    for kind, rivals, present in fewer
                )
                self._gaps[threats, fewer] = Gap(
                    self._ignored_with(threats), self._classes, tuple(exceptions)
                )
            self._gap_of_mode[mode] = self._gaps[threats, fewer]
        return self._gap_of_mode[mode]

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
        for kind in self._terminals.all():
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
            mode |= contexts.after[leaf] if kind in (newline, indent, dedent) else 0
            if kind is dedent and contexts.after[leaf] & contexts.positions[indent]:
                reason = f"`{indent.name}` can't directly follow `{dedent.name}`: a line has one column"
                raise self._error_at(reason, indent)
        return Layout(newline, self._leaves, self._gap(mode), self._error_at)
