"""From logits to a token: masks, penalties, truncations and the draw, as one chain of stages."""

from constrained.sampling.candidates import Candidates, Row
from constrained.sampling.errors import SamplingError, SettingError
from constrained.sampling.masks import Filter
from constrained.sampling.sampler import Sample, Sampler
from constrained.sampling.stages import Stage

__all__ = ["Candidates", "Filter", "Row", "Sample", "Sampler", "SamplingError", "SettingError", "Stage"]
