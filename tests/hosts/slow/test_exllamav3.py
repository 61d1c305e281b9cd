"""The filter under ExLlamaV3's own `Filter` and `Job`. Its sampler and generator need CUDA."""

import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from support.exllama import WIDTH
from support.hosts import (
    BUDGET,
    assert_closed_by_budget,
    assert_is_order,
    assert_whole_or_reported,
    order,
    story,
    template,
    tokenizer_folder,
)

# Only the CUDA kernels are stood in for, and no test here reaches them.
sys.modules["exllamav3_ext"] = MagicMock(__spec__=ModuleSpec("exllamav3_ext", loader=object(), origin="x.so"))

from exllamav3 import Generator, Job, Tokenizer  # noqa: E402

from constrained.integrations.exllamav3 import create_formatter_filter  # noqa: E402

END = 2
TOKENIZER = Tokenizer(
    SimpleNamespace(
        directory=tokenizer_folder(),
        bos_token_id=1,
        eos_token_id=END,
        eos_token_id_list=[END, 5],
        pad_token_id=0,
    )
)


def started(*filters, **options):
    job = Job(TOKENIZER.encode("Your order:"), max_new_tokens=99, filters=list(filters), **options)
    job.generator = SimpleNamespace(padded_vocab_size=WIDTH, model=SimpleNamespace(output_device="cpu"))
    job.pinned_logit_bitmask = torch.empty(1, WIDTH // 32, dtype=torch.int32)  # Pinning needs CUDA.
    job.activate()
    return job


def allowed(job):
    """The mask that the job gives its sampler; None is no mask."""
    job.logit_masks += [each.get_next_logit_mask() for each in job.filters if each.is_active]
    job.prepare_logit_mask()
    if job.device_logit_mask is None:
        return None
    return np.flatnonzero(
        np.unpackbits(job.device_logit_mask.numpy().view(np.uint8), bitorder="little")
    ).tolist()


def walk(job, rng, most=99):
    tokens = []
    while len(tokens) < most:
        tokens.append(int(rng.choice(allowed(job))))
        if any([each.feed(tokens[-1]) for each in job.filters]):  # noqa: C419
            break
    return TOKENIZER.tokenizer.decode(tokens)


def feed(ours, *pieces):
    return [ours.feed(TOKENIZER.tokenizer.token_to_id(piece)) for piece in pieces]


def test_fifty_random_generations_are_whole_or_reported_as_cut_off():
    ours, rng = create_formatter_filter(TOKENIZER, order()), np.random.default_rng(0)
    assert_whole_or_reported((walk(started(ours), rng, most=14), ours.formatter) for _ in range(50))


def test_a_budget_makes_every_output_whole():
    ours, rng = create_formatter_filter(TOKENIZER, story(), max_tokens=BUDGET), np.random.default_rng(0)
    for _ in range(5):
        assert_closed_by_budget(walk(started(ours), rng, most=BUDGET), ours.formatter)


def test_two_filters_meet():
    patterns = ("[a-c]{5}", "[c-e]{5}")
    filters = [create_formatter_filter(TOKENIZER, template(lambda f, p=p: f.regex(p))) for p in patterns]
    assert walk(started(*filters), np.random.default_rng(0)) == "ccccc"


def test_rewinding_undoes_tokens_and_the_end():
    ours = create_formatter_filter(TOKENIZER, order(), prefix_str="tea")
    job = started(ours)
    assert feed(ours, ":", "Ġ") == [False, False]
    before = allowed(job)
    assert feed(ours, "1", "2", "<|im_end|>") == [False, False, True]
    assert_is_order("tea: 12", ours.formatter_captures)
    ours.rewind(3)
    assert (allowed(job), ours.formatter.text, ours.formatter_captures) == (before, "tea: ", {})


def test_a_trigger_starts_the_format_and_free_text_may_follow():
    trigger = TOKENIZER.tokenizer.token_to_id("!")
    builder = template(lambda f: f.choose("ab", capture_name="c"))
    ours = create_formatter_filter(TOKENIZER, builder, trigger_token=trigger, eos_after_completed=False)
    job = started(ours)
    feed(ours, "free")
    assert allowed(job) is None
    assert feed(ours, "!", "a", "b", "free") == [False] * 4
    assert (allowed(job), ours.formatter_captures) == (None, {"c": "ab"})
    feed(ours, "!", "ab")
    ours.rewind(4)  # Past the second trigger, so the host replays the rest.
    assert {TOKENIZER.tokenizer.id_to_token(token) for token in allowed(job)} == {"b"}


def test_all_the_models_end_tokens_are_allowed():
    ours = create_formatter_filter(TOKENIZER, order(), prefix_str="tea: 1")
    assert allowed(started(ours))[:2] == [END, 5]


def test_healing_that_would_pass_the_filter_is_refused():
    with pytest.raises(ValueError, match="turn token_healing off"):
        started(create_formatter_filter(TOKENIZER, order()), token_healing=True)


def test_a_job_that_does_not_show_its_healing_is_an_error():
    with pytest.raises(AttributeError, match="new_tokens"):
        create_formatter_filter(TOKENIZER, order()).attach(SimpleNamespace())


class GeneratorWithoutModel(Generator):
    """The host's own `iterate`, whose step draws each job's first allowed token."""

    def __init__(self, *jobs):
        self.active_jobs, self.pending_jobs, self.drawn = list(jobs), [], {job: [] for job in jobs}
        self.padded_vocab_size, self.model = WIDTH, SimpleNamespace(output_device="cpu")
        self.cache = SimpleNamespace(initialized=True)
        for job in jobs:
            job.generator, job.deallocate_pages, job.is_prefill_done = self, lambda: None, lambda: True
            job.prefill = lambda *_: None
            job.pinned_logit_bitmask = torch.empty(1, WIDTH // 32, dtype=torch.int32)
            job.activate()

    def __getattr__(self, name):
        return None

    def iterate_start_jobs(self, results):
        pass

    def iterate_gen(self, results, draft_tokens):
        for job in self.active_jobs:
            self.drawn[job].append(token := allowed(job)[0])
            job.filters[0].feed(token)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [("a\x04", {}, "no token to go on with"), ("a", {"token_healing": True}, "turn token_healing off")],
)
def test_a_filter_that_fails_ends_only_its_own_job(text, options, message):
    bad, good = (
        Job(TOKENIZER.encode("Hi you"), 9, filters=[create_formatter_filter(TOKENIZER, builder)], **settings)
        for builder, settings in [(template(lambda f: text), options), (template(lambda f: "12345"), {})]
    )
    generator = GeneratorWithoutModel(bad, good)
    [result] = [result for _ in range(5) for result in generator.iterate()]
    assert (result["job"], result["stage"]) == (bad, "error") and message in str(result["error"])
    assert END not in generator.drawn[bad] and good.filters[0].formatter.text == "12345"
