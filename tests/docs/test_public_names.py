"""docs/api.md is up to date. tests/compatibility checks that its names keep working."""

from support.public_api import PAGE, reference

import constrained


def test_the_public_names_and_signatures_are_those_of_the_reference():
    assert reference().splitlines() == PAGE.read_text("utf-8").splitlines()


def test_every_public_name_has_a_description():
    assert [row for row in reference().splitlines() if row.endswith("|  |")] == []


def test_every_exported_name_loads():
    assert all(callable(getattr(constrained, name)) for name in constrained.__all__)
    assert set(constrained.__all__) <= set(dir(constrained))
    assert not hasattr(constrained, "no_such_name")
