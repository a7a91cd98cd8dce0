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
SMALL_BUILD = """
import sys
import jetlens as jl
jl.build(jl.Atlas.open("probes").jets(range(20)), sys.argv[1], detectors=["autoencoder", "rarity", "wide"])
print(*{"torch", "vector", "sympy", "holoviews"} & sys.modules.keys())
import numba
numba.njit(lambda: 1)()
print("vector.backends._numba_object" in sys.modules)
"""


def test_a_build_imports_neither_torch_nor_numbas_extensions_and_a_users_function_still_gets_those(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", SMALL_BUILD, tmp_path / "a"], text=True)
    assert printed == "\nTrue\n"


def test_it_says_its_version(run_cli):
    assert run_cli("--version") == (0, f"jetlens {version('jetlens')}\n", "")
    assert "Energy Mover's Distance" in run_cli("--help")[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("info nowhere", "no atlas at"),
        ("serve nowhere", "no atlas at"),
        ("index toy --fast", "No such option"),
        ("build nowhere,role=signal -o out", "nowhere: no such file"),
        ("build . -o out --embedding flat", "nor one of the shipped embedders"),
        ("build . -o out --detector wde", "nor one of the shipped detectors"),
        ("score toy --detector wde", "nor one of the shipped detectors"),
        ("score toy --onnx nowhere", "nowhere: no such file"),
        ("add-scores toy nowhere", "nowhere: no such file"),
        ("roc toy --polygon nowhere", "nowhere: no such file"),
        ("train nowhere* -o out", "nowhere*: no such file"),
        ("train toy --from flat -o out", "nor one of the shipped embedders"),
    ],
)
def test_a_slip_is_reported_before_any_slow_import(arguments, cause):
    done = subprocess.run([sys.executable, "-c", HEAVY, *arguments.split()], capture_output=True, text=True)
    assert done.returncode and cause in done.stderr and done.stdout.strip() == ""
