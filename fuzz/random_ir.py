"""IR nodes made from a fuzzer's bytes: mostly well-formed, with a wrong field now and then."""

from constrained import Limits
from constrained.grammar import nodes
from constrained.grammar.queries import count_texts


class Choices:
    """Each decision takes a byte. When the bytes run out, all take the first and simplest way."""

    def __init__(self, data):
        self._bytes = iter(data)

    def below(self, bound):
        return next(self._bytes, 0) % bound

    def pick(self, options):
        return options[self.below(len(options))]

    def several(self, make):
        return tuple(make() for _ in range(self.below(4)))

    def text(self):
        return "".join(self.several(lambda: self.pick('ab"0,1.\\ué😀 ')))

    def count(self):
        return self.pick([0, 1, 2, 3, 0, 1, 2, 5, 17, 40, 1999, 2**31, 2**32 - 2])

    def bound(self):
        return self.count() if self.below(2) else None

    def junk(self):
        return self.pick([None, -1, 2**70, "\ud800", (), ((),), ((1,),), [nodes.EMPTY], 1.5, nodes.Token(3)])


def random_regular(choices, depth=0):
    def inner():
        return random_regular(choices, depth + 1)

    def chars():
        points = [0, 34, 48, 57, 97, 98, 127, 128, 0x7FF, 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x10FFFF]
        return choices.several(lambda: tuple(sorted([choices.pick(points), choices.pick(points)])))

    leaves = [
        lambda: nodes.Text(choices.text()),
        lambda: nodes.Chars(chars()),
        lambda: choices.pick([nodes.ANY_CHAR, nodes.ANY_TEXT, nodes.NOTHING]),
        lambda: nodes.Substrings(choices.text() + choices.text()),
        lambda: nodes.Multiple(choices.count() + 1, *(choices.count() for _ in range(5))),
    ]
    wrappers = [nodes.Terminal, nodes.Complement, nodes.Shortest, nodes.Ahead, nodes.Behind, nodes.JsonString]
    branches = [
        lambda: nodes.Sequence(choices.several(inner)),
        lambda: nodes.Choice(choices.several(inner)),
        lambda: nodes.Intersection(choices.several(inner)),
        lambda: nodes.Repeat(inner(), choices.count(), choices.bound()),
        lambda: choices.pick(wrappers)(inner()),
        lambda: choices.pick(wrappers)(inner()),
    ]
    return _maybe_spoiled(choices, choices.pick(leaves + branches * (depth < 6))())


def random_grammar(choices):
    rules = [nodes.Rule("rule", nodes.NOTHING) for _ in range(1 + choices.below(3))]

    def node(depth):
        def inner():
            return node(depth + 1)

        leaves = [
            lambda: nodes.Text(choices.text()),
            lambda: nodes.Terminal(random_regular(choices)),
            lambda: choices.pick(rules),
            lambda: nodes.Token(choices.below(80)),
        ]
        branches = [
            lambda: nodes.Sequence(choices.several(inner)),
            lambda: nodes.Choice(choices.several(inner)),
            lambda: nodes.Repeat(inner(), choices.count(), choices.bound()),
            lambda: _members(choices, inner),
            lambda: _region(choices, inner),
        ]
        return _maybe_spoiled(choices, choices.pick(leaves + branches * (depth < 4))())

    for rule in rules:
        rule.body = node(0)
    return rules[0]


def _region(choices, embedded):
    def lexeme(gap):
        rivals, excluded = (
            random_regular(choices, 4) if choices.below(2) else nodes.NOTHING for _ in range(2)
        )
        return _maybe_spoiled(choices, nodes.Lexeme(random_regular(choices, 3), rivals, excluded, gap))

    def node(depth):
        def inner():
            return node(depth + 1)

        leaves = [
            lambda: lexeme(choices.pick([*gaps, None])),
            lambda: rule,
            lambda: nodes.Embedded(embedded(), gaps[0]),
        ]
        branches = [
            lambda: nodes.Sequence(choices.several(inner)),
            lambda: nodes.Choice(choices.several(inner)),
            lambda: nodes.Repeat(inner(), choices.below(2), choices.pick([1, None])),
        ]
        return choices.pick(leaves + branches * (depth < 3))()

    gaps = [_maybe_spoiled(choices, nodes.Gap(choices.several(lambda: lexeme(None)))) for _ in range(2)]
    rule = nodes.Rule("rule", nodes.NOTHING)
    rule.body = node(0)
    return nodes.Lexed(rule, gaps[0])


def _members(choices, inner):
    clauses = choices.below(4)

    def satisfied():
        return choices.several(lambda: choices.below(clauses + choices.below(8) // 7 or 1)) if clauses else ()

    def options():
        return choices.several(lambda: nodes.Option(inner(), satisfied()))

    def extra():
        key = choices.pick([nodes.JsonString, nodes.Terminal])(random_regular(choices))
        its_options, capacity = options(), choices.bound()
        if capacity:  # The engine trusts that there are so many keys, and that they differ as JSON.
            ceiling = capacity if isinstance(key, nodes.JsonString) else 1
            capacity = count_texts(key.body, ceiling, Limits(engine_work=20_000))
        return nodes.Extra(key, its_options, capacity)

    slots = choices.several(lambda: nodes.Slot(inner(), options(), bool(choices.below(2)), satisfied()))
    ordered, separator = choices.below(len(slots) + 1), nodes.Text(choices.text())
    return nodes.Members(
        slots, choices.several(extra), separator, ordered, choices.count(), choices.bound(), clauses
    )


def _maybe_spoiled(choices, node):
    if choices.below(256) != 255:
        return node
    fields = [getattr(node, name) for name in node.__slots__]
    fields[choices.below(len(fields))] = choices.junk()
    return type(node)(*fields)
