"""The slow and obvious way to each answer of the queries, and an awkward atlas to ask them of."""

from unittest import mock

import numpy as np
import pandas as pd
import shapely
from synthetic import DISK, from_table, synthetic_table

from jetlens.evaluation.grids import grid_for
from jetlens.index.map_index import map_index
from jetlens.view.filters import Filter
from jetlens.view.selection import Brush, Selection, Shape

MAPS = {name: (f"{name}_x", f"{name}_y") for name in ("euclidean", "poincare")}


def atlas_of(table, folder):
    return from_table(table, folder, MAPS, {"poincare": DISK})


def awkward_atlas(folder, n=12_000):
    """Negative weights, tied, infinite and NaN scores, an unlabelled sample, jets off the map, many tiles."""
    rng = np.random.default_rng(1)
    table = synthetic_table(n, n_detectors=3, weighted=True)
    table["weight"] *= np.where(rng.random(n) < 0.15, -1, 1)
    table["is_heavier"] = np.arange(n) % 2 == 0
    table["sample"] = np.where(rng.random(n) < 0.1, "data", table["sample"])
    table["is_signal"] = table["is_signal"].astype("boolean").mask(table["sample"] == "data")
    table["score_mlp"] = table["score_mlp"].round(1).mask(rng.random(n) < 0.05)
    table["score_xgboost"] = 1 + 1e-12 * table["score_xgboost"].astype(float)
    table.loc[[5, 6], "score_autoencoder"] = np.float32([np.inf, -np.inf])
    table["tau21"] = table["tau21"].mask(rng.random(n) < 0.02)
    atlas = atlas_of(table, folder)

    # A build refuses jets that are off the map, so they are put there as the columns are read.
    store, off_map = atlas.store, np.arange(n) % 101 == 0
    stored_column, stored_blocks = store.column, store.blocks

    def column(name):
        return np.where(off_map, np.nan, stored_column(name)) if name.endswith("_y") else stored_column(name)

    def blocks(name):
        return iter([(slice(0, n), column(name))]) if name.endswith("_y") else stored_blocks(name)

    store.column, store.blocks = column, blocks
    with mock.patch("jetlens.index.tiles.TILE_JETS", 16):
        for name in MAPS:
            map_index(store, name)
    return atlas


def table_of(atlas):
    table = pd.DataFrame({name: atlas.store.column(name) for name in atlas.store.columns})
    return table.assign(label=atlas.store.labels)


def blob(embedding, x, y, radius, subtract=False):
    angle = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    reach = radius * (1 + 0.3 * np.sin(5 * angle))
    return Shape.drawn(
        embedding, np.column_stack([x + reach * np.cos(angle), y + reach * np.sin(angle)]), subtract
    )


LASSO = blob("euclidean", 0.02, 0, 0.15)
SELECTIONS = {
    "everything": Selection(),
    "lasso": Selection(shapes=(LASSO,)),
    "add and subtract": Selection(
        shapes=(LASSO, blob("euclidean", 0, 0, 0.08, subtract=True), blob("euclidean", -0.05, 0, 0.05))
    ),
    "subtract first": Selection(
        shapes=(blob("poincare", 0, 0, 0.2, subtract=True),), filters=(Filter.parse("is_heavier != 1"),)
    ),
    "both maps, inverted": Selection(shapes=(LASSO, blob("poincare", 0.1, 0, 0.1, True)), invert=True),
    "brushed scope": Selection(
        shapes=(LASSO,),
        brushes=(Brush("mass", 50, 250.5), Brush("tau21", None, 0.7)),
        samples_off=("3p170",),
        filters=(Filter.parse("is_heavier = 1"), Filter("eta", "<", 1.5)),
    ),
}


def mask(table, selection):
    chosen = np.full(len(table), not selection.shapes or selection.shapes[0].subtract)
    for shape in selection.shapes:
        inside = shapely.contains_xy(
            shapely.Polygon(shape.vertices), *table[list(MAPS[shape.embedding])].values.T
        )
        chosen = chosen & ~inside if shape.subtract else chosen | inside
    chosen = (chosen ^ selection.invert) & ~table["sample"].isin(selection.samples_off)
    for brush in selection.brushes:
        low, high = -np.inf if brush.low is None else brush.low, np.inf if brush.high is None else brush.high
        chosen &= table[brush.column].between(low, high, inclusive="left")
    for each in selection.filters:
        chosen &= table.eval(f"{each.column} {each.comparison} {each.value}") & table[each.column].notna()
    return chosen.to_numpy()


def efficiency(jets, passing):
    """`passing` says of each jet whether it passes, or how much of it does."""
    shares = passing.loc[jets.index] if isinstance(passing, pd.Series) else passing
    return (jets["weight"] * shares).sum() / jets["weight"].sum()


def cells_of(index, table, bins):
    """Each row's cell, on the grid that `area_roc` lays over the whole map by itself."""
    points = table[list(MAPS[index.embedding])].to_numpy()
    return grid_for(points, index.geometry, bins).locate(points)


def covered(cells, min_count):
    """The set of cells that hold more than the minimum of these jets."""
    found, counts = np.unique(cells[cells >= 0], return_counts=True)
    return set(found[counts > min_count].tolist())


def cut_at(scores, weights, efficiency):
    """The threshold that keeps this share of the weight, and the share that passes of the jets on it."""
    by_score = pd.Series(np.asarray(weights, float)).groupby(np.asarray(scores)).sum().iloc[::-1]
    wanted, through = efficiency * np.sum(np.asarray(weights, float)), by_score.cumsum()
    for score, kept in through.items():
        if kept >= wanted * (1 - 1e-10):
            return score, min(1, 1 - (kept - wanted) / by_score[score])
    return by_score.index[-1], 1


def passing(scores, threshold, tied_share):
    """How much of each jet passes."""
    return (scores > threshold) + tied_share * (scores == threshold)


def chances(cells, passes, min_count):
    """For each cell, the chance that more than the minimum of its jets pass, each with its own chance."""
    found = {}
    for cell, shares in passes[cells >= 0].groupby(cells[cells >= 0]):
        counts = np.ones(1)
        for share in shares[shares > 0]:
            counts = np.convolve(counts, [1 - share, share])
        found[cell] = counts[min_count + 1 :].sum()
    return pd.Series(found, dtype=float)


def kept_by(jets, combination):
    """How much of each jet a row of `Atlas.combinations` keeps, with its cuts applied as written."""
    missed = 1
    for score, *cut in zip(*combination[["scores", "thresholds", "tied_shares"]], strict=True):
        missed = missed * (1 - passing(jets[score], *cut))
    return 1 - missed
