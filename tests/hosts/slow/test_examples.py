"""The examples that run on a CPU, each in a process of its own. llama.cpp's is with that host's tests."""

import asyncio
import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from support.rwkv_checkpoints import tiny_network

from constrained.integrations.support.transformers_packed import PackedBatch

EXAMPLES = Path(__file__).parents[3] / "examples"


def printed_by(name, *arguments, **environment):
    command = [sys.executable, EXAMPLES / name, *arguments]
    return subprocess.check_output(command, text=True, env=os.environ | environment)


def test_transformers():
    city, year = printed_by("with_transformers.py").splitlines()
    assert re.fullmatch(r"\{'city': City\(name='.+', country='France'\)\}", city)
    assert "match='1945'" in year


@pytest.mark.parametrize("version", [4, 7])
def test_rwkv(tmp_path, version):
    tiny_network(tmp_path, version)
    printed = printed_by("rwkv_pipeline.py", tmp_path / f"v{version}.pth", RWKV_V7_ON=str(int(version == 7)))
    assert re.search(r" Mood: (happy|sad|angry)\nStars: [1-5]\nEnded by: format", printed)


def test_exllama_settings():
    endings = "a bowl of porridge|two boiled eggs|toast and marmalade|an apple"
    assert re.fullmatch(rf"(For breakfast I had ({endings})\.\n){{4}}", printed_by("exllama_settings.py"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("classify.py", r"awful\. \{'negative'"),
        ("grounding.py", r"order_id \[36:44\]"),
        ("jump_forward.py", r"passes: (The capital .*)\n.*passes: \1\n"),
        ("receipt_image.py", r"shop='Corner Bakery'.*Item\(name='Butter', price=3.2\).*total=10.5\)"),
        ("speculative_decoding.py", r"passes: (\{.*\})\n.*passes: \1\n"),
        ("streaming.py", r"Person\(name='Yusuf Demir', age=45, city='Ankara'\)\n$"),
        ("think_then_answer.py", r"ToolCall\(name='get_weather'"),
        ("token_budget.py", r"Review\(summary='o+', stars=5\) forced by the budget: True"),
        ("tool_round_trip.py", r"get_weather\(\{'city': 'Oslo'\}\).*\nAdvice\(umbrella=True"),
    ],
)
def test_the_others(name, expected):
    assert re.search(expected, printed_by(name))


def test_fastapi_answers_two_requests_in_one_batch(monkeypatch):
    example = runpy.run_path(str(EXAMPLES / "with_fastapi.py"))
    rows_in_a_step, feed = [], PackedBatch.feed

    def counted(batch, tokens):
        rows_in_a_step.append(sum(map(bool, tokens)))
        return feed(batch, tokens)

    async def main():
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(example["app"]), base_url="http://app"
        ) as client:
            return await asyncio.gather(
                client.get("/city", params={"question": "What is the capital of France?"}),
                client.get("/city/stream", params={"question": "What is the capital of Germany?"}),
                client.get("/city", params={"question": " "}),
            )

    monkeypatch.setattr(PackedBatch, "feed", counted)
    whole, streamed, empty = asyncio.run(main())
    assert whole.json() == {"name": "Paris", "country": "France"}
    assert json.loads(streamed.text.splitlines()[-1]) == {"name": "Berlin", "country": "Germany"}
    assert empty.status_code == 422
    assert max(rows_in_a_step) == 2


def test_the_plot_of_truncations(tmp_path):
    printed_by("truncations.py", tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
