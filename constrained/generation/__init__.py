"""Run a model token by token, under a formatter and a sampler for each row."""

from constrained.generation.array import ArraySampler, GreedySampler, TopKSampler, TopPSampler
from constrained.generation.filters import ChoiceFilter, TokenSetFilter
from constrained.generation.loop import generate, stream
from constrained.generation.model import Batch, Message, Model, TextModel
from constrained.generation.request import Chunk, FinishReason, Request, Result
from constrained.generation.step import StepSampler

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
