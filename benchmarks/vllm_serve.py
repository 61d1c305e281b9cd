"""Ask two real vLLM servers for real schemas, one with the stock back end and one with ours.

    VLLM=/path/to/vllm python benchmarks/vllm_serve.py --limit 100

The servers take turns. Each schema is asked for alone and dropped at its first token, which times a cold
compilation. Then eight are asked for at once, and jsonschema judges the answers.
"""

import argparse
import json
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from statistics import median, quantiles
from typing import Any

import openai
from harness import schemas
from harness.judge import first_error
from harness.tables import print_table
from support.processes import Server
from support.vllm_server import NAME, vllm_server

AT_ONCE = 8
OUTCOMES = ("valid", "refused", "cut off", "invalid", "failed")


@dataclass
class Contestant:
    name: str
    server: Server
    max_tokens: int
    outcomes: Counter[str] = field(default_factory=Counter)
    waits: list[float] = field(default_factory=list)
    cpu_waits: list[float] = field(default_factory=list)
    closed: int = 0
    tokens: int = 0
    seconds: float = 0
    cpu_seconds: float = 0

    def ask(self, schema: Any, **options: Any) -> Any:
        return self.server.client.chat.completions.create(
            model=NAME,
            messages=[
                {"role": "user", "content": f"Write an example in JSON for: {json.dumps(schema)[:200]}"}
            ],
            response_format={"type": "json_schema", "json_schema": {"name": "example", "schema": schema}},
            max_tokens=self.max_tokens,
            temperature=0,
            **options,
        )

    def time_first_token(self, schema: Any) -> None:
        cpu, started = self.server.cpu_seconds(), time.monotonic()
        try:
            with self.ask(schema, stream=True) as stream:
                next(stream)  # vLLM sends its first piece once it has a token.
                self.waits.append(time.monotonic() - started)
                self.cpu_waits.append(self.server.cpu_seconds() - cpu)
        except openai.APIError:
            pass  # It is counted with the answers.

    def answer(self, cases: list[schemas.Case]) -> None:
        cpu, started = self.server.cpu_seconds(), time.monotonic()
        with ThreadPoolExecutor(AT_ONCE) as pool:
            futures = [pool.submit(self.ask, case.schema) for case in cases]
        self.seconds += time.monotonic() - started
        self.cpu_seconds += self.server.cpu_seconds() - cpu
        for case, future in zip(cases, futures, strict=True):
            outcome, reason = self._judge(case.schema, future.exception() or future.result())
            self.outcomes[outcome] += 1
            if reason:
                print(f"{self.name}, {case.id}: {outcome}: {reason[:200]}", flush=True)

    def _judge(self, schema: Any, reply: Any) -> tuple[str, str]:
        if isinstance(reply, Exception):
            return "refused" if isinstance(reply, openai.BadRequestError) else "failed", str(reply)
        [choice] = reply.choices
        self.tokens += reply.usage.completion_tokens
        self.closed += choice.stop_reason == "token_budget"
        try:
            error = first_error(schema, choice.message.content)
        except json.JSONDecodeError as broken:
            return ("cut off", "") if choice.finish_reason == "length" else ("invalid", str(broken))
        return ("invalid", error.message) if error else ("valid", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    schemas.add_arguments(parser, limit=100)
    parser.add_argument("--max-tokens", type=int, default=200)
    arguments = parser.parse_args()
    cases = schemas.load(arguments.data, arguments.limit)
    with (
        vllm_server(CONSTRAINED_VLLM_BACKEND="0") as stock,
        vllm_server(CONSTRAINED_VLLM_BACKEND="1", CONSTRAINED_ON_LIMIT="close") as ours,
    ):
        both = [Contestant(*each, arguments.max_tokens) for each in (("stock", stock), ("constrained", ours))]
        for each in both:
            each.ask({"type": "boolean"})  # Each reads its vocabulary at the first request.
        for start in range(0, len(cases), 2 * AT_ONCE):
            turn = cases[start : start + 2 * AT_ONCE]
            for case in turn:
                for each in both:
                    each.time_first_token(case.schema)
            for each in both:
                each.answer(turn)
            print(
                f"{start + len(turn)} schemas:",
                *(f"{each.name} {dict(each.outcomes)}" for each in both),
                flush=True,
            )
    print_table(
        ["back end", *OUTCOMES, "valid and closed"],
        [[each.name, *(each.outcomes[outcome] for outcome in OUTCOMES), each.closed] for each in both],
    )
    print_table(
        [
            "back end",
            "first token, ms: median, p90",
            "in CPU ms",
            "tokens",
            "tokens/s",
            "tokens a CPU second",
        ],
        [
            [each.name, _spread(each.waits), _spread(each.cpu_waits), each.tokens]
            + [f"{each.tokens / seconds:.1f}" for seconds in (each.seconds, each.cpu_seconds)]
            for each in both
        ],
    )
    sys.exit(any(both[1].outcomes[outcome] for outcome in ("cut off", "invalid", "failed")))


def _spread(seconds: list[float]) -> str:
    return f"{median(seconds) * 1000:.0f}, {quantiles(seconds, n=10)[-1] * 1000:.0f}"


if __name__ == "__main__":
    main()
