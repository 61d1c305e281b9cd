"""A GGUF file as the playground's model: it gives the tokens of the mask, and the run."""

import json

import httpx
from support.gguf_models import NAMES, tiny_gguf
from support.playground import playground

DRAFT = {"document": "gbnf", "source": 'root ::= " tea" ("12" | "345")'}


def test_the_mask_and_the_run_have_the_file_s_tokens(tmp_path):
    path = tiny_gguf(tmp_path / "tiny.gguf", "llama")
    with (
        playground("--model", path) as address,
        httpx.Client(base_url=f"{address}api", timeout=120, trust_env=False) as client,
    ):
        assert client.post("tokenizer", json={}).json()["problem"] is None
        mask = client.post("mask", json=DRAFT | {"path": " tea12", "position": 1}).json()
        run = client.post("run", json=DRAFT | {"prompt": "tea"}).text.splitlines()
    assert [NAMES[token["id"]] for token in mask["path"]] == ["▁tea", "12"]
    assert {NAMES[token["id"]] for token in mask["allowed"]} == {"12", "345", "<0x31>", "<0x33>"}
    assert json.loads(run[-1]) in [{"text": text, "is_complete": True} for text in (" tea12", " tea345")]
