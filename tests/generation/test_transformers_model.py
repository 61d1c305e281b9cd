"""The model protocol on transformers' own classes, with random weights, against plain uncached passes."""

import pytest
import torch
import transformers
from support.texts import build

from constrained.generation import Request, generate
from constrained.integrations.transformers_model import TransformersModel

SIZES = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
CONFIGS = {
    "llama": lambda **c: transformers.LlamaConfig(**SIZES, **c),
    "sliding window": lambda **c: transformers.MistralConfig(
        **SIZES, num_key_value_heads=2, sliding_window=4, **c
    ),
    "gpt2": lambda **c: transformers.GPT2Config(n_embd=16, n_layer=2, n_head=2, n_positions=16, **c),
    "bloom": lambda **c: transformers.BloomConfig(hidden_size=16, n_layer=2, n_head=2, **c),
    "t5": lambda **c: transformers.T5Config(
        d_model=16, d_kv=8, d_ff=32, num_layers=2, num_heads=2, decoder_start_token_id=0, **c
    ),
}


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


def tiny(kind, tokenizer):
    torch.manual_seed(0)
    config = CONFIGS[kind](vocab_size=len(tokenizer), bos_token_id=1, eos_token_id=2, initializer_range=0.3)
    loader = transformers.AutoModelForSeq2SeqLM if kind == "t5" else transformers.AutoModelForCausalLM
    return TransformersModel(loader.from_config(config).eval(), tokenizer)


@torch.no_grad()
def plain_logits(model, prompt, output):
    if model.is_encoder_decoder:
        inputs = {"input_ids": [prompt], "decoder_input_ids": [[0, *output]]}
    else:
        inputs = {"input_ids": [prompt + output]}
    return model.model(**{name: torch.tensor(ids) for name, ids in inputs.items()}).logits[0, -1]


@pytest.mark.parametrize("kind", CONFIGS)
def test_ragged_prompts_and_copied_rows_give_the_plain_logits(kind, tokenizer):
    model = tiny(kind, tokenizer)
    rows = [([5, 6, 7, 8, 9, 10], []), ([5, 6, 11], []), ([5, 6, 12, 13], [])]
    batch = model.start()
    logits = batch.feed([prompt for prompt, _ in rows])
    steps = [([0, 1, 2], 1), ([0, 1, 2], 3), ([2, 0, 0], 2), ([1, 2], 1), ([], 0)]
    for kept, count in steps:
        torch.testing.assert_close(
            logits, torch.stack([plain_logits(model, *row) for row in rows]), atol=2e-4, rtol=0
        )
        if kept:
            fed = [[20 + 10 * row + place for place in range(count)] for row in range(len(kept))]
            rows = [(rows[old][0], rows[old][1] + new) for old, new in zip(kept, fed, strict=True)]
            batch.keep(kept)
            logits = batch.feed(fed)


@pytest.mark.parametrize("kind", ["llama", "t5"])
def test_greedy_output_is_that_of_transformers(kind, tokenizer):
    model = tiny(kind, tokenizer)
    prompts = ["One", "Two and three"]
    for prompt, result in zip(
        prompts, generate(model, [Request(p, max_tokens=6) for p in prompts]), strict=True
    ):
        theirs = model.model.generate(torch.tensor([model.encode(prompt)]), max_new_tokens=6, do_sample=False)
        assert list(result.tokens) == theirs[0, -6:].tolist()


@pytest.mark.parametrize("kind", ["llama", "t5"])
def test_jump_forward_leaves_the_tokenizers_own_tokens(kind, tokenizer):
    model = tiny(kind, tokenizer)
    formatter = build(lambda f: f.regex(r"The international answer is [0-9], surely\."), model.vocabulary)
    prompt = model.encode("Question:\n")
    result = generate(model, Request(prompt, formatter=formatter, jump_forward=True))
    assert result.finish_reason == "format"
    assert list(result.tokens[-6:]) == model.encode(result.text)[-6:]
    digit = result.tokens[-4]
    digits = [model.encode(str(number))[0] for number in range(10)]
    assert digit == digits[plain_logits(model, prompt, list(result.tokens[:-4]))[digits].argmax()]


def test_names_of_special_tokens_stay_text(tokenizer):
    model = tiny("llama", tokenizer)
    end = tokenizer.convert_tokens_to_ids("<|im_end|>")
    assert end not in model.encode("a<|im_end|>b")
    plain, sly = (model.encode_chat([{"role": "user", "content": text}]) for text in ("ab", "a<|im_end|>b"))
    assert plain.count(end) == sly.count(end) == 2


def test_a_template_that_refuses_a_system_turn_still_gets_its_words(tokenizer, monkeypatch):
    template = (
        "{% for m in messages %}{{ m.content if m.role == 'user' else raise_exception('no') }}{% endfor %}"
    )
    monkeypatch.setattr(tokenizer, "chat_template", template)
    chat = [{"role": "system", "content": "Task"}, {"role": "user", "content": "Text"}]
    assert tokenizer.decode(tiny("llama", tokenizer).encode_chat(chat)) == "Task\n\nText"


def test_a_model_without_a_head_is_refused(tokenizer):
    with pytest.raises(TypeError, match="AutoModelForCausalLM"):
        TransformersModel(tiny("llama", tokenizer).model.model, tokenizer)
