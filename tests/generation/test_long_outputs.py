"""A step late in a long output allocates what an early one does."""

import numpy as np
import pytest
from support.texts import build
from support.toy_models import Dictation
from support.work import peak_bytes

from constrained import Sampler
from constrained.generation import Request, StepSampler, stream

PENALTIES = {"repetition_penalty": 1.1, "frequency_penalty": 0.1, "penalty_decay": 0.9, "dry_multiplier": 0.1}


@pytest.mark.parametrize("jump_forward", [False, True])
def test_a_step_of_the_loop_does_not_grow(jump_forward):
    model = Dictation("item: abc;" * 700)
    request = Request(
        ">",
        formatter=build(lambda f: f.regex("(item: [a-z]+;)+"), model.vocabulary),
        sampler=Sampler(temperature=0, dry_max_length=9, **PENALTIES),
        stop_strings=["item: x"],
        jump_forward=jump_forward,
        max_tokens=7000,
    )
    chunks = stream(model, request)

    def step_bytes(position):
        while model.position < position:
            next(chunks)
        return sorted(peak_bytes(next, chunks) for _ in range(20))[16]

    assert step_bytes(200) + 1000 > step_bytes(6000)


def test_the_step_form_makes_no_copy_but_the_one_that_it_returns():
    sampler, logits = StepSampler(Sampler(seed=0, **PENALTIES)), np.zeros((2, 9))
    tokens = np.random.default_rng(0).integers(9, size=(2, 100_000))
    tokens, _ = sampler.forward(logits, tokens, None)
    assert peak_bytes(sampler.forward, logits, tokens, None) < tokens.nbytes + 20_000
