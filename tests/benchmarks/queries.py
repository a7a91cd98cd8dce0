"""Query time and memory against atlas size, and `atlas.select` against shapely.

    python tests/benchmarks/queries.py [--sizes 10000 1000000 10000000] [--select 5000000] [--keep FOLDER]

The atlases are synthetic: 20 observables, 6 detectors, two maps, and 11 samples with varying weights.
Every lasso, threshold and viewport is new, so no answer comes from a cache.
"""

import argparse
import gc
import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import shapely

sys.path.insert(0, str(Path(__file__).parents[1]))

from brute_force import atlas_of, blob
from synthetic import synthetic_table

from jetlens import Atlas
from jetlens import query as q

REPEATS = 20
HISTOGRAMS = ("mass", "tau21", "tau32", "tau43")


def make(path, n, observables=20, detectors=6):
    if not path.exists():
        table = synthetic_table(n, observables, detectors, weighted=True)
        codes = np.where(table["is_signal"], 1 + table["event"] % 10, 0)
        table["sample"] = pd.Categorical.from_codes(codes, ["QCD", *(f"signal {i}" for i in range(10))])
        atlas_of(table, path)


def lasso(rng):
    return blob("euclidean", *rng.uniform([-0.1, -0.05], [0.2, 0.05]), rng.uniform(0.04, 0.15))


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def interactions(atlas, rng):
    plane, disk = (q.map_index(atlas, name) for name in atlas.maps)

    def on_lasso(detectors, passing=None):
        selection = q.Selection(shapes=(lasso(rng),))
        q.counts(plane, selection)
        for column in HISTOGRAMS:
            q.histogram(plane, column, selection, passing)
        for detector in detectors:
            q.working_point(plane, detector, q.Cut(), selection)

    def on_threshold(detectors, histograms=()):
        cut = q.Cut("background_efficiency", float(np.exp(rng.uniform(np.log(1e-3), np.log(0.5)))))
        for detector in detectors:
            q.working_point(plane, detector, cut)
        q.coverage(plane, detectors[0], cut).outline()
        for column in histograms:
            q.histogram(plane, column, passing=(detectors[0], cut))

    def on_brush():
        selection = q.Selection(brushes=(q.Brush("mass", low := rng.uniform(0, 250), low + 60),))
        for column in HISTOGRAMS:
            q.histogram(plane, column, selection)

    def view(centre=None):
        half = rng.uniform(0.1, 0.5) * (2 if centre else 1)
        return q.Viewport(-half, half, -half, half, 600, 600, centre)

    colours = rng.random((len(atlas.samples), 3))
    return {
        "lasso, 2 detectors": lambda: on_lasso(atlas.detectors[:2]),
        "lasso, 6 detectors": lambda: on_lasso(atlas.detectors),
        "lasso and ranking": lambda: q.rank_observables(plane, q.Selection(shapes=(lasso(rng),))),
        "threshold, 2 detectors": lambda: on_threshold(atlas.detectors[:2]),
        "threshold, 6 detectors": lambda: on_threshold(atlas.detectors),
        "threshold, 2 detectors, passing histograms": lambda: on_threshold(atlas.detectors[:2], HISTOGRAMS),
        "brush": on_brush,
        "zoom, density": lambda: q.density(plane, view()),
        "zoom, samples": lambda: q.sample_colours(plane, view(), q.Selection(), colours),
        "zoom, mean score": lambda: q.column_mean(plane, view(), "score_mlp"),
        "zoom, recentred disk": lambda: q.density(disk, view((0.3, 0.1))),
    }


def measure(path, smallest):
    """Runs in a process of its own, so that its memory is this atlas's alone."""
    q.precompute(Atlas.open(smallest))
    gc.collect()
    process, atlas = psutil.Process(), Atlas.open(path)
    empty = process.memory_info().rss
    results = {"warm-up, s": f"{seconds(lambda: q.precompute(atlas)):.1f}"}
    for name, work in interactions(atlas, np.random.default_rng(0)).items():
        work()
        median, slow = np.percentile([1000 * seconds(work) for _ in range(REPEATS)], [50, 95])
        results[f"{name}, ms"] = f"{median:.0f} / {slow:.0f}"
    if path != smallest:
        results["memory, bytes per jet"] = f"{(process.memory_info().rss - empty) / len(atlas):.0f}"
    index, cuts = q.map_index(atlas), dict.fromkeys(atlas.detectors, q.Cut())
    results["first leaderboard, s"] = f"{seconds(lambda: q.leaderboard(index, cuts)):.2f}"
    results["combinations, s"] = f"{seconds(lambda: q.combinations(index, cuts, 0.05)):.2f}"
    return results


def select_against_shapely(path):
    atlas, rng = Atlas.open(path), np.random.default_rng(0)
    x, y = np.array(atlas.points("euclidean").T, float, order="C")
    print(f"First atlas.select, reading the map: {seconds(lambda: atlas.select(lasso(rng).vertices)):.2f} s")
    ours, theirs, masks = [], [], {}
    for vertices in [lasso(rng).vertices for _ in range(7)]:
        polygon = shapely.Polygon(vertices)
        shapely.prepare(polygon)
        ours.append(seconds(lambda v=vertices: masks.update(ours=atlas.select(v))))
        theirs.append(seconds(lambda p=polygon: masks.update(theirs=shapely.contains_xy(p, x, y))))
        assert np.array_equal(masks["ours"], masks["theirs"])
    ratios = np.divide(theirs, ours)
    print(
        f"atlas.select at {len(atlas):,} jets: {1000 * np.median(ours):.0f} ms; shapely: "
        f"{1000 * np.median(theirs):.0f} ms; same masks; "
        f"median {np.median(ratios):.0f}x, least {min(ratios):.0f}x"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[10_000, 1_000_000, 10_000_000])
    parser.add_argument("--select", type=int, default=5_000_000, help="jets for the shapely test; 0 skips it")
    parser.add_argument("--keep", type=Path, help="keep the atlases here for another run")
    options = parser.parse_args()
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as temporary, fresh:
        folder, columns = options.keep or Path(temporary), {}
        make(smallest := folder / "10000.atlas", 10_000)
        for n in options.sizes:
            make(path := folder / f"{n}.atlas", n)
            columns[f"{n:,} jets"] = fresh.submit(measure, path, smallest).result()
        print("Times in ms are median / 95th percentile.")
        print(pd.DataFrame(columns).fillna("-").to_string())
        if options.select:
            make(path := folder / f"select-{options.select}.atlas", options.select, 0, 0)
            select_against_shapely(path)


if __name__ == "__main__":
    main()
