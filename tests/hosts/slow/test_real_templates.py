"""The chat templates that come with llama.cpp. `run` unpacks them, or CHAT_TEMPLATES names their folder."""

import os
from pathlib import Path

import pytest
from pydantic import BaseModel
from support.call_walks import QUESTION, assert_walks_round_trip
from support.chat_models import Actor

from constrained import GrammarError, ask
from constrained.chat import ChatTemplate
from constrained.formatter import Reply, ToolCall
from constrained.formatter.parts.tools import definitions_of

FOLDER = Path(os.environ.get("CHAT_TEMPLATES", Path(__file__).parents[3] / "build/hosts/templates"))
TEMPLATES = {path.stem: path for path in sorted(FOLDER.glob("*.jinja"))}
NEED_OTHER_INPUT = ("tts", "translategemma", "firefunction")
"""Speech and translation models, and a template that wants its tools in a variable of its own."""
CHATS = [name for name in TEMPLATES if not any(word in name for word in NEED_OTHER_INPUT)]


class Stop(BaseModel):
    at: str
    then: "Stop | None" = None


def plan(stops: list[Stop], limit: int | None = None, prices: dict[str, float] | None = None): ...


def test_most_write_calls_of_their_own():
    assert sum(ChatTemplate(TEMPLATES[name]).probes.writes_calls() for name in CHATS) >= 62


@pytest.mark.parametrize("name", CHATS)
def test_walks_give_valid_calls_that_the_template_writes_back(name):
    assert_walks_round_trip(
        ChatTemplate(TEMPLATES[name]).with_tools(), walks=int(os.environ.get("WALKS", 10))
    )


@pytest.mark.parametrize("name", CHATS)
def test_a_chat_with_a_call_and_its_result_is_rendered(name):
    call = ToolCall("plan", {"stops": [{"at": "Arles"}]})
    chat = [QUESTION, Reply("", [call]).to_message(), call.to_message("Booked")]
    prompt = ChatTemplate(TEMPLATES[name]).with_tools().render(chat, definitions_of([plan]))
    assert "Arles" in prompt or "ASR" in name  # That template drops all but audio.


@pytest.mark.parametrize("name", [name for name in CHATS if "ASR" not in name])
def test_no_message_is_lost(name):
    call = ToolCall("plan", {"stops": [{"at": "Arles"}]})
    said = {"system": "Be brief.", "developer": "Use miles.", "user": "Get me there."}
    chat = [{"role": role, "content": text} for role, text in said.items()]
    chat += [Reply("", [call]), call.to_message("Booked")]
    for tools in (None, [plan]):
        model = Actor(TEMPLATES[name], "Done.")
        ask(str, chat, model=model, tools=tools, tool_choice="none", max_tokens=60, on_limit="close")
        assert all(text in model.prompts[0] for text in [*said.values(), "Arles", "Booked"])


@pytest.mark.parametrize("name", sorted(TEMPLATES.keys() - CHATS))
def test_the_others_are_refused_by_name(name):
    with pytest.raises(GrammarError, match=name):
        assert_walks_round_trip(TEMPLATES[name], walks=1)
