"""Errors inside a schema. The place is worked out only when one occurs, so reading keeps no paths."""

from collections.abc import Iterable, Mapping

from constrained.errors import SchemaError
from constrained.json_pointers import json_pointer


class Fault(Exception):
    """What is wrong at `steps` below the schema object `contents`."""

    def __init__(self, reason: str, contents: object, *steps: str | int) -> None:
        self.reason = reason
        self.contents = contents
        self.steps = steps

    def located(self, documents: Mapping[str | None, object]) -> SchemaError:
        for file, document in documents.items():
            path = _path_to(self.contents, document)
            if path is not None:
                return SchemaError(self.reason, pointer=json_pointer(*path, *self.steps), file=file)
        return SchemaError(self.reason)


def _path_to(wanted: object, document: object) -> list[object] | None:
    came_from: dict[int, tuple[object, object] | None] = {id(document): None}
    queue = [document]
    for value in queue:
        if value is wanted:
            path = []
            while origin := came_from[id(value)]:
                value, step = origin
                path.append(step)
            return path[::-1]
        for step, child in _children(value):
            if isinstance(child, dict | list | tuple) and id(child) not in came_from:
                came_from[id(child)] = (value, step)
                queue.append(child)
    return None


def _children(value: object) -> Iterable[tuple[object, object]]:
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list | tuple) else ()
