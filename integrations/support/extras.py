"""What an adapter says when its host is not installed."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Goes around an adapter's imports of its host."""
    try:
        yield
    except ImportError as error:
        advice = f"this adapter needs the '{extra}' extra of constrained-llm: pip install '.[{extra}]'"
        raise ImportError(f"{advice} in its folder ({error})", name=error.name) from error
