"""The real `generate`, mostly on tiny random models, which try to leave a format at every step."""

import inspect
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers
from support.hosts import (
    BUDGET,
    SMOL,
    assert_closed_by_budget,
    assert_is_order,
    assert_whole_or_reported,
    order,
    story,
    template,
)

from constrained import Formatter, IncompleteOutput, TokenRejected
from constrained.config import EngineGenerationConfig
from constrained.integrations.transformers import (
    FormattersLogitsProcessor,
    FormattersStoppingCriteria,
    SamplerLogitsProcessor,
    create_engine_vocabulary,
    create_formatter_logits_processor,
    create_formatter_logits_processor_list,
)
from constrained.sampling import Sampler

END, PAD = 2, 0
PROMPTS = ["Order tea: 12, tea: 12, or café 🙂: 7. ", "Hi"]


def tiny_llama(seed, width=49152 + 64):
    torch.manual_seed(seed)
    config = transformers.LlamaConfig(
        vocab_size=width,
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.2,
        eos_token_id=END,
        pad_token_id=PAD,
    )
    return transformers.LlamaForCausalLM(config).eval()


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(SMOL, padding_side="left")


@pytest.fixture(scope="module")
def model():
    return tiny_llama(0)


@pytest.fixture
def generate(model, tokenizer):
    def run(processors, prompts=PROMPTS[:1], **options):
        """The returned sequences, and the text that each adds to its prompt."""
        inputs = tokenizer(prompts, return_tensors="pt", padding=True)
        processors = processors if isinstance(processors, list) else [processors]
        sequences = model.generate(**inputs, logits_processor=processors, **{"max_new_tokens": 60} | options)
        return sequences, tokenizer.decode(
            sequences[:, inputs.input_ids.shape[1] :], skip_special_tokens=True
        )

    torch.manual_seed(0)
    return run


@pytest.fixture
def processor(tokenizer):
    return create_formatter_logits_processor(tokenizer, order())


def assert_all_orders(processor, sequences, texts):
    for text, captures in zip(texts, processor.captures(sequences), strict=True):
        assert_is_order(text, captures)


@pytest.mark.parametrize("stops_early", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_sample": True, "temperature": 2.0, "num_return_sequences": 3},
        {"num_beams": 3, "num_return_sequences": 2},
        {"num_beams": 2, "do_sample": True},
    ],
    ids=["greedy", "sampling", "beams", "beam sampling"],
)
def test_a_padded_batch(generate, processor, options, stops_early):
    criteria = [FormattersStoppingCriteria(processor)] * stops_early
    sequences, texts = generate(processor, PROMPTS, stopping_criteria=criteria, **options)
    assert len(texts) == 2 * options.get("num_return_sequences", 1)
    assert_all_orders(processor, sequences, texts)


def test_fifty_hot_generations_are_whole_or_reported_as_cut_off(generate, processor):
    options = {"do_sample": True, "temperature": 5.0, "top_k": 0, "max_new_tokens": 14}
    sequences, texts = generate(processor, num_return_sequences=50, **options)
    formatters = processor.replay(sequences)
    assert processor.is_completed() == [formatter.is_completed() for formatter in formatters]
    assert_whole_or_reported(zip(texts, formatters, strict=True))


@pytest.mark.parametrize("mode", ["assistant", "sampling assistant", "lookup"])
def test_drafts_change_nothing(generate, processor, mode):
    options = {"prompt_lookup_num_tokens": 4} if mode == "lookup" else {"assistant_model": tiny_llama(1)}
    sequences, texts = generate(processor, do_sample=mode == "sampling assistant", **options)
    assert_all_orders(processor, sequences, texts)
    assert_is_order(texts[0], processor.formatters_captures[0])
    if mode != "sampling assistant":
        assert texts == generate(processor)[1]


def test_an_assistant_with_another_tokenizer(generate, processor, tokenizer):
    other = transformers.AutoTokenizer.from_pretrained("google-t5/t5-small")
    assistant = tiny_llama(1, width=len(other))
    assistant.generation_config.num_assistant_tokens = 2
    _, texts = generate(processor, assistant_model=assistant, tokenizer=tokenizer, assistant_tokenizer=other)
    assert texts == generate(processor)[1]


def test_lossy_drafts_are_refused(generate, processor):
    with pytest.raises(ValueError, match="assistant_ensemble_weight"):
        generate(processor, assistant_model=tiny_llama(1), assistant_ensemble_weight=0.5)


def test_healing_that_would_pass_the_format_is_refused(generate, processor, tokenizer):
    with pytest.raises(ValueError, match="token_healing"):
        generate(processor, token_healing=True, tokenizer=tokenizer)


def test_more_beams_than_outputs(generate, tokenizer):
    processor = create_formatter_logits_processor(
        tokenizer, template(lambda f: f.choose("a", "b", capture_name="c"))
    )
    sequences, texts = generate(processor, num_beams=5, num_return_sequences=2)
    assert sorted(texts) == ["a", "b"]
    assert processor.captures(sequences) == [{"c": text} for text in texts]
    with pytest.raises(ValueError, match="pass them to captures"):
        processor.is_completed()


@pytest.mark.parametrize("options", [{}, {"num_beams": 2, "num_return_sequences": 2}])
def test_a_format_for_each_prompt(generate, tokenizer, options):
    builders = [template(lambda f: "one"), None, template(lambda f: f.choose("two", capture_name="c"))]
    processor = create_formatter_logits_processor(tokenizer, builders)
    copies = options.get("num_beams", 1)
    sequences, texts = generate(processor, ["Hi"] * 3, max_new_tokens=6, **options)
    assert texts[::copies] == ["one", generate([], ["Hi"], max_new_tokens=6, **options)[1][0], "two"]
    assert processor.captures(sequences)[::copies] == [{}, None, {"c": "two"}]
    with pytest.raises(ValueError, match="3 formats for 2 prompts"):
        generate(processor, PROMPTS, **options)


def test_a_prompt_that_continues_the_last_output_starts_afresh(model, generate, tokenizer):
    processor = create_formatter_logits_processor(tokenizer, template(lambda f: "again"))
    first, _ = generate(processor)
    second = model.generate(first, logits_processor=[processor], max_new_tokens=9)
    assert tokenizer.decode(second[0, first.shape[1] :]) == "again<|im_end|>"
    with pytest.raises(ValueError, match="not all the sequences"):
        processor.captures(first[:, 1:])


def test_threads_may_share_a_processor(generate, processor):
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(lambda prompt: generate(processor, [prompt])[1], PROMPTS))
    assert together == [generate(processor, [prompt])[1] for prompt in PROMPTS]


def test_cut_off_output_is_reported_and_can_be_resumed(model, generate, tokenizer, processor):
    whole = generate(processor)[1][0]
    processor = create_formatter_logits_processor(tokenizer, order(), [EngineGenerationConfig(False, False)])
    sequences, texts = generate(processor, max_new_tokens=2)
    assert (processor.is_completed(), processor.formatters_captures) == ([False], [{}])
    with pytest.raises(IncompleteOutput, match="sequence 0 was cut off") as caught:
        processor.captures(sequences)
    assert caught.value.text == texts[0]
    model.generate(sequences, logits_processor=[processor], max_new_tokens=60)
    assert_is_order(whole, processor.formatters_captures[0])


def test_the_prompt_may_begin_the_format(generate, tokenizer):
    processor = create_formatter_logits_processor(
        tokenizer, order(), [EngineGenerationConfig(read_prompt=True)]
    )
    prompts = ["café 🙂: 4", "tea"]
    sequences, texts = generate(processor, prompts)
    assert_all_orders(
        processor, sequences, [prompt + text for prompt, text in zip(prompts, texts, strict=True)]
    )
    with pytest.raises(TokenRejected):
        generate(processor, ["milk"])


@pytest.mark.parametrize(
    "options",
    [{"do_sample": True, "num_return_sequences": 4}, {"num_beams": 2}, {"prompt_lookup_num_tokens": 3}],
)
def test_a_budget_makes_every_output_whole(generate, tokenizer, options):
    processors = create_formatter_logits_processor_list(tokenizer, story(), max_tokens=BUDGET)
    sequences, texts = generate(processors, max_new_tokens=BUDGET, **options)
    for text, formatter in zip(texts, processors[0].replay(sequences), strict=True):
        assert_closed_by_budget(text, formatter)


def test_a_prompt_that_begins_the_format_takes_nothing_from_the_budget(generate, tokenizer):
    builder, configs = template(lambda f: f.regex("[0-9]+")), [EngineGenerationConfig(read_prompt=True)]
    processor = create_formatter_logits_processor(tokenizer, builder, configs, max_tokens=2)
    assert len(generate(processor, ["12345"], suppress_tokens=[END])[1][0]) == 2


def test_the_criterion_saves_the_end_token(generate, tokenizer):
    processor = create_formatter_logits_processor(tokenizer, template(lambda f: "done"))
    ended, _ = generate(processor)
    stopped, _ = generate(processor, stopping_criteria=[FormattersStoppingCriteria(processor)])
    assert ended[0].tolist() == [*stopped[0].tolist(), END]
    with pytest.raises(ValueError, match="pass it as logits_processor too"):
        generate([], stopping_criteria=[FormattersStoppingCriteria(processor)])


@pytest.mark.parametrize("end", [5, END])
def test_the_end_tokens_of_both_the_model_and_the_tokenizer_count(generate, processor, end):
    sequences, texts = generate(processor, eos_token_id=5, sequence_bias=[[[end], 100.0]])
    assert sequences[0, -1] == end
    assert re.fullmatch(".*: [0-9]", texts[0])
    assert_all_orders(processor, sequences, texts)


def test_the_format_wins_over_a_minimum_length(generate, tokenizer):
    processor = create_formatter_logits_processor(tokenizer, template(lambda f: "short"))
    assert generate(processor, min_new_tokens=20, do_sample=True)[1] == ["short"]


def test_the_raw_logits_stay_raw(model, processor):
    options = {
        "max_new_tokens": 2,
        "output_logits": True,
        "output_scores": True,
        "return_dict_in_generate": True,
    }
    output = model.generate(torch.tensor([[20]]), logits_processor=[processor], **options)
    assert output.logits[0].isfinite().all()
    assert output.scores[0][0, 49152:].isneginf().all()
    assert not processor.replay(output)[0].is_completed()


def test_a_prompt_of_embeddings(model, tokenizer, processor):
    sequences = model.generate(
        inputs_embeds=torch.ones(1, 3, 16), logits_processor=[processor], max_new_tokens=60
    )
    assert_all_orders(processor, sequences, tokenizer.decode(sequences, skip_special_tokens=True))


def test_a_loop_of_ones_own(model, tokenizer, processor):
    for prompt in PROMPTS:
        ids = start = tokenizer(prompt, return_tensors="pt").input_ids
        while ids[0, -1] != END:
            scores = processor(ids, model(ids).logits[:, -1].detach())
            ids = torch.cat([ids, scores.argmax(1, keepdim=True)], dim=1)
        assert_all_orders(processor, ids, [tokenizer.decode(ids[0, start.shape[1] : -1])])


def test_a_pipeline(model, tokenizer):
    pipeline = transformers.pipeline("text-generation", model=model, tokenizer=tokenizer)
    processors = create_formatter_logits_processor_list(tokenizer, template(lambda f: f.regex("[a-c]{3}")))
    results = pipeline([*PROMPTS, "Go"], logits_processor=processors, batch_size=2, return_full_text=False)
    assert [bool(re.fullmatch("[a-c]{3}", result[0]["generated_text"])) for result in results] == [True] * 3


@pytest.mark.skipif(not hasattr(transformers, "ContinuousBatchingConfig"), reason="a later release added it")
def test_a_processor_that_was_skipped_says_so(generate, processor):
    with pytest.raises(ValueError, match="not constrained"):
        processor.captures(torch.tensor([[1, 2]]))
    generate(processor, max_new_tokens=1)
    small = transformers.ContinuousBatchingConfig(num_blocks=16, block_size=16, max_batch_tokens=64)
    paged = tiny_llama(0).generate(
        torch.tensor([[20]]),
        logits_processor=[processor],
        max_new_tokens=2,
        cache_implementation="paged",
        continuous_batching_config=small,
    )
    with pytest.raises(ValueError, match="not constrained"):
        processor.captures(paged)


@pytest.mark.parametrize("options", [{}, {"num_beams": 2}])
def test_an_encoder_decoder(options):
    tokenizer = transformers.AutoTokenizer.from_pretrained("google-t5/t5-small")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small")
    builder = template(lambda f: f" {f.choose('Das Haus', 'Der Hund', capture_name='noun')}")
    processor = create_formatter_logits_processor(tokenizer, builder)
    prompts = [f"translate English to German: {text}" for text in ("The dog", "The house is old")]
    inputs = tokenizer(prompts, return_tensors="pt", padding=True)
    sequences = model.generate(**inputs, logits_processor=[processor], max_new_tokens=12, **options)
    assert processor.captures(sequences) == [{"noun": "Der Hund"}, {"noun": "Das Haus"}]


def test_a_trained_model_picks_the_right_answer(tokenizer):
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)
    builder = template(lambda f: f" {f.choose('Oslo', 'Paris', 'Rome', capture_name='city')}")
    processor = create_formatter_logits_processor(tokenizer, builder)
    inputs = tokenizer(
        ["The capital of France is", "Yes, the capital of Norway is"], return_tensors="pt", padding=True
    )
    sequences = model.generate(**inputs, logits_processor=[processor], max_new_tokens=6)
    assert processor.captures(sequences) == [{"city": "Paris"}, {"city": "Oslo"}]


def test_the_formatters_passed_in_follow_the_output(generate, tokenizer):
    formatter = order().build(create_engine_vocabulary(tokenizer), tokenizer.decode)
    processor = FormattersLogitsProcessor([formatter], tokenizer.eos_token_id)
    assert_is_order(generate(processor)[1][0], formatter.captures)
    processor.reset()
    assert (formatter.text, processor.is_completed()) == ("", [False])


def test_a_vocabulary_is_read_again_only_when_the_tokenizer_changes():
    tokenizer = transformers.ByT5Tokenizer()
    first = create_engine_vocabulary(tokenizer)
    assert create_engine_vocabulary(tokenizer) is first
    tokenizer.add_special_tokens({"eos_token": "<stop>"})
    assert create_engine_vocabulary(tokenizer).eos_token_ids == (first.size,)


def test_vocab_processors_respell_the_tokens(tokenizer):
    vocabulary = create_engine_vocabulary(tokenizer, [lambda table: table.update({"Ġ".encode(): b"_"})])
    assert vocabulary.tokens[tokenizer.convert_tokens_to_ids("Ġthe")] == b"_the"
    assert END not in vocabulary.tokens


@pytest.mark.parametrize("settings", [{"temperature": 2.0, "min_p": 0.01}, {"mirostat_tau": 5.0}])
def test_the_sampler_draws_whatever_generate_is_set_to(generate, processor, settings):
    def texts(seed, **options):
        sampler = SamplerLogitsProcessor(Sampler(seed=seed, **settings))
        sequences, texts = generate([processor, sampler], PROMPTS, **options)
        assert_all_orders(processor, sequences, texts)
        return texts

    assert texts(1) == texts(1, do_sample=True, top_k=1) != texts(2)


def test_the_sampler_stops_a_row_at_its_stop_token(generate, tokenizer):
    stop = tokenizer.convert_tokens_to_ids("!")
    samplers = [Sampler(temperature=0, token_bias={stop: 100.0}, stop_tokens=stops) for stops in ([stop], [])]
    assert generate(SamplerLogitsProcessor(Sampler.by_row(samplers)), PROMPTS, max_new_tokens=2)[1] == [
        "!",
        "!!",
    ]


def test_the_samplers_distribution_agrees_with_transformers(generate):
    sampler = SamplerLogitsProcessor(Sampler(repetition_penalty=1.5, temperature=0.7, top_k=5), draw=False)
    options = {"do_sample": True, "max_new_tokens": 8}
    ours = generate(sampler, top_k=0, **options)[1]
    torch.manual_seed(0)
    assert ours == generate([], repetition_penalty=1.5, temperature=0.7, top_k=5, **options)[1]


@pytest.mark.parametrize("options", [{"num_beams": 2}, {"prompt_lookup_num_tokens": 3}])
def test_beams_and_drafts_take_the_samplers_distribution(generate, processor, options):
    sampler = Sampler(seed=0, presence_penalty=1.0)
    assert_all_orders(
        processor, *generate([processor, SamplerLogitsProcessor(sampler, draw=False)], **options)
    )
    with pytest.raises(ValueError, match="pass draw=False"):
        generate([processor, SamplerLogitsProcessor(sampler)], **options)


def test_misuse_of_the_sampler_is_refused(generate, processor):
    with pytest.raises(ValueError, match="formats before the sampler"):
        generate([SamplerLogitsProcessor(Sampler()), processor])
    with pytest.raises(ValueError, match="need draw=True"):
        SamplerLogitsProcessor(Sampler(mirostat_tau=5.0), draw=False)


@pytest.mark.parametrize("mode", [{}, {"num_beams": 2}, {"prompt_lookup_num_tokens": 2}])
def test_the_model_still_chooses_where_bans_leave_the_format_no_token(generate, tokenizer, mode):
    processor = create_formatter_logits_processor(tokenizer, template(lambda f: f.regex("[0-9]{6}")))
    digits = tokenizer.convert_tokens_to_ids(list("0123456789"))
    unbanned = generate(processor, **mode)[1]
    assert len(set(unbanned[0])) > 1  # Equal logits would give one digit six times.
    assert generate(processor, suppress_tokens=digits, **mode)[1] == unbanned


def rename_a_variable(monkeypatch, method, variable):
    """Run a method of transformers as a later version might write it."""
    source = inspect.getsource(getattr(transformers.GenerationMixin, method))
    names = dict(vars(transformers.generation.utils))
    exec("class GenerationMixin:\n" + re.sub(rf"\b{variable}\b", "renamed", source), names)
    monkeypatch.setattr(transformers.GenerationMixin, method, getattr(names["GenerationMixin"], method))


@pytest.mark.parametrize("variable", ["prepared_stopping_criteria", "prepared_logits_processor"])
def test_a_transformers_that_hides_its_call_is_refused(generate, processor, monkeypatch, variable):
    rename_a_variable(monkeypatch, "generate", variable)
    with pytest.raises(RuntimeError, match=f"not supported: .*generate has no variable '{variable}'"):
        generate(processor)


def test_a_transformers_that_hides_its_logits_warns_and_keeps_the_format(generate, tokenizer, monkeypatch):
    rename_a_variable(monkeypatch, "_sample", "next_token_logits")
    processor = create_formatter_logits_processor(tokenizer, template(lambda f: "short"))
    with pytest.warns(UserWarning, match="no variable 'next_token_logits'"):
        assert generate(processor, min_new_tokens=20)[1] == ["short"]


def test_a_row_that_goes_back_reads_only_the_tokens_that_changed(tokenizer, monkeypatch):
    processor = create_formatter_logits_processor(tokenizer, template(lambda f: f.regex("(a[0-9])+")))
    a, one, two = tokenizer.convert_tokens_to_ids(["a", "1", "2"])
    scores, row = torch.zeros(1, len(tokenizer)), [END]

    def allows_a(tokens):
        return bool(processor(torch.tensor([tokens]), scores)[0, a].isfinite())

    for token in [a, one] * 100:
        assert allows_a(row) == (token == a)
        row.append(token)
    accepted, accept = [], Formatter.accept_token
    monkeypatch.setattr(Formatter, "accept_token", lambda *call: accepted.append(call[1]) or accept(*call))
    assert allows_a([*row[:-9], two]) and not allows_a(row[:-11])
    assert accepted == [two]
    assert allows_a([END, a, two, *row[3:101]]) and len(accepted) == 101
