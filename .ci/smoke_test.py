"""Uses each part that a wheel must hold: both native modules, the grammar files and the command.

It needs no model, and nothing but the package's own dependencies.
"""

import subprocess
import sys

import numpy as np
from pydantic import BaseModel

from constrained import FormatterBuilder, Sampler, Vocabulary, apply_bitmask


class Parcel(BaseModel):
    town: str
    weight: int
    is_fragile: bool


vocabulary = Vocabulary([bytes([byte]) for byte in range(256)], eos_token_ids=[256])
builder = FormatterBuilder()
builder.append_str(f"{builder.json(Parcel, capture_name='parcel')}")
rng, bitmask = np.random.default_rng(0), np.zeros((vocabulary.size + 31) // 32, np.int32)

for seed in range(20):
    formatter, sampler = builder.build(vocabulary, max_tokens=80), Sampler(top_p=0.9, seed=seed)
    while not formatter.is_completed():
        logits = rng.standard_normal(vocabulary.size, np.float32)
        formatter.fill_bitmask(bitmask)
        apply_bitmask(logits, bitmask)
        formatter.accept_token(sampler.sample(logits).token)
    assert formatter.captures["parcel"] == Parcel.model_validate_json(formatter.text)

# -P keeps a checkout in the current folder from hiding the installed package.
subprocess.run([sys.executable, "-P", "-m", "constrained", "test", "sql"], check=True)
