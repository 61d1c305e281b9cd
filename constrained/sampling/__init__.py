"""From logits to a token: masks, penalties, truncations and the draw, as one chain of stages."""

from constrained.sampling._candidates import Candidates, Row
from constrained.sampling._errors import SamplingError, SettingError
from constrained.sampling._masks import Filter
from constrained.sampling._sampler import Sample, Sampler
from constrained.sampling.stages import Stage

__all__ = ["Candidates", "Filter", "Row", "Sample", "Sampler", "SamplingError", "SettingError", "Stage"]
