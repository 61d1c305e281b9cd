"""Writes docs/api.md from the source: `python tests/support/public_api.py`. No host need be installed."""

import shutil
import tempfile
from pathlib import Path

import griffe

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "api.md"
MODULES = """
    formatter extractor config schemas schemas.pydantic sampling sampling.stages generation extraction
    grammars
    integrations.rwkv integrations.transformers integrations.transformers_model integrations.exllamav2
    integrations.exllamav3 integrations.exllama_sampler integrations.llama_cpp integrations.vllm
"""
INTRODUCTION = """# API reference

These names and their arguments keep working in later releases, as do Formatron's
[module paths](formatron.md) and the flags of the `constrained` command. All else is private, whatever its
name. The page is made from the source, and a test fails when they differ."""


def load():
    with tempfile.TemporaryDirectory() as folder:
        package = Path(shutil.copytree(ROOT / "constrained", Path(folder) / "constrained"))
        for name in ("integrations", "grammars"):
            shutil.copytree(ROOT / name, package / name)
        return griffe.load(
            "constrained", search_paths=[folder], try_relative_path=False, allow_inspection=False
        )


def signature(function, name=None):
    words, kinds = [], griffe.ParameterKind
    for parameter in function.parameters:
        stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(parameter.kind, "")
        if parameter.kind == kinds.keyword_only and not any(word.startswith("*") for word in words):
            words.append("*")
        if parameter.name not in ("self", "cls"):
            has_default = parameter.default is not None and not stars
            words.append(stars + parameter.name + (f"={parameter.default}" if has_default else ""))
    return f"{name or function.name}({', '.join(words)})"


def row(label, member):
    summary = member.docstring.value.split("\n\n")[0].replace("\n", " ") if member.docstring else ""
    return "| `{}` | {} |".format(*(text.replace("|", "\\|") for text in (label, summary)))


def rows(name, member):
    if member.is_function:
        yield row(signature(member), member)
    elif not member.is_class:
        yield row(name, member)
    else:
        maker = member.all_members.get("__init__") if name != "Formatter" else None  # Only builders make one.
        yield row(signature(maker, name) if maker else name, member)
        arguments = {parameter.name for parameter in maker.parameters} if maker else set()
        hidden_bases = [base for base in member.mro() if base.name.startswith("_")]
        for key, inner in {
            key: inner for owner in [*hidden_bases, member] for key, inner in owner.members.items()
        }.items():
            if (key == "__call__" or not key.startswith("_")) and key not in arguments and not inner.is_alias:
                yield row(f".{signature(inner) if inner.is_function else key}", inner)


def reference():
    package, lines, homes = load(), [INTRODUCTION], {}
    for module in [package, *(package[path] for path in MODULES.split())]:
        table, repeated = [], []
        for name in map(str, module.exports):
            member = module[name].final_target if module[name].is_alias else module[name]
            if member.path in homes or member.is_module:
                repeated.append(f"`{name}`")
            else:
                homes[member.path] = module.path
                table += rows(name, member)
        lines += [f"\n## {module.path}\n"]
        lines += ["| name | |", "|---|---|", *table] if table else []
        lines += [f"\nAlso here: {', '.join(repeated)}."] if repeated else []
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
