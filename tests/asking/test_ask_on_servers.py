"""`ask` on a remote model: formats other than JSON, tools, reasoning, images and async calls."""

import asyncio
import re
import threading
from typing import Annotated

import pytest
from PIL import Image
from pydantic import BaseModel, Field
from support.chat_server import Said, calling, chat_server

from constrained import FormatterBuilder, IncompleteOutput, TokenRejected, ask, ask_async, ask_stream


class Advice(BaseModel):
    umbrella: bool


def get_weather(city: str, days: Annotated[int, Field(le=7)] = 1):
    """The forecast."""


def get_time():
    """The time."""


TOOLS = [get_weather, get_time]


@pytest.fixture(scope="module")
def server():
    with chat_server() as running:
        yield running


def test_free_text_is_sent_without_a_constraint(server):
    assert ask(str, "Hi", model=server.script(" Hello.\n", kind="llamacpp")) == "Hello."
    assert server.requests[0].keys().isdisjoint({"grammar", "response_format"})


def test_a_regex_goes_as_a_grammar_and_is_judged_all_the_same(server):
    assert (
        ask(re.compile("[0-9]{4}"), "When?", model=server.script("19456", "1945", kind="llamacpp")) == "1945"
    )
    assert [request["grammar"] for request in server.requests] == ["root ::= [0-9]{4}\n"] * 2


def test_a_text_that_does_not_fit_is_not_asked_for_again_as_json(server):
    assert ask(re.compile("[0-9]{4}"), "When?", model=server.script("Long ago.", "1945")) == "1945"
    assert "JSON" not in server.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("pattern", "whole"), [(r"[^.]+\.", "It was."), (r"[^!]+(?:é|!{9})", "It wasé"), (r"(?s).{7}", 'It was"')]
)
def test_a_text_that_was_cut_off_gets_a_short_ending(server, pattern, whole):
    model = server.script(Said("It was", "length"))
    assert ask(re.compile(pattern), "Well?", model=model, on_limit="close") == whole


def test_reasoning_that_was_cut_off_is_not_closed_as_the_answer(server):
    with pytest.raises(IncompleteOutput):
        ask(str, "Well?", model=server.script(Said("<think>Let me", "length")), on_limit="close")


def test_a_builder_gives_its_captures(server):
    f = FormatterBuilder()
    f.append_line(f"Mood: {f.choose('happy', 'sad', capture_name='mood')}")
    assert ask(f, "Well?", model=server.script("Mood: sad")) == {"mood": "sad"}


def test_a_round_trip_with_tools(server):
    model = server.script(
        calling(("get_weather", '{"days":2,"city":"Oslo"}'), ("get_time", "")), '{"umbrella":true}'
    )
    messages = [{"role": "user", "content": "Umbrella?"}]
    reply = ask(Advice, messages, tools=TOOLS, model=model)
    assert [(call.name, call.arguments) for call in reply.calls] == [
        ("get_weather", {"city": "Oslo", "days": 2}),
        ("get_time", {}),
    ]
    messages += [reply.to_message(), *(call.to_message("rain") for call in reply.calls)]
    assert ask(Advice, messages, tools=TOOLS, model=model).answer == Advice(umbrella=True)
    *_, called, first, second = server.requests[1]["messages"]
    assert [call["id"] for call in called["tool_calls"]] == [first["tool_call_id"], second["tool_call_id"]]
    assert isinstance(called["tool_calls"][0]["function"]["arguments"], str)
    assert [tool["function"]["name"] for tool in server.requests[0]["tools"]] == ["get_weather", "get_time"]


@pytest.mark.parametrize(
    ("said", "options"),
    [
        (calling(("get_weather", '{"city": "Oslo", "days": 8}')), {}),
        (calling(("get_weather", '{"city": "Oslo"')), {}),
        (calling(("get_rich", "{}")), {}),
        (calling(("get_time", "{}")), {"tool_choice": "get_weather"}),
        (calling(("get_time", "{}")), {"tool_choice": "none"}),
        (calling(("get_time", "{}"), ("get_time", "{}")), {"max_calls": 1}),
        ('{"umbrella": true}', {"tool_choice": "required"}),
    ],
)
def test_a_reply_that_breaks_the_rules_of_calls_is_never_returned(server, said, options):
    with pytest.raises(TokenRejected):
        ask(Advice, "Umbrella?", tools=TOOLS, model=server.script(said), **options)


def test_a_model_that_chose_to_answer_is_then_held_to_the_format(server):
    model = server.script("Yes, take one.", '{"umbrella": true}')
    assert ask(Advice, "Umbrella?", tools=TOOLS, model=model).answer == Advice(umbrella=True)
    assert ["response_format" in request for request in server.requests] == [False, True]


@pytest.mark.parametrize("format", [str, Advice])
def test_a_remark_before_a_call_does_no_harm(server, format):
    said = calling(("get_weather", '{"city": "</tool_call>"}'))
    said.content = "Let me look."
    *_, reply = ask_stream(format, "Umbrella?", tools=TOOLS, model=server.script(said))
    assert [call.arguments["city"] for call in reply.calls] == ["</tool_call>"]


@pytest.mark.parametrize(
    "said",
    [Said('{"umbrella": true}', more={"reasoning_content": "Wet."}), '<think>Wet.</think>{"umbrella": true}'],
)
def test_reasoning_is_kept_apart(server, said):
    reply = ask(Advice, "Umbrella?", tools=[], max_reasoning=100, model=server.script(said, kind="vllm"))
    assert (reply.reasoning, reply.answer) == ("Wet.", Advice(umbrella=True))
    assert server.requests[0]["chat_template_kwargs"] == {"enable_thinking": True}


def test_a_builder_with_reasoning_gets_what_the_server_set_apart(server):
    f = FormatterBuilder()
    f.append_str(f"{f.reasoning(capture_name='why')}{f.choose('yes', 'no', capture_name='answer')}")
    found = ask(f, "Umbrella?", model=server.script(Said("yes", more={"reasoning_content": "Wet."})))
    assert found == {"why": "Wet.", "answer": "yes"}


def test_an_image_goes_as_a_data_url(server):
    assert ask(bool, "Red?", images=Image.new("RGB", (2, 2), "red"), model=server.script("true")) is True
    image, _ = server.requests[0]["messages"][-1]["content"][:2]
    assert image["image_url"]["url"].startswith("data:image/png;base64,")


def test_async_calls_are_under_way_at_once(server):
    barrier = threading.Barrier(3, timeout=20)
    model = server.script(lambda _: str(barrier.wait()))

    async def all_three():
        return await asyncio.gather(*(ask_async(int, "Count.", model=model) for _ in range(3)))

    assert sorted(asyncio.run(all_three())) == [0, 1, 2]
