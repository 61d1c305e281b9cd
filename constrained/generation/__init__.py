"""Run a model token by token, under a formatter and a sampler for each row."""

from constrained.generation._array import ArraySampler, GreedySampler, TopKSampler, TopPSampler
from constrained.generation._filters import ChoiceFilter, TokenSetFilter
from constrained.generation._loop import generate, stream
from constrained.generation._request import Chunk, FinishReason, Request, Result
from constrained.generation._step import StepSampler
from constrained.generation.model import Batch, Message, Model, TextModel

__all__ = [
    "ArraySampler",
    "Batch",
    "ChoiceFilter",
    "Chunk",
    "FinishReason",
    "GreedySampler",
    "Message",
    "Model",
    "Request",
    "Result",
    "StepSampler",
    "TextModel",
    "TokenSetFilter",
    "TopKSampler",
    "TopPSampler",
    "generate",
    "stream",
]
