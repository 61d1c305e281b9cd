"""The processor under vLLM's own loader, request classes and transport.

Its model runner and its token buffers need CUDA, so a small loop over plain tensors takes their place.
"""

import json
import multiprocessing
import random
import subprocess
import sys
from collections import deque
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pydantic
import pytest
import torch
from support.hosts import (
    BUDGET,
    assert_closed_by_budget,
    assert_is_order,
    assert_whole_or_reported,
    order,
    story,
    template,
    tokenizer_folder,
)
from support.vllm_reasoning import THINK_END
from vllm.config import StructuredOutputsConfig
from vllm.exceptions import VLLMValidationError
from vllm.outputs import CompletionOutput, RequestOutput
from vllm.sampling_params import SamplingParams, StructuredOutputsParams
from vllm.tokenizers import cached_tokenizer_from_config
from vllm.v1.serial_utils import MsgpackDecoder, MsgpackEncoder
from vllm.v1.worker.gpu.sample import logits_processor as host

from constrained import IncompleteOutput
from constrained.config import EngineGenerationConfig
from constrained.integrations.vllm import create_formatters_logits_processor

NAME = "constrained.integrations.vllm:FormattersLogitsProcessor"
END, OTHER_END, WIDTH, SLOTS = 2, 5, 49152 + 64, 4
MODEL_CONFIG = SimpleNamespace(
    model=tokenizer_folder(),
    tokenizer=tokenizer_folder(),
    tokenizer_mode="hf",
    tokenizer_revision=None,
    runner_type="generate",
    skip_tokenizer_init=False,
    trust_remote_code=False,
    logits_processors=[NAME],
)
TOKENIZER = cached_tokenizer_from_config(MODEL_CONFIG)
validate = host.build_custom_logits_processors_params_validator([NAME])


class Answer(pydantic.BaseModel):
    sure: bool


@dataclass(eq=False)
class Request:
    prompt: list
    params: SamplingParams
    output: list = field(default_factory=list)

    def is_done(self):
        return len(self.output) == self.params.max_tokens or self.output[-1:] in ([END], [OTHER_END])

    def result(self):
        stop_reason = OTHER_END if self.output[-1] == OTHER_END else None
        text = TOKENIZER.decode(self.output, skip_special_tokens=True)
        completion = CompletionOutput(0, text, self.output, None, None, stop_reason=stop_reason)
        return RequestOutput("id", None, self.prompt, None, [completion], True)


class Runner:
    """Reuses slots, shuffles rows, preempts requests and checks drafts, as vLLM's runner does."""

    model_config = MODEL_CONFIG

    def __init__(self, reasoning_parser=""):
        self.structured_outputs_config = StructuredOutputsConfig(reasoning_parser=reasoning_parser)
        self.rng, self.generator = random.Random(0), torch.Generator().manual_seed(0)
        self.states = SimpleNamespace(
            device=torch.device("cpu"),
            max_num_reqs=SLOTS,
            vocab_size=WIDTH,
            all_token_ids=SimpleNamespace(gpu=torch.zeros(SLOTS, 256, dtype=torch.int32)),
            prompt_len=SimpleNamespace(np=np.zeros(SLOTS, np.int32)),
            prefill_len=None,
            total_len=SimpleNamespace(gpu=torch.zeros(SLOTS, dtype=torch.int32)),
        )
        [self.processor] = host.build_custom_logits_processors(self, self.states, False, [NAME])

    def get_tokenizer(self):
        return TOKENIZER

    def generate(self, prompts, params, drafts=()):
        requests = []
        for number, prompt in enumerate(prompts):
            sent = params[number] if isinstance(params, list) else params
            validate(sent)
            sent.update_from_generation_config({"eos_token_id": [END, OTHER_END]}, END)
            received = MsgpackDecoder(SamplingParams).decode(MsgpackEncoder().encode(sent))
            requests.append(Request(TOKENIZER.encode(prompt), received))
        waiting, running = deque(requests), {}
        while waiting or running:
            for slot in [slot for slot in range(SLOTS) if slot not in running][: len(waiting)]:
                running[slot] = request = waiting.popleft()
                self.states.prompt_len.np[slot] = len(request.prompt)
                self.processor.add_request(slot, request.params)
            self.step(running, list(drafts))
            for slot, request in list(running.items()):
                if request.is_done() or self.rng.random() < 0.1:
                    del running[slot]
                    waiting.extend([] if request.is_done() else [request])
        return [request.result() for request in requests]

    def step(self, running, drafts):
        slots, layout = self.rng.sample(sorted(running), len(running)), []
        for slot in slots:
            tokens = running[slot].prompt + running[slot].output
            self.states.all_token_ids.gpu[slot, : len(tokens)] = torch.tensor(tokens)
            self.states.total_len.gpu[slot] = len(tokens)
            layout += [(slot, n, token, len(tokens) + n - 1) for n, token in enumerate(tokens[-1:] + drafts)]
        rows, local_positions, input_ids, positions = torch.tensor(layout).T
        context = host.LogitsContext(
            rows, torch.tensor(slots), np.array(slots), local_positions, input_ids.int(), positions, None
        )
        logits = torch.rand(len(layout), WIDTH, generator=self.generator)
        logits[:, drafts] += 0.9
        drawn = self.processor.apply(logits, context).argmax(1).view(len(slots), -1).tolist()
        for slot, tokens in zip(slots, drawn, strict=True):
            for token, draft in zip(tokens, [*drafts, None], strict=True):
                running[slot].output.append(token)
                if token != draft or running[slot].is_done():
                    break


@pytest.fixture
def llm():
    return Runner()


def texts(outputs):
    return [request.outputs[0].text for request in outputs]


def with_arguments(**extra_args):
    return SamplingParams(max_tokens=99, extra_args=extra_args)


def test_fifty_hot_generations_are_whole_or_reported_as_cut_off(llm):
    formats = create_formatters_logits_processor(llm, order())
    outputs = llm.generate(["Order:"] * 50, formats.sampling_params(SamplingParams(max_tokens=14)))
    assert_whole_or_reported(zip(texts(outputs), formats.replay(outputs), strict=True))
    with pytest.raises(IncompleteOutput, match="cut off"):
        formats.captures(outputs)


def test_a_format_for_each_request(llm):
    builders = [
        order(),
        None,
        template(lambda f: f.json(Answer, capture_name="answer", whitespace="compact")),
    ]
    formats = create_formatters_logits_processor(llm, builders * 3)
    outputs = llm.generate(["Hi"] * 9, formats.sampling_params(SamplingParams(max_tokens=60)))
    captures = formats.captures(outputs)
    for start in (0, 3, 6):
        ordered, free, answer = texts(outputs)[start : start + 3]
        assert_is_order(ordered, captures[start])
        assert len(free) > 100 and captures[start + 1] is None
        assert captures[start + 2] == {"answer": Answer.model_validate_json(answer)}


def test_each_draft_token_gets_the_mask_of_its_own_place(llm):
    formats = create_formatters_logits_processor(llm, order())
    drafts = TOKENIZER.convert_tokens_to_ids(["te", "a", ":", "x"])
    outputs = llm.generate(["Hi"] * 6, formats.sampling_params(SamplingParams(max_tokens=99)), drafts)
    for text, captures in zip(texts(outputs), formats.captures(outputs), strict=True):
        assert_is_order(text, captures)
    assert outputs[0].outputs[0].token_ids[:3] == drafts[:3]


def test_the_prompt_may_begin_the_format(llm):
    formats = create_formatters_logits_processor(llm, order(), [EngineGenerationConfig(read_prompt=True)])
    outputs = llm.generate(["<|im_start|>tea: 7"], formats.sampling_params(SamplingParams(max_tokens=99)))
    assert_is_order("tea: 7" + texts(outputs)[0], formats.captures(outputs)[0])


def test_a_budget_makes_every_output_whole(llm):
    formats = create_formatters_logits_processor(llm, story(), max_tokens=BUDGET)
    outputs = llm.generate(["Hi"] * 6, formats.sampling_params(SamplingParams(max_tokens=BUDGET)))
    for text, formatter in zip(texts(outputs), formats.replay(outputs), strict=True):
        assert_closed_by_budget(text, formatter)
    outputs = llm.generate(["Hi"], with_arguments(constrained_regex="[a-z]+!", constrained_max_tokens=3))
    assert texts(outputs)[0].endswith("!") and len(outputs[0].outputs[0].token_ids) == 3 + 1


def test_a_prompt_that_begins_the_format_takes_nothing_from_the_budget(llm):
    builder, configs = template(lambda f: f.regex("[a-z ]+!")), [EngineGenerationConfig(read_prompt=True)]
    formats = create_formatters_logits_processor(llm, builder, configs, max_tokens=3)
    outputs = llm.generate(["one two three four"] * 6, formats.sampling_params(SamplingParams(max_tokens=3)))
    assert [text[-1] for text in texts(outputs)] == ["!"] * 6
    assert formats.captures(outputs) == [{}] * 6


def test_a_builder_may_name_a_special_token(llm):
    builder = template(lambda f: f"a{f.token('<reponame>', capture_name='tag')}b")
    formats = create_formatters_logits_processor(llm, builder)
    outputs = llm.generate(["Hi"], formats.sampling_params(SamplingParams()))
    assert formats.captures(outputs) == [{"tag": "<reponame>"}]


def test_a_servers_clients_send_plain_values(llm):
    params = [
        with_arguments(constrained_json='{"const": 12}'),
        with_arguments(constrained_json={"enum": [None]}),
        with_arguments(constrained_regex="a{3}"),
        with_arguments(constrained_grammar="start ::= 'x' 'y';"),
        with_arguments(constrained_choice=["${only}"], unrelated=1),
    ]
    written = texts(llm.generate(["Hi"] * 5, params))
    assert [*map(json.loads, written[:2]), *written[2:]] == [12, None, "aaa", "xy", "${only}"]


def test_a_format_that_fails_in_the_worker_ends_only_its_own_output(llm, caplog):
    params = [with_arguments(constrained_choice=[text]) for text in ("before", "lacks \x04", "after")]
    assert texts(llm.generate(["Hi"] * 3, params)) == ["before", "lacks ", "after"]
    assert "no token to go on with" in caplog.text


@pytest.mark.parametrize("drafts", [["ok", THINK_END, "a", "x"], [THINK_END]])
def test_a_format_waits_for_the_end_of_reasoning(drafts):
    llm, params = Runner("smol"), with_arguments(constrained_regex="a{3}")
    [output] = llm.generate(["Hi"], params, TOKENIZER.convert_tokens_to_ids(drafts))
    reasoning, answer = TOKENIZER.decode(output.outputs[0].token_ids).split(THINK_END)
    assert set(reasoning) - {"a"} or drafts == [THINK_END]
    assert answer == "aaa<|im_end|>"
    assert texts(llm.generate([f"Hi{THINK_END}"], params)) == ["aaa"]


def test_bans_that_leave_the_model_no_say_end_the_output(llm, caplog):
    apply = llm.processor.apply
    llm.processor.apply = lambda logits, context: apply(logits.fill_(-torch.inf), context)
    params = [with_arguments(constrained_regex=regex) for regex in ("only this", "a(b|c)")]
    assert texts(llm.generate(["Hi"] * 2, params))[0] == "only this"
    assert "bans leave none" in caplog.text


@pytest.mark.parametrize(
    ("extra_args", "message"),
    [
        ({"constrained_regex": "a("}, "column 2"),
        ({"constrained_regex": 5}, "must be a string"),
        ({"constrained_json": '{"type": "nope"}'}, "#/type"),
        ({"constrained_json": "[1]"}, "must be a JSON Schema"),
        ({"constrained_json": "false"}, "matches|satisf"),
        ({"constrained_choice": "ab"}, "list of strings"),
        ({"constrained_yaml": "a"}, "is unknown"),
        ({"constrained_regex": "a", "constrained_choice": ["a"]}, "one format"),
        ({"constrained_regex": "a{9}", "constrained_max_tokens": 2}, "max_tokens=9 would do"),
        ({"constrained_regex": "a", "constrained_max_tokens": "2"}, "must be an integer"),
        ({"constrained_max_tokens": 2}, "in the same request"),
        ({"constrained_builder": "unsigned"}, "signed under another"),
    ],
)
def test_a_bad_format_is_refused_at_admission(extra_args, message):
    with pytest.raises(VLLMValidationError, match=message):
        validate(with_arguments(**extra_args))


def test_a_request_cannot_name_a_file(tmp_path):
    (tmp_path / "a.json").write_text("true")
    (tmp_path / "a.kbnf").write_text("start ::= 'a';")
    with pytest.raises(VLLMValidationError):
        validate(with_arguments(constrained_json={"$ref": (tmp_path / "a.json").as_uri()}))
    with pytest.raises(VLLMValidationError):
        validate(with_arguments(constrained_grammar=str(tmp_path / "a.kbnf")))


def test_a_worker_process_can_load_a_builder(llm):
    params = create_formatters_logits_processor(llm, order()).sampling_params(SamplingParams())
    script = "from constrained.integrations.support.vllm_requests import *; read_recipe('builder', input())"
    subprocess.run(
        [sys.executable, "-c", script], input=params.extra_args["constrained_builder"].encode(), check=True
    )


@pytest.mark.parametrize(
    "setting",
    [
        {"structured_outputs": StructuredOutputsParams(regex="b")},
        {"thinking_token_budget": 0},
        {"trace_decode_token_ids": [7]},
    ],
)
def test_settings_that_would_overrule_a_format_are_refused(setting):
    with pytest.raises(VLLMValidationError, match=f"a format or {next(iter(setting))}, not both"):
        validate(SamplingParams(extra_args={"constrained_regex": "a"}, **setting))


def test_an_engine_without_the_processor_is_refused(llm):
    llm.model_config = SimpleNamespace(logits_processors=None)
    with pytest.raises(ValueError, match="would ignore the formats"):
        create_formatters_logits_processor(llm, order())


EARLY_WORKER = """
import multiprocessing, os
from concurrent.futures import ProcessPoolExecutor

import constrained.integrations.vllm
from constrained import FormatterBuilder
from constrained.integrations.support.vllm_requests import Recipe, read_recipe

assert "CONSTRAINED_VLLM_KEY" not in os.environ
with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
    worker.submit(int).result()  # As in vLLM, it runs before there is any format.
    signed = Recipe(FormatterBuilder(), max_tokens=7).as_arguments()["constrained_builder"]
    print(worker.submit(read_recipe, "builder", signed).result().max_tokens)
"""


def test_importing_sets_no_key_and_yet_workers_have_it(monkeypatch):
    monkeypatch.delenv("CONSTRAINED_VLLM_KEY", raising=False)
    assert subprocess.check_output([sys.executable, "-c", EARLY_WORKER], text=True).split()[-1] == "7"


def test_a_guessable_key_signs_nothing(llm, monkeypatch):
    monkeypatch.delenv("CONSTRAINED_VLLM_KEY", raising=False)
    monkeypatch.setattr(multiprocessing.current_process(), "authkey", b"abc")
    with pytest.raises(ValueError, match="set CONSTRAINED_VLLM_KEY"):
        create_formatters_logits_processor(llm, order()).sampling_params(SamplingParams())
