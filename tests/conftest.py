from constrained import _native

collect_ignore = ["browser"]  # It has a make target of its own.


def pytest_addoption(parser):
    parser.addoption(
        "--force-collections",
        type=int,
        default=0,
        metavar="N",
        help="make the engine collect its memory in one of N calls, so that the judges check collections too",
    )


def pytest_configure(config):
    _native.force_collections(config.getoption("--force-collections"))
