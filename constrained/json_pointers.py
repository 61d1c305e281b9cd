"""JSON pointers (RFC 6901): a path of keys and indices, in which `~` is written `~0` and `/` is `~1`."""

from typing import Any
from urllib.parse import unquote


def json_pointer(*steps: object) -> str:
    """The pointer to these keys and indices."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


def steps_of(pointer: str) -> list[str]:
    """The keys and indices of a pointer, all as strings."""
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def local_target(root: Any, reference: object) -> Any:
    """What a `$ref` such as `#/$defs/item` names by keys below `root`; None for any other reference."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return None
    for step in steps_of(unquote(reference)):
        root = root.get(step) if isinstance(root, dict) else None
    return root
