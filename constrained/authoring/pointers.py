"""The line and column that a schema error's JSON pointer stands for."""

from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, SequenceNode

from constrained.authoring.document import FormatDocument
from constrained.errors import GrammarError, SchemaError
from constrained.json_pointers import steps_of


def placed(error: SchemaError, document: FormatDocument) -> GrammarError:
    """The error at its key in the file; without a place if it lies in another file, or in no key."""
    file, reason = str(error.file or document.path), f"#{error.pointer}: {error.reason}"
    if error.pointer and Path(file).resolve() == document.path.resolve():
        with suppress(YAMLError, RecursionError):
            return GrammarError(
                reason, source=document.text, offset=_offset(document.text, error.pointer), file=file
            )
    return GrammarError(reason if error.pointer else error.reason, file=file)


def _offset(text: str, pointer: str) -> int:
    # JSON is valid YAML, except for tabs.
    node, offset = YAML(typ="safe", pure=True).compose(text.replace("\t", " ")), 0
    for step in steps_of(pointer):
        steps = {}
        if isinstance(node, MappingNode):
            steps = {str(key.value): (key, value) for key, value in node.value}
        elif isinstance(node, SequenceNode):
            steps = {str(index): (item, item) for index, item in enumerate(node.value)}
        if (found := steps.get(step)) is None:
            break
        offset, node = found[0].start_mark.index, found[1]
    return offset
