"""A model's tokens as bytes: read them from a tokenizer, hold them, and look them up."""

from constrained.vocabulary.vocabulary import Vocabulary

__all__ = ["Vocabulary"]
