"""Compile 100 tools and fill the first mask, beside XGrammar's structural tags.

Each round takes other tools, so no engine has their grammar cached. Times are CPU time on one thread, with
the Llama 3 vocabulary. XGrammar gets the tag ready-made; `tools` gets the plain definitions.
"""

import argparse
import json
import lzma
import random
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
import xgrammar
from harness.tables import print_table
from harness.tokens import Tokens
from support.call_templates import TEMPLATES

from constrained import FormatterBuilder
from constrained.formatter.parts.tools import definitions_of

Tool = dict[str, Any]

SYNTAXES = {"JSON": ("qwen_3", "objects"), "XML parameters": ("qwen_3_coder", "parameters")}
"""XGrammar's built-in format, and a chat template of the same family."""


def made_up_tools() -> Iterator[Tool]:
    rng = random.Random(0)

    def word() -> str:
        return "".join(rng.choices("abcdefghilmnoprstu", k=rng.randint(4, 9)))

    def value(depth: int) -> dict[str, Any]:
        kind = rng.choice(
            ["string"] * 4 + ["integer", "number", "boolean", "enum"] + ["array", "object"] * depth
        )
        if kind == "enum":
            return {"type": "string", "enum": [word() for _ in range(4)]}
        if kind == "array":
            return {"type": kind, "items": value(0)}
        return members(0) if kind == "object" else {"type": kind}

    def members(depth: int) -> dict[str, Any]:
        properties = {word(): value(depth) for _ in range(rng.randint(1, 6))}
        return {"type": "object", "properties": properties, "required": list(properties)[:2]}

    while True:
        yield {"type": "function", "function": {"name": f"{word()}_{word()}", "parameters": members(1)}}


def listed_tools(path: str) -> Iterator[Tool]:
    """They are repaired first, since XGrammar takes only JSON Schema."""
    with lzma.open(path, "rt") as lines:
        by_name = {tool["name"]: tool for line in lines for tool in json.loads(line)["tools"]}
    return iter(definitions_of(list(by_name.values())))


def milliseconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return (time.process_time() - began) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", help="a .jsonl.xz file whose rows have `tools`; by default they are made up"
    )
    parser.add_argument("--tools", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    source = listed_tools(arguments.data) if arguments.data else made_up_tools()

    tokens = Tokens()
    vocabulary, row = tokens.vocabulary(), np.zeros(tokens.size // 32, np.int32)
    padded = tokens.bytes + [b""] * (tokens.size - len(tokens.bytes))
    info = xgrammar.TokenizerInfo(padded, stop_token_ids=[tokens.end])
    compiler = xgrammar.GrammarCompiler(info, max_threads=1)

    def theirs(tag: str) -> None:
        matcher = xgrammar.GrammarMatcher(compiler.compile_structural_tag(tag))
        matcher.fill_next_token_bitmask(torch.from_numpy(row[None]))

    def ours(make_part: Callable[..., object], *given: Any, **options: Any) -> None:
        f = FormatterBuilder()
        f.append_str(f"{make_part(f, *given, **options)}")
        f.build(vocabulary).fill_bitmask(row)

    rows = []
    for syntax, (model, template) in SYNTAXES.items():
        times = []
        for _ in range(arguments.rounds):
            tools = [next(source) for _ in range(arguments.tools)]
            tag = xgrammar.get_model_structural_tag(model, tools, reasoning="disabled").model_dump_json()
            works = [
                partial(ours, FormatterBuilder.tools, tools, template=TEMPLATES[template]),
                partial(ours, FormatterBuilder.structural_tag, tag),
                partial(theirs, tag),
            ]
            times.append(list(map(milliseconds, works)))
        medians = list(map(statistics.median, zip(*times, strict=True)))
        for name, figures in [("first round", times[0]), ("median", medians)]:
            ratio = max(figures[:2]) / figures[2]
            rows.append([f"{syntax}, {name}", *(f"{each:.0f}" for each in figures), f"{ratio:.3f}"])
    print_table(["ms", "`tools`", "`structural_tag`", "XGrammar", "the slower of ours / XGrammar"], rows)


if __name__ == "__main__":
    main()
