"""Call syntax that is learnt from a chat template. `tests/hosts/slow` has the real templates."""

import json
import pickle

import pytest
from pydantic import BaseModel
from support.call_templates import HEADERS, NO_TOOLS, OPEN_BLOCK, TEMPLATES
from support.call_walks import QUESTION, TOOLS, assert_walks_round_trip, calling, reply_in, turn_of
from support.texts import BYTES, allowed, build, builder_of, matches

from constrained import GrammarError, Vocabulary
from constrained.chat import ChatTemplate
from constrained.formatter import Reply, ToolCall

ALL = TEMPLATES | {"headers": HEADERS, "open block": OPEN_BLOCK}
TRIP = {"to": 'a "b"\n<c> \\ é', "code": "42", "seats": 2, "stops": [{"at": "7", "rest": None}]}
NOW = '<use>\n{"tool": "now", "input": {}}\n</use>'


class Verdict(BaseModel):
    late: bool


def replies(template, vocabulary=BYTES, **options):
    return build(lambda f: f.tools(TOOLS, template=template, capture_name="reply", **options), vocabulary)


@pytest.mark.parametrize("name", ALL)
def test_what_the_template_writes_is_read_and_wrong_calls_are_masked(name):
    formatter = replies(ALL[name])

    def calls(*written):
        reply = reply_in(formatter, turn_of(ALL[name], calling(*written)))
        return [(call.name, call.arguments) for call in reply.calls] if reply else []

    several = [("trip", TRIP), ("now", {}), ("trip_pay", {"by": 3})][: 1 if name == "headers" else 3]
    assert calls(*several) == several
    for wrong in [{"seats": 13}, {"seats": "two"}, {"code": "4"}, {"stops": [{}]}, {"other": 1}]:
        assert not calls(("trip", TRIP | wrong))
    assert (
        not calls(("trips", TRIP))
        and not calls(("trip", {"to": "a"}))
        and not calls(("trip_pay", {"tip": True}))
    )


@pytest.mark.parametrize("name", ALL)
def test_walks_under_a_budget_give_valid_calls_that_the_template_writes_back(name):
    assert len({call.name for call in assert_walks_round_trip(ALL[name], walks=8)}) > 1


@pytest.mark.parametrize("name", ALL)
def test_calls_or_a_typed_answer(name):
    formatter = replies(ALL[name], answer=Verdict)

    def read(message):
        return reply_in(formatter, turn_of(ALL[name], message))

    assert read(calling(("now", {}))) == Reply("", [ToolCall("now", {})])
    assert read({"role": "assistant", "content": '{"late": true}'}).answer == Verdict(late=True)
    assert read({"role": "assistant", "content": '{"late": 1}'}) is None
    assert read({"role": "assistant", "content": "It is late."}) is None


@pytest.mark.parametrize(
    ("choice", "taken"),
    [
        ("auto", ["Hm.", "now", "pay", "both"]),
        ("required", ["now", "pay", "both"]),
        ({"type": "any"}, ["now", "pay", "both"]),
        ("none", ["Hm."]),
        ("now", ["now"]),
        ({"type": "function", "function": {"name": "trip_pay"}}, ["pay"]),
        ({"type": "allowed_tools", "mode": "auto", "tools": [{"name": "now"}]}, ["Hm.", "now"]),
    ],
)
def test_tool_choice(choice, taken):
    pay = NOW.replace("now", "trip_pay")
    texts = {"Hm.": "Hm.", "now": NOW, "pay": pay, "both": f"{NOW} {pay}"}
    formatter = replies(TEMPLATES["objects"], tool_choice=choice)
    assert [name for name, text in texts.items() if matches(formatter, text)] == taken


def test_reasoning_is_kept_apart_and_cannot_outgrow_its_limit():
    formatter = replies(TEMPLATES["objects"], max_reasoning=5)
    assert reply_in(formatter, f"<mull>Hm.</mull>Well.{NOW}") == Reply(
        "Well.", [ToolCall("now", {})], None, "Hm."
    )
    assert matches(formatter, "Well.") and not matches(formatter, "<mull>Hm, hm.</mull>")
    opened = replies(OPEN_BLOCK, max_reasoning=5)
    assert reply_in(opened, "Hm.</mull>Well.") == Reply("Well.", [], None, "Hm.")
    assert not any(matches(opened, text) for text in ["Hm.", "Hm, hm.</mull>", NOW])
    plain = replies(None, max_reasoning=5)
    assert matches(plain, "<think>Hm.</think>So.") and not matches(plain, "<think>Hm, hm.</think>")


def test_reasoning_alone_closes_the_block_and_writes_the_header():
    for template, text in [(OPEN_BLOCK, "Hm.</mull>"), (HEADERS, "<|channel|>final<|message|>")]:
        formatter = build(lambda f, template=template: f"{f.reasoning(template=template)}{f.json(int)}")
        assert matches(formatter, text + "4") and not matches(formatter, "4")


def test_markers_may_be_special_tokens_and_end_tokens():
    names = ["<|channel|>", "<|message|>", "<|start|>", "<|end|>", "<|call|>", "<|return|>"]
    special = {name: 256 + index for index, name in enumerate(names)}
    channel, message, start, end, call, _ = special.values()
    formatter = replies(HEADERS, Vocabulary(BYTES.tokens, eos_token_ids=[260, 261], special_tokens=special))
    thought = [channel, *b"analysis", message, *b"Hm.", end, start, *b"assistant"]
    for token in [*thought, channel, *b"commentary to=functions.now json", message, *b"{}", call]:
        assert token in allowed(formatter)
        formatter.accept_token(token)
    assert formatter.captures["reply"] == Reply("", [ToolCall("now", {})], None, "Hm.")


def test_a_reply_and_its_results_go_back_into_the_chat():
    template = TEMPLATES["ids"]
    builder = builder_of(lambda f: f.tools(TOOLS, template=template, capture_name="reply"))
    reply = reply_in(pickle.loads(pickle.dumps(builder)).build(BYTES), 'So.<use a1>trip_pay {"by": 3}</use>')
    function = {"name": "trip_pay", "arguments": json.dumps({"by": 3})}
    calls = [{"id": "a1", "type": "function", "function": function}]
    assert reply.to_message() == {"role": "assistant", "content": "So.", "tool_calls": calls}
    chat = [QUESTION, reply.to_message() | {"content": None}, reply.calls[0].to_message({"paid": True})]
    ending = '<use a1>trip_pay {"by": 3}</use><|done|><|tool|>{"paid": true}<|done|><|assistant|>'
    assert ChatTemplate(template).render(chat, TOOLS).endswith(ending)


def test_a_tokenizers_config_gives_its_template_for_tools(tmp_path):
    named = [
        {"name": "default", "template": NO_TOOLS},
        {"name": "tool_use", "template": TEMPLATES["objects"]},
    ]
    (path := tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": named}))
    assert matches(replies(path, tool_choice="required"), NOW)
    path.write_text("{}")
    with pytest.raises(GrammarError, match="has no chat template"):
        replies(path)


def test_a_template_without_tools_can_be_given_some():
    template = ChatTemplate(NO_TOOLS).with_tools()
    assert "trip_pay" in template.render([QUESTION], TOOLS)
    assert_walks_round_trip(template, walks=2)


def test_a_template_that_needs_each_parameter_described():
    listing = (
        "{% for p in tool.function.parameters.properties.values() %}{{ p.type + p.description }} {% endfor %}"
    )
    template = ChatTemplate(TEMPLATES["objects"].replace("<|tool|>", listing))
    assert template.render([QUESTION], TOOLS).startswith("string string integer array")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (NO_TOOLS, "it writes no tool calls"),
        (
            TEMPLATES["objects"].replace("{{ f.name }}", "{{ f.name | replace('-', '_') }}"),
            "unlike the others",
        ),
        (
            TEMPLATES["objects"].replace("f.arguments |", "f.arguments.values() |"),
            "no call syntax can be learnt",
        ),
        ("{{ messages.__class__.__mro__[1] }}", "SecurityError"),
        ("{% if %}", "failed at line 1"),
    ],
)
def test_a_template_that_cannot_be_learnt_is_refused_by_name(tmp_path, source, message):
    (path := tmp_path / "odd.jinja").write_text(source)
    with pytest.raises(GrammarError, match=f"odd.jinja: .*{message}"):
        replies(path)
