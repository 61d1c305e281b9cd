"""How a command ends when it can't do its work: one message, an exit status and no traceback."""


class CommandError(Exception):
    status: int


class Failure(CommandError):
    """The arguments were valid, but the work failed."""

    status = 1


class Misuse(CommandError):
    """An argument, or a file that one names, is wrong."""

    status = 2
