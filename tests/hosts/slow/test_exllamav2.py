"""The filter under ExLlamaV2's own sampler and its three generators."""

import random

import pytest
import torch
from support import exllama
from support.hosts import (
    BUDGET,
    assert_closed_by_budget,
    assert_is_order,
    assert_whole_or_reported,
    order,
    story,
    template,
)

from constrained import TokenRejected
from constrained.config import EngineGenerationConfig

exllama.load_extension()

from exllamav2 import ExLlamaV2Tokenizer  # noqa: E402
from exllamav2 import generator as host  # noqa: E402
from exllamav2.generator.filters import ExLlamaV2Filter  # noqa: E402

from constrained.integrations.exllamav2 import FormatterFilter, create_formatter_filter  # noqa: E402

MODEL = exllama.RandomModel()
TOKENIZER = ExLlamaV2Tokenizer(MODEL.config)
HOT = host.ExLlamaV2Sampler.Settings(temperature=3.0, top_k=0, top_p=0)
END = 2


class ListsEverything(ExLlamaV2Filter):
    """It cannot mask, so the sampler asks every filter beside it for a list."""

    def begin(self, prefix_str):
        pass

    def feed(self, token):
        pass

    def next(self):
        return None, None


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    random.seed(0)


@pytest.fixture(params=["mask", "list"])
def stack(request):
    return lambda ours: [ours] + [ListsEverything(MODEL, TOKENIZER)] * (request.param == "list")


def make(builder=None, config=None):
    return create_formatter_filter(MODEL, TOKENIZER, builder or order(), config)


def decode(tokens):
    return TOKENIZER.tokenizer_model.hf_tokenizer.decode(tokens)


def sample(filters, most=99):
    """The tokens drawn, and whether the filter ended the output."""
    tokens = []
    for each in filters:
        each.begin("")
    while len(tokens) < most:
        logits, history = torch.randn(1, 1, exllama.WIDTH), torch.tensor([[1, *tokens]])
        token, *_, ended = host.ExLlamaV2Sampler.sample(
            logits, HOT, history, random.uniform(0.01, 0.99), TOKENIZER, filters=filters
        )
        tokens.append(token.item())
        for each in filters:
            each.feed(token)
        if ended:
            return tokens, True
    return tokens, False


def with_base(filters, prompt="Order:", most=99, **options):
    generator = host.ExLlamaV2BaseGenerator(MODEL, MODEL.cache, TOKENIZER)
    return generator.generate_simple(prompt, HOT, most, filters=filters, completion_only=True, **options)


def with_streaming(filters, prompt="Order:", **options):
    generator = host.ExLlamaV2StreamingGenerator(MODEL, MODEL.cache, TOKENIZER)
    generator.begin_stream_ex(TOKENIZER.encode(prompt), HOT, filters=filters, **options)
    chunks = [generator.stream_ex()]
    while not chunks[-1]["eos"]:
        chunks.append(generator.stream_ex())
    return "".join(chunk["chunk"] for chunk in chunks)


def with_dynamic(filters, prompt="Order:", most=99, **options):
    generator = host.ExLlamaV2DynamicGenerator(MODEL, MODEL.cache, TOKENIZER, max_batch_size=1, paged=False)
    return generator.generate(
        prompt, most, gen_settings=HOT, seed=1, filters=filters, completion_only=True, **options
    )


def test_fifty_hot_generations_are_whole_or_reported_as_cut_off(stack):
    def generations(ours):
        for _ in range(50):
            yield decode(sample(stack(ours), most=14)[0]), ours.formatter

    assert_whole_or_reported(generations(make()))


def test_the_filter_ends_the_output(stack):
    ours = make()
    for _ in range(5):
        tokens, ended = sample(stack(ours))
        assert ended and tokens[-1] in (END, 5)
        assert_is_order(decode(tokens), ours.formatter_captures)


@pytest.mark.parametrize("generate", [with_base, with_streaming, with_dynamic])
def test_each_generator(generate, stack):
    ours = make()
    for _ in range(4):
        assert_is_order(generate(stack(ours)), ours.formatter_captures)


@pytest.mark.parametrize("generate", [with_base, with_dynamic])
def test_a_budget_makes_every_output_whole(generate, stack):
    ours = create_formatter_filter(MODEL, TOKENIZER, story(), max_tokens=BUDGET)
    for _ in range(4):
        assert_closed_by_budget(generate(stack(ours), most=BUDGET), ours.formatter)


@pytest.mark.parametrize("generate", [with_base, with_streaming])
def test_a_healed_token_adds_only_what_the_format_allows(generate, stack):
    ours = make(template(lambda f: f.regex("(ps|am)[0-9]", capture_name="rest")))
    texts = set()
    for _ in range(8):
        text = generate(stack(ours), "Mind the ste", token_healing=True)
        assert text == ours.formatter_captures["rest"][0]
        texts.add(text[:2])
    assert texts == {"ps", "am"}


def test_healing_offers_the_tokens_that_extend_the_prefix():
    ours = make(template(lambda f: "ps"))
    ours.begin(" ste")
    assert sorted(decode([token]) for token in ours.next()[0]) == [" ste", " step", " steps"]
    with pytest.raises(TokenRejected, match="heal"):
        ours.feed(TOKENIZER.single_id("ps"))


def test_healing_that_would_pass_the_filter_is_refused():
    with pytest.raises(ValueError, match="turn token_healing off"):
        with_dynamic([make()], token_healing=True)


def test_healing_is_refused_through_a_subclass_too():
    class Subclass(FormatterFilter):
        def begin(self, prefix_str=None):
            super().begin(prefix_str)

    with pytest.raises(ValueError, match="turn token_healing off"):
        with_dynamic([Subclass(MODEL, TOKENIZER, make().formatter)], token_healing=True)


def test_a_job_that_does_not_show_its_healing_is_an_error():
    class RenamedJob(host.ExLlamaV2DynamicJob):
        def __init__(self):
            make().begin("")

    with pytest.raises(AttributeError, match="prefix_token"):
        RenamedJob()


def test_both_paths_allow_the_same_tokens():
    ours = make(config=EngineGenerationConfig(read_prompt=True))
    for prefix, ends in [("", []), ("café ", []), ("tea: 1", [END, 5]), ("tea: " + "1" * 40, [END])]:
        ours.begin(prefix)
        allowed, ending = ours.next()
        masked = ours.mask_logits(torch.zeros(exllama.WIDTH)).isfinite().nonzero().flatten().tolist()
        assert ending == ends
        assert masked == (allowed if not ours.is_completed() else [END, 5])


def test_a_clone_goes_its_own_way():
    ours = make(config=EngineGenerationConfig(reset_at_beginning=False))
    start = decode(sample([ours], most=1)[0])
    twin = ours.clone()
    assert_is_order(start + decode(sample([twin])[0]), twin.formatter_captures)
    assert (ours.formatter.text, ours.is_completed()) == (start, False)


def test_a_forbidden_token_is_an_error():
    with pytest.raises(TokenRejected):
        make().feed(torch.tensor([[TOKENIZER.single_id("x")]]))


def test_bans_that_leave_the_model_no_say_are_an_error():
    ours = make(template(lambda f: "only this"))
    ours.begin("")
    assert decode([ours.mask_logits(torch.full((exllama.WIDTH,), -torch.inf)).argmax().item()]) == "o"
    ours = make(template(lambda f: f.choose("yes", "no")))
    ours.begin("")
    with pytest.raises(ValueError, match="bans leave none"):
        ours.mask_logits(torch.full((exllama.WIDTH,), -torch.inf))
