"""A stand-in for a model behind a server's scheduler, which sees only the bitmask."""

import random

import numpy as np

_SPECIAL_TOKENS = 17
"""These come first in SmolLM2's vocabulary."""


class ScriptedModel:
    """Writes its script's token if that is allowed, or else a random one, and a special one last of all."""

    def __init__(self, script=(), seed=0):
        self.script, self.rng = list(script), random.Random(seed)

    def next_token(self, output, row):
        allowed = np.unpackbits(np.asarray(row).view(np.uint8), bitorder="little").nonzero()[0]
        if (wanted := self.draft(output, 1)) and wanted[0] in allowed:
            return wanted[0]
        texts = allowed[allowed >= _SPECIAL_TOKENS]
        return int(self.rng.choice(texts) if len(texts) else allowed[0])

    def draft(self, output, count):
        return self.script[len(output) : len(output) + count]
