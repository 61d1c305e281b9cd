"""A real `vllm serve` with SmolLM2, through the `openai` client."""

import json
import random
import re
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import openai
import pydantic
import pytest
from support import vllm_server as servers
from support.schemas import judge_of, random_schema

import constrained

TALE = {
    "type": "object",
    "properties": {
        "story": {"type": "string", "minLength": 5},
        "tags": {"type": "array", "items": {"type": "string"}, "uniqueItems": True, "minItems": 2},
    },
    "required": ["story", "tags"],
}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": TALE, "strict": True}}
    for name in ("tell", "sing")
]


class City(pydantic.BaseModel):
    name: str
    people: pydantic.PositiveInt


def ask(
    client, max_tokens=24, *, schema=None, text="Tell a long story about Oslo, as JSON.", extra=(), **options
):
    if schema is not None:
        options["response_format"] = {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}
    return client.chat.completions.create(
        model=servers.NAME,
        messages=[{"role": "user", "content": text}],
        max_tokens=max_tokens,
        extra_body=dict(extra),
        **{"temperature": 0} | options,
    )


def text_under(client, **format):
    return ask(client, extra={"structured_outputs": format}).choices[0].message.content


class TestClosingAnswers:
    @pytest.fixture(scope="class")
    @classmethod
    def client(cls):
        options = ("--enable-auto-tool-choice", "--tool-call-parser", "hermes")
        with servers.vllm_server(
            *options, CONSTRAINED_VLLM_BACKEND="1", CONSTRAINED_ON_LIMIT="close"
        ) as server:
            yield server.client

    def test_as_a_remote_model(self, client):
        options = {"model": (client, servers.NAME), "max_tokens": 24}
        assert re.fullmatch("[0-9]{4}", constrained.ask(re.compile("[0-9]{4}"), "Which year?", **options))
        with pytest.raises(constrained.IncompleteOutput):
            constrained.ask(TALE, "Tell a long story.", **options)
        jsonschema.validate(constrained.ask(TALE, "Tell a long story.", on_limit="close", **options), TALE)

    def test_eight_schemas_at_once(self, client):
        rng = random.Random(0)
        schemas = [{"anyOf": [random_schema(rng), TALE]} for _ in range(8)]
        with ThreadPoolExecutor(8) as pool:
            replies = list(pool.map(lambda schema: ask(client, 40, schema=schema), schemas))
        for schema, reply in zip(schemas, replies, strict=True):
            assert judge_of(schema)(reply.choices[0].message.content)

    def test_two_choices_are_each_closed_and_say_so(self, client):
        long = TALE | {"properties": TALE["properties"] | {"story": {"type": "string", "minLength": 60}}}
        choices = ask(client, schema=long, n=2, temperature=1, seed=0).choices
        assert len({choice.message.content for choice in choices}) == 2
        for choice in choices:
            jsonschema.validate(json.loads(choice.message.content), long)
            assert (choice.finish_reason, choice.stop_reason) == ("stop", "token_budget")

    def test_a_stream(self, client):
        pieces = [chunk.choices[0] for chunk in ask(client, schema=TALE, stream=True)]
        jsonschema.validate(json.loads("".join(piece.delta.content or "" for piece in pieces)), TALE)
        assert len(pieces) > 5 and pieces[-1].stop_reason == "token_budget"

    def test_the_clients_own_parsing(self, client):
        messages = [{"role": "user", "content": "Describe Oslo."}]
        reply = client.chat.completions.parse(
            model=servers.NAME, messages=messages, response_format=City, max_tokens=24
        )
        assert reply.choices[0].message.parsed.people > 0

    @pytest.mark.parametrize(
        ("choice", "names"),
        [("required", {"tell", "sing"}), ({"type": "function", "function": {"name": "sing"}}, {"sing"})],
    )
    def test_tool_calls(self, client, choice, names):
        [call, *_] = ask(client, 50, tools=TOOLS, tool_choice=choice).choices[0].message.tool_calls
        assert call.function.name in names
        jsonschema.validate(json.loads(call.function.arguments), TALE)

    def test_regexes_choices_and_grammars(self, client):
        assert re.fullmatch("[0-9]{3}-[a-f]{2}", text_under(client, regex="[0-9]{3}-[a-f]{2}"))
        assert text_under(client, choice=["tea", "café"]) in ("tea", "café")
        for grammar in ("start ::= 'x' 'y';", 'root ::= "x" [y]', 'start: "x" /y/'):
            assert text_under(client, grammar=grammar) == "xy"

    def test_a_format_in_vllm_xargs(self, client):
        reply = ask(client, extra={"vllm_xargs": {"constrained_regex": "a{3}"}})
        assert reply.choices[0].message.content == "aaa"

    def test_a_bad_format_or_budget_is_a_400(self, client):
        with pytest.raises(openai.BadRequestError, match="#/items/type"):
            ask(client, schema={"items": {"type": "nope"}})
        with pytest.raises(openai.BadRequestError, match=r"max_tokens=\d+ would do"):
            ask(client, 3, schema=TALE)


class TestReasoningAndDrafts:
    @pytest.fixture(scope="class")
    @classmethod
    def client(cls):
        plugin = servers.__file__.replace("vllm_server", "vllm_reasoning")
        options = ("--reasoning-parser", "sentence", "--reasoning-parser-plugin", plugin)
        drafts = json.dumps(
            {"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_min": 1, "prompt_lookup_max": 3}
        )
        with servers.vllm_server(
            *options, "--speculative-config", drafts, CONSTRAINED_VLLM_BACKEND="1"
        ) as server:
            yield server.client

    def ask(self, client, **format):
        return ask(client, 60, text="What is Oslo? one two one three", extra={"structured_outputs": format})

    def test_the_answer_is_in_the_content(self, client):
        [choice] = self.ask(client, regex="(one two ){3}end").choices
        assert (choice.message.content, choice.finish_reason) == ("one two " * 3 + "end", "stop")
        assert "Oslo" in choice.message.reasoning

    def test_a_failure_in_mid_output_fails_that_request_alone(self, client):
        with ThreadPoolExecutor(2) as pool:
            bad, good = (
                pool.submit(self.ask, client, choice=[text]) for text in ("lacks \x04", "all is well")
            )
        assert isinstance(bad.exception(), openai.InternalServerError)
        assert good.result().choices[0].message.content == "all is well"
