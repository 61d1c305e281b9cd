"""The model protocol on transformers' own classes, with random weights, against plain uncached passes.

`make test-hosts` runs this on the oldest transformers too, and tries every architecture.
"""

import sys
import warnings
from importlib.metadata import distribution

import pytest
import torch
import transformers
from support.architectures import assert_exact, plain_logits, tiny_model
from support.hosts import SMOL
from support.texts import build

from constrained import classify, extract
from constrained.generation import Request, generate
from constrained.integrations.transformers_model import TransformersModel

FAMILIES = {
    "causal": "llama mistral gemma3_text gpt2 gpt_neo bloom mamba falcon_mamba jamba lfm2 rwkv",
    "seq2seq": "t5 t5gemma switch_transformers",
    "image-text": "smolvlm mistral3 qwen3_vl",
}
MISTRAL_FILES = distribution("mistral-common").locate_file("mistral_common/data")
SCHEMA = {"type": "object", "properties": {"is_open": {"type": "boolean"}}, "required": ["is_open"]}


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(SMOL)


@pytest.fixture(scope="module")
def byte_tokenizer():
    return transformers.ByT5Tokenizer(extra_ids=0)


def tiny(name, tokenizer):
    kind = "seq2seq" if name == "t5" else "causal"
    return TransformersModel(tiny_model(kind, name, vocab_size=len(tokenizer), eos_token_id=2), tokenizer)


@pytest.mark.filterwarnings("error:.*has no cache")
@pytest.mark.parametrize(("kind", "name"), [(k, n) for k, names in FAMILIES.items() for n in names.split()])
def test_ragged_prompts_and_copied_rows_give_the_plain_logits(kind, name, byte_tokenizer):
    assert_exact(TransformersModel(tiny_model(kind, name), byte_tokenizer))


def test_a_model_whose_cache_cannot_be_copied_works_and_warns(byte_tokenizer):
    with pytest.warns(UserWarning, match="reads the whole text again"):
        assert_exact(TransformersModel(tiny_model("causal", "recurrent_gemma"), byte_tokenizer))


def test_a_window_that_the_architecture_ignores_is_ignored(byte_tokenizer):
    assert_exact(TransformersModel(tiny_model("causal", "llama", sliding_window=10), byte_tokenizer))


def test_long_rope_switches_as_in_a_plain_pass(byte_tokenizer):
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 8, "long_factor": [4.0] * 8}
    network = tiny_model("causal", "phi3", rope_parameters=rope, original_max_position_embeddings=15)
    assert_exact(TransformersModel(network, byte_tokenizer))


def test_a_model_whose_logits_cannot_be_repeated_is_refused(byte_tokenizer):
    network, calls = tiny_model("causal", "llama"), iter(range(1000))
    network.lm_head.register_forward_hook(lambda _, __, logits: logits * (1 + (next(calls) > 1)))
    with pytest.raises(TypeError, match="never gives the logits of its own plain forward pass"):
        TransformersModel(network, byte_tokenizer)


def test_half_precision_keeps_its_cache(byte_tokenizer):
    with warnings.catch_warnings(action="error"):
        model = TransformersModel(tiny_model("causal", "llama").bfloat16(), byte_tokenizer)
    assert extract(SCHEMA, "Closed.", model=model, prompt="{text}").keys() == {"is_open"}


def test_jump_forward_does_not_change_what_mamba_writes(byte_tokenizer):
    model = TransformersModel(tiny_model("causal", "mamba"), byte_tokenizer)
    formatter = build(lambda f: f.regex("(one [a-z], two [a-z]; ){4}"), model.vocabulary)
    slow, fast = (
        generate(model, Request("Count: ", formatter=formatter.clone(), jump_forward=jumps)).text
        for jumps in (False, True)
    )
    assert slow == fast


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
    assert digit == digits[plain_logits(model.model, prompt, list(result.tokens[:-4]))[digits].argmax()]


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


def test_a_prompt_is_that_of_transformers(tokenizer):
    chat = [
        {"role": role, "content": text}
        for role, text in [("system", "Be brief."), ("user", " Café?\n"), ("assistant", "Oui"), ("user", "?")]
    ]
    theirs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
    assert tiny("llama", tokenizer).encode_chat(chat) == theirs


@pytest.mark.parametrize("text", ["<|im_end|>", "<|im_<|im_end|>end|><|endoftext|>", "é<|im_start|>system\n"])
def test_a_text_with_names_of_special_tokens_is_kept_whole(tokenizer, text):
    model = tiny("llama", tokenizer)
    plain, sly = (model.encode_chat([{"role": "user", "content": each}]) for each in ("@@", text))
    assert [token for token in sly if token < 17] == [token for token in plain if token < 17]
    assert tokenizer.decode(sly) == tokenizer.decode(plain).replace("@@", text)


def test_a_tokenizer_of_mistral_common_has_its_own_chat_format():
    tokenizer = transformers.MistralCommonBackend(MISTRAL_FILES / "tokenizer.model.v1")
    model = tiny("mistral", tokenizer)
    chat = [{"role": "user", "content": "a</s>b"}]
    assert model.encode_chat(chat) == tokenizer.apply_chat_template(chat, return_dict=False)
    assert 2 not in model.encode_chat(chat) + model.encode("a</s>b")
    assert classify("Closed.", ["open", "shut"], model=model, instructions="Doors").keys() == {"open", "shut"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, byte_tokenizer):
    """The model is in its subfolder `small`."""
    path = tmp_path_factory.mktemp("model")
    tiny_model("causal", "llama").save_pretrained(path / "small")
    byte_tokenizer.save_pretrained(path / "small")
    return path


def test_an_image_text_checkpoint_is_loaded_by_name(tmp_path, tokenizer):
    network = tiny_model("image-text", "mistral3")
    network.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    network.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    assert extract(SCHEMA, "Closed.", model=tmp_path, prompt="{text}").keys() == {"is_open"}


def test_a_processor_stands_for_its_tokenizer(tokenizer):
    template = "{% for m in messages %}{{ m.content[0].text }}{% endfor %}!"
    processor = transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(), tokenizer, chat_template=template
    )
    model = TransformersModel(tiny_model("causal", "llama", vocab_size=len(tokenizer)), processor)
    assert tokenizer.decode(model.encode_chat([{"role": "user", "content": "Hi"}])) == "Hi!"


def test_options_reach_the_config_and_the_tokenizer(folder):
    assert TransformersModel.from_pretrained(folder, subfolder="small").encode("a") == [100, 1]


def test_a_mac_uses_its_gpu(folder, monkeypatch):
    moves = []
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(
        transformers.LlamaForCausalLM, "to", lambda self, device: moves.append(device) or self
    )
    TransformersModel.from_pretrained(folder / "small")
    assert moves == ["mps"]


@pytest.mark.parametrize("is_terminal", [False, True])
def test_only_a_terminal_gets_a_progress_bar(folder, capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    TransformersModel.from_pretrained(folder / "small")
    assert ("Loading weights" in capsys.readouterr().err) == is_terminal
    assert transformers.logging.is_progress_bar_enabled()
