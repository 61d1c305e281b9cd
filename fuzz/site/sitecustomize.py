"""Makes each Python that `fuzz/sanitized` starts import the instrumented modules, not the installed ones."""

import os
import sys
from importlib.machinery import PathFinder


class InstrumentedCore:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if name not in ("constrained._native", "constrained._logits"):
            return None
        if spec := PathFinder.find_spec(name, [os.environ["CONSTRAINED_CORE"]]):
            return spec
        raise ImportError(f"the instrumented {name} is not built")


sys.meta_path.insert(0, InstrumentedCore)
