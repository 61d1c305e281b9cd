"""How many of a real model's tool calls are valid and right, with masks and without.

The data has a JSON object on each line: `messages`, `tools`, and the right `calls`, each a `name` with its
`arguments`. Both ways give the model the same prompt, draw greedily, and leave it free to call no tool.
Without masks, the model must be one that writes JSON between <tool_call> tags.
"""

import argparse
import json
import lzma
import random
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from harness.tables import print_table
from jsonschema import Draft202012Validator

from constrained import IncompleteOutput, Sampler
from constrained.asking.calls import Call
from constrained.extraction.answering import EncodedChat, in_order
from constrained.extraction.local import LocalResponder
from constrained.formatter.parts.tools import definitions_of
from constrained.generation import Request
from constrained.generation.context import Context
from constrained.generation.loop import decode
from constrained.generation.row import ActiveRequest
from constrained.integrations.transformers_model import TransformersModel

MAX_TOKENS = 256
AT_ONCE = 12
UNREADABLE = {"name": None, "arguments": None}


def both_ways(model, row):
    """A job that gives the calls without masks and with them; None where the reply was cut off.

    It takes `ask` apart only so that the model reads the prompt once, which is most of the time.
    """
    call = Call(str, row["messages"], {"model": model, "tools": row["tools"], "max_tokens": MAX_TOKENS})
    prompt = call.responder.encode(call.question).tokens
    beginning = Context(prompt[:-1])

    chunks = []
    free = ActiveRequest(0, Request(prompt, max_tokens=MAX_TOKENS), Sampler(temperature=0), model)
    yield from decode(model, [free], chunks.append, beginning)
    tokens = list(chunks[-1].result.tokens)
    text = model.tokenizer.decode(tokens)
    written = re.findall(r"<tool_call>(.*?)(?:</tool_call>|\Z)", text, re.DOTALL)
    unmasked = None if free.finish_reason == "length" else list(map(read_call, written))

    # If the masks allow each token of that reply and its end, a greedy draw under them gives the same reply.
    whole = [*tokens, model.vocabulary.eos_token_ids[0]]
    if unmasked is not None and call.question.format.build(model.vocabulary).check_draft(whole) == len(whole):
        return unmasked, unmasked
    try:
        reply = yield from call.steps(replace(call.question, encoded=EncodedChat(prompt, beginning)))
    except IncompleteOutput:
        return unmasked, None
    return unmasked, [{"name": each.name, "arguments": each.arguments} for each in reply.calls]


def read_call(text):
    try:
        call = json.loads(text)
        arguments = call["arguments"]  # Servers also take them as a string of JSON.
        return {
            "name": call["name"],
            "arguments": json.loads(arguments) if isinstance(arguments, str) else arguments,
        }
    except (ValueError, LookupError, TypeError):
        return UNREADABLE


def is_valid(call, tools):
    """Whether it names a tool, and has only arguments of that tool, which pass its schema."""
    for tool in (each["function"] for each in definitions_of(tools)):
        if tool["name"] == call["name"]:
            schema = {"additionalProperties": False} | tool["parameters"]
            return Draft202012Validator(schema).is_valid(call["arguments"])
    return False


def verdict(calls, row):
    if not calls:
        return "cut off" if calls is None else "no call"
    if not all(is_valid(call, row["tools"]) for call in calls):
        return "invalid"
    is_right = len(calls) == len(row["calls"]) and all(call in calls for call in row["calls"])
    return "right" if is_right else "wrong"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a .jsonl or .jsonl.xz file")
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--skip", type=int, default=0, help="leave out the first rows, to go on with a run")
    parser.add_argument("--model", default="ibm-granite/granite-4.0-350m")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--verbose", action="store_true", help="print each reply's verdict and calls")
    options = parser.parse_args()
    with (lzma.open if options.data.suffix == ".xz" else open)(options.data, "rt", encoding="utf-8") as file:
        rows = random.Random(0).sample([json.loads(line) for line in file], options.rows)[options.skip :]
    model = TransformersModel.from_pretrained(options.model, dtype=options.dtype)

    verdicts = {"without masks": Counter(), "with masks": Counter()}
    jobs = in_order(LocalResponder(model), (both_ways(model, row) for row in rows), AT_ONCE)
    for row, job in zip(rows, jobs, strict=True):
        for (way, counts), calls in zip(verdicts.items(), job.result(), strict=True):
            counts[found := verdict(calls, row)] += 1
            if options.verbose:
                print(way, found, json.dumps(calls), json.dumps(row["calls"]), sep="\t", flush=True)
    kinds = ["right", "invalid", "no call", "cut off"]
    print_table(
        [f"of {len(rows)} requests", "valid", *kinds],
        [[way, n["right"] + n["wrong"], *(n[kind] for kind in kinds)] for way, n in verdicts.items()],
    )


if __name__ == "__main__":
    main()
