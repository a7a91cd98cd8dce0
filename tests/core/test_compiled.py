import os
import subprocess
import sys

import numba
import pytest
from numba.core import event

from jetlens.compiled import COMPILING, _Announcer


@pytest.mark.slow
def test_jetlens_runs_where_numba_has_no_folder_to_cache_in():
    # The one place that numba may then use is a folder named in NUMBA_CACHE_DIR, and none is.
    environment = os.environ | {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": "",
    }
    script = """
import numba, pkgutil, jetlens as jl
try:
    numba.njit(cache=True)(pkgutil.walk_packages)
except RuntimeError:
    import jetlens.queries, jetlens.building.build, jetlens.evaluation.area
    print(jl.Jets.from_padded([[[1, 0, 0], [2, 0, 0]]]).particles[0, 0])
"""
    done = subprocess.run([sys.executable, "-c", script], env=environment, text=True, capture_output=True)
    assert (done.stdout, done.stderr) == ("2.0\n", f"{COMPILING}\n")


def test_numba_still_compiles_generated_code_of_others():
    made = {}
    exec("def double(x): return 2 * x", made)  # as Datashader does, which leaves it with no module
    with event.install_listener("numba:compile", _Announcer()):
        assert numba.njit(made["double"])(4) == 8
