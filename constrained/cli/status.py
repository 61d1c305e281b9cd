"""How a command ends when it can't do its work: one message, an exit status and no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class CommandError(Exception):
    status: int


class Failure(CommandError):
    """The arguments were valid, but the work failed."""

    status = 1


class Misuse(CommandError):
    """An argument, or a file that one names, is wrong."""

    status = 2


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Goes around a command's imports of packages that only an extra installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f"this needs the '{extra}' extra of constrained-llm: pip install '.[{extra}]' in its folder"
        raise Misuse(f"{advice} ({error})") from None
