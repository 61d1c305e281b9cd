"""What a formatter remembers of its output: a log of all that it accepted, and a few of its states.

A state that is held keeps memory in the engine alive, so only checkpoints are held, ever fewer the
further back they lie. `rollback` replays the log from the nearest one.
"""

from typing import TypeAlias

from constrained.engines import State

Step: TypeAlias = int | bytes | None
"""A token, bytes, or None for a call of `finish`."""

Log: TypeAlias = "tuple[Step, Log] | None"
"""The latest step and the log before it: a linked list, which clones share."""

Checkpoint: TypeAlias = tuple[int, State, Log]
"""How many tokens and bytes objects have been accepted, with the state and the log after them."""

CHECKPOINT_INTERVAL = 32


def with_checkpoint(checkpoints: tuple[Checkpoint, ...], latest: Checkpoint) -> tuple[Checkpoint, ...]:
    """Add a checkpoint. One at an odd multiple of 2**k is dropped once it lies over 2**(k + 1) back.

    That leaves one for each power of two, and a rollback of n steps replays O(n) steps.
    """
    kept = [old for old in checkpoints if latest[0] - old[0] <= 2 * (old[0] & -old[0])]
    return (*kept, latest)


def steps_since(earlier: Log, log: Log) -> list[Step]:
    """The steps that lead from the earlier log to this one, in order."""
    steps = []
    while log is not earlier and log is not None:
        step, log = log
        steps.append(step)
    steps.reverse()
    return steps
