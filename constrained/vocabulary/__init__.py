"""What each token of a model stands for, and the cache that all its formats share."""

from constrained.vocabulary.vocabulary import Vocabulary

__all__ = ["Vocabulary"]
