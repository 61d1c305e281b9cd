"""llama-cpp-python itself, on a tiny GGUF file of random weights."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from llama_cpp import Llama, LogitsProcessorList
from llama_cpp.llama_speculative import LlamaPromptLookupDecoding
from support.gguf_models import BYTES, NAMES, PIECES, tiny_gguf
from support.hosts import BUDGET, assert_closed_by_budget, assert_is_order, order, story, template

from constrained import GrammarError, IncompleteOutput
from constrained.integrations.llama_cpp import create_engine_vocabulary, create_formatter_logits_processor

LONG = len(NAMES) - 1
HOT = {"temperature": 5.0, "top_k": 0, "top_p": 1.0, "min_p": 0.0}


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    return tiny_gguf(tmp_path_factory.mktemp("gguf") / "tiny.gguf")


@pytest.fixture(scope="module")
def llama(model_path):
    return Llama(model_path, n_ctx=256, n_threads=1, n_threads_batch=1, chat_format="chatml", verbose=False)


@pytest.fixture
def processor(llama):
    return create_formatter_logits_processor(llama, order())


def complete(llama, processor, **options):
    with processor as processors:
        return llama("Order:", logits_processor=processors, **{"max_tokens": 99, "seed": 1} | options)


def test_the_vocabulary_has_true_bytes_and_every_end_token(llama):
    vocabulary = create_engine_vocabulary(llama)
    assert (
        list(vocabulary.tokens.values())
        == [  # Without the one that is too long for the host.
            *(bytes([byte]) for byte in BYTES),
            *(piece.replace("▁", " ").encode() for piece in PIECES[:-1]),
        ]
    )
    assert (vocabulary.eos_token_ids, vocabulary.special_tokens["<s>"]) == ((2, 3), 1)


def test_fifty_hot_generations_are_whole_or_reported_as_cut_off(llama, processor):
    reasons = set()
    for seed in range(50):
        result = complete(llama, processor, **HOT, max_tokens=14, seed=seed)
        text, reason = (result["choices"][0][key] for key in ("text", "finish_reason"))
        reasons.add(reason)
        if reason == "stop":
            assert_is_order(text, processor.captures(result))
        else:
            with pytest.raises(IncompleteOutput) as caught:
                processor.captures(result)
            assert caught.value.text == text
    assert reasons == {"stop", "length"}


@pytest.mark.parametrize("spare", [0, 1])
def test_a_budget_makes_every_output_whole(llama, spare):
    processor = create_formatter_logits_processor(llama, story(), max_tokens=BUDGET)
    for seed in range(10):
        result = complete(llama, processor, **HOT, max_tokens=BUDGET + spare, seed=seed)
        assert_closed_by_budget(result["choices"][0]["text"], processor.replay(result))
    processor = create_formatter_logits_processor(llama, template(lambda f: f.regex("a+")), max_tokens=3)
    result = complete(llama, processor, max_tokens=3 + spare, logit_bias={2: -100.0, 3: -100.0})
    assert (processor.replay(result).text, processor.replay(result).is_completed()) == ("aaa", True)


def test_a_special_token_in_the_format_is_captured_though_it_leaves_no_text(llama):
    builder = template(lambda f: f"tea{f.token('<s>', capture_name='tag')}12")
    processor = create_formatter_logits_processor(llama, builder)
    result = complete(llama, processor)
    assert (result["choices"][0]["text"], processor.captures(result)) == ("tea12", {"tag": "<s>"})


def test_a_chat(llama, processor):
    with processor as processors:
        result = llama.create_chat_completion(
            [{"role": "user", "content": "Hi"}], logits_processor=processors
        )
    assert_is_order(result["choices"][0]["message"]["content"], processor.captures(result))


def test_a_stream(llama, processor):
    with processor as processors:
        chunks = llama("Order:", logits_processor=processors, max_tokens=99, stream=True, seed=2)
        text = "".join(chunk["choices"][0]["text"] for chunk in chunks)
    assert_is_order(text, processor.captures(text))


def test_a_logit_bias_counts_and_does_not_drop_the_format(llama, processor):
    bias = {NAMES.index(piece): 100.0 for piece in ("▁tea", "tea", "12")} | {2: 50.0}
    assert complete(llama, processor, logit_bias=bias)["choices"][0]["text"] == "tea: " + "12" * 20


def test_a_stop_string_inside_the_format_is_a_cut(llama, processor):
    with pytest.raises(IncompleteOutput, match="needs b': '"):
        processor.captures(complete(llama, processor, stop=[":"]))


def test_an_error_in_the_callback_reaches_the_caller_and_ends_the_output(llama):
    processor = create_formatter_logits_processor(llama, template(lambda f: "tea~"))
    with pytest.raises(GrammarError, match="needs b'~'"), processor as processors:
        result = llama("Order:", logits_processor=processors, max_tokens=99)
    assert result["choices"][0]["text"] == "tea"


def test_without_a_with_block(llama, processor):
    for processors in (LogitsProcessorList([processor]), processor):
        result = llama("Order:", logits_processor=processors, max_tokens=99)
        assert_is_order(result["choices"][0]["text"], processor.captures(result))
    failing = create_formatter_logits_processor(llama, template(lambda f: "~"))
    result = llama("Order:", logits_processor=LogitsProcessorList([failing]))
    with pytest.raises(GrammarError):
        failing.captures(result)


def test_a_token_too_long_for_the_host_loses_no_text(llama):
    processor = create_formatter_logits_processor(llama, template(lambda f: f.regex("x{3}|x{300}")))
    result = complete(llama, processor, logit_bias={LONG: 100.0, 2: 50.0})
    assert result["choices"][0]["text"] in ("xxx", "x" * 300)


def test_misuse_is_refused(llama, processor, model_path):
    with pytest.raises(ValueError, match="not constrained"), processor:
        llama("Order:", max_tokens=1, **HOT)
    drafting = Llama(model_path, n_ctx=64, draft_model=LlamaPromptLookupDecoding(), verbose=False)
    with pytest.raises(ValueError, match="draft_model"):
        create_formatter_logits_processor(drafting, order())


def test_the_example_runs(model_path):
    example = Path(__file__).parents[3] / "examples" / "with_llama_cpp.py"
    printed = subprocess.check_output([sys.executable, example, model_path], text=True)
    assert re.match(r"\{'mood': '(happy|sad|angry)', 'stars': .* match='[1-5]'", printed)


def test_the_model_still_chooses_where_bans_leave_the_format_no_token(llama):
    processor = create_formatter_logits_processor(llama, template(lambda f: f.regex("[f-s]{8}")))
    bans = {NAMES.index(f"<0x{byte:02X}>"): -np.inf for byte in range(ord("f"), ord("s") + 1)}
    free, banned = (complete(llama, processor, temperature=0, logit_bias=bias) for bias in (None, bans))
    assert len(set(free["choices"][0]["text"])) > 1  # Equal logits would give one letter eight times.
    assert banned["choices"][0]["text"] == free["choices"][0]["text"]
