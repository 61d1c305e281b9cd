"""Remote models, through the real `openai` client, against a server that misbehaves on cue."""

import datetime
import json
import random
import threading
import time
import traceback
from decimal import Decimal
from typing import Annotated

import jsonschema
import openai
import pytest
from pydantic import BaseModel, Field, field_validator
from support.chat_server import KEY, Said, Status, chat_server

from constrained import (
    IncompleteOutput,
    Sampler,
    ServerError,
    TokenRejected,
    classify,
    extract,
    extract_stream,
)
from constrained.cli import main
from constrained.extraction import ExtractionTask


class Person(BaseModel):
    name: str
    age: Annotated[int, Field(ge=0, le=150)]
    city: str | None = None


TEXT = "Ada Berg is 36."
ADA = Person(name="Ada Berg", age=36)
GOOD = '{"name": "Ada Berg", "age": 36}'


@pytest.fixture(scope="module")
def server():
    with chat_server() as running:
        yield running


def constraint_of(request):
    if format := request.get("response_format"):
        return "strict" if format.get("json_schema", {}).get("strict") else format["type"]
    return next((name for name in ("grammar", "structured_outputs", "ebnf") if name in request), None)


@pytest.mark.parametrize(
    ("kind", "sent"),
    [("llamacpp", "grammar"), ("vllm", "structured_outputs"), ("sglang", "ebnf"), ("library", "strict")],
)
def test_each_server_gets_the_strongest_constraint_that_it_takes(server, kind, sent):
    assert extract(Person, TEXT, model=server.script(GOOD, kind=kind)) == ADA
    (request,) = server.requests
    assert (constraint_of(request), request["temperature"], request["max_tokens"]) == (sent, 0, 512)


def test_a_strict_schema_is_closed_and_requires_every_key(server):
    extract(Person, TEXT, model=server.script(GOOD))
    schema = server.requests[0]["response_format"]["json_schema"]["schema"]
    assert (schema["additionalProperties"], schema["required"]) == (False, ["name", "age", "city"])


def test_a_refused_constraint_gives_way_to_a_weaker_one_and_is_not_sent_again(server):
    model = server.script(lambda body: Status(400) if constraint_of(body) else GOOD, kind="llamacpp")
    assert [extract(Person, TEXT, model=model) for _ in range(2)] == [ADA, ADA]
    sent = ["grammar", "strict", "json_schema", "json_object", None, None]
    assert list(map(constraint_of, server.requests)) == sent
    assert '"maximum": 150' in server.requests[-1]["messages"][0]["content"]


def test_a_refused_chat_does_not_count_against_the_constraint(server):
    model = server.script(lambda body: Status(400, {"message": "too long"}) if "xx" in str(body) else GOOD)
    refusal, value = ExtractionTask(Person, model=model, batch_size=1)(["xx", TEXT], return_errors=True)
    assert ("too long" in str(refusal), value, constraint_of(server.requests[-1])) == (True, ADA, "strict")


def test_types_that_json_schema_cannot_describe_in_full(server):
    class Bill(BaseModel):
        total: Annotated[Decimal, Field(max_digits=22)]
        day: datetime.date

    model = server.script('{"day": "2023-02-29", "total": "1"}', '{"day": "2024-02-29", "total": "0.10"}')
    assert extract(Bill, TEXT, model=model) == Bill(total=Decimal("0.10"), day=datetime.date(2024, 2, 29))


def test_a_schema_of_several_files_is_judged_but_not_sent(server, tmp_path):
    (tmp_path / "age.json").write_text('{"type": "integer", "maximum": 150}')
    schema = {"type": "object", "properties": {"age": {"$ref": "age.json"}}, "required": ["age"]}
    (tmp_path / "person.json").write_text(json.dumps(schema))
    model = server.script('{"age": 151}', '{"age": 36}')
    assert extract(tmp_path / "person.json", TEXT, model=model) == {"age": 36}
    assert list(map(constraint_of, server.requests)) == ["json_object"] * 2


@pytest.mark.parametrize(
    "said",
    [
        '{"name":"Ada Berg","age":36}',
        '\n{\n  "city": null,\n  "age": 36,\n  "name": "\\u0041da Berg"\n}\n',
        '{"age": 3.6e1, "name": "Ada Berg"}',
        f"```json\n{GOOD}\n```",
        f"<think>Hm.</think>\n\n{GOOD}",
        Said([{"type": "thinking", "thinking": []}, {"type": "text", "text": GOOD}]),
    ],
)
def test_any_spelling_of_a_valid_value_is_taken_at_once(server, said):
    assert (extract(Person, TEXT, model=server.script(said)), len(server.requests)) == (ADA, 1)


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        ('{"name": "Ada Berg"}', "age"),
        ('{"name": "Ada Berg", "age": 360}', "360"),
        ('{"name": "Ada Berg", "age": "36"}', '"36"'),
        ('{"name": "Ada Berg", "age": 36, "pet": 1}', "pet"),
        ('{"name": "Ada Berg", "age": 1, "age": 36}', "twice"),
        ('{"name": "Ada Berg", "age": NaN}', "NaN"),
        ('{"name": "Ada Berg", "age": 36', "not JSON"),
        (f"Sure! {GOOD}", "not JSON"),
        ('{"name": "Ada Berg", "age": 1e99999999999999999999}', "1e9"),
        pytest.param('{"name": "\ud83d", "age": 36}', "not allowed", id="half a pair"),
        ("", "not JSON"),
        pytest.param("[" * 100_000, "deeply", id="deep"),
    ],
)
def test_an_invalid_answer_goes_back_with_its_error(server, said, reason):
    assert extract(Person, TEXT, model=server.script(said, GOOD)) == ADA
    assert reason in server.requests[1]["messages"][-1]["content"]
    with pytest.raises(TokenRejected, match="in 3 attempts"):
        extract(Person, TEXT, model=server.script(said))
    assert len(server.requests) == 3


def test_the_verdicts_are_those_of_jsonschema(server):
    item = {"type": "object", "properties": {key: {"type": "integer", "maximum": 8} for key in "abcd"}}
    item |= {"required": ["c"], "additionalProperties": False}
    schema = {"type": "array", "items": item, "maxItems": 2}
    chance, verdicts = random.Random(0), set()
    task = ExtractionTask(
        schema, model=server.script(lambda _: json.dumps(value, indent=chance.choice([None, 1])))
    )
    for _ in range(60):
        value = [
            {key: chance.randrange(10) for key in chance.sample("abcd", chance.randint(2, 4))}
            for _ in range(chance.randint(1, 3))
        ]
        verdicts.add(is_valid := jsonschema.Draft202012Validator(schema).is_valid(value))
        found = task(TEXT, return_errors=True)
        assert found == value if is_valid else isinstance(found, TokenRejected)
    assert verdicts == {True, False}


def test_keys_out_of_order_at_every_level_of_a_deep_value(server):
    schema = {"type": "object", "properties": {"name": {"type": "integer"}, "next": {"$ref": "#"}}}
    said = '{"next": ' * 30 + "{}" + ', "name": 1}' * 30
    assert extract(schema, TEXT, model=server.script(said)) == json.loads(said)


def test_a_quote_must_stand_in_the_text(server):
    found = extract(Person, TEXT, quote="name", model=server.script('{"name": "Ada Borg", "age": 36}', GOOD))
    assert (found.name.start, found.name.end, len(server.requests)) == (0, 8, 2)


def test_a_validators_error_is_asked_about_too(server):
    class Shouted(Person):
        @field_validator("name")
        @classmethod
        def loud(cls, name):
            assert name.isupper(), "use capitals"
            return name

    model = server.script(GOOD, GOOD.replace("Ada Berg", "ADA"))
    assert extract(Shouted, TEXT, model=model, retries=1).name == "ADA"
    assert "use capitals" in server.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    "said", [Said("12", "length"), Said("12", "content_filter"), Said(None, more={"refusal": "I won't"})]
)
def test_what_is_cut_off_is_never_returned_even_if_it_parses(server, said):
    with pytest.raises(IncompleteOutput):
        extract(int, TEXT, model=server.script(said))


def test_without_a_finish_reason_only_an_answer_that_cannot_go_on_is_whole(server):
    assert extract(Person, TEXT, model=server.script(Said(GOOD, None))) == ADA
    with pytest.raises(IncompleteOutput, match="gave no reason"):
        extract(int, TEXT, model=server.script(Said("1111", None)))
    assert extract(int, TEXT, model=server.script(Said("1111", None)), on_limit="close") == 1111


def test_closing_does_not_join_two_numbers(server):
    with pytest.raises(IncompleteOutput):
        extract(list[int], TEXT, model=server.script(Said("[1,2 3", "length")), on_limit="close")


@pytest.mark.parametrize(
    "cut",
    [
        '{"name":"Ada Be',
        '{"name": "Ada Berg", "a',
        '{\n "name": "Ada\\u00',
        '```json\n{"name": "Ada',
        '<think>Hm.</think>\n{"name": "Ada',
    ],
)
def test_on_request_a_cut_off_answer_is_closed(server, cut):
    assert extract(Person, TEXT, model=server.script(Said(cut, "length")), on_limit="close").name[:3] == "Ada"


@pytest.mark.parametrize("marks", [{"stop_reason": "token_budget"}, {"matched_stop": -1}])
def test_an_answer_that_our_back_end_has_closed_does_not_pass_for_whole(server, command, capsys, marks):
    with pytest.raises(IncompleteOutput, match="max_tokens"):
        list(extract_stream(Person, TEXT, model=server.script(Said(GOOD, marks=marks))))
    assert command(TEXT, "--on-limit", "close") == 0
    assert "cut short" in capsys.readouterr().err


def test_a_stream_grows_and_starts_anew_after_an_invalid_answer(server):
    model = server.script('{"name":"Bob","age":999}', GOOD)
    *partial, last = extract_stream(Person, TEXT, model=model)
    assert last == ADA
    assert all(each.get("age") != 999 for each in partial)
    assert all(request["stream"] for request in server.requests)


def test_a_stream_that_breaks_off_is_an_error(server):
    with pytest.raises(ServerError, match="broke off"):
        list(extract_stream(int, TEXT, model=server.script(Said("12", None))))


def test_batch_size_requests_are_under_way_at_once_and_results_keep_their_order(server):
    barrier, places = threading.Barrier(4, timeout=20), threading.Semaphore(4)

    def echo(body):
        assert places.acquire(blocking=False)
        barrier.wait()
        places.release()
        return body["messages"][-1]["content"]

    texts = list(map(str, range(12)))
    assert extract(int, texts, model=server.script(echo), batch_size=4, prompt="{text}") == list(range(12))


def test_retry_after_is_obeyed(server):
    model, start = (
        server.script(Status(429, headers={"Retry-After": "1"}), GOOD, max_retries=1),
        time.monotonic(),
    )
    assert extract(Person, TEXT, model=model) == ADA
    assert time.monotonic() - start >= 1  # The client's own back-off is at most half of that.


def test_a_time_out_is_a_server_error(server):
    over = threading.Event()
    with pytest.raises(ServerError, match="timed out"):
        extract(Person, TEXT, model=server.script(lambda _: over.wait(20) and GOOD, timeout=0.2))
    over.set()


@pytest.mark.parametrize("said", [Status(401), Status(404), Status(429), Status(500), Status(503), b"<html>"])
def test_a_fault_of_the_server_ends_the_whole_call(server, said):
    with pytest.raises(ServerError, match=server.url) as caught:
        ExtractionTask(Person, model=server.script(said))([TEXT], return_errors=True)
    assert caught.value.status == getattr(said, "code", None)


@pytest.mark.parametrize("code", [400, 401])
def test_no_error_shows_the_key(server, code):
    with pytest.raises((ServerError, ValueError), match="bad key") as caught:
        extract(Person, TEXT, model=server.script(Status(code, {"message": f"bad key {KEY}"})))
    assert KEY not in "".join(traceback.format_exception(caught.value))
    assert caught.value.__context__ is None


def test_fields_that_a_hosted_model_refuses_are_replaced(server):
    def picky(body):
        name = next((name for name in ("max_tokens", "temperature") if name in body), None)
        return (
            Status(400, {"message": "no", "param": name, "code": "unsupported_parameter"}) if name else GOOD
        )

    with pytest.warns(UserWarning, match="refuses temperature"):
        assert extract(Person, TEXT, model=server.script(picky)) == ADA
    assert (server.requests[-1]["max_completion_tokens"], constraint_of(server.requests[-1])) == (
        512,
        "strict",
    )


def test_a_samplers_settings_are_sent_with_a_seed_for_each_text(server):
    sampler = Sampler(temperature=0.5, top_k=5, seed=1)
    extract(Person, [TEXT] * 2, model=server.script(GOOD, kind="vllm"), sampler=sampler)
    first, second = server.requests
    assert (first["temperature"], first["top_k"]) == (0.5, 5)
    assert first["seed"] != second["seed"]


@pytest.mark.parametrize(("kind", "top_k"), [("llamacpp", 0), ("vllm", 0), ("sglang", -1)])
@pytest.mark.parametrize("settings", [{}, {"top_k": 0}, {"top_k": -1}])
def test_a_server_does_not_add_truncations_of_its_own_to_a_sampler(server, kind, top_k, settings):
    extract(Person, TEXT, model=server.script(GOOD, kind=kind), sampler=Sampler(**settings))
    assert [server.requests[0][name] for name in ("top_k", "top_p", "min_p")] == [top_k, 1, 0]


@pytest.mark.parametrize(
    ("name", "owner", "effort"),
    [
        ("qwen3:8b", "library", "none"),
        ("hf.co/some/qwen3:Q8_0", "some", "none"),
        ("some/qwen3", "some", None),
        ("ft:small:some", "some", None),
    ],
)
def test_ollama_is_known_whoever_owns_the_model_and_is_told_not_to_think(server, name, owner, effort):
    client, _ = server.script(GOOD, kind=owner)
    server.names = [name]
    extract(Person, TEXT, model=(client, name))
    assert server.requests[0].get("reasoning_effort") == effort


def test_an_ollama_that_cannot_turn_thinking_off_still_gets_the_schema(server):
    refusal = Status(400, {"message": 'invalid think value: "none"'})
    model = server.script(lambda body: refusal if "reasoning_effort" in body else GOOD, kind="library")
    with pytest.warns(UserWarning, match="refuses reasoning_effort"):
        assert extract(Person, TEXT, model=model) == ADA
    assert constraint_of(server.requests[-1]) == "strict"


def test_seeds_go_on_from_call_to_call_and_can_be_repeated(server):
    model, sampler = server.script(GOOD), Sampler(seed=1)
    for each in (sampler, sampler, Sampler(seed=1)):
        extract(Person, TEXT, model=model, sampler=each)
    first, second, again = (request["seed"] for request in server.requests)
    assert again == first != second


def test_a_seed_that_the_server_refuses_is_left_out_with_a_warning(server):
    model = server.script(lambda body: Status(422, {"message": "unknown: seed"}) if "seed" in body else GOOD)
    with pytest.warns(UserWarning, match="refuses seed"):
        assert extract(Person, TEXT, model=model, sampler=Sampler(seed=1)) == ADA


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("details", {"details": True}),
        ("min_confidence", {"min_confidence": 0.5}),
        ("top_k", {"sampler": Sampler(top_k=5)}),
        ("typical", {"sampler": Sampler(typical=0.5)}),
    ],
)
def test_what_needs_logits_is_refused_by_name(server, name, options):
    with pytest.raises(ValueError, match=f"{name}.* logits"):
        extract(Person, TEXT, model=server.script(GOOD), **options)
    assert not server.requests


def test_misuse_is_explained(server):
    client, name = server.script(GOOD)
    with pytest.raises(ValueError, match="classify needs the model's logits"):
        classify(TEXT, ["a", "b"], model=(client, name))
    with pytest.raises(TypeError, match="goes with a model's name"):
        extract(Person, TEXT, model=client)
    with pytest.raises(TypeError, match="not an AsyncOpenAI"):
        extract(Person, TEXT, model=(openai.AsyncOpenAI(base_url=server.url, api_key=KEY), name))
    with pytest.raises(ValueError, match="base_url"):
        extract(Person, TEXT, model=server.url)


@pytest.fixture
def command(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    (tmp_path / "person.json").write_text(json.dumps(Person.model_json_schema()))
    return lambda *more, url=server.url: main(["extract", "--schema", "person.json", "--url", url, *more])


@pytest.mark.parametrize("path", ["", "/v1/", "/v1/chat/completions"])
def test_the_command_finds_the_api_and_the_only_model(server, command, capsys, path):
    server.script(GOOD)
    assert command(TEXT, url=server.url.removesuffix("/v1") + path) == 0
    assert json.loads(capsys.readouterr().out) == json.loads(GOOD)
    assert (server.requests[0]["model"], server.keys) == ("small", [f"Bearer {KEY}"])


def test_the_command_explains_misuse(server, command, capsys):
    server.script(GOOD)
    server.names = ["small", "large"]
    assert [command(TEXT), command(TEXT, url="8080"), command(TEXT, "--model", "large")] == [2, 2, 0]
    errors = capsys.readouterr().err
    assert "the server has small, large" in errors
    assert "--url takes an address" in errors


def test_a_bulk_run_stops_when_the_server_does_and_goes_on_later(server, command, tmp_path, capsys):
    (tmp_path / "texts.txt").write_text("".join(f"Text {number}\n" for number in range(6)))
    options = ["--input", "texts.txt", "--output", "out.jsonl", "--batch-size", "1"]
    server.script(GOOD, GOOD, Status(401, {"message": f"{KEY} has expired"}))
    assert command(*options) == 1
    server.script(GOOD)
    assert command(*options) == 0
    stored = (tmp_path / "out.jsonl").read_text()
    assert [(row["row"], row["value"]["age"]) for row in map(json.loads, stored.splitlines())] == [
        (number, 36) for number in range(1, 7)
    ]
    assert len(server.requests) == 4
    assert KEY not in stored + "".join(capsys.readouterr())


def test_generate_prints_only_an_answer_that_fits(server, tmp_path, capsys):
    (tmp_path / "answer.kbnf").write_text('start ::= "yes" | "no";')
    arguments = ["generate", str(tmp_path / "answer.kbnf"), "Well?", "--url", server.url]
    server.script("nope", "no")
    assert (main(arguments), capsys.readouterr().out) == (0, "no\n")
    assert '"yes" | "no"' in server.requests[0]["messages"][0]["content"]
    server.script(Said("no", "length"))
    assert (main(arguments), capsys.readouterr().out) == (1, "")
