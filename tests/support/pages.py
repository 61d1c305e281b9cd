"""The manual's pages, and the programs on them."""

import re
import sys
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r'^(<!-- slow -->\n)?```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def programs(page, slow):
    """How many programs a page has that do, or do not, load a real model."""
    blocks = _BLOCK.findall(page.read_text("utf-8"))
    return sum(language == "python" and bool(mark) == slow for mark, language, _, _ in blocks)


def run_page(page, with_models):
    """Save the page's files and run its programs in order, as one module, in the current folder."""
    text, module = page.read_text("utf-8"), ModuleType("page")
    sys.modules["page"] = module  # For pickle, and for type hints.
    for block in _BLOCK.finditer(text):
        is_slow, language, file, code = block.groups()
        if file:
            Path(file).write_text(code, encoding="utf-8")
        elif language == "python" and (with_models or not is_slow):
            lines_before = "\n" * text.count("\n", 0, block.start(4))
            exec(compile(lines_before + code, str(page), "exec"), vars(module))
