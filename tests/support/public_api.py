"""Writes docs/api.md from the source: `python tests/support/public_api.py`. No host need be installed."""

import shutil
import tempfile
from functools import cache
from itertools import groupby
from pathlib import Path

import griffe

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "api.md"
MODULES = """
    formatter extractor config schemas schemas.pydantic sampling sampling.stages generation extraction
    grammars
    integrations.rwkv integrations.transformers integrations.transformers_model integrations.exllamav2
    integrations.exllamav3 integrations.exllama_sampler integrations.llama_cpp
    integrations.llama_cpp_model integrations.mlx integrations.mlx_model integrations.vllm
"""
INTRODUCTION = """# API reference

These names and their arguments keep working in later releases, as do Formatron's
[module paths](formatron.md) and the flags of the `constrained` command. All else is private, whatever its
name. The page is generated from the source."""


@cache
def load(root=ROOT):
    """The package as installed, read without importing it."""
    with tempfile.TemporaryDirectory() as folder:
        package = Path(shutil.copytree(root / "constrained", Path(folder) / "constrained"))
        for name in ("integrations", "grammars"):
            shutil.copytree(root / name, package / name)
        return griffe.load(
            "constrained", search_paths=[folder], try_relative_path=False, allow_inspection=False
        )


def exports(package, paths=MODULES):
    """Each public name as `(module, name, member, home)`. `home` is the first path that exports it."""
    homes = {}
    for module in [package, *(package[path] for path in paths.split())]:
        for name in map(str, module.exports):
            member = module[name].final_target if module[name].is_alias else module[name]
            yield module.path, name, member, homes.setdefault(member.path, f"{module.path}.{name}")


def plain_default(value, package):
    """The value that a caller gets, without the constant or the `setting(...)` that holds it."""
    if isinstance(value, griffe.ExprCall) and str(value.function) == "setting":
        return plain_default(value.arguments[0], package)
    if isinstance(value, griffe.ExprName | griffe.ExprAttribute):
        return plain_default(package[value.canonical_path.removeprefix("constrained.")].value, package)
    return {"list()": "[]", "dict()": "{}"}.get(str(value), str(value))


def signature(function):
    words, kinds = [], griffe.ParameterKind
    parameters = [parameter for parameter in function.parameters if parameter.name not in ("self", "cls")]
    for parameter in parameters:
        stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(parameter.kind, "")
        if parameter.kind == kinds.keyword_only and not any(word.startswith("*") for word in words):
            words.append("*")
        has_default = parameter.default is not None and not stars
        default = f"={plain_default(parameter.default, function.package)}" if has_default else ""
        words.append(stars + parameter.name + default)
    if count := sum(parameter.kind == kinds.positional_only for parameter in parameters):
        words.insert(count, "/")
    return f"({', '.join(words)})"


def constructor(member):
    return (
        None if member.name == "Formatter" else member.all_members.get("__init__")
    )  # Only builders make one.


def arguments(member):
    """The signature of a function or a class, and nothing for an attribute."""
    function = constructor(member) if member.is_class else member
    return signature(function) if function is not None and function.is_function else ""


def members(owners):
    """The public members of some classes, by name. A later class overrides an earlier one."""
    return {
        name: member
        for owner in owners
        for name, member in owner.members.items()
        if (name == "__call__" or not name.startswith("_")) and not member.is_alias
    }


def description(member):
    """The first paragraph of a docstring. An override without one takes that of its base class."""
    bases = member.parent.mro() if member.parent.is_class else []
    inherited = [base.members[member.name] for base in bases if member.name in base.members]
    docstring = next((each.docstring for each in [member, *inherited] if each.docstring), None)
    return docstring.value.split("\n\n")[0].replace("\n", " ") if docstring else ""


def row(name, member):
    cells = (text.replace("|", "\\|") for text in (name + arguments(member), description(member)))
    return "| `{}` | {} |".format(*cells)


def rows(name, member):
    yield row(name, member)
    if member.is_class:
        maker = constructor(member)
        shown = {parameter.name for parameter in maker.parameters} if maker else set()
        private_bases = [
            base for base in member.mro()[::-1] if base.name[0] == "_" or ".support." in base.path
        ]
        for key, inner in members([*private_bases, member]).items():
            if key not in shown:
                yield row(f".{key}", inner)


def reference():
    lines = [INTRODUCTION]
    for module, group in groupby(exports(load()), key=lambda export: export[0]):
        table, repeated = [], []
        for _, name, member, home in group:
            if home != f"{module}.{name}" or member.is_module:
                repeated.append(f"`{name}`")
            else:
                table += rows(name, member)
        lines += [f"\n## {module}\n"]
        lines += ["| name | description |", "|---|---|", *table] if table else []
        lines += [f"\nAlso here: {', '.join(repeated)}."] if repeated else []
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
