"""The stages of the chain. A stage's fields are the settings of `Sampler` that bear the same names."""

from constrained.sampling.stages.distribution import (
    Clusters,
    DynamicTemperature,
    Entmax,
    Smoothing,
    Temperature,
)
from constrained.sampling.stages.penalties import (
    Dry,
    NoRepeatNgram,
    PresenceAndFrequency,
    RepetitionPenalty,
    TokenBias,
)
from constrained.sampling.stages.stage import Stage
from constrained.sampling.stages.truncations import (
    Epsilon,
    Eta,
    MinP,
    Mirostat,
    TailFree,
    TopA,
    TopH,
    TopK,
    TopNSigma,
    TopP,
    Typical,
    Xtc,
)

__all__ = [
    "Clusters",
    "Dry",
    "DynamicTemperature",
    "Entmax",
    "Epsilon",
    "Eta",
    "MinP",
    "Mirostat",
    "NoRepeatNgram",
    "PresenceAndFrequency",
    "RepetitionPenalty",
    "Smoothing",
    "Stage",
    "TailFree",
    "Temperature",
    "TokenBias",
    "TopA",
    "TopH",
    "TopK",
    "TopNSigma",
    "TopP",
    "Typical",
    "Xtc",
]
