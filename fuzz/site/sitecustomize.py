"""Makes each Python that `fuzz/sanitized` starts import the instrumented core, not the installed one."""

import os
import sys
from importlib.machinery import PathFinder


class InstrumentedCore:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name != "constrained._native":
            return None
        if spec := PathFinder.find_spec(name, [os.environ["CONSTRAINED_CORE"]]):
            return spec
        raise ImportError("the instrumented core is not built")


sys.meta_path.insert(0, InstrumentedCore)
