"""A comparison of an atlas's detectors as tables and figures: what `jetlens roc` prints and writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from jetlens import query as q
from jetlens.files import refuse_existing, replacing
from jetlens.io.export import export_table
from jetlens.query.comparison import Cuts
from jetlens.query.validation import one_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLES = ("leaderboard", "curves", "efficiencies", "blind_spots", "combinations")
FIGURES = ("curves", "map", "coverage", "efficiencies", "sculpting")


@dataclass(frozen=True)
class Report:
    """`sculpted` is the column whose sculpting is measured, if any."""

    index: q.MapIndex
    cuts: Cuts
    selection: q.Selection
    cells: q.Cells
    sculpted: str | None

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        table = q.leaderboard(self.index, self.cuts, self.selection, self.cells)
        if self.sculpted is not None:
            found = [
                q.sculpting(self.index, *item, self.selection, self.sculpted) for item in self.cuts.items()
            ]
            table.insert(table.shape[1] - 1, "sculpting", [each.divergence for each in found])
            table.insert(table.shape[1] - 1, "sculpting_noise", [each.noise for each in found])
        return table

    @cached_property
    def blind_spots(self) -> q.BlindSpots:
        return q.blind_spots(self.index, self.cuts, self.selection, self.cells)

    @cached_property
    def budget(self) -> float:
        """The background efficiency for combinations: that of the first detector's cut; 0 if undefined."""
        for detector, cut in self.cuts.items():
            if cut.kind == "background_efficiency":
                return cut.value
            fpr = q.working_point(self.index, detector, cut, self.selection.scope, self.cells).fpr
            return min(fpr, 1.0) if fpr > 0 else 0.0
        return 0.0

    @cached_property
    def combinations(self) -> pd.DataFrame:
        return q.combinations(self.index, tuple(self.cuts), self.budget, self.selection, self.cells)

    def table(self, name: str) -> pd.DataFrame:
        """One of TABLES, flat enough for a CSV file."""
        one_of(name, TABLES, "table")
        if name == "leaderboard":
            return self.leaderboard.reset_index()
        if name == "curves":
            return q.curves_table(self.index, list(self.cuts), self.selection, self.cells)
        if name == "efficiencies":
            wide = q.sample_efficiencies(self.index, self.cuts, self.selection)
            rows = [(detector, *entry) for detector, row in wide.iterrows() for entry in row.items()]
            return pd.DataFrame(rows, columns=["detector", "sample", "efficiency"])
        if name == "blind_spots":
            spots = [
                (len(spot.cells), spot.share, spot.signal_jets, next(iter(spot.samples), ""), *spot.position)
                for spot in self.blind_spots.spots
            ]
            return pd.DataFrame(spots, columns=["cells", "share", "signal_jets", "main_sample", "x", "y"])
        table = self.combinations.rename_axis("combination").reset_index()
        table = table.explode(["detectors", "thresholds"]).astype({"thresholds": float})
        return table.rename(columns={"detectors": "detector", "thresholds": "threshold"})

    def figure(self, name: str) -> "Figure":
        """One of FIGURES."""
        from jetlens import plot as figures

        one_of(name, FIGURES, "figure")
        index, cuts, selection, cells = self.index, self.cuts, self.selection, self.cells
        if name == "curves":
            return figures.curves_figure(index, list(cuts), cuts, selection, cells)
        if name == "map":
            return figures.map_figure(index, selection, *next(iter(cuts.items())), cells)
        if name == "coverage":
            return figures.coverage_figure(index, cuts, selection, cells)
        if name == "efficiencies":
            return figures.efficiencies_figure(index, cuts, selection)
        return figures.sculpting_figure(index, cuts, selection, self.sculpted or "mass")

    @property
    def provenance(self) -> dict[str, object]:
        return {
            "atlas": self.index.store.name,
            "embedding": self.index.embedding,
            "cuts": {detector: cut.to_dict() for detector, cut in self.cuts.items()},
            "selection": self.selection.to_dict(),
            "cells": self.cells.to_dict(),
        }

    def write(self, folder: Path, formats: Sequence[str] = ("pdf",), overwrite: bool = False) -> list[Path]:
        """Write every table as CSV and every figure in each format. Nothing is written if a name is taken."""
        from jetlens import plot as figures

        for file_format in formats:
            one_of(file_format, figures.FORMATS, "figure format")
        drawn = [name for name in FIGURES if name != "sculpting" or self.sculpted]
        tables = {name: folder / f"{name}.csv" for name in TABLES}
        images = [folder / f"{name}.{file_format}" for name in drawn for file_format in formats]
        for path in (*tables.values(), *(folder / f"{name}.csv.json" for name in TABLES), *images):
            refuse_existing(path, overwrite)
        folder.mkdir(parents=True, exist_ok=True)
        for name, path in tables.items():
            export_table(path, [self.table(name)], self.provenance, overwrite)
        for path in images:
            with replacing(path) as temporary:
                temporary.write_bytes(figures.render(self.figure(path.stem), path.suffix[1:]))
        return [*tables.values(), *images]
