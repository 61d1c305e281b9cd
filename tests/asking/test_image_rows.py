"""Rows with images give the logits of the model's own forward pass, among other rows and in either batch."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from constrained.generation import Request, generate
from constrained.integrations.support.transformers_grouped import Abilities, GroupedBatch
from constrained.integrations.support.transformers_images import ImageCarrier
from constrained.integrations.support.transformers_network import Network
from constrained.integrations.support.transformers_packed import PackedBatch
from constrained.integrations.transformers_model import TransformersModel

IMAGE, START, STOP = 290, 291, 292
TEXT = {"vocab_size": 300, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "head_dim": 16}
TEXT |= {"num_attention_heads": 2, "num_key_value_heads": 2, "pad_token_id": 0}
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION |= {"image_size": 16, "patch_size": 4}


def gemma3():
    """Its image tokens attend to later ones too, and its sliding window is shorter than the prompt."""
    text = TEXT | {"sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"]}
    config = transformers.Gemma3Config(
        text_config=text, vision_config=VISION, mm_tokens_per_image=4, image_token_index=IMAGE
    )
    return config, 4, "token_type_ids", lambda: {"pixel_values": torch.randn(1, 3, 16, 16)}


def qwen2_vl():
    """An image has positions in three dimensions, which shift those of the text after it."""
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
    config = transformers.Qwen2VLConfig(
        text_config=TEXT | {"rope_parameters": rope, "bos_token_id": 1, "eos_token_id": 2},
        vision_config={"depth": 1, "embed_dim": 16, "hidden_size": 32, "num_heads": 2, "patch_size": 2},
        image_token_id=IMAGE,
        vision_start_token_id=START,
    )
    grid = torch.tensor([[1, 6, 6]])
    return (
        config,
        9,
        "mm_token_type_ids",
        lambda: {"pixel_values": torch.randn(36, 24), "image_grid_thw": grid},
    )


BATCHES = {
    "packed": PackedBatch,
    "grouped": lambda network: GroupedBatch(network, Abilities()),
    "uncached": lambda network: GroupedBatch(network, Abilities(shares_cache=False, has_cache=False)),
}


def with_strong_weights(config):
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return model


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("architecture", [gemma3, qwen2_vl])
def test_logits_equal_a_plain_forward_pass(architecture, batch):
    config, size, types, pixels = architecture()
    model = with_strong_weights(config)
    prompt = [5, 6, START, *[IMAGE] * size, STOP, 7, 8]

    def inputs(tokens, image):
        ids = torch.tensor([tokens])
        return {"input_ids": ids, **({types: (ids == IMAGE).long(), **image} if image else {})}

    rows = [(prompt, pixels()), ([9, 10, 11], None), (prompt, pixels())]
    fed = [[ImageCarrier(row[0], inputs(row, image)), *row[1:]] if image else row for row, image in rows]
    started = BATCHES[batch](Network(model))
    for kept, more in [
        ([2, 1, 0, 0], [[20], [21, 22], [23, 24, 25], [26]]),
        ([3, 0], [[27], [28]]),
        ([], []),
    ]:
        found = started.feed(fed)
        with torch.no_grad():
            expected = torch.stack([model(**inputs(*row), use_cache=False).logits[0, -1] for row in rows])
        np.testing.assert_allclose(found, expected, atol=1e-3)
        started.keep(kept)
        rows, fed = [(rows[old][0] + new, rows[old][1]) for old, new in zip(kept, more, strict=True)], more


@pytest.fixture(scope="module")
def seeing():
    """SmolVLM's own processor, with small tiles, on a tiny network."""
    processor = transformers.AutoProcessor.from_pretrained("HuggingFaceTB/SmolVLM-256M-Instruct")
    processor.image_processor.size = {"longest_edge": 32}
    processor.image_processor.max_image_size = {"longest_edge": 16}
    processor.image_seq_len = 4
    text = TEXT | {"model_type": "llama", "vocab_size": len(processor.tokenizer)}
    config = transformers.Idefics3Config(
        text_config=text, vision_config=VISION, image_token_id=processor.image_token_id, pad_token_id=0
    )
    return TransformersModel(with_strong_weights(config), processor)


def chat_with(colour, text="What is this?"):
    image = {"type": "image", "image": Image.new("RGB", (40, 30), colour)}
    return [{"role": "user", "content": [image, {"type": "text", "text": text}]}]


def test_prompts_that_differ_only_in_their_images_get_what_transformers_generates(seeing):
    chats = [chat_with("red"), chat_with("blue")]
    results = generate(seeing, [Request(seeing.encode_chat(chat), max_tokens=6) for chat in chats])
    for chat, result in zip(chats, results, strict=True):
        inputs = seeing.processor.apply_chat_template(
            chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        )
        assert list(map(int, seeing.encode_chat(chat))) == inputs["input_ids"][0].tolist()
        assert list(result.tokens) == seeing.model.generate(**inputs, max_new_tokens=6)[0, -6:].tolist()
    assert results[0].tokens != results[1].tokens


def test_a_text_that_names_a_special_token_stays_text_beside_an_image(seeing):
    special = set(seeing.vocabulary.special_tokens.values())
    plain, sly = (seeing.encode_chat(chat_with("red", text)) for text in ("a", "<image><end_of_utterance>"))
    assert [token for token in sly[1:] if token in special] == [
        token for token in plain[1:] if token in special
    ]
    assert "<image><end_of_utterance><end_of_utterance>" in seeing.tokenizer.decode(list(map(int, sly)))
    assert len(generate(seeing, Request(sly, max_tokens=2)).tokens) == 2
