"""The chain's selections done the plain way, in float64: sort everything, and add up."""

import numpy as np


def softmax(logits):
    weights = np.exp(np.asarray(logits, np.float64) - np.max(logits))
    return weights / weights.sum()


def only(logits, tokens):
    kept = np.full(len(logits), -np.inf)
    kept[tokens] = logits[tokens]
    return kept


def top_k(logits, k):
    return only(logits, np.argsort(-logits, kind="stable")[:k])


def top_p(logits, p):
    order = np.argsort(-logits, kind="stable")
    return only(logits, order[: 1 + np.searchsorted(np.cumsum(softmax(logits)[order]), p)])


def repeat_length(history, token, breakers=()):
    """The longest ending of the history that `token` has followed before."""
    longest = 0
    for place, follower in enumerate(history):
        length = 0
        while length < place and history[place - 1 - length] == history[-1 - length] not in breakers:
            length += 1
        if follower == token and token not in breakers:
            longest = max(longest, length)
    return longest
