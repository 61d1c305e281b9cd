"""How a command ends when it can't do its work: one message, an exit status and no traceback."""


class CommandError(Exception):
    status: int


class Failure(CommandError):
    """The command was well put, but did not succeed."""

    status = 1


class Misuse(CommandError):
    """An argument, or a file that one names, is wrong."""

    status = 2
