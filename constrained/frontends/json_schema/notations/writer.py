"""Writes a schema's values in a notation. The structure is JSON's writer's; only the spelling differs."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from constrained.frontends.json_schema.algebra.arrays import ArrayShape
from constrained.frontends.json_schema.algebra.counts import exceeds
from constrained.frontends.json_schema.algebra.formulas import Formula
from constrained.frontends.json_schema.algebra.normal_form import Algebra
from constrained.frontends.json_schema.algebra.strings import Strings, overlap
from constrained.frontends.json_schema.algebra.values import Values
from constrained.frontends.json_schema.notations import strings
from constrained.frontends.json_schema.notations.notation import KEY, PAD, Container, Frame, Notation
from constrained.frontends.json_schema.writing.arrays import listed_items
from constrained.frontends.json_schema.writing.canonical import Canonical
from constrained.frontends.json_schema.writing.numerals import numerals
from constrained.frontends.json_schema.writing.spelling import can_be_written, one_terminal
from constrained.frontends.json_schema.writing.unique_items import distinct_items
from constrained.frontends.json_schema.writing.writer import Style, Writer
from constrained.frontends.markup import Markup
from constrained.grammar.nodes import (
    EMPTY,
    NOTHING,
    Complement,
    Extra,
    Members,
    Node,
    Option,
    Slot,
    Text,
    choice,
    sequence,
)


class NotationWriter(Writer):
    """Its `node` writes only objects and arrays. Other values have no spelling outside a frame."""

    def __init__(self, algebra: Algebra, style: Style, notation: Notation, markup: Markup) -> None:
        super().__init__(algebra, style._replace(excluded=style.excluded + notation.excluded))
        self._notation, self._markup = notation, markup
        self._gap = self.punctuation.lead
        self._objects = notation.objects
        self._arrays = notation.arrays or Container(())
        self.punctuation = self.punctuation._replace(lead=EMPTY, comma=self._mark(self._arrays.separator))
        self._framed_values: dict[tuple[Values, bool, str], Node] = {}
        self._by_kind: dict[tuple[Values, str], Values] = {}
        # A nested string must not hold the tag that closes its parameter, or a parser would stop there.
        tags = [stop for frame in self._objects.frames for stop in strings.closing_tags(frame)]
        tags += [
            text for text in notation.excluded if len(text) > 1
        ]  # Escapes take care of single characters.
        inner = style._replace(excluded=tuple(dict.fromkeys([*style.excluded, *tags])))
        self._nested = [
            NotationWriter(algebra, inner, each, markup) if each else Writer.with_basics(algebra, inner)
            for each in notation.nested
        ]

    # Objects. The text before a key is part of the separator, since `Members` takes only regular keys.

    def keys(self, names: Collection[str]) -> Iterable[Node]:
        end = self._objects.key_end
        return [
            Text(name) if name and can_be_written(name) and (name + end).find(end) == len(name) else NOTHING
            for name in names
        ]

    def extra(self, keys: Node, options: tuple[Option, ...], *, distinct: bool) -> tuple[Extra, ...]:
        if any(KEY in frame.after for frame in self._objects.frames):
            return ()  # No grammar can repeat a key that it does not know.
        keys = overlap(keys, strings.plain_keys(self._objects.key_end[:1].replace(PAD, " "), distinct))
        return (Extra(one_terminal([keys]), options, self.capacity(keys) if distinct else None),)

    def plain_options(self, value: Formula, name: str = "") -> tuple[Option, ...]:
        node = self._framed(self.algebra.values(value), self._objects, name)
        return () if node is NOTHING else (Option(node),)

    def in_braces(self, members: Members) -> Node:
        objects = self._objects
        separator = self._mark(objects.separator + objects.lead)
        some = replace(members, separator=separator, least=max(members.least, 1))
        if members.least or any(slot.required for slot in members.slots):
            none: Node = NOTHING
        else:
            none = replace(members, most=0) if members.clauses else EMPTY
        return self._enclosed(objects, none, NOTHING if members.most == 0 else some, objects.lead)

    # Arrays.

    def item(self, value: Formula) -> Node:
        return self._framed(self.algebra.values(value), self._arrays, "")

    def array(self, shape: ArrayShape) -> Node:
        none = listed_items(self, replace(shape, most=0))
        shape = replace(shape, least=max(shape.least, 1))
        if shape.unique and not exceeds(2, shape.most):
            some = distinct_items(self, shape, listed_items)
        else:
            some = listed_items(self, shape)
        return self._enclosed(self._arrays, none, some)

    def distinct(self, shape: ArrayShape) -> Node:
        """Narrowed: many items are all listed values, all numbers or all strings, with no `contains`."""
        ways = [listed_items(self, replace(shape, most=1))]
        if shape.contains:
            return ways[0]
        values, comma, alone = self.algebra.values(shape.rest), self.punctuation.comma, (Option(EMPTY),)
        listed = [Values(literals=frozenset([literal])) for literal in sorted(values.literals)]
        listed += [Values(strings=Strings({text: None}, NOTHING)) for text in values.strings.texts]
        if slots := tuple(Slot(self.item(each), alone) for each in listed):
            ways.append(Members(slots, (), comma, 0, shape.least, shape.most))
        for frame in self._arrays.frames:
            before, after = frame.before, frame.after
            if frame.kind == "number":
                key, count = Canonical(self).numbers(values)
            elif frame.kind == "string" and values.strings.language is not NOTHING:
                quote = self._notation.quotes[:1]
                key = strings.comparable(self._raw(values.strings, self._arrays, frame), quote)
                count, before, after = self.capacity(key), before + quote, quote + after
            else:
                continue
            if count:
                start = self._mark(before)
                extra = Extra(one_terminal([key]), (Option(self._mark(after)),), count)
                members = Members((), (extra,), sequence(comma, start), 0, shape.least, shape.most)
                ways.append(sequence(start, members))
        return choice(ways)

    # Values in their frames.

    def unframed(self, values: Values) -> Node:
        """A value that is no member of an object. A string keeps its quotes, if the notation has any."""
        ways = [self._bare(values, kind) for kind in ("number", "boolean", "null")]
        arrays = Values(arrays=values.arrays)
        ways += [writer.write(arrays) for writer in self._nested or [self]]
        frame = next(frame for frame in self._objects.frames if frame.kind == "string")
        quote = frame.after if frame.before.endswith(frame.after) else ""
        raw = self._raw(values.strings, self._objects, frame)
        return choice([*ways, sequence(self._mark(quote), self._markup.after(raw, quote))])

    def _alternatives(self, values: Values) -> Node:
        return super()._alternatives(Values(arrays=values.arrays, objects=values.objects))

    def _framed(self, values: Values, container: Container, name: str) -> Node:
        """A value of any type with its frame, less the key and the text before that."""
        if not any(KEY in frame.after for frame in container.frames):
            name = ""
        place = values, container is self._objects, name
        if place not in self._framed_values:
            self._framed_values[place] = choice(
                self._in_frame(values, container, frame, name) for frame in container.frames
            )
        return self._framed_values[place]

    def _in_frame(self, values: Values, container: Container, frame: Frame, name: str) -> Node:
        before, after = frame.before.rpartition(KEY)[2], frame.after.replace(KEY, name)
        if frame.kind == "string" and not self._notation.quotes:
            raw = self._raw(values.strings, container, frame)
            if raw is NOTHING:
                return NOTHING
            if after.startswith(PAD) and not isinstance(raw, Complement):  # Free text holds its padding.
                raw = sequence(self._gap, raw, self._gap)
            return sequence(self._mark(before.removesuffix(PAD)), self._markup.after(raw, after.lstrip(PAD)))
        if (value := self._bare(values, frame.kind)) is NOTHING:
            return NOTHING
        return sequence(self._mark(before), value, self._mark(after))

    def _raw(self, allowed: Strings, container: Container, frame: Frame) -> Node:
        if allowed.language is NOTHING and not allowed.texts:
            return NOTHING
        writable = self.writable(allowed)
        if self._notation.quotes:
            return writable.as_language()
        return strings.raw(writable, strings.fences(self._notation, container, frame))

    def _bare(self, values: Values, kind: str) -> Node:
        if kind == "number":
            return numerals(values.numbers) if values.numbers else NOTHING
        if kind == "string":
            return strings.quoted(self.writable(values.strings), self._notation.quotes, self._clean)
        if kind in ("boolean", "null"):
            wanted = values.literals & ({"null"} if kind == "null" else {"true", "false"})
            return one_terminal(Text(text) for text, meant in self._notation.literals if meant in wanted)
        if not (values.arrays if kind == "array" else values.objects):
            return NOTHING
        # A recursive schema ends only if the same `Values` comes round again.
        only = Values(arrays=values.arrays) if kind == "array" else Values(objects=values.objects)
        only = self._by_kind.setdefault((values, kind), only)
        return choice(writer.write(only) for writer in self._nested) if self._nested else self.node(only)

    def _enclosed(self, container: Container, none: Node, some: Node, lead: str = "") -> Node:
        opening, closing = self._mark(container.opening + lead), self._mark(container.closing)
        empty = self._mark(container.empty)
        return choice([sequence(opening, some, closing), sequence(none, empty)])

    def _mark(self, text: str) -> Node:
        first, *rest = map(self._markup.node, text.split(PAD))
        return sequence(first, *(part for each in rest for part in (self._gap, each)))
