"""XGrammar's structural tags. `tests/hosts/slow/test_xgrammar.py` has XGrammar judge the same cases."""

import json
import pickle

import pytest
from support.structural_tags import CASES, TEXT, const, schema, sequence, tag
from support.texts import BYTES, END, allowed, build, builder_of, matches

from constrained import LimitError, SchemaError, Vocabulary

CALL, CLOSE, DONE = 257, 258, 259
SPECIAL = Vocabulary(
    BYTES.tokens, eos_token_ids=[END, DONE], special_tokens={"<call>": CALL, "</call>": CLOSE, "<done>": DONE}
)


def tagged(format, vocabulary=BYTES, **options):
    spec = {"type": "structural_tag", "format": format}
    return build(lambda f: f.structural_tag(spec, capture_name="text"), vocabulary, **options)


def token(name):
    return {"type": "token", "token": name}


def after(formatter, *pieces):
    formatter = formatter.clone()
    for piece in pieces:
        for each in piece.encode() if isinstance(piece, str) else [piece]:
            assert each in allowed(formatter)
            formatter.accept_token(each)
    return formatter


@pytest.mark.parametrize("name", CASES)
def test_each_kind_of_format(name):
    format, right, wrong = CASES[name]
    formatter = tagged(format)
    assert [text for text in right + wrong if matches(formatter, text)] == right
    for text in right:
        assert after(formatter, text, END).captures == {"text": text}


def test_the_legacy_form_as_json_text():
    structure = {"begin": "<f=a>", "schema": {"type": "int"}, "end": "</f>"}
    spec = json.dumps({"type": "structural_tag", "structures": [structure], "triggers": ["<f=", "<g"]})
    formatter = pickle.loads(pickle.dumps(builder_of(lambda f: f.structural_tag(spec)))).build(BYTES)
    assert matches(formatter, "So <f=a>4</f>.")
    assert not matches(formatter, "<f=a>4.5</f>") and not matches(formatter, "<g")


def test_keys_in_any_order_are_still_required_and_come_once():
    formatter = tagged(schema({"a": {"const": 1}, "b": {"const": 2}}, any_order=True))
    assert matches(formatter, '{"b": 2, "a": 1}')
    assert not matches(formatter, '{"b": 2, "b": 2}')


@pytest.mark.parametrize(
    "shape", [{"type": "object"}, {"properties": {"a": {}}, "additionalProperties": True}]
)
def test_an_object_is_open_if_it_lists_nothing_or_says_so(shape):
    assert matches(tagged({"type": "json_schema", "json_schema": shape}), '{"b": {"c": [1]}}')


def test_a_bounded_text_is_closed_by_force():
    assert allowed(after(tagged(tag("", TEXT | {"max_chars": 2}, "!")), "éa")) == {ord("!")}


@pytest.mark.parametrize("trigger", ["<ca", "<call>", "<call>a"])
def test_a_marker_is_its_special_token_or_its_text(trigger):
    tags = [tag("<call>a:", TEXT, "</call>")]
    formatter = tagged({"type": "triggered_tags", "triggers": [trigger], "tags": tags}, SPECIAL)
    assert CLOSE not in allowed(formatter)
    assert allowed(after(formatter, "So", CALL)) == {ord("a")}
    for opening, closing in [(CALL, CLOSE), ("<call>", "</call>")]:
        assert after(formatter, "So", opening, "a:x", closing, END).captures == {"text": "So<call>a:x</call>"}


def test_formats_of_tokens():
    tags = [tag(token("<call>"), {"type": "any_tokens"}, token(CLOSE))]
    format = {"type": "token_triggered_tags", "trigger_tokens": [CALL], "tags": tags, "exclude_tokens": ["x"]}
    formatter = tagged(format, SPECIAL)
    assert allowed(formatter) & {CALL, CLOSE, END, ord("x")} == {CALL, END}
    assert allowed(after(formatter, "<call>", CALL, "x</call>")) & {CALL, CLOSE, END} == {CLOSE}
    dispatch = tagged({"type": "token_dispatch", "rules": [["<call>", const("a")]], "loop": False}, SPECIAL)
    assert allowed(after(dispatch, "b", CALL, "a")) == {END, DONE}


def test_one_token_and_then_any_are_a_text_that_is_not_empty():
    some = sequence({"type": "exclude_token"}, {"type": "any_tokens"})
    formatter = tagged(tag("", some, token(CLOSE)), SPECIAL)
    assert CLOSE not in allowed(formatter) and CLOSE in allowed(after(formatter, "東"))


def test_a_raw_string_ends_at_its_tag():
    raw = {"type": "json_schema", "json_schema": {"type": "string", "minLength": 2}, "style": "qwen_xml"}
    formatter = tagged(tag("<a>", raw, "</a>"))
    assert matches(formatter, '<a>"é</a>')
    assert not matches(formatter, "<a>é</a>") and not matches(formatter, "<a>é</a></a>")


def test_an_end_token_closes_only_the_last_tag():
    message = tag("<call>", TEXT, "<done>")
    formatter = tagged({"type": "tags_with_separator", "tags": [message], "separator": ";"}, SPECIAL)
    assert after(formatter, CALL, "a<done>;", CALL, "b", DONE).is_completed()
    short = tag("<call>", const("a"), "<done>")
    assert allowed(after(tagged(sequence(short, const("b")), SPECIAL), CALL, "a")) == {ord("<")}
    optional = tagged(sequence(short, {"type": "optional", "content": const("b")}), SPECIAL)
    assert allowed(after(optional, CALL, "a")) == {ord("<"), END, DONE}


def test_a_budget_closes_a_tag():
    formatter = after(tagged(tag("<a>", TEXT, "</a>"), max_tokens=9), "<a>xy")
    assert allowed(formatter) == {ord("<")}


@pytest.mark.parametrize(
    ("format", "message"),
    [
        ({"type": "text"}, "#/format/type: 'text' is not one of the formats"),
        ({"elements": [TEXT]}, "#/format/type: this must be a string, but is missing"),
        (TEXT | {"exclude": ["a"]}, "#/format/exclude: 'exclude' is not a field here"),
        (TEXT | {"max_tokens": 9}, "#/format/max_tokens: .*max_chars"),
        (TEXT | {"excludes": [""]}, "#/format/excludes/0: this cannot be empty"),
        ({"type": "exclude_token"}, "#/format: exclude_token is exactly one token"),
        (sequence(), "#/format/elements: this needs at least one item"),
        (sequence(const(4)), "#/format/elements/0/value: this must be a string"),
        (token("<nothing>"), "#/format/token: the vocabulary has no token named"),
        ({"type": "repeat", "min": 2, "max": 1, "content": TEXT}, "#/format/max: this is less"),
        ({"type": "regex", "pattern": r"(a)\1"}, "#/format/pattern: .*back-reference"),
        ({"type": "grammar", "grammar": "root ::= a"}, "#/format/grammar: line 1, column 10"),
        (schema({"a": {"type": "text"}}), "#/format/json_schema/properties/a/type"),
        (schema({"a": {"$ref": "file:///tmp/a.json"}}), "is not fetched"),
        (schema({}, style="yaml"), "#/format/style: 'yaml' is not one of the styles"),
        (
            {"triggers": ["<g"], "tags": [tag("<f>", TEXT, ">")]},
            "#/format/tags/0/begin: .*exactly one trigger",
        ),
    ],
)
def test_mistakes_are_refused_with_their_place(format, message):
    with pytest.raises(SchemaError, match=message):
        tagged(format)


@pytest.mark.parametrize(
    "spec", ["{", "[]", {"type": "structural_tag"}, {"format": TEXT, "strict": True}, {}]
)
def test_what_is_no_structural_tag(spec):
    with pytest.raises(SchemaError):
        build(lambda f: f.structural_tag(spec))


def test_deep_nesting_meets_a_limit():
    format = TEXT
    for _ in range(400):
        format = {"type": "optional", "content": format}
    with pytest.raises(LimitError):
        tagged(format)
