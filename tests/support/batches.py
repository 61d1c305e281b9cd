"""A judge of any model's batches."""

import random

import numpy as np


def assert_plain_logits(batch, plain, *, is_ragged, tolerance=1e-3):
    """Feed, copy, hold back and drop rows, and compare each result with `plain(prompt, output)`."""
    chance = random.Random(0)

    def some(count):
        return [chance.randrange(10, 250) for _ in range(count)]

    fed = [some(length) for length in (13, 1, 4, 4)]
    rows = [(prompt, []) for prompt in fed]
    steps = [
        ([0, 1, 2, 3], [1, 1, 1, 1]),
        ([3, 0, 0, 2], [3, 0, 2, 3]),
        ([1, 2, 0], [1, 9, 4]),
        ([1, 0], [1, 1]),
    ]
    for kept, counts in [*steps, ([], [])]:
        expected = np.array([plain(*row).tolist() for row, new in zip(rows, fed, strict=True) if new])
        np.testing.assert_allclose(
            np.array(batch.feed(fed).tolist()), expected, atol=tolerance, rtol=tolerance
        )
        if kept:
            fed = [some(count if is_ragged else max(counts)) for count in counts]
            rows = [(rows[old][0], rows[old][1] + new) for old, new in zip(kept, fed, strict=True)]
            batch.keep(kept)
