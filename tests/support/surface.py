"""The public surface as lines of text, and the rules by which a recorded line still holds.

`PYTHONPATH=tests python -m support.surface` appends what is new to tests/compatibility/surface.txt. It
never removes or changes a line, and it writes nothing while a recorded line is broken.
"""

import argparse
import ast
import dataclasses
import inspect
import sys
from unittest import mock

from support import public_api

from constrained import grammars
from constrained.cli import main
from constrained.sampling import chain

RECORD = public_api.ROOT / "tests" / "compatibility" / "surface.txt"
FORMATRON_MODULES = (
    "schemas.schema schemas.dict_inference schemas.json_schema"  # The rest are in the reference.
)


def python_names(package):
    for module, name, member, home in public_api.exports(package, public_api.MODULES + FORMATRON_MODULES):
        path = f"{module}.{name}"
        yield path + public_api.arguments(member) if path == home else f"{path} is {home}"
        if member.is_class and path == home:
            for key, inner in public_api.members([*member.mro()[::-1], member]).items():
                yield f"{path}.{key}{public_api.arguments(inner)}"


def sampler_settings():
    for owner in [*chain.STAGES.values(), type(chain.Chain({}).options)]:
        yield from (f"setting {field.name}: default {field.default!r}" for field in dataclasses.fields(owner))
    yield from (f"stage {name}" for name in chain.STAGES)


def _commands(*argv):
    """The parser of each command, by name. Only that of the command in `argv` has its arguments."""
    with mock.patch.object(
        argparse.ArgumentParser, "parse_args", autospec=True, side_effect=EOFError
    ) as parse:
        try:
            main(argv)
        except EOFError:
            return next(action.choices for action in parse.call_args.args[0]._actions if action.choices)


def command_arguments():
    for command in _commands():
        yield f"command {command}"
        actions = _commands(command)[command]._actions
        positionals = [action for action in actions if not action.option_strings]
        for action in actions:
            values = {None: "1"}.get(action.nargs, action.nargs)
            if isinstance(action, argparse._AppendAction):
                values = f"{values} each time"
            need = "required" if action.required else f"default {action.default!r}"
            for name in action.option_strings or [f"#{positionals.index(action) + 1}"]:
                yield f"command {command} {name} takes {values}: {need}"
                yield from (f"command {command} {name} accepts {choice}" for choice in action.choices or ())


def surface(root=public_api.ROOT):
    built_in = (f"grammar {name}" for name in grammars.NAMES)
    return [*python_names(public_api.load(root)), *sampler_settings(), *built_in, *command_arguments()]


def _split(line):
    """What a line is about, and what it promises: a signature, a default, `required`, or nothing more."""
    if line.startswith("constrained."):
        name, bracket, rest = line.partition("(")
        return name, bracket + rest
    return line.partition(": ")[::2]


def _parameters(signature):
    """The parameters of a signature, with the text of each default in place of its value."""
    (function,) = ast.parse(f"def f{signature}: pass").body
    arguments = function.args
    arguments.defaults = [ast.Constant(ast.unparse(value)) for value in arguments.defaults]
    arguments.kw_defaults = [value and ast.Constant(ast.unparse(value)) for value in arguments.kw_defaults]
    exec(ast.unparse(function), scope := {})
    return list(inspect.signature(scope["f"]).parameters.values())


def _takes_the_same_calls(old_signature, new_signature):
    olds, news, kept = _parameters(old_signature), _parameters(new_signature), []
    starred = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    for position, old in enumerate(olds):
        for new_position, new in enumerate(news):
            same_place, same_name = new_position == position, new.name == old.name
            if {
                old.POSITIONAL_ONLY: same_place and new.kind in (old.kind, old.POSITIONAL_OR_KEYWORD),
                old.POSITIONAL_OR_KEYWORD: same_place and same_name and new.kind == old.kind,
                old.VAR_POSITIONAL: same_place and new.kind == old.kind,
                old.KEYWORD_ONLY: same_name and new.kind in (old.kind, old.POSITIONAL_OR_KEYWORD),
                old.VAR_KEYWORD: new.kind == old.kind,
            }[old.kind] and old.default in (old.empty, new.default):
                kept.append(new)
    added = [new for new in news if new not in kept and new.kind not in starred]
    return len(kept) == len(olds) and all(new.default is not new.empty for new in added)


def _keeps(old, new):
    if old.startswith("(") and new.startswith("("):
        return old == new or _takes_the_same_calls(old, new)
    return old in (new, "required")


def broken(recorded, current):
    """The lines that would make a program fail that was written against the recorded ones."""
    promises, faults = dict(map(_split, current)), []
    for line in recorded:
        name, old = _split(line)
        new = promises.get(name)
        if new is None:
            faults.append(f"{line} is gone")
        elif not _keeps(old, new):
            faults.append(f"{line} became {new or 'an attribute'}")
    known = {_split(line)[0] for line in recorded}
    for name, new in promises.items():
        if new == "required" and name not in known and " ".join(name.split()[:2]) in known:
            faults.append(f"{name} is new and required")
    return faults


def unrecorded(recorded, current):
    return [line for line in current if line not in recorded]


def append(record, current):
    recorded = record.read_text("utf-8").splitlines()
    if faults := broken(recorded, current):
        sys.exit("\n".join(["These changes would break existing programs:", *faults]))
    with record.open("a", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in unrecorded(recorded, current))


if __name__ == "__main__":
    append(RECORD, surface())
