"""The back end under SGLang's own plugin loader, grammar manager, requests, masks and result processor.

Its scheduler's loop and its model runner need a GPU, so a small loop makes their calls.
"""
# ruff: noqa: E402

import json
import re
import sys
from array import array
from contextlib import ExitStack
from importlib.machinery import ModuleSpec
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import MagicMock

import jsonschema
import pytest
import torch
import transformers
from support.hosts import STORY, tokenizer_folder
from support.scripted import ScriptedModel

TOKENIZER = transformers.AutoTokenizer.from_pretrained(tokenizer_folder())
TOKENIZER.additional_stop_token_ids = None
END, OTHER_END, WIDTH = "<|im_end|>", 5, 49152 + 64

# SGLang imports torchvision for its image models, and no build of that fits a CPU build of torch.
for name in ("torchvision", "torchvision.transforms", "torchvision.transforms.functional"):
    sys.modules[name] = MagicMock(__spec__=ModuleSpec(name, loader=None))

from sglang.srt.arg_groups.choices import GRAMMAR_BACKEND_CHOICES
from sglang.srt.constrained.grammar_manager import GrammarManager
from sglang.srt.entrypoints.openai.protocol import Tool
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.managers.req import Req
from sglang.srt.managers.scheduler_components.batch_result_processor import (
    SchedulerBatchResultProcessor,
)
from sglang.srt.managers.scheduler_components.request_list import KeyedReqList, ListKind, move
from sglang.srt.plugins import load_plugins
from sglang.srt.runtime_context import get_context, get_parallel
from sglang.srt.sampling.grammar_mask import build_grammar_mask, build_verify_grammar_mask
from sglang.srt.sampling.host_verify_tree import HostVerifyTree
from sglang.srt.sampling.sampling_params import SamplingParams

load_plugins()


class Answer(NamedTuple):
    text: str
    finish_reason: dict

    @property
    def outcome(self):
        return self.finish_reason["type"], self.finish_reason.get("matched")


class Scheduler:
    def __init__(self, server_args, drafts):
        self.server_args, self.tokenizer, self.drafts = server_args, TOKENIZER, drafts
        self.model_config = SimpleNamespace(
            vocab_size=WIDTH, hf_eos_token_id={2, OTHER_END}, think_end_ids=[0]
        )
        self.dp_tp_group = SimpleNamespace(world_size=1, first_rank=0, is_first_rank=True)
        self.dp_tp_cpu_group = self.pp_group = None
        self.manager = GrammarManager(self)

    def answers(self, *settings, script="", reasons=False):
        requests = [self._request(each, reasons) for each in settings]
        models = {each: ScriptedModel(TOKENIZER.encode(script), seed) for seed, each in enumerate(requests)}
        for request in requests:
            self.manager.process_req_with_grammar(request)
        while len(self.manager):
            move(self.manager.get_ready_grammar_requests(), KeyedReqList(ListKind.WAITING))
        while running := [request for request in requests if not request.finished()]:
            self._step(running, [models[request] for request in running])
        return [
            Answer(
                TOKENIZER.decode(list(each.output_ids)[: each.finished_len]).removesuffix(END),
                each.finished_reason.to_json(),
            )
            for each in requests
        ]

    def _request(self, settings, reasons):
        params = SamplingParams(**{"max_new_tokens": 99} | settings)
        params.normalize(TOKENIZER)
        options = {"eos_token_ids": self.model_config.hf_eos_token_id, "vocab_size": WIDTH}
        request = Req(str(id(params)), "Hi", array("q", [9]), params, require_reasoning=reasons, **options)
        request.tokenizer = TOKENIZER
        return request

    def _step(self, requests, models):
        drafts = [
            (model.draft(request.output_ids, self.drafts) + [77] * self.drafts)[: self.drafts]
            for request, model in zip(requests, models, strict=True)
        ]
        masks = self._masks([request.grammar for request in requests], drafts)
        for request, model, draft, rows in zip(requests, models, drafts, masks, strict=True):
            drawn = []
            for row, guess in zip(rows, [*draft, None], strict=True):
                drawn.append(model.next_token([*request.output_ids, *drawn], row))
                if drawn[-1] != guess:
                    break
            if request.grammar:
                drawn, _ = SchedulerBatchResultProcessor._accept_grammar_tokens(None, request, drawn)
            request.output_ids.extend(drawn)
            request.update_finish_state(len(drawn))

    def _masks(self, grammars, drafts):
        shape = (len(grammars), 1 + self.drafts)
        if not any(grammars):
            return torch.full((*shape, WIDTH // 32), -1, dtype=torch.int32)
        if not self.drafts:
            mask = build_grammar_mask(grammars, vocab_size=WIDTH, device="cpu")
        else:
            children = torch.tensor([*range(1, shape[1]), -1]).expand(shape)
            tree = HostVerifyTree.from_host(
                children, torch.full(shape, -1), torch.tensor([[0, *each] for each in drafts])
            )
            mask = build_verify_grammar_mask(grammars=grammars, tree=tree, vocab_size=WIDTH, device="cpu")
        mask.apply(logits := torch.zeros(len(mask.vocab_mask), WIDTH))
        assert (logits[:, 2] == 0).tolist() == (mask.vocab_mask[:, 0] & 4 != 0).tolist()
        return mask.vocab_mask.view(*shape, -1)


@pytest.fixture
def start(monkeypatch):
    def start(on_limit="cut", drafts=0, grammar_backend="constrained", **options):
        monkeypatch.setenv("CONSTRAINED_ON_LIMIT", on_limit)
        args = stack.enter_context(
            get_context().override_server_args(grammar_backend=grammar_backend, **options)
        )
        stack.enter_context(get_parallel().override(pp_rank=0, tp_rank=0))
        return Scheduler(args, drafts)

    with ExitStack() as stack:
        yield start


def schema(value, **settings):
    return {"json_schema": json.dumps(value), **settings}


def test_the_flag_takes_our_name_and_the_others_still_work(start):
    assert "constrained" in GRAMMAR_BACKEND_CHOICES
    [answer] = start("close", grammar_backend="xgrammar").answers(
        {"regex": "a+!", "max_new_tokens": 2}, script="a" * 99
    )
    assert answer.outcome == ("length", None)


@pytest.mark.parametrize("drafts", [0, 3])
def test_every_kind_of_format_in_one_batch_and_again_from_the_cache(start, drafts):
    scheduler, script = start(drafts=drafts), '{"a": [1]}'
    tags = {"type": "array", "items": {"enum": ["a", "b", "c"]}, "uniqueItems": True, "minItems": 3}
    settings = [
        schema(tags),
        {"regex": "[a-c]{5}!"},
        {"ebnf": "start ::= 'x' 'y';"},
        {"json_schema": "$$ANY$$"},
        {},
    ]
    for _ in range(2):
        unique, regex, grammar, anything, free = scheduler.answers(*settings, script=script + END)
        assert sorted(json.loads(unique.text)) == ["a", "b", "c"]
        assert re.fullmatch("[a-c]{5}!", regex.text) and grammar.text == "xy"
        assert anything == free == (script, {"type": "stop", "matched": 2})


@pytest.mark.parametrize("parser", ["qwen", "hermes", "llama3", "mistral"])
def test_a_required_call_is_closed_so_that_the_hosts_parser_reads_it(start, parser):
    parameters = {"type": "object", "properties": {"s": {"enum": ["a b", "c"]}}, "required": ["s"]}
    tools = [Tool(function={"name": "tell", "parameters": parameters, "strict": True})]
    _, tag = FunctionCallParser(tools, parser).get_structure_constraint("required", parallel_tool_calls=False)
    [answer] = start("close").answers(
        {"structural_tag": tag.model_dump_json(by_alias=True), "max_new_tokens": 150}
    )
    _, [call, *_] = FunctionCallParser(tools, parser).parse_non_stream(answer.text)
    assert call.name == "tell"
    jsonschema.validate(json.loads(call.parameters), parameters)


def test_grammars_in_gbnf_and_lark(start):
    grammars = ['root ::= "x" [0-9]{2}', 'start: "x" DIGIT~2\n%import common.DIGIT']
    for answer in start("close").answers(*({"ebnf": grammar} for grammar in grammars)):
        assert re.fullmatch("x[0-9]{2}", answer.text)


def test_a_bad_format_is_a_400_that_names_the_cause(start):
    scheduler = start()
    for _ in range(2):
        bad, good = scheduler.answers(schema({"items": {"type": "nope"}}), {"regex": "a"})
        assert bad.finish_reason["status_code"] == 400 and "#/items/type" in bad.finish_reason["message"]
        assert good.text == "a"


@pytest.mark.parametrize("drafts", [0, 3])
def test_a_failure_in_mid_output_is_an_error_for_that_request_alone(start, drafts):
    bad, good = start(drafts=drafts).answers({"regex": "lacks \x04"}, {"regex": "fine"}, script="lacks ")
    assert bad.finish_reason["status_code"] == 500 and good == ("fine", {"type": "stop", "matched": 2})
    assert "no token to go on with" in bad.finish_reason["message"]


def test_the_models_other_end_tokens_end_a_whole_answer(start):
    script = TOKENIZER.decode([*TOKENIZER.encode("a"), OTHER_END])
    early, whole = start().answers({"regex": "ab"}, {"regex": "ab?"}, script=script)
    assert early.text == "ab" and whole.outcome == ("stop", OTHER_END)


def test_the_options_for_whitespace(start):
    scheduler = start(constrained_json_disable_any_whitespace=True)
    assert scheduler.answers(schema({"const": {"a": [True, None]}}))[0].text == '{"a": [true, null]}'
    with pytest.raises(ValueError, match="--constrained-json-whitespace-pattern"):
        start(constrained_json_whitespace_pattern=" ")


@pytest.mark.parametrize("drafts", [0, 3])
def test_the_format_waits_for_the_end_of_reasoning(start, drafts):
    scheduler, thought = start(drafts=drafts, reasoning_parser="deepseek-r1"), "Let me see</think>"
    assert (
        scheduler.answers({"regex": "a{3}"}, script=thought + "ax", reasons=True)[0].text == thought + "aaa"
    )
    assert scheduler.answers({"regex": "a{3}"}, script=thought)[0].text == "aaa"


@pytest.mark.parametrize("drafts", [0, 3])
@pytest.mark.parametrize("thought", ["", "Let me see</think>"])
def test_closed_answers_are_whole_and_say_so(start, drafts, thought):
    scheduler = start("close", drafts, reasoning_parser="deepseek-r1" if thought else None)
    script = thought + ' {"s": "'[not thought :] + "so on " * 99
    settings = [schema(STORY, max_new_tokens=limit) for limit in (24, 25, 26, 27)]
    for answer in scheduler.answers(*settings, script=script, reasons=bool(thought)):
        jsonschema.validate(json.loads(answer.text.removeprefix(thought)), STORY)
        assert answer.outcome == ("stop", -1)
    [short] = scheduler.answers(schema({"const": 1}), script=thought, reasons=bool(thought))
    assert short.outcome == ("stop", 2)


def test_too_small_a_budget_is_a_400(start):
    [answer] = start("close").answers(schema(STORY, max_new_tokens=2))
    assert answer.finish_reason["status_code"] == 400 and "would do" in answer.finish_reason["message"]


def test_a_prefill_server_draws_its_one_token_without_a_budget(start):
    scheduler = start("close", disaggregation_mode="prefill")
    [answer] = scheduler.answers(schema(STORY, max_new_tokens=1), script="{")
    assert (answer.text, answer.outcome) == ("{", ("length", None))


def test_the_grammar_that_the_host_writes_for_glm(start):
    tools = [Tool(function={"name": "tell", "parameters": STORY})]
    _, grammar = FunctionCallParser(tools, "glm47").get_structure_constraint("required")
    script = "<tool_call>tell<arg_key>s</arg_key><arg_value>" + "so on " * 99
    settings = {"ebnf": grammar, "ebnf_full_assistant": True, "max_new_tokens": 70}
    [answer] = start("close").answers(settings, script=script)
    _, [call] = FunctionCallParser(tools, "glm47").parse_non_stream(answer.text)
    assert json.loads(call.parameters)["s"].startswith("so on") and answer.outcome == ("stop", -1)
