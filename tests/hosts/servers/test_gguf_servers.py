"""Remote models on a real llama-server and a real Ollama, with SmolLM2: $LLAMA_SERVER and $OLLAMA."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field
from support.processes import free_port, serving
from support.smol_gguf import smol_gguf

from constrained import IncompleteOutput, Sampler, ask, extract, extract_stream
from constrained.cli import main


class Person(BaseModel):
    name: Annotated[str, Field(max_length=30)]
    age: Annotated[int, Field(ge=0, le=150)]
    city: Annotated[str, Field(max_length=30)]


TEXTS = ["Ada Berg, 36, lives in Oslo.", "Omar Haddad of Cairo is 52 years old."]
PEOPLE = [Person(name="Ada Berg", age=36, city="Oslo"), Person(name="Omar Haddad", age=52, city="Cairo")]
EXAMPLES = [("Mei Chen is 29, and lives in Lima.", Person(name="Mei Chen", age=29, city="Lima"))]


@contextmanager
def llama_server(folder):
    port = free_port()
    command = [os.environ.get("LLAMA_SERVER", "llama-server"), "--model", smol_gguf(), "--alias", "smol"]
    command += [
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--threads",
        "1",
        "--ctx-size",
        "1024",
        "--parallel",
        "2",
    ]
    with serving(command, port, {}) as server:
        yield server.client, "smol"


@contextmanager
def ollama(folder):
    port, program = free_port(), os.environ.get("OLLAMA", "ollama")
    variables = {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1", "HOME": str(folder)}
    (folder / "Modelfile").write_text(f"FROM {smol_gguf()}\nPARAMETER num_thread 1\nPARAMETER num_ctx 256\n")
    with serving([program, "serve"], port, variables) as server:
        subprocess.run([program, "create", "smol"], cwd=folder, env=os.environ | variables, check=True)
        yield server.client, "smol"


@pytest.fixture(scope="module", params=[llama_server, ollama])
def model(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("server")) as pair:
        yield pair


def test_extract(model):
    assert extract(Person, TEXTS, model=model, examples=EXAMPLES) == PEOPLE


def test_a_stream_and_a_quote(model):
    *partial, last = extract_stream(Person, TEXTS[0], model=model, examples=EXAMPLES, quote="city")
    assert (last, last.city.start) == (PEOPLE[0], TEXTS[0].index("Oslo"))
    assert {"name": "Ada"} in partial


def test_a_cut_off_answer_raises_or_is_closed(model):
    options = {"model": model, "examples": EXAMPLES, "max_tokens": 7}
    with pytest.raises(IncompleteOutput):
        extract(Person, TEXTS[0], **options)
    assert extract(Person, TEXTS[0], on_limit="close", **options).name.startswith("Ada")


def test_ask_for_a_choice(model):
    assert ask(Literal["Paris", "Rome"], "What is the capital of France?", model=model) in ("Paris", "Rome")


def test_a_sampler_repeats_itself_for_a_seed(model):
    other, first, again = (  # Rounding differs once the server has the prompt in its cache.
        ask(str, "Tell a story.", model=model, sampler=Sampler(seed=seed), max_tokens=12, on_limit="close")
        for seed in (2, 1, 1)
    )
    assert first == again != other


def test_a_regex_is_enforced_where_the_server_takes_a_grammar(model):
    if model[0].models.list().data[0].owned_by != "llamacpp":
        pytest.skip("Ollama takes no grammar")
    assert re.fullmatch("[0-9]{4}", ask(re.compile("[0-9]{4}"), "When did the war end?", model=model))


def test_a_text_beyond_the_context_is_an_error(model):
    with pytest.raises(ValueError, match="context"):
        extract(Person, TEXTS[0] + " It rained." * 200, model=model)
    with pytest.raises(ValueError, match="context"):
        list(extract_stream(Person, TEXTS[0] + " It rained." * 200, model=model))


def test_the_command(model, tmp_path, capsys):
    (tmp_path / "person.json").write_text(json.dumps(Person.model_json_schema()))
    url = str(model[0].base_url).removesuffix("/v1/")
    assert main(["extract", "--schema", str(tmp_path / "person.json"), "--url", url, TEXTS[0]]) == 0
    Person.model_validate_json(capsys.readouterr().out)
