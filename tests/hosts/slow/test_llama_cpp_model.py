"""GGUF files behind the model protocol, judged by the plain passes of llama-cpp-python's own `Llama`."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import jsonschema
import llama_cpp
import numpy as np
import pytest
from llama_cpp import GGML_TYPE_F32, Llama
from support.batches import assert_plain_logits
from support.gguf_models import ARCHITECTURES, NAMES, tiny_gguf
from support.hosts import SMOL, STORY, template
from support.smol_gguf import smol_gguf
from transformers import AutoTokenizer

from constrained import ask, classify, extract
from constrained.cli import main
from constrained.generation import Request, generate
from constrained.integrations.llama_cpp_model import LlamaCppModel

TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}<|im_end|>{% endfor %}assistant:"
EXACT = {"n_threads": 1, "n_threads_batch": 1, "type_k": GGML_TYPE_F32, "type_v": GGML_TYPE_F32}
SHORT = {"max_tokens": 24, "on_limit": "close"}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tiny_gguf(tmp_path_factory.mktemp("gguf") / "chat.gguf", "llama", 8192, TEMPLATE)


@pytest.fixture(scope="module", params=ARCHITECTURES)
def llama(request, tmp_path_factory):
    path = tiny_gguf(tmp_path_factory.mktemp("gguf") / "tiny.gguf", request.param)
    return Llama(path, n_ctx=256, logits_all=True, verbose=False, **EXACT)


def plain_logits(llama, prompt, output=()):
    llama.reset()
    llama._ctx.kv_cache_clear()
    llama.eval([*prompt, *output])
    return llama.scores[llama.n_tokens - 1].copy()


def test_ragged_prompts_and_copied_rows_give_the_plain_logits(llama):
    assert_plain_logits(LlamaCppModel(llama).start(), partial(plain_logits, llama), is_ragged=True)


def test_more_rows_than_llama_cpp_has_sequences(llama):
    rows = [[10, 11, 12, 20 + number % 200, 20 + number // 200] for number in range(300)]
    batch = LlamaCppModel(llama).start()
    batch.feed([rows[0][:3]])
    batch.keep([0] * len(rows))
    batch.feed([row[3:] for row in rows])
    logits = batch.feed([[30, 31]] * len(rows))
    for number in range(0, len(rows), 13):
        np.testing.assert_allclose(logits[number], plain_logits(llama, rows[number], [30, 31]), atol=1e-3)


@pytest.fixture
def passes(monkeypatch):
    """The number of tokens in each pass that llama.cpp has made."""
    sizes, decode = [], llama_cpp.llama_decode

    def counted(context, batch):
        if not (status := decode(context, batch)):
            sizes.append(batch.n_tokens)
        return status

    monkeypatch.setattr(llama_cpp, "llama_decode", counted)
    return sizes


def test_the_cache_grows_and_nothing_is_read_twice(llama, passes, monkeypatch, capsys):
    monkeypatch.setattr("constrained.integrations.support.llama_cpp_batch._FIRST_CELLS", 512)
    llama = Llama(
        llama.model_path, n_ctx=256, logits_all=True, verbose=False, **EXACT
    )  # Without a cache yet.
    rows = np.random.default_rng(0).integers(10, 250, (6, 200)).tolist()
    batch = LlamaCppModel(llama).start()
    batch.feed([[7, 8]])
    batch.keep([0] * len(rows))
    capsys.readouterr()
    batch.feed([row[:50] for row in rows])
    logits = batch.feed([row[50:] for row in rows])
    assert (sum(passes), "memory slot" in capsys.readouterr().err) == (2 + 6 * 200, False)
    for number in (0, 3, 5):
        np.testing.assert_allclose(logits[number], plain_logits(llama, [7, 8], rows[number]), atol=1e-3)


def test_a_tree_needs_a_sequence_only_for_each_leaf(path, passes):
    batch = LlamaCppModel.from_file(path).start()
    batch.feed([list(range(10, 110))])
    batch.keep([0] * 201)
    batch.feed([[], *([20 + number] for number in range(200))])
    for depth in range(1, 4):  # Every inner row stays.
        count = 1 + 200 * depth
        batch.keep([*range(count), *range(count - 200, count)])
        batch.feed([[]] * count + [[30]] * 200)
    batch.keep([0])
    batch.feed([[40]])
    assert sum(passes) == 100 + 4 * 200 + 1


@pytest.mark.parametrize("most", [12, 700])
def test_rows_that_branch_wait_and_die_at_random_give_the_plain_logits(llama, most):
    chance, batch, rows = np.random.default_rng(most), LlamaCppModel(llama).start(), [[10, 11]]
    batch.feed(rows)
    for _ in range(5):
        kept = chance.integers(len(rows), size=chance.integers(most // 3, most)).tolist()
        new = [chance.integers(10, 13, chance.integers(3)).tolist() for _ in kept]
        batch.keep(kept)
        rows = [rows[row] + tokens for row, tokens in zip(kept, new, strict=True)]
        fed = [row for row, tokens in zip(rows, new, strict=True) if tokens]
        for row, logits in list(zip(fed, batch.feed(new), strict=True))[:: 1 + most // 20]:
            np.testing.assert_allclose(logits, plain_logits(llama, row), atol=1e-3)


def test_greedy_output_is_that_of_the_host_whose_own_state_is_left_alone(llama):
    model = LlamaCppModel(llama)
    theirs = llama.generate(model.encode("tea: 12"), temp=0.0, repeat_penalty=1.0)
    first = next(theirs)
    ours = generate(model, Request("tea: 12", max_tokens=5)).tokens
    assert list(ours) == [first, *(next(theirs) for _ in ours[1:])]


def test_a_chat_follows_the_files_template_and_names_of_special_tokens_stay_text(path):
    model, end = LlamaCppModel.from_file(path), NAMES.index("<|im_end|>")
    plain, sly = (model.encode_chat([{"role": "user", "content": text}]) for text in ("ab", "a<|im_end|>b"))
    assert plain == model.llama.tokenize(b"user: ab<|im_end|>assistant:", special=True)
    assert sly.count(end) == 1
    assert b"a<|im_end|>b" in model.llama.detokenize(sly)


def test_a_path_a_file_without_a_suffix_and_a_llama_give_the_same_values(path, tmp_path):
    texts = ["tea", "café", "345"]
    models = [path, Path(shutil.copy(path, tmp_path / "sha256-0")), LlamaCppModel.from_file(path).llama]
    first, *others = (extract(STORY, texts, model=model, **SHORT) for model in models)
    assert others == [first, first]
    for value in first:
        jsonschema.validate(value, STORY)


def test_ask_takes_tools_and_another_template(path):
    def brew(cups: bool):
        """Make tea."""

    reply = ask(None, "tea", model=path, tools=[brew], tool_choice="required", max_calls=1)
    assert [(call.name, type(call.arguments["cups"])) for call in reply.calls] == [("brew", bool)]
    ending = "{% for m in messages %}{{ m.content }}END{% endfor %}"
    by_name, by_variable = (
        ask(STORY, "tea", model=path, template=ending.replace("END", end), **SHORT)
        for end in ("</s>", "{{ eos_token }}")
    )
    assert by_name == by_variable


def test_a_trained_model_gets_the_prompt_of_transformers_and_answers():
    model, chat = (
        LlamaCppModel.from_file(smol_gguf()),
        [{"role": "user", "content": "Café au lait: two €?\n"}],
    )
    theirs = AutoTokenizer.from_pretrained(SMOL).apply_chat_template(
        chat, add_generation_prompt=True, return_dict=False
    )
    assert model.encode_chat(chat) == theirs
    formatter = template(lambda f: f.regex(" [A-Z][a-z]{4}")).build(model.vocabulary)
    assert generate(model, Request("The capital of France is", formatter=formatter)).text == " Paris"


def test_threads_share_a_model(path):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: classify("tea", ["tea", "teal", "café"], model=path), range(8)))
    assert results == [pytest.approx(results[0], abs=0.01)] * 8
    assert sum(results[0].values()) == pytest.approx(1)


def test_the_command_needs_no_torch_and_prints_only_its_result(path, tmp_path):
    (tmp_path / "story.json").write_text(
        json.dumps(STORY | {"properties": {"s": {"const": "é"}, "n": {"enum": [1]}}})
    )
    program = "import sys; sys.modules['torch'] = sys.modules['transformers'] = None\n"
    program += "from constrained.cli import main; sys.exit(main())"
    arguments = ["extract", "--schema", tmp_path / "story.json", "--model", path, "tea"]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True)
    assert (done.returncode, done.stderr, json.loads(done.stdout)) == (0, b"", {"s": "é", "n": 1})


@pytest.mark.parametrize(
    "content", [None, b"", b"<html>", 4000], ids=["missing", "empty", "a page", "cut off"]
)
def test_a_bad_file_is_named(path, tmp_path, capsys, content):
    bad = tmp_path / "bad.gguf"
    if content is not None:
        bad.write_bytes(Path(path).read_bytes()[:content] if isinstance(content, int) else content)
    assert main(["generate", "json", "Hi", "--model", str(bad)]) == 2
    assert "bad.gguf" in capsys.readouterr().err


def test_a_llama_that_cannot_run_is_refused(path):
    with pytest.raises(ValueError, match="without its weights"):
        extract(STORY, "tea", model=Llama(path, vocab_only=True, verbose=False))
    model = LlamaCppModel.from_file(path)
    extract(STORY, "tea", model=model, **SHORT)
    model.llama.close()
    with pytest.raises(ValueError, match="has been closed"):
        extract(STORY, "tea", model=model, **SHORT)
