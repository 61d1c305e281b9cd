"""What is public is what docs/api.md lists, so neither a module's name nor an `__init__.py` decides it."""

import ast

from support.public_api import ROOT

SOURCES = [
    path for name in ("constrained", "integrations", "grammars") for path in (ROOT / name).rglob("*.py")
]
LAZY_LOADER = ROOT / "constrained" / "__init__.py"


def test_no_module_or_package_begins_with_an_underscore():
    names = {part for path in SOURCES for part in path.relative_to(ROOT).parts}
    assert {name for name in names if name.startswith("_")} == {"__init__.py", "__main__.py"}


def gathers_names(statement):
    match statement:
        case ast.ImportFrom() | ast.Expr(ast.Constant(str())):
            return True
        case ast.Assign([ast.Name("__all__")]) | ast.AnnAssign(ast.Name("__all__")):
            return True
        case ast.Assign([ast.Name()], ast.Name()):  # A second name for something imported.
            return True
    return False


def test_init_files_only_gather_names():
    assert [
        f"{path.relative_to(ROOT)}:{statement.lineno}"
        for path in SOURCES
        if path.name == "__init__.py" and path != LAZY_LOADER
        for statement in ast.parse(path.read_bytes()).body
        if not gathers_names(statement)
    ] == []
