"""A vocabulary from a tokenizer's own file, without transformers, which would load torch."""

from pathlib import Path

from constrained.vocabulary import Vocabulary


def load_vocabulary(name: str) -> Vocabulary:
    """`name` is a `tokenizer.json`, a sentencepiece `.model`, a folder with one, or a model on the Hub."""
    path = Path(name)
    if path.is_dir():
        path /= "tokenizer.json" if (path / "tokenizer.json").exists() else "tokenizer.model"
    if path.suffix == ".model":
        from sentencepiece import SentencePieceProcessor

        return Vocabulary.from_tokenizer(SentencePieceProcessor(model_file=str(path)))
    from tokenizers import Tokenizer

    is_file = path.suffix == ".json" or path.exists()
    return Vocabulary.from_tokenizer(
        Tokenizer.from_file(str(path)) if is_file else Tokenizer.from_pretrained(name)
    )
