"""The vocabularies and schemas that the benchmarks share."""

import base64
import importlib.metadata
import itertools
import json
import lzma
from pathlib import Path
from typing import Any

import tiktoken

from constrained import Vocabulary

SCHEMAS = Path(__file__).parents[2] / "shared" / "data" / "maskbench-dev.jsonl.xz"
SPLIT = r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"


class Tokens:
    """The tokens of Llama 3 (128k) or Llama 4 (200k), followed by one end token."""

    def __init__(self, model: str = "llama3") -> None:
        path = importlib.metadata.distribution("llama-models").locate_file(
            f"llama_models/{model}/tokenizer.model"
        )
        self.bytes = [base64.b64decode(line.split()[0]) for line in path.read_text().splitlines()]
        self.ranks = {data: token for token, data in enumerate(self.bytes)}
        self.end = len(self.bytes)
        self.size = self.end + 1
        self.encode = tiktoken.Encoding(
            model, pat_str=SPLIT, mergeable_ranks=self.ranks, special_tokens={}
        ).encode_ordinary

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.bytes, eos_token_ids=[self.end])


def cases(path: Path = SCHEMAS, limit: int | None = None) -> list[dict[str, Any]]:
    """Each has an `id`, a `schema`, and `tests` with `data` and `valid`."""
    with lzma.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in itertools.islice(lines, limit)]


def print_table(header: list[str], rows: list[list[Any]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
