"""The `jetlens` program itself."""

import subprocess
import sys
from importlib.metadata import version

import pytest

HEAVY = """
import sys
from jetlens.cli.main import main
try:
    main(sys.argv[1:])
finally:
    print(*{"numpy", "pandas", "pyarrow", "torch", "bokeh"} & sys.modules.keys())
"""


def test_it_says_its_version(run_cli):
    assert run_cli("--version") == (0, f"jetlens {version('jetlens')}\n", "")
    assert "Energy Mover's Distance" in run_cli("--help")[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("info nowhere", "no atlas at"),
        ("serve nowhere", "no atlas at"),
        ("index toy --fast", "No such option"),
    ],
)
def test_a_slip_is_reported_before_any_slow_import(arguments, cause):
    done = subprocess.run([sys.executable, "-c", HEAVY, *arguments.split()], capture_output=True, text=True)
    assert done.returncode and cause in done.stderr and done.stdout.strip() == ""
