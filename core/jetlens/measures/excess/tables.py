"""Observed against expected in each cell of the map, in each kind and in the bins of a column."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

from jetlens.errors import JetlensError
from jetlens.evaluation.excess import significance_of
from jetlens.evaluation.grids import Grid
from jetlens.index.cells import cell_index
from jetlens.measures.area.patches import patch_numbers, patch_shapes
from jetlens.measures.arguments import with_region
from jetlens.measures.excess.contrasts import Contrast, chosen_test, contrast_of, shows
from jetlens.measures.excess.contrasts import ExcessOptions as Options
from jetlens.measures.histograms import column_binning
from jetlens.measures.resolved import ResolvedView
from jetlens.search.result import features_table
from jetlens.store.columns import DISTORTION_PREFIX, SCORE_PREFIX
from jetlens.view.filters import HEAVIER, with_jet
from jetlens.view.selection import Shape
from jetlens.view.validation import one_of
from jetlens.view.view import View

T = TypeVar("T")

EVIDENCE = 3.0  # the global significance from which a cell is said to stand out
PATCHES = 3
_EDGE_OF_A_PATCH = 0.7  # the local significance that joins a cell to its neighbours
_COUNTS = ["observed", "observed_error", "expected", "expected_error"]


@dataclass(frozen=True, eq=False)
class Counted:
    """`table` has a row for each cell that holds a jet. Its significances are NaN if they are `withheld`.

    `pulls` are the local significances even then. They serve to rank and to colour, and are never printed.
    """

    table: pd.DataFrame
    pulls: np.ndarray
    observed: str
    expected: str
    jets: str
    scale: float
    searches: int
    withheld: str
    is_hunt: bool

    def describe(self, cells: str = "cells") -> str:
        scaled = f", scaled by {self.scale:.3g}" if self.scale != 1 else ""
        tests = f", in each of {self.searches:,} searches" if self.searches > 1 else ""
        allows = self.withheld or f"The global significance allows for {len(self.table):,} {cells}{tests}."
        return f"Observed: {self.observed}. Expected: {self.expected}{scaled}. On {self.jets}. {allows}"

    def strongest(self, limit: int) -> pd.DataFrame:
        """The largest excesses of a hunt, or the largest differences of either sign between samples."""
        strength = self.pulls if self.is_hunt else np.abs(self.pulls)
        order = np.argsort(-strength, stable=True)[:limit]
        return self.table.iloc[order[strength[order] > 0]]


@dataclass(frozen=True, eq=False)
class ExcessMap:
    """`patches` are the strongest areas of connected cells, with the significances of their best cell."""

    counted: Counted
    grid: Grid
    patches: pd.DataFrame
    shapes: list[tuple[Shape, ...]]

    def patch_at(self, x: float, y: float) -> int | None:
        (cell,) = self.grid.locate(np.array([[x, y]], float))
        return next((place for place, cells in enumerate(self.patches["cells"]) if cell in cells), None)


def excess_map(resolved: ResolvedView) -> ExcessMap:
    return _cached(resolved, "map", _excess_map)


def _excess_map(resolved: ResolvedView) -> ExcessMap:
    contrast, index = contrast_of(resolved), resolved.index.raw
    lookup = cell_index(index, replace(resolved.cells, bins=resolved.view.section(Options).across))
    slots, codes = lookup.slots(slice(None)), np.empty(len(index.rows), np.int32)
    codes[index.rows] = np.where(slots == lookup.n_slots - 1, -1, slots % max(len(lookup.cells), 1))
    codes, grid = codes[contrast.rows], lookup.grid
    counted = _counted(resolved, contrast, codes, len(lookup.cells))
    cells = lookup.cells[counted.table.index]
    x, y = grid.polygons(cells).mean(axis=1).T
    counted = replace(counted, table=counted.table.set_axis(pd.Index(cells, name="cell")).assign(x=x, y=y))

    members = _patches(grid, counted)
    patch_of = np.full(len(lookup.cells) + 1, -1)  # the last is for the jets in no cell
    for place, own in enumerate(members):
        patch_of[np.searchsorted(lookup.cells, own)] = place
    sums = contrast.count(patch_of[codes], len(members) + 1)
    patches = counted.table.loc[[own[0] for own in members]].reset_index(drop=True)
    patches = patches.assign(**{name: getattr(sums, name)[:-1] for name in _COUNTS})
    patches["cells"] = pd.Series(members, dtype=object)
    shapes = [patch_shapes(index.embedding, grid.outline(np.sort(own))) for own in members]
    return ExcessMap(counted, grid, patches, shapes)


def _patches(grid: Grid, counted: Counted) -> list[np.ndarray]:
    """The cells of each of the strongest patches, with the best cell first."""
    cells, labels = counted.table.index.to_numpy(), np.full(len(counted.table), -1)
    for sign in (1, -1):
        joined = sign * counted.pulls > _EDGE_OF_A_PATCH
        labels[joined] = 2 * patch_numbers(grid, cells[joined]) + (sign < 0)
    ranked = counted.strongest(len(cells)).index.to_numpy()
    labels = labels[np.searchsorted(cells, ranked)]
    return [ranked[labels == label] for label in pd.unique(labels[labels >= 0])[:PATCHES]]


def excess_by_kind(resolved: ResolvedView) -> Counted:
    def compute(resolved: ResolvedView) -> Counted:
        kinds = resolved.kinds
        if kinds.reason:
            raise JetlensError(kinds.reason)
        contrast = contrast_of(resolved)
        counted = _counted(resolved, contrast, kinds.codes[contrast.rows].astype(int), len(kinds.table))
        table = counted.table.join(kinds.table[["label", "row", "column"]]).rename_axis("kind")
        return replace(counted, table=table)

    return _cached(resolved, "kinds", compute)


def excess_in_column(resolved: ResolvedView, column: str) -> tuple[np.ndarray, Counted]:
    """The edges of a column's bins, and the counts in them. The end bins hold the overflow."""
    return _cached(resolved, ("column", column), lambda _: _binned(resolved, contrast_of(resolved), column))


def _binned(resolved: ResolvedView, contrast: Contrast, column: str) -> tuple[np.ndarray, Counted]:
    index = resolved.index.raw if contrast.is_hunt else resolved.index  # a hunt cut on the stored scores
    edges, values = column_binning(index, column).edges, index.read(column)[contrast.rows]
    codes = np.where(np.isnan(values), -1, np.searchsorted(edges[1:-1].astype(values.dtype), values, "right"))
    return edges, _counted(resolved, contrast, codes, len(edges) - 1)


def differing_columns(resolved: ResolvedView) -> pd.DataFrame:
    """How surely each column differs between two samples, allowing for all the columns. The surest is first.

    `shape` tests the whole distribution, `bin` is the strongest bin, and `global` allows for trying both.
    """

    def compute(resolved: ResolvedView) -> pd.DataFrame:
        store, contrast = resolved.store, contrast_of(resolved)
        assert contrast.samples is not None
        columns = [name for name in store.observables if not name.startswith((DISTORTION_PREFIX, HEAVIER))]
        columns += [SCORE_PREFIX + name for name in store.detectors]
        rows = []
        for name in columns:
            pulls = np.abs(_binned(resolved, contrast, name)[1].pulls)
            of_bin = np.log(2 * len(pulls)) + log_ndtr(-pulls.max()) if len(pulls) else np.nan
            shape = contrast.samples.compare(resolved.index.read(name)[contrast.rows])
            log_p = np.array([np.log(2) + np.fmin(shape.log_p, of_bin), shape.log_p, of_bin])
            rows.append([*significance_of(log_p + np.log(len(columns))), *shape.means, shape.error, log_p[0]])
        names = ["global", "shape", "bin", "observed_mean", "expected_mean", "mean_error", "log_p"]
        table = pd.DataFrame(rows, pd.Index(columns, name="feature"), names, float)
        table = table.sort_values("log_p", kind="stable").drop(columns="log_p")
        table.attrs = {"jets": resolved.describe(contrast.view.scope), "reason": ""}
        table.attrs |= {"observed": contrast.observed, "expected": contrast.expected}
        table.attrs["flat_in"] = resolved.view.flat
        return table

    return _cached(resolved, "columns", compute).copy()


def of_jet(resolved: ResolvedView, jet: str) -> ResolvedView:
    return ResolvedView(resolved.store, resolved.view.but(filters=with_jet(resolved.view.filters, jet)))


def patch_view(resolved: ResolvedView, place: int = 0) -> View:
    """The view that selects the jets that were counted in one of the map's patches."""
    found = excess_map(resolved)
    if not 0 <= place < len(found.shapes):
        raise JetlensError("No part of the map has more jets than expected, so there is nothing to select.")
    is_excess = found.patches["observed"][place] >= found.patches["expected"][place]
    name = ("Excess" if is_excess else "Deficit") + (f" {place + 1}" if place else "")
    return with_region(contrast_of(resolved).view, found.shapes[place], name)


def kind_view(resolved: ResolvedView, kind: int) -> View:
    """The view that selects the jets that were counted in one kind."""
    return contrast_of(resolved).view.but(kind=resolved.kinds.number(kind))


def excess_table(resolved: ResolvedView, by: str) -> pd.DataFrame:
    """What `Atlas.excess` returns."""
    one_of(by, ("cell", "patch", "kind", "feature"), "way to group the jets")
    if by == "feature":
        if shows(resolved.store, resolved.view) == "hunt":
            return features_table(*chosen_test(resolved))
        return differing_columns(resolved)
    counted = excess_by_kind(resolved) if by == "kind" else excess_map(resolved).counted
    table = (excess_map(resolved).patches if by == "patch" else counted.table).copy()
    if by == "patch":
        table["view"] = pd.Series([patch_view(resolved, place) for place in table.index], dtype=object)
    table.attrs = {
        "jets": counted.jets,
        "note": counted.describe("kinds" if by == "kind" else "cells"),
        "reason": counted.withheld,
    }
    return table


def _counted(resolved: ResolvedView, contrast: Contrast, codes: np.ndarray, n_cells: int) -> Counted:
    found = contrast.count(codes, n_cells)
    withheld = contrast.withheld or found.doubt
    columns = {name: getattr(found, name) for name in _COUNTS}
    columns |= {"local": found.significance, "global": found.global_significance(contrast.searches)}
    filled = np.isfinite(found.significance)
    table = pd.DataFrame(columns)[filled]
    table = table.assign(**dict.fromkeys(("local", "global"), np.nan)) if withheld else table
    names = contrast.observed, contrast.expected, resolved.describe(contrast.view.scope)
    pulls = found.significance[filled]
    return Counted(table, pulls, *names, found.scale, contrast.searches, withheld, contrast.is_hunt)


def _cached(resolved: ResolvedView, what: object, compute: Callable[[ResolvedView], T]) -> T:
    view = resolved.view
    options = view.section(Options).but(column="")
    key = ("excess", what, options, view.scope, view.extent, view.kind_source)
    return resolved.index.answer(key, lambda: compute(resolved))
