"""Walks that do their best to run out of tokens."""

from constrained import LimitError

_CLOSERS = b'"]}'


def least_budget(builder, vocabulary):
    try:
        builder.build(vocabulary, max_tokens=0)
    except LimitError as error:
        if error.limit != "max_tokens":
            raise
        return error.enough
    return 0


def stubborn_walk(formatter, rng, tries=6):
    """Ends only when it must, and prefers tokens that close nothing. Returns the tokens."""
    vocabulary, taken = formatter.vocabulary, []
    while not formatter.is_completed():
        options = formatter.get_allowed_tokens_since_last_computation()
        assert options, f"a dead end after {formatter.text!r}"
        drawn = rng.sample(options, min(tries, len(options)))
        token = min(drawn, key=lambda token: _closing(vocabulary, token))
        formatter.accept_token(token)
        if token not in vocabulary.eos_token_ids:
            taken.append(token)
    return taken


def _closing(vocabulary, token):
    """Blanks rank between text and closers, or the budget would go on whitespace alone."""
    if token in vocabulary.eos_token_ids:
        return 3
    data = vocabulary.tokens.get(token, b"?")
    return 2 if any(byte in _CLOSERS for byte in data) else int(data.isspace())
