"""What `--schema` names: the file of a JSON Schema, or a Python type as `module:Class`."""

import os
import re
import sys
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

from constrained.cli.status import Misuse
from constrained.frontends.json_schema import read_schema

_TYPE = re.compile(r"(?P<module>.{2,}):(?P<name>[^\W\d][\w.]*)")


def named_schema(name: str) -> Any:
    """A `Path` or a type. The module is found from the working directory, or is given as a `.py` file."""
    if not (match := _TYPE.fullmatch(name)) or os.path.exists(name):
        return Path(name)
    file = Path(match["module"])
    folder, module = (file.parent, file.stem) if file.suffix == ".py" else (Path(), match["module"])
    sys.path.insert(0, str(folder.resolve()))
    try:
        imported = import_module(module)
    except Exception as error:  # The user's module may raise anything.
        raise Misuse(f"cannot import {match['module']!r}: {type(error).__name__}: {error}") from None
    try:
        return attrgetter(match["name"])(imported)
    except AttributeError:
        where = getattr(imported, "__file__", None) or module
        raise Misuse(f"{where} has nothing named {match['name']!r}") from None


def schema_identity(schema: Any) -> Any:
    """JSON data that changes when the schema does."""
    if isinstance(schema, Path):
        return read_schema(schema)
    if isinstance(schema, dict | bool):
        return schema
    from constrained.frontends.python_types import describe  # It loads pydantic.

    return describe(schema).publish()
