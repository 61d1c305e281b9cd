"""Bounds that turn a format that would blow up into a `LimitError`."""

from dataclasses import dataclass, fields


@dataclass(frozen=True, kw_only=True)
class Limits:
    """How much one format may cost. Pass it to `FormatterBuilder.build`."""

    source_size: int = 1_000_000
    """Characters in one regex or grammar, or in one key or listed string of a schema."""

    nesting: int = 100
    """Levels of groups in a regex or grammar, or of combinators on one value of a schema."""

    schema_work: int = 300_000
    """Steps spent on combining the parts of one schema."""

    compile_seconds: float = 3
    """Processor time for compiling one part. Simplifying the whole format may take half of it on top."""

    engine_work: int = 20_000_000
    """Steps that the native engine may spend on one compilation, mask or token."""

    engine_bytes: int = 512 << 20
    """Memory for one formatter and all its clones. Garbage is collected, so only what is live has to fit."""

    cache_bytes: int = 256 << 20
    """Memory for a vocabulary's cache. At three quarters full, it is emptied."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if type(value) not in (int, field.type) or not 0 < value < 2**63:
                kind = "integer" if field.type is int else "number"
                raise ValueError(f"Limits.{field.name} must be a positive {kind}, not {value!r}")


DEFAULT_LIMITS = Limits()
