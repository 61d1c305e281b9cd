"""The line and column that a schema error's JSON pointer stands for."""

from contextlib import suppress
from pathlib import Path

import yaml

from constrained.authoring.document import Document
from constrained.errors import GrammarError, SchemaError


def placed(error: SchemaError, document: Document) -> GrammarError:
    """The error at its key in the file; without a place if it lies in another file, or in no key."""
    file, reason = str(error.file or document.path), f"#{error.pointer}: {error.reason}"
    if error.pointer and Path(file).resolve() == document.path.resolve():
        with suppress(yaml.YAMLError, RecursionError):
            return GrammarError(
                reason, source=document.text, offset=_offset(document.text, error.pointer), file=file
            )
    return GrammarError(reason if error.pointer else error.reason, file=file)


def _offset(text: str, pointer: str) -> int:
    # JSON is YAML too, but for its tabs.
    node, offset = yaml.compose(text.replace("\t", " "), yaml.SafeLoader), 0
    for step in pointer.split("/")[1:]:
        steps = {}
        if isinstance(node, yaml.MappingNode):
            steps = {str(key.value): (key, value) for key, value in node.value}
        elif isinstance(node, yaml.SequenceNode):
            steps = {str(index): (item, item) for index, item in enumerate(node.value)}
        if (found := steps.get(step.replace("~1", "/").replace("~0", "~"))) is None:
            break
        offset, node = found[0].start_mark.index, found[1]
    return offset
