"""Drive formatters through their masks, as a host does."""

from constrained import FormatterBuilder, Vocabulary

END = 256
BYTES = Vocabulary({byte: bytes([byte]) for byte in range(256)}, eos_token_ids=[END], size=288)

_CLOSERS = b'"]},'


def builder_of(make_part):
    """A builder with the one part that `make_part(builder)` returns."""
    builder = FormatterBuilder()
    builder.append_str(f"{make_part(builder)}")
    return builder


def build(make_part, vocabulary=BYTES, **options):
    return builder_of(make_part).build(vocabulary, **options)


def allowed(formatter):
    return set(formatter.get_allowed_tokens_since_last_computation())


def matches(formatter, text):
    """Whether the masks let a text through, byte by byte, and then the end token."""
    formatter = formatter.clone()
    for byte in text.encode() if isinstance(text, str) else text:
        if byte not in allowed(formatter):
            return False
        formatter.accept_token(byte)
    return END in allowed(formatter)


def random_walk(formatter, rng, most_steps=2000):
    """A random sentence over `BYTES`, or None if none ends in time. Fails at a dead end."""
    formatter = formatter.clone()
    hurry_after = rng.choice([0, 10, 40, 150])
    for step in range(most_steps):
        options = formatter.get_allowed_tokens_since_last_computation()
        assert options, f"a dead end after {formatter.text!r}"
        hurry = rng.random() < (0.7 if step >= hurry_after else 0.15)
        if options[-1] == END and (hurry or len(options) == 1):
            return formatter.text
        options = [byte for byte in options if byte != END]
        visible = [byte for byte in options if 32 < byte < 127]
        closers = [byte for byte in visible if byte in _CLOSERS] if hurry else []
        formatter.accept_token(rng.choice(closers or (rng.random() < 0.85 and visible) or options))
    return None


def with_edits(texts, rng):
    """The texts, and then near misses of each: with a stretch dropped, doubled or replaced."""
    edited = []
    for text in texts:
        start = rng.randint(0, len(text))
        end = min(start + rng.choice([1, 1, 2, 9]), len(text))
        for middle in ("", text[start:end] * 2, rng.choice([*text, *'0 a"é'])):
            edited.append(text[:start] + middle + text[end:])
    return [*texts, *edited]
