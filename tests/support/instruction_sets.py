from contextlib import contextmanager

from constrained import _logits

INSTRUCTION_SETS = _logits.instruction_sets()


@contextmanager
def instruction_set(name):
    _logits.use_instruction_set(name)
    try:
        yield
    finally:
        _logits.use_instruction_set(INSTRUCTION_SETS[0])
