import asyncio
import copy
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, BaseModel, ValidationError
from support.chat_models import HARMONY, OPEN_BLOCK, PLAIN, THINKER, XML, Actor
from support.toy_models import Answerer, babbler, ragged

from constrained import (
    FormatterBuilder,
    GrammarError,
    IncompleteOutput,
    Sampler,
    SchemaError,
    ask,
    ask_async,
    ask_stream,
    ask_stream_async,
)
from constrained.formatter import Reply, ToolCall
from constrained.generation import ChoiceFilter

THINK = ["<think>", "</think>"]
HARMONY_TOKENS = ["<|start|>", "<|channel|>", "<|message|>", "<|end|>"]


class Advice(BaseModel):
    umbrella: bool


def weather(city: str, day: date | None = None):
    """The forecast for a city."""
    raise AssertionError("a tool was run")


def clock():
    """The time."""


def hermes(name, **arguments):
    return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"


@pytest.mark.parametrize(
    ("format", "written", "value"),
    [
        (Advice, '{"umbrella": true}', Advice(umbrella=True)),
        (list[date], '["2031-03-03"]', [date(2031, 3, 3)]),
        (Literal["yes", "no"], '"no"', "no"),
        (int | None, "null", None),
        ({"type": "array", "items": {"type": "integer"}}, "[1, 2]", [1, 2]),
        ({"name": "n", "strict": True, "schema": {"type": "integer"}}, "seven 7", 7),
        (re.compile(r"[a-c]\d+", re.IGNORECASE), "It is B12", "B12"),
        ("arithmetic", "1+2", "1+2"),
        (str, " Good day.\n", "Good day."),
        (None, "Good day.", "Good day."),
    ],
)
@pytest.mark.parametrize("template", [None, PLAIN], ids=["no template", "template"])
def test_each_kind_of_format(format, written, value, template):
    assert ask(format, "Well?", model=Actor(template, written)) == value
    assert list(ask_stream(format, "Well?", model=Actor(template, written)))[-1] == value


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("digit.kbnf", 'start ::= "7" | "8";', "8"),
        ("digit.gbnf", "root ::= [78]", "8"),
        ("digit.json", '{"enum": [7, 8]}', 8),
        ("digit.yaml", "enum: [7, 8]", 8),
    ],
)
def test_a_file_is_a_grammar_or_a_schema(tmp_path, name, text, value):
    (tmp_path / name).write_text(text)
    assert ask(tmp_path / name, "Well?", model=Actor(PLAIN, "98")) == value


def test_a_builder_gives_its_captures_or_else_its_text_and_is_left_as_it_was():
    f = FormatterBuilder()
    f.append_str(f"Stars: {f.regex('[1-5]')}")
    assert ask(f, "Well?", model=Actor(PLAIN, "Stars: 4")) == "Stars: 4"
    f.append_str(f", {f.json(bool, capture_name='again')}")
    thinker = Actor(THINKER, "<think>\nHm.\n</think>\n\nStars: 4, true", THINK)
    for _ in range(2):
        assert ask(f, "Well?", model=thinker, max_reasoning=20) == {"again": True}
    assert ask(f, "Well?", model=Actor(PLAIN, "Stars: 4, false")) == {"again": False}


def test_the_prompt_lists_the_fields_unless_told_not_to():
    model = Actor(PLAIN, '{"umbrella": true}')
    ask(Advice, "Well?", model=model)
    ask(Advice, "Well?", model=model, describe_format=False)
    assert model.prompts == [
        "[user]Well?\n\nAnswer in JSON, with these fields:\n- umbrella (true or false)\n[assistant]",
        "[user]Well?\n[assistant]",
    ]


def test_messages_as_clients_write_them_are_read_and_not_changed():
    class Function(BaseModel):
        name: str = "weather"
        arguments: str = '{"city": "Oslo"}'

    class Call(BaseModel):
        id: str = "call_1"
        function: Function = Function()

    messages = [
        {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "user", "content": "Rain?", "name": None},
        {"role": "assistant", "content": None, "tool_calls": [Call()]},
        {"role": "tool", "tool_call_id": "call_1", "content": {"until": date(2031, 3, 3)}},
    ]
    before, model = copy.deepcopy(messages), Actor(XML, "Yes.")
    assert ask(str, iter(messages), model=model) == "Yes."
    assert messages == before
    assert model.prompts == [
        "[system]Be brief.\n[user]Rain?\n[assistant]<call=weather><arg=city>Oslo</arg></call>\n"
        '[tool]{"until": "2031-03-03"}\n[assistant]'
    ]


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        (("Well?", Advice), {}, TypeError, "the format comes before the prompt"),
        (({"type": "wibble"}, "Well?"), {}, SchemaError, "wibble"),
        (({"name": "string"}, "Well?"), {}, SchemaError, "#/name: .* any JSON would pass"),
        ((["yes", "no"], "Well?"), {}, SchemaError, "use Literal"),
        ((int, [{"role": "user", "content": "a", "images": ["aGk="]}]), {}, ValueError, "'images' is not"),
        (
            (int, [{"role": "assistant", "tool_calls": [{"name": "f", "arguments": "[1]"}]}]),
            {},
            ValueError,
            "an object",
        ),
        ((int, "a"), {"max_token": 9}, TypeError, "use max_tokens"),
        ((int, "a"), {"parallel_tool_calls": False}, TypeError, "use max_calls"),
        ((int, " "), {}, ValueError, "the prompt is empty"),
        ((int, []), {}, ValueError, "the prompt is empty"),
        ((int, {"role": "user", "content": "a"}), {}, TypeError, "a list of messages, not a dict"),
        ((int, ["a", "b"]), {}, TypeError, r"messages\[0\]: a message is a dict"),
        ((int, [{"role": "human", "content": "a"}]), {}, ValueError, "the role is 'human'"),
        ((int, [{"role": "user", "text": "a"}]), {}, ValueError, "needs a content"),
        ((int, [{"role": "user", "content": [{"type": "input_audio"}]}]), {}, ValueError, "input_audio"),
        ((int, "a\ud800"), {}, ValueError, "lone surrogate at offset 1"),
        ((int, "a"), {"temprature": 1}, ValueError, "did you mean 'temperature'"),
        ((int, "a"), {"sampler": Sampler(), "top_k": 1}, TypeError, "top_k can't be given with a sampler"),
        ((int, "a"), {"max_tokens": 0}, ValueError, "max_tokens"),
        ((int, "a"), {"max_reasoning": True}, TypeError, "max_reasoning"),
        ((int, "a"), {"tool_choice": "required"}, ValueError, "there are no tools"),
        ((int, "a"), {"tools": [clock], "tool_choice": "weather"}, GrammarError, "the tools are clock"),
        ((int, "a"), {"images": "cat.png"}, TypeError, "a Path or a file's bytes, not a str"),
        ((int, "a"), {"images": b"meow"}, ValueError, "not in an image format"),
        ((int, "a"), {"images": Path("missing.png")}, FileNotFoundError, "missing.png"),
    ],
)
def test_bad_arguments_are_refused_before_the_model_is_looked_at(arguments, options, error, message):
    with pytest.raises(error, match=message):
        ask(*arguments, model=object(), **options)


_EACH = "{% for m in messages %}RULE[{{ m.role }}]{{ m.content | upper }}{% endfor %}"
_REFUSE = "{{ raise_exception('no') }}"


@pytest.mark.parametrize(
    ("rule", "prompt"),
    [
        ("", "[system]A[system]B[user]C[system]D[user]E"),
        ("{% if m.role == 'system' and not loop.first %}{% continue %}{% endif %}", "[system]A B D[user]C E"),
        (
            "{% if not loop.first and m.role == loop.previtem.role %}" + _REFUSE + "{% endif %}",
            "[system]A B D[user]C E",
        ),
        ("{% if m.role == 'system' %}{% continue %}{% endif %}", "[user]A B D C E"),
        ("{% if m.role == 'system' %}" + _REFUSE + "{% endif %}", "[user]A B D C E"),
    ],
    ids=["takes all", "drops later ones", "roles alternate", "drops all", "refuses all"],
)
def test_every_system_message_reaches_the_model(rule, prompt):
    roles = ["system", "developer", "user", "system", "user"]
    model = Actor(_EACH.replace("RULE", rule), "Yes.")
    ask(
        str, [{"role": role, "content": text} for role, text in zip(roles, "abcde", strict=True)], model=model
    )
    assert model.prompts == [prompt.replace(" ", "\n\n")]


def test_a_template_that_always_loops_over_the_tools_needs_none():
    model = Actor("{% for tool in tools %}{{ tool }}{% endfor %}" + PLAIN, "7")
    assert ask(int, "Well?", model=model) == 7


def test_a_past_call_is_shown_by_a_tokenizer_s_template_for_tools():
    model = Actor(SimpleNamespace(chat_template={"default": PLAIN, "tool_use": XML}), "7")
    call = ToolCall("clock", {})
    ask(int, [{"role": "user", "content": "When?"}, Reply("", [call]), call.to_message("7")], model=model)
    assert "<call=clock></call>" in model.prompts[0]


def test_sampler_settings_go_by_name():
    def drawn(**settings):
        return ask(re.compile("[a-z]{12}"), "Well?", model=babbler(), **settings)

    assert drawn() == drawn(temperature=0) == drawn(temperature=None)
    assert drawn(temperature=2, seed=1) == drawn(sampler=Sampler(temperature=2, seed=1))
    assert len({drawn(), drawn(temperature=2, seed=1), drawn(temperature=2, seed=2)}) == 3


def test_a_long_answer_raises_or_is_closed():
    model = Actor(PLAIN, json.dumps(["a" * 100]))
    for format in (list[str], str):
        with pytest.raises(IncompleteOutput, match="max_tokens=20"):
            ask(format, "Well?", model=model, max_tokens=20)
    assert ask(list[str], "Well?", model=model, max_tokens=20, on_limit="close") == ["a" * 16]


def test_a_validator_s_refusal_goes_back_to_the_model():
    def even(number):
        assert number % 2 == 0, "it must be even"
        return number

    model = Actor(PLAIN, lambda prompt: "4" if "must be even" in prompt else "3")
    with pytest.raises(ValidationError):
        ask(Annotated[int, AfterValidator(even)], "Well?", model=model)
    assert ask(Annotated[int, AfterValidator(even)], "Well?", model=model, retries=1) == 4


def test_a_refused_call_is_asked_for_again_as_a_call():
    def book(room: Annotated[int, AfterValidator(lambda room: {4: "Blue"}[room])]): ...

    model = Actor(XML, lambda prompt: f"<call=book><arg=room>{4 if 'wrong' in prompt else 3}</arg></call>")
    assert ask(str, "A room.", model=model, tools=[book], retries=1).calls[0].arguments == {"room": "Blue"}
    assert model.prompts[1].endswith("</call>\n[user]That is wrong: 3\nTry again.\n[assistant]")


def test_a_validator_may_ask_the_same_model():
    model = Actor(PLAIN, lambda prompt: "10" if "Double" in prompt else "5")
    doubled = Annotated[int, AfterValidator(lambda number: ask(int, f"Double {number}.", model=model))]
    found = []
    thread = threading.Thread(target=lambda: found.append(ask(doubled, "Well?", model=model)), daemon=True)
    thread.start()
    thread.join(30)
    assert found == [10]


@pytest.mark.parametrize(
    ("template", "ending"),
    [
        (THINKER, "[assistant]<think>\n\n</think>\n\n"),
        (OPEN_BLOCK, "[assistant]<think>\n\n</think>\n\n"),
        (HARMONY, "<|start|>assistant<|channel|>final<|message|>"),
    ],
    ids=["switch", "open block", "header"],
)
def test_an_open_block_or_header_is_closed_before_the_answer(template, ending):
    model = Actor(template, "7")
    assert ask(int, "Well?", model=model) == 7
    assert model.prompts[0].endswith(ending)


REASONERS = {
    "switch": (THINKER, "<think>\n{}\n</think>\n\n", THINK),
    "open block": (OPEN_BLOCK, "{}\n</think>\n\n", THINK),
    "no template": (None, "<think>{}</think>", THINK),
    "header": (
        HARMONY,
        "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
        HARMONY_TOKENS,
    ),
}


@pytest.mark.parametrize("tools", [[], [weather]], ids=["no tools", "tools"])
@pytest.mark.parametrize("are_special", [False, True], ids=["text", "special tokens"])
@pytest.mark.parametrize("kind", REASONERS)
@pytest.mark.parametrize(
    ("format", "text", "value"),
    [(Advice, '{"umbrella": true}', Advice(umbrella=True)), (str, "Yes!", "Yes!")],
)
def test_a_model_thinks_first_within_a_length(kind, are_special, tools, format, text, value):
    template, block, special = REASONERS[kind]
    model = Actor(template, block.format("WET" * 10) + text, special if are_special else ())

    *growing, reply = ask_stream(format, "Well?", model=model, tools=tools, max_reasoning=100)
    assert reply == Reply(text, [], value, "WET" * 10)
    assert all(reply.reasoning.startswith(each.reasoning) and text.startswith(each.text) for each in growing)
    assert Reply("", [], None, "WET") in growing
    assert any(each.text and each.reasoning == reply.reasoning for each in growing)

    cut = ask(format, "Well?", model=model, tools=tools, max_reasoning=9)
    assert cut.answer == value and cut.reasoning in ("WETWETWET", "WETWETWE")


def test_a_builder_with_its_own_reasoning_finds_the_block_open():
    f = FormatterBuilder()
    f.append_str(f"{f.reasoning(capture_name='thought')}{f.json(int, capture_name='n')}")
    model = Actor(THINKER, "<think>Hm.</think>7")
    assert ask(f, "Well?", model=model) == {"thought": "Hm.", "n": 7}
    assert model.prompts[0].endswith("[assistant]")
    with pytest.raises(ValueError, match="lays out the whole turn"):
        ask(f, "Well?", model=model, max_reasoning=10)


def test_a_stream_without_tools_yields_only_the_growing_answer():
    model = Actor(THINKER, '<think>\nHm.\n</think>\n\n["ab"]')
    assert list(ask_stream(list[str], "Well?", model=model, max_reasoning=9))[:4] == [[], [""], ["a"], ["ab"]]
    assert list(ask_stream(str, "Well?", model=Actor(PLAIN, " a b")))[:2] == ["a", "a b"]


def test_markup_that_is_plain_text_stays_out_of_the_answer():
    template = """{% for m in messages %}[{{ m.role }}]{% if m.role == "assistant" %}\
{{ "<think>" + m.reasoning_content if m.reasoning_content }}</think>{% endif %}{{ m.content }}</turn>
{% endfor %}{% if add_generation_prompt %}[assistant]{% endif %}"""
    model = Actor(template, "</think>Yes</turn>\n")
    assert set(ask_stream(str, "Well?", model=model, max_reasoning=9)) == {"Y", "Ye", "Yes"}


CALLERS = {
    "own syntax": (XML, "<call=weather><arg=city>Oslo</arg><arg=day>2031-03-03</arg></call>"),
    "ignores tools": (PLAIN, hermes("weather", city="Oslo", day="2031-03-03")),
    "no template": (None, hermes("weather", city="Oslo", day="2031-03-03")),
}


@pytest.mark.parametrize("kind", CALLERS)
def test_a_round_trip_of_a_call_its_result_and_a_typed_answer(kind):
    template, call = CALLERS[kind]
    model = Actor(template, lambda prompt: '{"umbrella": true}' if "drizzle" in prompt else call)
    messages = [{"role": "user", "content": "Rain?"}]

    reply = ask(Advice, messages, model=model, tools=[weather, clock])
    assert reply == Reply("", [ToolCall("weather", {"city": "Oslo", "day": date(2031, 3, 3)})])
    assert all(
        words in model.prompts[0] for words in ("The forecast for a city.", "umbrella (true or false)")
    )

    messages += [reply.to_message(), reply.calls[0].to_message({"sky": "drizzle"})]
    assert ask(Advice, messages, model=model, tools=[weather, clock]).answer == Advice(umbrella=True)
    assert call in model.prompts[1]
    assert ask(Advice, messages, model=model) == Advice(umbrella=True)


def test_a_template_can_replace_the_model_s_own():
    model = Actor(PLAIN, CALLERS["own syntax"][1])
    assert ask(str, "Rain?", model=model, tools=[weather], template=XML).calls[0].arguments["city"] == "Oslo"
    with pytest.raises(ValueError, match="takes no template"):
        ask(str, "Rain?", model=babbler(), template=XML)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, ["clock", "weather"]),
        ({"max_calls": 1}, ["clock"]),
        ({"tool_choice": "none"}, []),
        ({"tool_choice": "weather"}, ["weather"]),
        ({"tool_choice": {"type": "function", "function": {"name": "weather"}}}, ["weather"]),
    ],
)
def test_tool_choice_and_parallel_calls(options, names):
    model = Actor(XML, "<call=clock></call><call=weather><arg=city>Oslo</arg></call> 7")
    reply = ask(int, "Rain?", model=model, tools=iter([weather, clock]), **options)
    assert [call.name for call in reply.calls] == names
    assert reply.answer == (None if names else 7)


@pytest.mark.parametrize("seed", range(5))
def test_a_required_call_is_whole_within_the_budget(seed):
    options = {"tool_choice": "required", "max_tokens": 90, "on_limit": "close", "temperature": 1}
    reply = ask(str, "Rain?", model=babbler(), tools=[weather], seed=seed, **options)
    assert reply.calls and all(isinstance(call.arguments["city"], str) for call in reply.calls)


def test_a_stream_never_shows_a_call_s_markup():
    model = Actor(XML, "A <b> look.<call=clock></call>")
    *growing, reply = ask_stream(str, "Rain?", model=model, tools=[clock])
    assert reply == Reply("A <b> look.", [ToolCall("clock", {})])
    assert growing[-1].text == reply.text and all(reply.text.startswith(each.text) for each in growing)


def test_a_model_without_eyes_refuses_an_image():
    from PIL import Image

    for model in (Actor(PLAIN, "7"), Answerer({"": "7"})):
        with pytest.raises(ValueError, match="reads no images"):
            ask(int, "Well?", model=model, images=Image.new("RGB", (4, 4)))


def waiting_for(count, model):
    """The model takes no second step until `count` prompts are encoded, so that their calls overlap."""
    script, next_logits, all_here = model.script, model.next_logits, threading.Event()

    def counted(prompt):
        if len(model.prompts) >= count:
            all_here.set()
        return script(prompt)

    model.script, model.next_logits = counted, lambda row: all_here.wait(30) and next_logits(row)
    return model


def echo(prompt):
    return json.dumps([int(re.search(r"\d+", prompt)[0])] * 20)


def test_threads_share_batches_and_each_gets_its_own_answer():
    model = waiting_for(8, Actor(PLAIN, echo))
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda number: ask(list[int], f"Say {number}.", model=model), range(8)))
    assert found == [[number] * 20 for number in range(8)]
    assert max(map(len, model.feeds)) > 1


def test_threads_can_share_a_sampler_with_filters():
    model = waiting_for(4, Actor(PLAIN, "abcdefghijklmnop"))
    sampler = Sampler(temperature=0, filters=[ChoiceFilter(model.vocabulary, ["abcdefghij", "z"])])
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda number: ask(str, f"{number}", model=model, sampler=sampler), range(4)))
    assert found == ["abcdefghij"] * 4


def test_async_calls_share_batches_and_one_s_failure_is_its_own():
    model = waiting_for(3, Actor(PLAIN, echo))

    async def last_of_stream():
        return [each async for each in ask_stream_async(list[int], "Say 2.", model=model)][-2:]

    async def main():
        whole, cut = (ask_async(list[int], "Say 1.", model=model, max_tokens=most) for most in (99, 5))
        return await asyncio.gather(whole, cut, last_of_stream(), return_exceptions=True)

    whole, cut, (growing, streamed) = asyncio.run(main())
    assert whole == [1] * 20 and isinstance(cut, IncompleteOutput)
    assert streamed == [2] * 20 and growing == streamed[: len(growing)]
    assert max(map(len, model.feeds)) > 1


def test_a_cancelled_call_stops_using_the_model():
    model = ragged(babbler())

    async def main():
        call = asyncio.ensure_future(ask_async(re.compile("a{9999}"), "Well?", **options))
        while len(model.feeds) < 3:
            await asyncio.sleep(0.001)
        call.cancel()
        await asyncio.wait([call])
        return await ask_async(re.compile("b{20}"), "Well?", **options)

    options = {"model": model, "max_tokens": 9999, "jump_forward": False}
    assert asyncio.run(main()) == "b" * 20
    assert model.feeds[-1] == [[ord("b")]]
