"""The index and the queries against the size of the atlas, with DuckDB and shapely as peers.

    python tests/benchmarks/queries.py FOLDER [--sizes 10000 10000000 100000000] [--weighted] [--keep-index]

Atlases of 20 observables, 6 detectors and two maps are made in FOLDER, and reused. Every lasso, threshold and
viewport is new, so no answer comes from a cache. It needs Linux, and caps private memory at 8 GB.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psutil
import shapely

sys.path.insert(0, str(Path(__file__).parents[1]))

from brute_force import blob
from synthetic import large_synthetic_atlas

from jetlens import Atlas
from jetlens.index import lattice
from jetlens.index.map_index import map_index
from jetlens.index.members import counts
from jetlens.measures.area.coverage import coverage
from jetlens.measures.histograms import histogram
from jetlens.measures.maps.images import column_mean, density
from jetlens.measures.precomputation import precompute
from jetlens.measures.rates import rates_at
from jetlens.store.index_folder import remove_index
from jetlens.view.selection import Brush, Selection
from jetlens.view.settings import Cut, Viewport

REPEATS = 15
HISTOGRAMS = ("mass", "tau21", "tau32", "tau43")
CAP = 8 * 10**9
PEER_SIZE = 10_000_000


def private_megabytes(pid=None):
    """What a process holds that is not a mapped file."""
    memory = psutil.Process(pid).memory_info()
    return (memory.rss - memory.shared) / 1e6


def cap_memory(pid=0):
    resource.prlimit(pid, resource.RLIMIT_DATA, (CAP, CAP))


def forget_pages(folder):
    """Drop an atlas from the page cache, as after a reboot."""
    os.sync()
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def time_and_peak(work):
    """The seconds that it takes, and the most private memory meanwhile."""
    peak, done = [private_megabytes()], threading.Event()

    def watch():
        while not done.wait(0.02):
            peak[0] = max(peak[0], private_megabytes())

    threading.Thread(target=watch, daemon=True).start()
    taken = seconds(work)
    done.set()
    return f"{taken:.1f} s, {peak[0]:,.0f} MB"


def lasso(rng):
    return blob("euclidean", *rng.uniform([-0.1, -0.05], [0.2, 0.05]), rng.uniform(0.04, 0.15))


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def interactions(atlas, rng):
    plane = map_index(atlas.store)

    def on_lasso(detectors, passing=None):
        selection = Selection(shapes=(lasso(rng),))
        counts(plane, selection)
        for column in HISTOGRAMS:
            histogram(plane, column, selection, passing)
        for detector in detectors:
            rates_at(plane, detector, Cut(), selection)

    def on_threshold(detectors, histograms=()):
        cut = Cut("background_efficiency", float(np.exp(rng.uniform(np.log(1e-3), np.log(0.5)))))
        for detector in detectors:
            rates_at(plane, detector, cut)
        coverage(plane, detectors[0], cut).outline()
        for column in histograms:
            histogram(plane, column, passing=(detectors[0], cut))

    def on_brush():
        low = rng.uniform(0, 250)
        selection = Selection(brushes=(Brush("mass", low, low + 60),))
        for column in HISTOGRAMS:
            histogram(plane, column, selection)

    def view():
        half = rng.uniform(0.02, 0.5)
        return lattice.snapped(plane, Viewport(-half, half, -half, half, 600, 600))

    return {
        "lasso, 2 detectors": lambda: on_lasso(atlas.detectors[:2]),
        "threshold, 2 detectors": lambda: on_threshold(atlas.detectors[:2]),
        "threshold, 2 detectors, passing histograms": lambda: on_threshold(atlas.detectors[:2], HISTOGRAMS),
        "brush": on_brush,
        "zoom, density": lambda: density(plane, view()),
        "zoom, mean score": lambda: column_mean(plane, view(), "score_mlp"),
    }


def build_index(path):
    remove_index(path)
    atlas = Atlas.open(path)
    results = {"building the index": time_and_peak(lambda: precompute(atlas.store))}
    size = sum(file.stat().st_size for file in atlas.store.index_folder.files())
    return results | {"index of both maps, MB": f"{size / 1e6:,.0f}"}


def measure(path):
    atlas, results = Atlas.open(path), {}
    for name, work in interactions(atlas, np.random.default_rng(0)).items():
        work()
        median, slow = np.percentile([1000 * seconds(work) for _ in range(REPEATS)], [50, 95])
        results[f"{name}, ms"] = f"{median:.0f} / {slow:.0f}"
    return results


def against_duckdb(path, repeats=3):
    """A lasso's four histograms. DuckDB reads the same Parquet file, and tests the polygon in SQL."""
    atlas, rng, ours, theirs = Atlas.open(path), np.random.default_rng(1), [], []
    index, table = map_index(atlas.store), duckdb.connect()
    table.execute("SET enable_progress_bar = false")
    table.read_parquet(str(path / "jets.parquet")).create_view("jets")
    edges = {column: histogram(index, column).edges.astype(np.float32).tolist() for column in HISTOGRAMS}
    for _ in range(repeats + 1):
        shape = lasso(rng)
        selection, found = Selection(shapes=(shape,)), {}
        ours.append(seconds(lambda s=selection: [histogram(index, column, s) for column in HISTOGRAMS]))
        query = histograms_in_sql(shape.vertices, edges)
        theirs.append(seconds(lambda sql=query, into=found: into.update(row=table.sql(sql).fetchall()[0])))
        for column, bins in zip(HISTOGRAMS, found["row"], strict=True):
            jets = histogram(index, column, selection).region.jets
            # Its bins are found by division, so a jet within rounding of an edge may fall on the other side.
            assert np.allclose([bins.get(place, 0) for place in range(len(jets))], jets, rtol=1e-3, atol=2)
    ours, theirs = 1000 * np.median(ours[1:]), 1000 * np.median(theirs[1:])
    return {
        "a lasso's histograms, ms": f"{ours:.1f}",
        "in DuckDB, ms": f"{theirs:.0f} ({theirs / ours:.0f}x)",
    }


def histograms_in_sql(vertices, edges):
    """The polygon's bounding box is tested first, and then the crossings of a ray."""
    (x0, y0), (x1, y1) = np.min(vertices, axis=0).tolist(), np.max(vertices, axis=0).tolist()
    crossings = " + ".join(
        f"((y < {ay:.17e}) != (y < {by:.17e}) AND "
        f"x < {ax:.17e} + {(bx - ax) / (by - ay):.17e} * (y - {ay:.17e}))::INT"
        for (ax, ay), (bx, by) in zip(vertices, [*vertices[1:], vertices[0]], strict=True)
        if ay != by
    )
    bins = ", ".join(
        f"histogram(floor(({name} - {at[0]:.17e}) * {(len(at) - 1) / (at[-1] - at[0]):.17e})::INT)"
        for name, at in edges.items()
    )
    box = f"x BETWEEN {x0:.17e} AND {x1:.17e} AND y BETWEEN {y0:.17e} AND {y1:.17e}"
    jets = "(SELECT *, euclidean_x::DOUBLE AS x, euclidean_y::DOUBLE AS y FROM jets)"
    return f"SELECT {bins} FROM {jets} WHERE CASE WHEN {box} THEN ({crossings}) % 2 = 1 ELSE false END"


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
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, PEER_SIZE])
    parser.add_argument("--weighted", action="store_true", help="give every jet a weight of its own")
    parser.add_argument("--keep-index", action="store_true", help="do not build the index again")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    steps, columns = [build_index, measure, against_duckdb][options.keep_index :], {}
    # Each step has a process of its own, so that its memory is its own.
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), cap_memory, max_tasks_per_child=1
    ) as fresh:
        for n in options.sizes:
            path, results = large_synthetic_atlas(options.folder, n, options.weighted), {}
            for step in steps:
                found = fresh.submit(step, path).result()
                results |= found
                print(f"{n:,} jets: {found}", file=sys.stderr, flush=True)
            columns[f"{n:,} jets"] = results
            if n == PEER_SIZE:
                fresh.submit(select_against_shapely, path).result()
    print("Two times are the median and the 95th percentile. Memory is the most that was private.")
    print(pd.DataFrame(columns).to_string())


if __name__ == "__main__":
    main()
