import numpy as np


def pack(allowed):
    """Booleans by token as int32 words, by plain arithmetic."""
    allowed = np.asarray(allowed, bool)
    padding = [(0, 0)] * (allowed.ndim - 1) + [(0, -allowed.shape[-1] % 32)]
    bits = np.pad(allowed, padding).reshape(*allowed.shape[:-1], -1, 32).astype(np.int64)
    return (bits << np.arange(32)).sum(-1).astype(np.uint32).view(np.int32)
