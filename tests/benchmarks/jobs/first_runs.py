"""What is slow only the first time, and a build against that of another version."""

import os
import subprocess
import sys
import time
from functools import partial

import jetlens as jl
from jetlens.store.index_folder import remove_index
from jobs import Job, Seconds
from jobs.large_table import drawn_atlas
from jobs.peers import TORCH, aucs, process

SIX_AUCS, FIRST = "scikit-learn's six AUCs", "the first leaderboard of six detectors"
OTHER_BUILD, OTHER_FIRST = "the other version's build()", "the other version's first build()"
_BUILD = "import sys, jetlens; jetlens.build(*sys.argv[1:])"
_LEADERBOARD = """
import sys, time
from jetlens import Atlas
start = time.process_time()
Atlas.open(sys.argv[1]).leaderboard()
print(time.process_time() - start)
"""


def _six(inputs):
    return drawn_atlas(inputs.home, inputs.n_rows, 6)


def _six_aucs(inputs):
    atlas = jl.Atlas.open(_six(inputs))
    scores = [atlas.column(f"score_{name}") for name in atlas.detectors]
    return aucs(atlas.column("is_signal"), atlas.column("weight"), *scores)


def _first_leaderboard(inputs):
    """With no index at all."""
    remove_index(_six(inputs))
    return jl.Atlas.open(_six(inputs)).leaderboard


def _by_the_clock(prepare, inputs):
    def work():
        start = time.perf_counter()
        prepared()
        return Seconds(time.perf_counter() - start)

    prepared = prepare(inputs)
    return work


def _next_leaderboard(inputs):
    jl.Atlas.open(_six(inputs)).leaderboard()
    return lambda: Seconds(subprocess.check_output([sys.executable, "-c", _LEADERBOARD, _six(inputs)]))


def _first_build(inputs):
    nothing_compiled = {"NUMBA_CACHE_DIR": str(inputs.new())}
    return process(
        "-m", "jetlens", "build", inputs.jet_file, "-o", inputs.new(), environment=nothing_compiled
    )


def _build(checkout, is_first, inputs):
    paths = {"PYTHONPATH": f"{checkout}/core{os.pathsep}{checkout}/pretrained"} if checkout else {}
    paths |= {"NUMBA_CACHE_DIR": str(inputs.new())} if is_first else {}
    return process("-c", _BUILD, inputs.jet_file, inputs.new(), environment=paths)


def jobs(checkout=None):
    yield Job(SIX_AUCS, _six_aucs, sizes=("large",))
    yield Job(FIRST, _first_leaderboard, SIX_AUCS, ("large",))
    yield Job(
        "that leaderboard, by the clock", partial(_by_the_clock, _first_leaderboard), SIX_AUCS, ("large",)
    )
    yield Job("that leaderboard in a new process, after its imports", _next_leaderboard, FIRST, ("large",))
    yield Job("jetlens build, the first after an install", _first_build, TORCH, ("small",))
    if checkout:
        yield Job(OTHER_BUILD, partial(_build, checkout, False))
        yield Job("build() against the other version", partial(_build, None, False), OTHER_BUILD)
        yield Job(OTHER_FIRST, partial(_build, checkout, True), sizes=("small",))
        yield Job(
            "the first build() against the other version",
            partial(_build, None, True),
            OTHER_FIRST,
            ("small",),
        )
