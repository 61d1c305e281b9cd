"""Time a sampling step beside transformers and rwkv, and mask application beside XGrammar and llguidance.

    python benchmarks/sampling_speed.py [step] [top-p] [masks] [cuda]

Everything runs on one thread. Contenders take turns in several rounds, so that a busy moment slows all of
them; a figure is the median over the rounds of the mean time of a call. `cuda` is skipped without a GPU.
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from constrained import Sampler, _logits, apply_bitmask, bitmask

LARGE, WORLD = 128_256, 65_536  # The widths of Llama 3 and of RWKV's World models.
ROWS, ROUNDS, ROUND_SECONDS = 16, 9, 0.05
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = (
    "The ferry left Bergen at dusk, and by midnight the wind had turned. Ingrid, who had made the crossing "
    "forty times, wrote the log as she always did: position, speed, and the state of the sea. Then she went "
    'below, where the cook was arguing about the price of herring. {"port": "Lerwick", "crates": 120}'
)
SHARES_ALLOWED = {"sparse": 0.001, "half": 0.5, "dense": 0.97}

Call = Callable[[int], Any]
"""Does the work once, on the row of that number."""


@functools.cache
def model_log_probabilities() -> torch.Tensor:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    with torch.no_grad():
        logits = model(**AutoTokenizer.from_pretrained(MODEL)(TEXT, return_tensors="pt")).logits[0]
    return torch.log_softmax(logits, -1)


def logits_of(kind: str, width: int) -> torch.Tensor:
    if kind == "flat":
        return torch.randn(ROWS, width, generator=torch.Generator().manual_seed(0)) * 0.1
    # The model has 49,152 tokens, so a wider row joins its outputs at consecutive positions.
    return model_log_probabilities().flatten()[: ROWS * width].reshape(ROWS, width).clone()


def random_masks(share: float, width: int, rows: int = ROWS) -> tuple[torch.Tensor, torch.Tensor]:
    """Which tokens are forbidden, and the same masks as bitmasks."""
    allowed = np.random.default_rng(0).random((rows, width)) < share
    words = np.stack([bitmask.pack(row) for row in allowed])
    return torch.from_numpy(~allowed), torch.from_numpy(words)


def race(case: str, ours: Call, wait: Callable[[], None] = lambda: None, **theirs: Call) -> None:
    times: dict[str, list[float]] = {name: [] for name in ["ours", *theirs]}
    for _ in range(1 + ROUNDS):  # The first round warms up.
        for name, call in {"ours": ours, **theirs}.items():
            calls, start = 0, time.perf_counter()
            while not calls or time.perf_counter() - start < ROUND_SECONDS:
                for row in range(ROWS):
                    call(row)
                wait()
                calls += ROWS
            times[name].append((time.perf_counter() - start) / calls * 1e6)
    medians = {name: statistics.median(rounds[1:]) for name, rounds in times.items()}
    ratio = min(medians[name] for name in theirs) / medians["ours"]
    figures = " | ".join(f"{median:,.0f} µs" for median in medians.values())
    print(f"| {case} | {figures} | {ratio:.1f}x |", flush=True)


def begin_table(title: str, *peers: str) -> None:
    print(f"\n| {title} | ours | {' | '.join(peers)} | ratio |\n{'|---' * (3 + len(peers))}|")


def full_step() -> None:
    begin_table(f"penalty, mask, temperature, top-k 40, top-p and the draw; {LARGE:,} tokens", "transformers")
    for kind in ["model", "flat"]:
        for density in ["dense", "sparse"]:
            _full_step(kind, density)


def _full_step(kind: str, density: str) -> None:
    import transformers

    logits, (forbidden, words) = logits_of(kind, LARGE), random_masks(SHARES_ALLOWED[density], LARGE)
    history = torch.randint(LARGE, (1, 512), generator=torch.Generator().manual_seed(0))
    sampler = Sampler(repetition_penalty=1.1, temperature=0.8, top_k=40, top_p=0.9, seed=0)
    penalty = transformers.RepetitionPenaltyLogitsProcessor(1.1)
    warpers = transformers.LogitsProcessorList(
        [
            transformers.TemperatureLogitsWarper(0.8),
            transformers.TopKLogitsWarper(40),
            transformers.TopPLogitsWarper(0.9),
        ]
    )

    def their_distribution(row: int) -> torch.Tensor:
        scores = penalty(history, logits[row][None]).masked_fill(forbidden[row], -torch.inf)
        return torch.softmax(warpers(history, scores)[0], -1)

    for row in range(ROWS):
        our_distribution = sampler.probabilities(logits[row], history[0], bitmask=words[row])
        torch.testing.assert_close(our_distribution, their_distribution(row))
    race(
        f"{kind} logits, {density} mask",
        lambda row: sampler.sample(logits[row], history[0], bitmask=words[row]).token,
        transformers=lambda row: torch.multinomial(their_distribution(row), 1).item(),
    )


def top_p() -> None:
    from rwkv.utils import PIPELINE

    begin_table(f"top-p 0.85 and the draw; {WORLD:,} tokens", "rwkv")
    sampler = Sampler(top_p=0.85, seed=0)
    for kind in ["model", "flat"]:
        rows = list(logits_of(kind, WORLD))
        race(
            f"{kind} logits",
            lambda row, rows=rows: sampler.sample(rows[row]).token,
            rwkv=lambda row, rows=rows: PIPELINE.sample_logits(None, rows[row], top_p=0.85),
        )


def mask_cases(device: str, batch: int) -> Iterator[tuple[str, Callable[[Any], Call]]]:
    """Each case's name, and what turns a function like `apply_bitmask` into a call, once it proves right."""
    for dtype in [torch.float32, torch.bfloat16]:
        for density, share in SHARES_ALLOWED.items():
            forbidden, words = (
                part.to(device).split(batch) for part in random_masks(share, LARGE, ROWS * batch)
            )
            source = torch.randn(batch, LARGE, device=device).to(dtype)

            def call_of(
                apply: Any, source: Any = source, forbidden: Any = forbidden, words: Any = words
            ) -> Call:
                logits = source.clone()
                apply(logits, words[0])
                assert torch.equal(logits, source.masked_fill(forbidden[0], -torch.inf))
                return lambda row: apply(logits, words[row])

            yield f"{str(dtype).removeprefix('torch.')}, {density} mask", call_of


def masks() -> None:
    import llguidance.torch
    import xgrammar

    begin_table(f"a bitmask on {LARGE:,} logits", "XGrammar", "llguidance")
    for case, call_of in mask_cases("cpu", 1):
        race(
            case,
            call_of(apply_bitmask),
            xgrammar=call_of(xgrammar.apply_token_bitmask_inplace),
            llguidance=call_of(llguidance.torch.apply_token_bitmask_inplace),
        )


def cuda() -> None:
    if not torch.cuda.is_available():
        print("\nMasks on CUDA: skipped, since there is no GPU")
        return
    import xgrammar

    for batch in [1, 64]:
        begin_table(f"a bitmask on {batch} x {LARGE:,} logits; {torch.cuda.get_device_name()}", "XGrammar")
        for case, call_of in mask_cases("cuda", batch):
            theirs = call_of(xgrammar.apply_token_bitmask_inplace)
            race(case, call_of(apply_bitmask), torch.cuda.synchronize, xgrammar=theirs)


def main() -> None:
    parts = {"step": full_step, "top-p": top_p, "masks": masks, "cuda": cuda}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="part", help=f"of {', '.join(parts)}; by default all")
    sets = _logits.instruction_sets()
    parser.add_argument("--instructions", choices=sets, default=sets[0])
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    torch.set_num_threads(1)
    _logits.use_instruction_set(arguments.instructions)
    print(f"Instruction set: {arguments.instructions}. The ratio is the fastest peer's time over ours.")
    for name in arguments.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
