"""Programs written against a release keep working: each line of surface.txt holds, and none is removed."""

import hashlib
import pkgutil

import pytest
from support.surface import RECORD, append, broken, surface, unrecorded

RECORDED = RECORD.read_text("utf-8").splitlines()
# For each release: how many lines the file had, and their SHA-256. Add an entry; never change one.
RELEASES = {792: "42efe4c77ca05fd0e0f57b125745aa584e50680aee7ae0edd332cb2c15b0956d"}


def test_every_recorded_name_argument_and_flag_still_works():
    assert broken(RECORDED, surface()) == []


def test_every_public_name_is_recorded():
    assert unrecorded(RECORDED, surface()) == [], "run `PYTHONPATH=tests python -m support.surface`"


@pytest.mark.parametrize("count", RELEASES)
def test_released_lines_are_unchanged(count):
    released = "".join(f"{line}\n" for line in RECORDED[:count])
    assert hashlib.sha256(released.encode()).hexdigest() == RELEASES[count]


def test_the_recorded_names_that_need_no_host_can_be_imported():
    """The surface is read from the source, which would not show a module that fails to load."""
    names = {line.split()[0].partition("(")[0] for line in RECORDED if line.startswith("constrained.")}
    for name in sorted(names):
        if not name.startswith("constrained.integrations.") and name.rpartition(".")[0] not in names:
            pkgutil.resolve_name(name)


@pytest.mark.parametrize(
    ("old", "new", "is_compatible"),
    [
        ("(a, b=1)", "(a, b=1, c=None)", True),
        ("(a, b=1)", "(a=0, b=1, *, c=2)", True),
        ("(a, *, b=1, c=2)", "(a, c=2, *, b=1)", True),
        ("(a, /, *rest, **options)", "(b, *more, c=1, **settings)", True),
        ("(a, b=1)", "(a)", False),
        ("(a, b=1)", "(a, c=1)", False),
        ("(a, b=1)", "(a, b=2)", False),
        ("(a, b=1)", "(a, b=True)", False),
        ("(a, b=1)", "(a, b)", False),
        ("(a, b=1)", "(a, *, b=1)", False),
        ("(a, b=1)", "(a, /, b=1)", False),
        ("(a, b=1)", "(a, c=0, b=1)", False),
        ("(a, b=1)", "(a, b=1, *, c)", False),
        ("(*rest)", "(a=0, *rest)", False),
        ("(a, **options)", "(a)", False),
        ("()", "", False),
        ("", "()", False),
    ],
)
def test_which_changes_of_a_signature_are_compatible(old, new, is_compatible):
    assert (broken([f"constrained.f{old}"], [f"constrained.f{new}"]) == []) == is_compatible


@pytest.mark.parametrize(
    ("old", "new", "is_compatible"),
    [
        ([], ["-n takes 1: default 1"], True),
        (["-n takes 1: required"], ["-n takes 1: default 1"], True),
        (["-n accepts a"], ["-n accepts a", "-n accepts b"], True),
        ([], ["-n takes 1: required"], False),
        (["-n takes 1: default 1"], ["-n takes 1: required"], False),
        (["-n takes 1: default 1"], ["-n takes 1: default 2"], False),
        (["-n takes 1: default 1"], ["-n takes 0: default 1"], False),
        (["-n accepts a", "-n accepts b"], ["-n accepts a"], False),
    ],
)
def test_which_changes_of_a_command_are_compatible(old, new, is_compatible):
    old, new = (["command run", *(f"command run {line}" for line in lines)] for lines in (old, new))
    assert (broken(old, new) == []) == is_compatible


def test_the_loss_of_any_one_line_is_noticed():
    current = surface()
    for line in current[::7]:
        assert f"{line} is gone" in broken([line], [other for other in current if other != line])


def test_the_tool_only_appends(tmp_path):
    record = tmp_path / "surface.txt"
    record.write_text("constrained.f(a)\n")
    append(record, ["constrained.e", "constrained.f(a, b=1)"])
    grown = "constrained.f(a)\nconstrained.e\nconstrained.f(a, b=1)\n"
    assert record.read_text() == grown
    with pytest.raises(SystemExit, match=r"constrained\.e is gone"):
        append(record, ["constrained.f(a, b=1)", "constrained.g"])
    assert record.read_text() == grown
