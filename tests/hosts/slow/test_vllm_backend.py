"""The back end under vLLM's own plugin loader, admission and scheduler."""

import json
import re
import threading
from functools import cache
from typing import NamedTuple

import jsonschema
import pytest
import vllm
from support.hosts import STORY, assert_is_order, order
from support.scripted import ScriptedModel
from support.vllm_engine import CONTEXT, Engine
from support.vllm_reasoning import THINK_END
from vllm import plugins
from vllm.entrypoints.openai.chat_completion.protocol import (
    ChatCompletionNamedToolChoiceParam,
    ChatCompletionToolsParam,
)
from vllm.exceptions import VLLMValidationError
from vllm.sampling_params import SamplingParams, StructuredOutputsParams
from vllm.tool_parsers.structural_tag_registry import (
    SUPPORTED_STRUCTURAL_TAG_MODELS,
    get_model_structural_tag,
)
from vllm.v1.structured_output import StructuredOutputManager

from constrained import FormatterBuilder
from constrained.integrations.vllm import create_engine_vocabulary, create_formatters_logits_processor

END, OTHER_END = "<|im_end|>", 5
HOOKS = [(SamplingParams, "_validate_structured_outputs"), (StructuredOutputManager, "grammar_init")]
STOCK = [getattr(*hook) for hook in HOOKS]
TAGS = {"type": "array", "items": {"enum": ["a", "b", "c"]}, "uniqueItems": True, "minItems": 3}
shared_engine = cache(Engine)


class Answer(NamedTuple):
    text: str
    finish_reason: str
    stop_reason: object = None


@pytest.fixture
def load_plugins(monkeypatch):
    def load(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        for hook, method in zip(HOOKS, STOCK, strict=True):
            monkeypatch.setattr(*hook, method)
        monkeypatch.setattr(plugins, "plugins_loaded", False)
        plugins.load_general_plugins()

    return load


@pytest.fixture
def start(load_plugins):
    def start(on_limit="cut", drafts=0, reasoning_parser=""):
        load_plugins(CONSTRAINED_VLLM_BACKEND="1", CONSTRAINED_ON_LIMIT=on_limit)
        return shared_engine(drafts, reasoning_parser=reasoning_parser)

    return start


def asking(max_tokens=99, settings=(), **format):
    return SamplingParams(
        max_tokens=max_tokens, structured_outputs=StructuredOutputsParams(**format), **dict(settings)
    )


def answers(engine, *params, script="", prompt="Hi"):
    tokenizer = engine.get_tokenizer()
    requests = [
        engine.add(each, ScriptedModel(tokenizer.encode(script), seed), prompt)
        for seed, each in enumerate(params)
    ]
    engine.run()
    results = [engine.results[request.request_id] for request in requests]
    return [
        Answer(
            tokenizer.decode(request.output_token_ids).removesuffix(END),
            str(result.finish_reason),
            result.stop_reason,
        )
        for request, result in zip(requests, results, strict=True)
    ]


def test_when_it_is_off_nothing_changes(load_plugins):
    load_plugins(CONSTRAINED_VLLM_BACKEND="")
    assert [getattr(*hook) for hook in HOOKS] == STOCK


@pytest.mark.parametrize("version", ["0.31.2", "0.36.0rc1", "1.0"])
def test_an_unknown_version_does_not_start(load_plugins, monkeypatch, version):
    monkeypatch.setattr(vllm, "__version__", version)
    with pytest.raises(RuntimeError, match=r"0\.32 to 0\.35"):
        load_plugins(CONSTRAINED_VLLM_BACKEND="1")


def test_a_changed_hook_does_not_start(load_plugins, monkeypatch):
    monkeypatch.setitem(globals(), "STOCK", [STOCK[0], lambda self, request, more: None])
    with pytest.raises(RuntimeError, match="grammar_init has changed"):
        load_plugins(CONSTRAINED_VLLM_BACKEND="1")


@pytest.mark.parametrize("variable", ["CONSTRAINED_VLLM_BACKEND", "CONSTRAINED_ON_LIMIT"])
def test_a_misspelled_setting_does_not_start(load_plugins, variable):
    with pytest.raises(ValueError, match=f"{variable} must be"):
        load_plugins(**{"CONSTRAINED_VLLM_BACKEND": "1", variable: "maybe"})


@pytest.mark.parametrize("drafts", [0, 3])
def test_every_kind_of_format_in_one_batch(start, drafts):
    params = [
        asking(json=TAGS),
        asking(regex="[a-c]{5}!"),
        asking(choice=["${x}", "é"]),
        SamplingParams(max_tokens=9),
    ]
    params += [asking(grammar="start ::= 'x' 'y';"), asking(json_object=True)]
    script = '{"a": [1]}' + END
    tags, regex, choice, free, grammar, anything = answers(start(drafts=drafts), *params, script=script)
    assert sorted(json.loads(tags.text)) == ["a", "b", "c"]
    assert re.fullmatch("[a-c]{5}!", regex.text) and choice.text in ("${x}", "é") and grammar.text == "xy"
    assert free == anything == Answer('{"a": [1]}', "stop")


@pytest.mark.parametrize(
    "grammar",
    [
        'root ::= "x" digit{2}\ndigit ::= [0-9]',
        'start: "x" DIGIT~2\n%import common.DIGIT',
        'start ::= "x" #"[0-9]{2}";',
    ],
)
@pytest.mark.parametrize("on_limit", ["cut", "close"])
def test_grammars_in_each_syntax(start, grammar, on_limit):
    [answer] = answers(start(on_limit), asking(grammar=grammar))
    assert re.fullmatch("x[0-9]{2}", answer.text)


def test_a_grammar_cannot_import_a_file(start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "words.lark").write_text('WORD: "a"')
    (tmp_path / "words.kbnf").write_text('start ::= "a";')
    for grammar in ("start: WORD\n%import .words.WORD", '%import "words.kbnf";', "words.kbnf"):
        with pytest.raises(VLLMValidationError, match="file"):
            start().add(asking(grammar=grammar), None)


@pytest.mark.parametrize("model", sorted(SUPPORTED_STRUCTURAL_TAG_MODELS))
def test_the_tool_calls_of_each_parser_are_admitted(start, model):
    tools = [ChatCompletionToolsParam(function={"name": "tell", "parameters": STORY, "strict": True})]
    for choice in ("auto", "required", ChatCompletionNamedToolChoiceParam(function={"name": "tell"})):
        params = asking(
            structural_tag=get_model_structural_tag(model, tools, choice, False).model_dump_json()
        )
        start().inputs._validate_params(params, ("generate",))
        assert params.structured_outputs._backend == "constrained"


def test_a_required_call_is_closed_within_the_budget(start):
    tools = [ChatCompletionToolsParam(function={"name": "tell", "parameters": STORY, "strict": True})]
    tag = get_model_structural_tag("hermes", tools, "required", False).model_dump_json()
    script = '<tool_call>\n{"name": "tell", "arguments": {"s": "' + "so on " * 99
    [answer] = answers(start("close"), asking(50, structural_tag=tag), script=script)
    call = json.loads(re.fullmatch(r"<tool_call>(.*)</tool_call>", answer.text, re.DOTALL)[1])
    jsonschema.validate(call["arguments"], STORY)
    assert call["arguments"]["s"].startswith("so on") and answer.stop_reason == "token_budget"


def test_the_options_for_json(start):
    schema = {"type": "object", "properties": {"a": {"const": None}}, "required": ["a"]}
    script = '{"a": null, "b": 2}' + END
    strict = asking(json=schema, disable_any_whitespace=True, disable_additional_properties=True)
    assert [each.text for each in answers(start(), asking(json=schema), strict, script=script)] == [
        '{"a": null, "b": 2}',
        '{"a":null}',
    ]


@pytest.mark.parametrize(
    ("format", "message"),
    [
        ({"json": {"properties": {"a": {"type": "nope"}}}}, "#/properties/a/type"),
        ({"json": "{"}, "not JSON"),
        ({"json": "[" * 100_000}, "not JSON"),
        ({"json": {"$ref": "other.json"}}, "other.json"),
        ({"json": "true", "whitespace_pattern": " "}, "whitespace_pattern"),
        ({"json_object": False}, "json_object"),
        ({"regex": "a("}, "column 2"),
        ({"choice": []}, "choice|choose"),
        ({"grammar": ""}, "grammar|start|rule"),
        ({"grammar": "start ::= missing;"}, "missing"),
    ],
)
def test_a_bad_format_is_refused_at_admission(start, format, message):
    with pytest.raises(VLLMValidationError, match=message):
        start().add(asking(**format), None)


def test_a_failure_in_mid_output_is_an_error_for_that_request_alone(start):
    params = [asking(choice=[text]) for text in ("before", "lacks \x04", "after")]
    assert answers(start(), *params) == [
        ("before", "stop", None),
        ("lacks ", "error", None),
        ("after", "stop", None),
    ]


def test_others_go_on_while_a_format_compiles(start, monkeypatch):
    engine, may_compile, build = start(), threading.Event(), FormatterBuilder.build
    running = engine.add(asking(regex="a{20}"), ScriptedModel())
    while not running.output_token_ids:
        engine.step()

    def slow_build(*arguments):
        assert may_compile.wait(60)
        return build(*arguments)

    waiting_params = asking(regex="never compiled before")
    monkeypatch.setattr(SamplingParams, "_validate_structured_outputs", lambda *_: None)
    monkeypatch.setattr(FormatterBuilder, "build", slow_build)
    waiting = engine.add(waiting_params, ScriptedModel())
    while not running.is_finished():
        engine.step()
    assert not waiting.output_token_ids
    may_compile.set()
    engine.run()
    assert engine.get_tokenizer().decode(waiting.output_token_ids) == f"never compiled before{END}"


@pytest.mark.parametrize("drafts", [0, 3])
def test_the_format_waits_for_the_end_of_reasoning(start, drafts):
    engine = start(drafts=drafts, reasoning_parser="smol")
    [answer] = answers(engine, asking(regex="a{3}"), script=f"Let me see{THINK_END}ax")
    assert answer == Answer(f"Let me see{THINK_END}aaa", "stop")
    assert answers(engine, asking(regex="a{3}"), prompt=f"Hi{THINK_END}") == [Answer("aaa", "stop")]


def test_a_stop_token_is_allowed_only_where_the_answer_is_whole(start):
    engine = start()
    tokenizer = engine.get_tokenizer()
    [comma] = tokenizer.encode(",")
    for stop in (comma, OTHER_END):
        script = f"a{tokenizer.decode([stop])}"
        early, whole = (
            asking(regex=regex, settings={"stop_token_ids": [stop]}) for regex in ("a[,;]b", "ab?")
        )
        early, whole = answers(engine, early, whole, script=script)
        assert early.text.startswith("a;b") and whole == Answer(script, "stop", stop)


def test_under_ignore_eos_only_end_tokens_follow(start):
    [answer] = answers(start(), asking(4, {"ignore_eos": True}, choice=["a"]))
    assert answer == Answer("a" + END * 2, "length")


def test_an_answer_is_cut_off_unless_the_server_closes_it(start):
    [answer] = answers(start(), asking(20, json=STORY), script='{"s": "' + "so on " * 20)
    assert answer.finish_reason == "length" and answer.text.startswith('{"s": "so on')


@pytest.mark.parametrize("drafts", [0, 3])
@pytest.mark.parametrize("thought", ["", f"Let me see{THINK_END}"])
def test_closed_answers_are_whole_and_say_so(start, drafts, thought):
    engine = start("close", drafts=drafts, reasoning_parser="smol" if thought else "")
    script = thought + '{"s": "' + "so on " * CONTEXT
    for answer in answers(
        engine, *(asking(limit, json=STORY) for limit in (20, 21, 22, 23, None)), script=script
    ):
        jsonschema.validate(json.loads(answer.text.removeprefix(thought)), STORY)
        assert answer[1:] == ("stop", "token_budget")
    short = thought + '{"s": "", "n": 1}'
    assert answers(engine, asking(json=STORY), script=short + END) == [Answer(short, "stop")]


def test_reasoning_that_leaves_too_few_tokens_is_reported_as_cut_off(start):
    engine = start("close", reasoning_parser="smol")
    [answer] = answers(engine, asking(20, json=STORY), script=" so" * 16 + THINK_END)
    assert answer[1:] == ("length", None)


def test_the_smallest_budgets(start):
    engine = start("close")
    assert answers(engine, asking(1, choice=["yes", "no"]), script="yes")[0].text == "yes"
    with pytest.raises(VLLMValidationError, match=r"max_tokens=\d+ would do"):
        engine.add(asking(2, json=STORY), None)


def test_a_request_for_a_prefill_has_no_budget(start):
    settings = {"extra_args": {"kv_transfer_params": {"do_remote_decode": True}}}
    assert answers(start("close"), asking(1, settings, json=STORY), script="{") == [Answer("{", "length")]


def test_it_takes_the_formats_of_the_logits_processor(start):
    engine = start()
    built = create_formatters_logits_processor(engine, order()).sampling_params(SamplingParams(max_tokens=99))
    plain = SamplingParams(extra_args={"constrained_regex": "[a-z]+!", "constrained_max_tokens": 3})
    ordered, short = answers(engine, built, plain)
    formatter = order().build(create_engine_vocabulary(engine.get_tokenizer()))
    formatter.accept_bytes(ordered.text.encode())
    formatter.finish()
    assert_is_order(ordered.text, formatter.captures)
    assert re.fullmatch("[a-z]+!", short.text)
    with pytest.raises(VLLMValidationError, match="not both"):
        engine.add(asking(settings={"extra_args": {"constrained_regex": "a"}}, regex="b"), None)
