"""On real tokenizers, the bytes of a text's tokens join up to the text."""

import shutil
from importlib.metadata import distribution

import pytest
import sentencepiece
import tiktoken
import tokenizers
import transformers
from support.llama import llama_tokens
from support.texts import allowed, build

from constrained import GrammarError, Vocabulary

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXTS = [
    "Hello, world!",
    "a family 👨‍👩‍👧‍👦 and a flag 🇳🇴",
    "漢字とかな、한글 𠮷",
    "tab\there\r\n\n\n    indented  twice \n",
    '{"naïve": "\\u00e9", "n": [1, 2.5]}',
    "Ġ Ċ <0x41> \u00a0\u00ad",
]


def packaged(package, path):
    return str(distribution(package).locate_file(path))


def assert_spells(vocabulary, encode, texts=TEXTS, prefix=""):
    for text in texts:
        ids = encode(text)
        assert b"".join(vocabulary.tokens[token] for token in ids).decode() == prefix + text
        formatter = build(lambda f, text=text: f.choose(prefix + text), vocabulary)
        for token in ids:
            assert token in allowed(formatter)
            formatter.accept_token(token)
        assert allowed(formatter) == set(vocabulary.eos_token_ids)


def plain(tokenizer):
    return lambda text: tokenizer.encode(text, add_special_tokens=False)


@pytest.fixture(scope="module")
def mistral_model():
    return packaged("mistral-common", "mistral_common/data/tokenizer.model.v1")


def test_transformers_byte_level():
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    assert_spells(vocabulary, plain(tokenizer))
    assert (vocabulary.size, vocabulary.eos_token_ids) == (49152, (2,))
    assert set(vocabulary.special_tokens.values()) == set(range(17))  # `all_special_ids` has only three.
    assert min(allowed(build(lambda f: f.regex(".+"), vocabulary))) == 17


def test_the_caller_may_set_end_tokens_and_width():
    tokenizer = tokenizers.Tokenizer.from_pretrained(SMOL)
    vocabulary = Vocabulary.from_tokenizer(tokenizer, eos_token_ids=[0, 198], size=50_000)
    assert (vocabulary.size, vocabulary.eos_token_ids) == (50_000, (0, 198))
    assert max(allowed(build(lambda f: f.regex(".+"), vocabulary))) < 49152


def test_tokenizers_with_added_tokens():
    tokenizer = tokenizers.Tokenizer.from_pretrained(SMOL)
    tokenizer.add_tokens(["naïve one", "two words", "<tool>"])
    tokenizer.add_special_tokens(["<secret>"])
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    assert_spells(
        vocabulary, lambda text: tokenizer.encode(text).ids, [*TEXTS, "naïve one in two words<tool>"]
    )
    assert vocabulary.special_tokens["<secret>"] not in vocabulary.tokens
    assert vocabulary.eos_token_ids == (0, 2)


@pytest.mark.parametrize("is_normalized", [False, True])
@pytest.mark.parametrize("kind", ["ByteLevel", "Metaspace", "ByteFallback"])
def test_added_tokens_have_the_bytes_that_the_decoder_gives(kind, is_normalized):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0}, []))
    tokenizer.decoder = getattr(tokenizers.decoders, kind)()
    tokenizer.normalizer = tokenizers.normalizers.Prepend("▁")
    added = ["x▁y", "café", "a b", "<0x41>", "Ġz"]
    tokenizer.add_tokens([tokenizers.AddedToken(text, normalized=is_normalized) for text in added])
    tokens = Vocabulary.from_tokenizer(tokenizer).tokens
    for token in range(1, 1 + len(added)):
        assert "a" + tokens[token].decode(errors="replace") == tokenizer.decode([0, token])


def test_deepseeks_end_token_is_known_by_its_name():
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0}, []))
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(["<｜begin▁of▁sentence｜>", "<｜end▁of▁sentence｜>"])
    assert Vocabulary.from_tokenizer(tokenizer).eos_token_ids == (2,)


def test_sentencepiece_with_byte_fallback(mistral_model):
    model = sentencepiece.SentencePieceProcessor(model_file=mistral_model)
    vocabulary = Vocabulary.from_tokenizer(model)
    assert_spells(vocabulary, model.encode, prefix=" ")
    assert dict(vocabulary.special_tokens) == {"<unk>": 0, "<s>": 1, "</s>": 2}
    assert {model.piece_to_id("<0x41>"), model.piece_to_id("A")} == allowed(build(lambda f: "A", vocabulary))


def test_transformers_with_byte_fallback(mistral_model, tmp_path):
    shutil.copy(mistral_model, tmp_path / "tokenizer.model")
    tokenizer = transformers.LlamaTokenizer.from_pretrained(tmp_path)
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    assert_spells(vocabulary, plain(tokenizer), prefix=" ")
    original = sentencepiece.SentencePieceProcessor(model_file=mistral_model)
    assert vocabulary.tokens == Vocabulary.from_tokenizer(original).tokens


def test_transformers_on_the_sentencepiece_library(mistral_model):
    tokenizer = transformers.SentencePieceBackend(
        vocab_file=mistral_model, unk_token="<unk>", eos_token="</s>"
    )
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    assert_spells(vocabulary, tokenizer.sp_model.encode, prefix=" ")
    assert not {0, 1, 2} & set(vocabulary.tokens)


def test_unigram_without_byte_fallback():
    tokenizer = transformers.AutoTokenizer.from_pretrained("google-t5/t5-small")
    vocabulary = Vocabulary.from_tokenizer(tokenizer, size=32128)
    assert_spells(vocabulary, plain(tokenizer), ["Hello, world!", "Grüße à tous"], prefix=" ")
    assert tokenizer.unk_token_id not in vocabulary.tokens
    with pytest.raises(GrammarError, match=r"needs b'\{"):
        allowed(build(lambda f: "{}", vocabulary))


def test_a_token_for_each_byte():
    tokenizer = transformers.ByT5Tokenizer()
    assert_spells(Vocabulary.from_tokenizer(tokenizer), plain(tokenizer))


def test_tiktoken():
    ranks = {data: token for token, data in enumerate(llama_tokens())}
    special = {"<|begin_of_text|>": 128_000, "<|end_of_text|>": 128_001, "<|eot_id|>": 128_009}
    encoding = tiktoken.Encoding(
        "llama3", pat_str=r" ?\S+|\s+", mergeable_ranks=ranks, special_tokens=special
    )
    vocabulary = Vocabulary.from_tokenizer(encoding)
    assert_spells(vocabulary, encoding.encode)
    assert dict(vocabulary.special_tokens) == special
    assert (len(vocabulary.tokens), vocabulary.eos_token_ids) == (128_000, (128_001, 128_009))


def test_transformers_around_tiktoken():
    """Kimi's repositories bring a class like this one."""

    class Wrapper(transformers.PreTrainedTokenizer):
        ranks = {bytes([byte]): byte for byte in range(256)}  # noqa: RUF012
        model = tiktoken.Encoding("k", pat_str=r"(?s).", mergeable_ranks=ranks, special_tokens={"[EOS]": 256})
        vocab_size = 257

        def get_vocab(self):
            return {str(token): token for token in range(256)} | {"[EOS]": 256}

    vocabulary = Vocabulary.from_tokenizer(Wrapper(eos_token="[EOS]"))
    assert_spells(vocabulary, Wrapper.model.encode)
    assert vocabulary.eos_token_ids == (256,)


@pytest.mark.parametrize(("name", "prefix"), [("tekken_240911.json", ""), ("tokenizer.model.v1", " ")])
def test_transformers_on_mistral_common(name, prefix):
    tokenizer = transformers.MistralCommonBackend(packaged("mistral-common", f"mistral_common/data/{name}"))
    vocabulary = Vocabulary.from_tokenizer(tokenizer)
    assert_spells(vocabulary, plain(tokenizer), prefix=prefix)
    assert (vocabulary.special_tokens["<s>"], vocabulary.eos_token_ids) == (1, (2,))


def test_rwkv_world():
    from rwkv.utils import PIPELINE

    pipeline = PIPELINE(None, "rwkv_vocab_v20230424")
    vocabulary = Vocabulary.from_tokenizer(pipeline.tokenizer)
    assert_spells(vocabulary, pipeline.encode)
    assert (vocabulary.size, vocabulary.eos_token_ids, max(vocabulary.tokens)) == (65536, (0,), 65529)


def test_a_tokenizer_whose_tokens_have_no_fixed_bytes_is_refused():
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece({"[UNK]": 0, "a": 1, "##a": 2}))
    tokenizer.decoder = tokenizers.decoders.WordPiece()
    with pytest.raises(ValueError, match="decoder is WordPiece"):
        Vocabulary.from_tokenizer(tokenizer)


def test_what_is_no_tokenizer_is_refused():
    with pytest.raises(TypeError, match="not a str"):
        Vocabulary.from_tokenizer(SMOL)
