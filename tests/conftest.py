import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def unavailable():
    """Call with a reason to skip a test that lacks something. CI must lack nothing."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def public_data(unavailable):
    """The folder of public files made by others, read in place."""
    folder = Path(os.environ.get("JETLENS_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        unavailable(f"the public test files are not at {folder}; set JETLENS_TEST_DATA")
    return folder


@pytest.fixture
def run_cli(capsys):
    """Run `jetlens ARGS...` in this process and return (exit status, stdout, stderr)."""
    from jetlens.cli.main import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code, *capsys.readouterr())

    return run
