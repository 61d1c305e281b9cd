"""What a run reports, for a model whose wishes are written down."""

from pathlib import Path

import numpy as np
import pytest
from support.toy_models import END, ToyModel

from constrained.authoring.drafts import Draft
from constrained.authoring.runs import Step, run_model

WISHES = {ord("x"): 0.5, ord("a"): 0.25, END: 0.15, ord("b"): 0.1}


@pytest.fixture
def run(monkeypatch):
    logits = np.full(258, -1e9)
    logits[list(WISHES)] = np.log(list(WISHES.values()))
    model = ToyModel(lambda row: logits, words=[])
    monkeypatch.setattr("constrained.authoring.runs.text_model", lambda name: model)

    def run(pattern, max_tokens=10, jump_forward=False):
        return list(Draft(Path("a.regex"), pattern).run(run_model, "toy", "Hi", 0, max_tokens, jump_forward))

    return run


def test_each_step_has_the_model_s_own_wishes_and_the_mask_s_verdict(run):
    *steps, ending = run("[ab][xb]b*")
    assert [step.chosen.token.text for step in steps] == ["a", "x", "end"]
    assert [step.wanted[0].is_allowed for step in steps] == [False, True, False]
    assert [step.allowed_probability for step in steps] == pytest.approx([0.35, 0.6, 0.25])
    for step in steps:
        assert {each.token.id: each.probability for each in step.wanted[:4]} == pytest.approx(WISHES)
    assert ending == ("ax", True)


def test_a_jump_s_tokens_are_no_draws(run):
    *items, ending = run("12[ab]34", jump_forward=True)
    assert [isinstance(item, Step) or item.text for item in items] == ["1", "2", True, "3", "4"]
    assert ending == ("12a34", True)


def test_an_answer_that_is_cut_off_says_so(run):
    assert run("x+!", max_tokens=3)[-1] == ("xxx", False)
