"""Tool calls in free text: what the masks allow, and what is captured."""

import json
import pickle
import random
import sqlite3
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Annotated, Literal

import jsonschema
import numpy as np
import pytest
import tokenizers
from pydantic import BaseModel, Field
from support.hosts import tokenizer_folder
from support.texts import BYTES, allowed, build, matches, random_walk

from constrained import FormatterBuilder, GrammarError, SchemaError, Vocabulary
from constrained.formatter import Reply, ToolCall
from constrained.schemas import callable_schema


def weather(city: Literal["Oslo", "Tromsø"], day: date, days: Annotated[int, Field(ge=1, le=9)] = 1):
    raise AssertionError("a tool was run")


def ping():
    raise AssertionError("a tool was run")


def lookup(connection: sqlite3.Connection, key: int):
    raise AssertionError("a tool was run")


class Search(BaseModel):
    query: str


@dataclass
class Move:
    steps: int


LIGHT = {"type": "object", "properties": {"on": {"type": "boolean"}}, "required": ["on"]}


def call(name, **arguments):
    return (
        f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments}, ensure_ascii=False)}\n</tool_call>"
    )


def reply(formatter, text):
    assert matches(formatter, text)
    formatter = formatter.clone()
    formatter.accept_bytes(text.encode())
    formatter.finish()
    return formatter.captures["reply"]


def with_tools(tools, engine="native", **options):
    return build(lambda f: f.tools(tools, capture_name="reply", **options), engine=engine)


@pytest.mark.parametrize("engine", ["native", "kbnf"])
def test_calls_are_typed_and_fit_the_tool_named(engine):
    formatter = with_tools([weather, ping], engine, whitespace="spaced")
    text = f"Let <tool me see.{call('weather', city='Tromsø', day='2024-02-29')}\n{call('ping')} <tool_"
    arguments = {"city": "Tromsø", "day": date(2024, 2, 29), "days": 1}
    calls = [ToolCall("weather", arguments), ToolCall("ping", {})]
    assert reply(formatter, text) == Reply("Let <tool me see.\n <tool_", calls)
    assert reply(formatter, "No need.") == Reply("No need.", [])
    for wrong in [
        call("pong"),
        call("ping", city="Oslo"),
        call("weather", city="Oslo"),
        call("ping").removesuffix(">"),
        "<tool_call> never mind",
    ]:
        assert not matches(formatter, wrong)


@pytest.mark.parametrize(
    ("tools", "name", "arguments", "value"),
    [
        ([Search], "Search", {"query": "</tool_call><tool_call>"}, Search(query="</tool_call><tool_call>")),
        ([Move], "Move", {"steps": 2}, Move(2)),
        ([callable_schema(ping)], "ping", {}, {}),
        ([partial(lookup, connection=None)], "lookup", {"key": 1}, {"key": 1}),
        ({'a "b" ${c}': ping}, 'a "b" ${c}', {}, {}),
        ({"light": LIGHT}, "light", {"on": True}, {"on": True}),
        ([LIGHT | {"title": "light"}], "light", {"on": True}, {"on": True}),
        ([{"name": "light", "inputSchema": LIGHT}], "light", {"on": True}, {"on": True}),
        (
            [{"type": "function", "function": {"name": "x", "parameters": LIGHT}}],
            "x",
            {"on": True},
            {"on": True},
        ),
        ([{"name": "now", "description": "The time."}], "now", {}, {}),
    ],
)
def test_each_way_to_give_a_tool(tools, name, arguments, value):
    formatter = with_tools(tools)
    assert reply(formatter, call(name, **arguments)).calls == [ToolCall(name, value)]
    assert not matches(formatter, call(name, **arguments, connection=1))


def test_a_schema_may_still_ask_for_keys_that_it_does_not_list():
    formatter = with_tools({"put": {"properties": {"data": {"type": "object"}}}, "open": {"required": ["a"]}})
    assert matches(formatter, call("put", data={"any": 1}) + call("open", a=1))


@pytest.mark.parametrize(("least", "most"), [(0, 0), (0, 1), (1, 1), (1, 3), (2, None)])
def test_the_number_of_calls(least, most):
    formatter = with_tools([ping], min_calls=least, max_calls=most)
    for count in range(5):
        text = "".join(["so " + call("ping")] * count)
        assert matches(formatter, text) == (least <= count <= (5 if most is None else most))
        if matches(formatter, text):
            assert reply(formatter, text) == Reply("so " * count, [ToolCall("ping", {})] * count)
            assert matches(formatter, text + "done") == (count != most or most == 0)


def test_random_outputs_hold_valid_calls():
    schemas = {"light": LIGHT, "level": {"properties": {"to": {"enum": [1, 2]}}}}
    formatter = with_tools(schemas, min_calls=1, max_calls=3, max_length=2, trigger="<<", end=">>")
    rng = random.Random(0)
    for _ in range(30):
        text = random_walk(formatter, rng)
        written = [json.loads(piece.partition(">>")[0]) for piece in text.split("<<")[1:]]
        assert [ToolCall(**each) for each in written] == reply(formatter, text).calls != []
        for each in written:
            jsonschema.validate(each["arguments"], schemas[each["name"]])


def test_a_real_tokenizer_splits_the_markers_and_glues_them_to_their_neighbours():
    tokenizer = tokenizers.Tokenizer.from_file(f"{tokenizer_folder()}/tokenizer.json")
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    f = FormatterBuilder()
    f.append_str(f"{f.reasoning(max_length=40, capture_name='thoughts')}")
    f.append_str(f"{f.tools([Search], trigger=['<tool_call>', '<jupyter_code>'], capture_name='reply')}")
    formatter = pickle.loads(pickle.dumps(f)).build(vocabulary)
    special = call("Search", query="b").replace("<tool_call>", "<jupyter_code>")
    tokens = tokenizer.encode(f"<think>Is 1 < 2?</think>Sure.{call('Search', query='漢 🙂')}{special}").ids
    assert vocabulary.special_tokens["<jupyter_code>"] in tokens
    assert b"><" in [vocabulary.tokens.get(token) for token in tokens] or b".<" in map(
        vocabulary.tokens.get, tokens
    )
    for token in [*tokens, vocabulary.eos_token_ids[0]]:
        assert token in allowed(formatter)
        formatter.accept_token(token)
    calls = [ToolCall("Search", Search(query=query)) for query in ("漢 🙂", "b")]
    assert formatter.captures == {"thoughts": "Is 1 < 2?", "reply": Reply("Sure.", calls)}


@pytest.mark.parametrize("engine", ["native", "kbnf"])
def test_a_special_token_as_the_trigger_and_no_closing_tag(engine):
    vocabulary = Vocabulary(BYTES.tokens, eos_token_ids=[256], special_tokens={"<|python_tag|>": 257})
    f = FormatterBuilder()
    options = {"end": None, "arguments_key": "parameters", "max_calls": 1, "whitespace": "compact"}
    f.append_str(f"{f.tools([Move], trigger=f.token('<|python_tag|>'), capture_name='reply', **options)}")
    formatter = f.build(vocabulary, engine=engine)
    formatter.accept_token(257)
    formatter.accept_bytes(b"{")
    assert formatter.forced_bytes() == b'"name":"Move","parameters":{"steps":'
    formatter.accept_bytes(formatter.forced_bytes() + b"3}}")
    assert formatter.captures["reply"] == Reply("", [ToolCall("Move", Move(3))])


@pytest.mark.parametrize(
    ("tools", "error", "message"),
    [
        ([], GrammarError, "no tools"),
        (ping, TypeError, "a list of tools"),
        ([ping, ping], SchemaError, "two tools are named 'ping'"),
        ([lambda x: x], SchemaError, "has no name"),
        ([LIGHT], SchemaError, "needs a name"),
        ({"name": "light", "parameters": LIGHT}, SchemaError, "goes in a list"),
        ([{"name": "light", "params": LIGHT}], SchemaError, "has 'params'; its schema goes under"),
        ([{"type": "bash_20250124", "name": "bash"}], SchemaError, "parameters are not given"),
        ([lookup], SchemaError, "Connection.*\n*.*the tool 'lookup'"),
        ({"bad": {"properties": {"a": {"type": "text"}}}}, SchemaError, "#/properties/a.*the tool 'bad'"),
    ],
)
def test_mistakes_are_named(tools, error, message):
    with pytest.raises(error, match=f"(?s){message}"):
        with_tools(tools)


DAYS = {"days": {"type": "integer"}}


@pytest.mark.parametrize(
    "tool",
    [
        {"name": "x", "parameters": DAYS, "required": ["days"]},
        {"name": "x", "parameters": {"days": {"type": "int", "required": True}}},
        {"function": {"name": "x", "parameters": {"type": "dict", "properties": DAYS}}, "required": ["days"]},
        {"name": "x", "parameters": json.dumps({"properties": DAYS, "required": ["days"]})},
        {"toolSpec": {"name": "x", "inputSchema": {"json": {"properties": DAYS, "required": ["days"]}}}},
        {"functionDeclarations": [{"name": "x", "parameters": {"properties": DAYS, "required": ["days"]}}]},
    ],
)
def test_definitions_as_they_arrive(tool):
    formatter = with_tools([tool])
    assert matches(formatter, call("x", days=2))
    assert not matches(formatter, call("x")) and not matches(formatter, call("x", days="2"))


@pytest.mark.parametrize("key", ["text", "schema", "format"])
def test_a_listed_parameter_is_not_taken_for_a_wrapper(key):
    formatter = with_tools([{"name": "x", "parameters": {key: {"type": "string"}}}])
    assert matches(formatter, call("x", **{key: "a"})) and not matches(formatter, call("x", **{key: 1}))


def test_an_object_among_listed_parameters_is_not_taken_for_their_schema():
    formatter = with_tools([{"name": "f", "parameters": {"format": LIGHT, **DAYS}}])
    assert matches(formatter, call("f", format={"on": True}, days=1))
    assert not matches(formatter, call("f", on=True))


def test_a_result_may_hold_arrays_or_be_an_error():
    def content(result):
        return json.loads(ToolCall("f", {}).to_message(result)["content"])

    assert content({"mean": np.float32(1.5), "all": np.arange(2)}) == {"mean": 1.5, "all": [0, 1]}
    assert content(ValueError("no such city")) == {"error": "ValueError: no such city"}
    with pytest.raises(TypeError, match="the type object can't be written as JSON"):
        content(object())


def test_null_parameters_mean_no_arguments():
    formatter = with_tools([{"name": "x", "parameters": None}])
    assert matches(formatter, call("x")) and not matches(formatter, call("x").replace("{}", "null"))


def test_optional_arguments_come_in_any_order_and_calls_on_lines_of_their_own():
    def page(offset: int = 0, limit: int = 9): ...

    formatter = with_tools([page], min_calls=1, max_length=0)
    found = reply(formatter, f"{call('page', limit=1, offset=2)}\n{call('page')}")
    assert [each.arguments for each in found.calls] == [{"offset": 2, "limit": 1}, {"offset": 0, "limit": 9}]


def test_annotations_that_the_model_never_fills_are_not_evaluated():
    def price(session: "Unknown", item: "Move", *more: "Unknown") -> "Unknown": ...  # noqa: F821

    class Mover:
        def __call__(self, item: "Move") -> "Unknown": ...  # noqa: F821

    for tool in [partial(price, None), partial(price, session=None), Mover()]:
        found = reply(with_tools({"x": tool}), call("x", item={"steps": 1}))
        assert found.calls == [ToolCall("x", {"item": Move(1)})]
    with pytest.raises(SchemaError, match="Unknown"):
        with_tools([price])
