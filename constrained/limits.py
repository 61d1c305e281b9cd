"""Bounds that turn a format that would blow up into a `LimitError`."""

from dataclasses import dataclass, fields


@dataclass(frozen=True, kw_only=True)
class Limits:
    """How much one format may cost. Pass it to `FormatterBuilder.build`."""

    nesting: int = 100
    """Levels of groups in a regex or grammar, or of combinators on one value of a schema."""

    schema_work: int = 300_000
    """Steps spent on combining the parts of one schema."""

    engine_work: int = 20_000_000
    """Steps that the native engine may spend on one compilation, mask or token."""

    cache_bytes: int = 256 << 20
    """The size past which a vocabulary's cache starts afresh at the next build."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if type(value) is not int or not 0 < value < 2**63:
                raise ValueError(f"Limits.{field.name} must be a positive integer, not {value!r}")


DEFAULT_LIMITS = Limits()
