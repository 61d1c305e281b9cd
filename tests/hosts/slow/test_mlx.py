"""mlx-lm itself, on its CPU build: tiny models of random weights, and SmolLM2."""

import json
from functools import partial

import jsonschema
import mlx.core as mx
import mlx_lm
import numpy as np
import pytest
import transformers
from mlx.utils import tree_map
from mlx_lm.sample_utils import make_sampler
from mlx_lm.tokenizer_utils import TokenizerWrapper
from support.architectures import tiny_model
from support.batches import assert_plain_logits
from support.hosts import (
    BUDGET,
    SMOL,
    STORY,
    assert_closed_by_budget,
    assert_is_order,
    assert_whole_or_reported,
    order,
    story,
    template,
)

from constrained import IncompleteOutput, ask, classify, extract
from constrained.integrations.mlx import create_formatter_logits_processor
from constrained.integrations.mlx_model import MlxModel

HOT = make_sampler(temp=5.0)
SIZES = {"vocab_size": 300, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
ATTENTION = SIZES | {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 16, "rms_norm_eps": 1e-5}
SETTINGS = {
    "llama": ATTENTION,
    "gemma3_text": ATTENTION | {"sliding_window": 10, "sliding_window_pattern": 2},
    "mamba": SIZES
    | {"state_size": 8, "conv_kernel": 4, "time_step_rank": 4, "use_bias": False, "use_conv_bias": True},
}


def tiny(name, seed=0, **changes):
    module = __import__(f"mlx_lm.models.{name}", fromlist=["Model"])
    mx.random.seed(seed)
    model = module.Model(module.ModelArgs.from_dict(SETTINGS[name] | changes | {"model_type": name}))
    model.update(tree_map(lambda each: each + 0.2 * mx.random.normal(each.shape), model.parameters()))
    model.eval()
    return model


def plain_logits(model, prompt, output):
    return np.array(model(mx.array([prompt + output]))[0, -1])


@pytest.fixture(scope="module")
def tokenizer():
    return TokenizerWrapper(transformers.AutoTokenizer.from_pretrained(SMOL))


@pytest.fixture(scope="module")
def model():
    return tiny("llama", vocab_size=49152)


def streamed(model, tokenizer, processor, **options):
    """The text, and the formatter that has read it."""
    parts = list(mlx_lm.stream_generate(model, tokenizer, "Order:", logits_processors=[processor], **options))
    text = "".join(part.text for part in parts)
    return text, processor.replay(text, parts[-1].finish_reason)


def test_fifty_hot_generations_are_whole_or_reported_as_cut_off(model, tokenizer):
    processor = create_formatter_logits_processor(tokenizer, order())
    mx.random.seed(0)
    assert_whole_or_reported(
        streamed(model, tokenizer, processor, sampler=HOT, max_tokens=14) for _ in range(50)
    )


def test_a_budget_makes_the_output_whole(model, tokenizer):
    processor = create_formatter_logits_processor(tokenizer, story(), max_tokens=BUDGET)
    mx.random.seed(0)
    assert_closed_by_budget(*streamed(model, tokenizer, processor, sampler=HOT, max_tokens=BUDGET))


def test_captures_of_a_cut_off_output_raise(model, tokenizer):
    processor = create_formatter_logits_processor(tokenizer, story())
    text = mlx_lm.generate(model, tokenizer, "Story:", logits_processors=[processor], max_tokens=3)
    with pytest.raises(IncompleteOutput):
        processor.captures(text)


def test_a_draft_model_changes_nothing(model, tokenizer):
    processor = create_formatter_logits_processor(tokenizer, order())
    alone, _ = streamed(model, tokenizer, processor, max_tokens=60)
    for draft in (tiny("llama", seed=1, vocab_size=49152), model):
        text, formatter = streamed(model, tokenizer, processor, max_tokens=60, draft_model=draft)
        assert text == alone
        assert_is_order(text, formatter.captures)


def test_one_processor_serves_the_rows_of_a_batch(model, tokenizer):
    processor = create_formatter_logits_processor(tokenizer, order())
    prompts = [tokenizer.encode(text) for text in ("One:", "One:", "And a much longer one:")]
    mx.random.seed(0)
    batch = mlx_lm.batch_generate(
        model, tokenizer, prompts, max_tokens=60, logits_processors=[processor], sampler=HOT
    )
    assert len(set(batch.texts)) == 3
    for text in batch.texts:
        assert_is_order(text, processor.captures(text))


@pytest.mark.parametrize("name", SETTINGS)
def test_ragged_prompts_and_copied_rows_give_the_plain_logits(name):
    model = tiny(name)
    batch = MlxModel(model, transformers.ByT5Tokenizer(extra_ids=0)).start()
    assert_plain_logits(batch, partial(plain_logits, model), is_ragged=True)


def test_a_pair_serves_ask_extract_and_classify(model, tokenizer):
    assert ask(bool, "Well?", model=(model, tokenizer)) in (True, False)
    for value in extract(
        STORY, ["One", "Two"], model=(model, tokenizer), max_tokens=BUDGET, on_limit="close"
    ):
        jsonschema.validate(value, STORY)
    assert sum(classify("One", ["odd", "even"], model=(model, tokenizer)).values()) == pytest.approx(1)


def test_a_folder_that_mlx_has_quantized_is_known_as_such(tmp_path, tokenizer):
    tiny_model("causal", "llama", vocab_size=49152).save_pretrained(tmp_path / "whole")
    tokenizer._tokenizer.save_pretrained(tmp_path / "whole")
    mlx_lm.convert(str(tmp_path / "whole"), str(tmp_path / "small"), quantize=True, q_group_size=32)
    value = extract(
        STORY, "One", model=tmp_path / "small", prompt="{text}", max_tokens=BUDGET, on_limit="close"
    )
    jsonschema.validate(value, STORY)


def test_generate_on_a_trained_model():
    model, tokenizer = mlx_lm.load(SMOL)
    model.set_dtype(mx.float32)  # The CPU build is slow in half precision.
    schema = {"type": "object", "properties": {"capital": {"type": "string"}}, "required": ["capital"]}
    format = template(lambda f: f.json(schema, capture_name="answer", whitespace="spaced", extra_keys=False))
    processor = create_formatter_logits_processor(tokenizer, format)
    text = mlx_lm.generate(
        model, tokenizer, "The capital of France, as JSON:\n", logits_processors=[processor]
    )
    assert json.loads(text) == processor.captures(text)["answer"] == {"capital": "Paris"}
