"""Turns each format of a structural tag into the IR. A method for each `type` reads that format's fields.

`ends` holds the markers that close the innermost tag. Free text inside that tag cannot hold them.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from constrained.errors import GrammarError, LimitError, SchemaError
from constrained.frontends.grammar_file import rules_of
from constrained.frontends.json_schema import compile_schema
from constrained.frontends.json_schema.algebra.values import TYPE_NAMES
from constrained.frontends.json_schema.subschemas import subschemas
from constrained.frontends.json_schema.writing.spelling import MOST_WHITESPACE
from constrained.frontends.markup import Markup
from constrained.frontends.regex import parse_regex
from constrained.frontends.rules import Syntax
from constrained.frontends.structural_tags.end_tokens import without_end_tokens
from constrained.frontends.structural_tags.markers import Branch, Marker, Markers
from constrained.frontends.structural_tags.spec import Field
from constrained.frontends.structural_tags.styles import STYLES
from constrained.grammar import nodes
from constrained.grammar.deadline import Deadline, check_deadline
from constrained.grammar.nodes import EMPTY, Node
from constrained.limits import Limits
from constrained.vocabulary import Vocabulary

_Ends = list[Marker]

_TYPE_BY_FIELD = {
    "value": "const_string",
    "json_schema": "json_schema",
    "begin": "tag",
    "triggers": "triggered_tags",
    "separator": "tags_with_separator",
}
"""The formats that need no `type`, since only they have that field."""
_SYNTAXES: dict[str, Syntax] = {"ebnf": "gbnf", "lark": "lark"}
_NO_TOKEN_COUNTS = "a mask follows text, and cannot count the tokens that spell it"


def compile_structural_tag(spec: dict[str, Any], vocabulary: Vocabulary | None, limits: Limits) -> Node:
    try:
        with Deadline(limits.compile_seconds):
            node = _Compiler(vocabulary, limits).root(Field(spec))
            return without_end_tokens(node, vocabulary.eos_token_ids, limits) if vocabulary else node
    except RecursionError:
        raise LimitError("the structural tag nests too deeply", limit="nesting") from None


class _Compiler:
    def __init__(self, vocabulary: Vocabulary | None, limits: Limits) -> None:
        self._vocabulary, self._limits = vocabulary, limits
        self._markup, self._markers = Markup.of(vocabulary), Markers(vocabulary)
        self._schemas: dict[str, Node] = {}

    def root(self, spec: Field) -> Node:
        if spec["type"].value not in (None, "structural_tag") or not (
            "format" in spec or "structures" in spec
        ):
            if spec["type"].value == "structural_tag":
                raise spec.error("a structural tag needs a `format`, or `structures` and `triggers`")
            return self.format(spec, [])
        node = self.format(spec["format"], []) if "format" in spec else self._legacy(spec)
        spec.check_all_read()
        return node

    def format(self, spec: Field, ends: _Ends) -> Node:
        check_deadline()
        if len(spec.path) > 2 * self._limits.nesting:
            raise LimitError("the structural tag nests too deeply", limit="nesting")
        implied = next((kind for name, kind in _TYPE_BY_FIELD.items() if name in spec), None)
        kind = spec["type"].of_type(str, implied)
        if kind not in _READERS:
            raise spec["type"].error(f"{kind!r} is not one of the formats {', '.join(sorted(_READERS))}")
        node = _READERS[kind](self, spec, ends)
        spec.check_all_read()
        return node

    # Text and tokens.

    def _const_string(self, spec: Field, _: _Ends) -> Node:
        return self._markers.node(spec["value"].text())

    def _token(self, spec: Field, _: _Ends) -> Node:
        return self._markers.node(self._markers.token(spec["token"]))

    def _any_text(self, spec: Field, ends: _Ends) -> Node:
        most = spec["max_chars"].count() if "max_chars" in spec else None
        return self._free_text(spec, [*_texts(spec["excludes"]), *ends], most)

    def _any_tokens(self, spec: Field, ends: _Ends) -> Node:
        return self._free_text(spec, [*self._tokens(spec["exclude_tokens"]), *ends], None)

    def _some_tokens(self, first: Field, rest: Field, ends: _Ends) -> Node:
        """An `exclude_token` and then `any_tokens` are a text that is not empty, which needs no count."""
        excluded = [*self._tokens(first["exclude_tokens"]), *self._tokens(rest["exclude_tokens"]), *ends]
        node = self._free_text(rest, excluded, None, least=1)
        first.check_all_read()
        rest.check_all_read()
        return node

    def _free_text(self, spec: Field, excluded: _Ends, most: int | None, least: int = 0) -> Node:
        if "max_tokens" in spec:
            raise spec["max_tokens"].error(f"{_NO_TOKEN_COUNTS}; use any_text with max_chars")
        return self._markers.free_text(excluded, most, least)

    def _exclude_token(self, spec: Field, _: _Ends) -> Node:
        raise spec.error(
            f"exclude_token is exactly one token, but {_NO_TOKEN_COUNTS}; put any_tokens after it"
        )

    def _tokens(self, listed: Field) -> list[Marker]:
        return [self._markers.token(each) for each in listed.items(is_optional=True)]

    # Other front ends.

    def _regex(self, spec: Field, _: _Ends) -> Node:
        pattern = spec["pattern"].text()
        try:  # XGrammar's dot matches a newline.
            return parse_regex(f"(?s){pattern}", dialect="ecma", limits=self._limits)
        except GrammarError as error:
            raise spec["pattern"].error(f"the pattern can't be enforced: {error.reason}") from None

    def _grammar(self, spec: Field, _: _Ends) -> Node:
        text, syntax = spec["grammar"].text(), spec["syntax"].of_type(str, "ebnf")
        if syntax not in _SYNTAXES:
            raise spec["syntax"].error(f"{syntax!r} is not one of the syntaxes {', '.join(_SYNTAXES)}")
        try:
            rules = rules_of(text, None, self._limits, _SYNTAXES[syntax])
            rules.bind_tokens(self._vocabulary)
            return rules.root(None)
        except GrammarError as error:
            raise spec["grammar"].error(str(error)) from None

    def _json_schema(self, spec: Field, ends: _Ends, default_style: str = "json") -> Node:
        style = spec["style"].of_type(str, default_style)
        if style not in STYLES:
            raise spec["style"].error(f"{style!r} is not one of the styles {', '.join(STYLES)}")
        whitespace = spec["max_whitespace_cnt"].count() if "max_whitespace_cnt" in spec else MOST_WHITESPACE
        schema, excluded = spec["json_schema"], _texts(spec["excludes"])
        if STYLES[style] and isinstance(schema.value, dict) and schema.value.get("type") == "string":
            excluded += [
                end for end in ends if isinstance(end, str) and end
            ]  # Nothing else ends a raw string.
        return self._value(
            schema,
            style,
            key_order="any" if spec["any_order"].of_type(bool, False) else "schema",
            excluded=tuple(excluded),
            most_whitespace=whitespace,
        )

    def _value(self, schema: Field, style: str, **options: Any) -> Node:
        """Equal schemas share a node: harmony repeats each tool's for three headers."""
        try:
            text = schema.value if isinstance(schema.value, str) else json.dumps(schema.value)
            if (key := f"{style} {options} {text}") not in self._schemas:
                self._schemas[key] = compile_schema(
                    _with_explicit_extras(json.loads(text)),
                    notation=STYLES[style],
                    markup=self._markup,
                    is_strict=True,
                    limits=self._limits,
                    **options,
                )
        except json.JSONDecodeError as error:
            raise schema.error(f"this text is not JSON: {error}") from None
        except SchemaError as error:
            raise schema.error(error.reason, error.pointer) from None
        return self._schemas[key]

    # Combinators.

    def _sequence(self, spec: Field, ends: _Ends) -> Node:
        parts, pending = [], spec["elements"].items()[::-1]
        while pending:
            element = pending.pop()
            if pending and (element["type"].value, pending[-1]["type"].value) == (
                "exclude_token",
                "any_tokens",
            ):
                parts.append(self._some_tokens(element, pending.pop(), ends))
            else:
                parts.append(self.format(element, ends))
        return nodes.sequence(*parts)

    def _or(self, spec: Field, ends: _Ends) -> Node:
        return nodes.choice(self.format(each, ends) for each in spec["elements"].items())

    def _repeated(self, spec: Field, ends: _Ends, least: int, most: int | None) -> Node:
        return nodes.repeat(self.format(spec["content"], ends), least, most)

    def _repeat(self, spec: Field, ends: _Ends) -> Node:
        least, most = spec["min"].count(), None if spec["max"].value == -1 else spec["max"].count()
        if most is not None and most < least:
            raise spec["max"].error(f"this is less than the min, {least}")
        return self._repeated(spec, ends, least, most)

    # Tags.

    def _tag(self, spec: Field, _: _Ends) -> Node:
        begin, rest = self._begin_and_rest(spec)
        return nodes.sequence(self._markers.node(begin), rest)

    def _begin_and_rest(self, spec: Field, *, is_legacy: bool = False) -> tuple[Marker, Node]:
        if spec["type"].value not in (None, "tag"):
            raise spec["type"].error("only a tag can stand here")
        begin, end = self._marker(spec["begin"]), spec["end"]
        ends = list(map(self._marker, end.items() if isinstance(end.value, list) else [end]))
        content = self._value(spec["schema"], "json") if is_legacy else self.format(spec["content"], ends)
        spec.check_all_read()
        return begin, nodes.choice(self._markers.followed_by(content, each) for each in ends)

    def _marker(self, spec: Field) -> Marker:
        return self._markers.token(spec["token"]) if isinstance(spec.value, dict) else spec.text()

    def _tags_with_separator(self, spec: Field, _: _Ends) -> Node:
        tag = nodes.choice(self._tag(each, []) for each in spec["tags"].items())
        another = nodes.sequence(self._markers.node(spec["separator"].text()), tag)
        more = EMPTY if spec["stop_after_first"].of_type(bool, False) else nodes.repeat(another, 0, None)
        some = nodes.sequence(tag, more)
        return some if spec["at_least_one"].of_type(bool, False) else nodes.optional(some)

    def _triggered_tags(self, spec: Field, ends: _Ends) -> Node:
        excluded = [*_texts(spec["excludes"]), *ends]
        return self._triggered(spec, spec["tags"], _texts(spec["triggers"], is_optional=False), excluded)

    def _token_triggered_tags(self, spec: Field, ends: _Ends) -> Node:
        excluded = [*self._tokens(spec["exclude_tokens"]), *ends]
        return self._triggered(spec, spec["tags"], self._tokens(spec["trigger_tokens"]), excluded)

    def _legacy(self, spec: Field) -> Node:
        triggers = _texts(spec["triggers"], is_optional=False)
        return self._triggered(spec, spec["structures"], triggers, [], is_legacy=True)

    def _triggered(
        self, spec: Field, tags: Field, triggers: list[Marker], excluded: _Ends, *, is_legacy: bool = False
    ) -> Node:
        branches, triggers = [], list(dict.fromkeys(triggers))
        for tag in tags.items():
            begin, rest = self._begin_and_rest(tag, is_legacy=is_legacy)
            found = [trigger for trigger in triggers if _starts_with(begin, trigger)]
            if len(found) != 1:
                raise tag["begin"].error(f"this must start with exactly one trigger, not with {len(found)}")
            branches.append(Branch(found[0], begin, rest))
        used = {branch.trigger for branch in branches}
        excluded = [*excluded, *(trigger for trigger in triggers if trigger not in used)]
        loops = not spec["stop_after_first"].of_type(bool, False)
        if not spec["at_least_one"].of_type(bool, False):
            return self._markers.dispatch(branches, excluded, loops=loops)
        first = nodes.choice(nodes.sequence(self._markers.node(begin), rest) for _, begin, rest in branches)
        return nodes.sequence(
            first, self._markers.dispatch(branches, excluded, loops=True) if loops else EMPTY
        )

    # Unlike triggered tags, a dispatch keeps only its own `excludes` out of its free text.

    def _dispatch(self, spec: Field, _: _Ends) -> Node:
        return self._rules(spec, partial(Field.text, may_be_empty=False), _texts(spec["excludes"]))

    def _token_dispatch(self, spec: Field, _: _Ends) -> Node:
        return self._rules(spec, self._markers.token, self._tokens(spec["exclude_tokens"]))

    def _rules(self, spec: Field, read_trigger: Callable[[Field], Marker], excluded: _Ends) -> Node:
        branches = []
        for rule in spec["rules"].items(is_optional=True):
            if len(pair := rule.items()) != 2:
                raise rule.error("a rule is a pair of a trigger and a format")
            trigger = read_trigger(pair[0])
            branches.append(Branch(trigger, trigger, self.format(pair[1], [])))
        return self._markers.dispatch(branches, excluded, loops=spec["loop"].of_type(bool, True))


_READERS: dict[str, Callable[[_Compiler, Field, _Ends], Node]] = {
    "any_text": _Compiler._any_text,
    "any_tokens": _Compiler._any_tokens,
    "const_string": _Compiler._const_string,
    "dispatch": _Compiler._dispatch,
    "exclude_token": _Compiler._exclude_token,
    "grammar": _Compiler._grammar,
    "json_schema": _Compiler._json_schema,
    "optional": partial(_Compiler._repeated, least=0, most=1),
    "or": _Compiler._or,
    "plus": partial(_Compiler._repeated, least=1, most=None),
    "qwen_xml_parameter": partial(_Compiler._json_schema, default_style="qwen_xml"),
    "regex": _Compiler._regex,
    "repeat": _Compiler._repeat,
    "sequence": _Compiler._sequence,
    "star": partial(_Compiler._repeated, least=0, most=None),
    "tag": _Compiler._tag,
    "tags_with_separator": _Compiler._tags_with_separator,
    "token": _Compiler._token,
    "token_dispatch": _Compiler._token_dispatch,
    "token_triggered_tags": _Compiler._token_triggered_tags,
    "triggered_tags": _Compiler._triggered_tags,
}


def _texts(listed: Field, *, is_optional: bool = True) -> list[Marker]:
    return [each.text(may_be_empty=False) for each in listed.items(is_optional=is_optional)]


def _starts_with(begin: Marker, trigger: Marker) -> bool:
    return (
        begin.startswith(trigger) if isinstance(begin, str) and isinstance(trigger, str) else begin == trigger
    )


def _with_explicit_extras(schema: Any) -> Any:
    """A strict object stays open if its schema says so. The algebra drops a `true`, so name the types."""
    for _, each in subschemas(schema):
        extras = each.get("additionalProperties")
        if "properties" in each and (extras is True or extras == {}):
            each["additionalProperties"] = {"type": list(TYPE_NAMES)}
    return schema
