"""How much the area-adjusted ROC curve changes with the mix of signals, the grid and the sample's size.

This extends Figs. 25 and 32 of arXiv:2208.05484. One thing changes at a time from a reference: every
labelled jet, 64 cells across the map, and more than 3 jets to cover a cell.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jetlens.atlas import Atlas
from jetlens.errors import JetlensError
from jetlens.evaluation.area import curve_in_cells
from jetlens.evaluation.curve import Curve
from jetlens.evaluation.grids import grid_for
from jetlens.evaluation.roc import roc
from jetlens.index.map_index import map_index
from jetlens.index.members import mask
from jetlens.view.filters import default_filters
from jetlens.view.selection import Selection

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FPR_POINTS = np.linspace(0, 1, 21)
_ENSEMBLE_SPLITS = 5
_MOST_SINGLE_SIGNALS = 20
_DRAWN = ("signal ensemble", "minimum count", "cells across", "sample size")


@dataclass(frozen=True)
class Setting:
    kind: str
    value: str
    embedding: str
    bins: int = 64
    min_count: int = 3
    samples: tuple[str, ...] | None = None
    signal_share: float = 1.0
    background_share: float = 1.0


def _settings(atlas: Atlas, embedding: str, signals: tuple[str, ...], seed: int) -> Iterator[Setting]:
    rng, reference = np.random.default_rng(seed), Setting("reference", "", embedding)
    yield reference

    def vary(kind: str, value: object, **changes: Any) -> Setting:
        return replace(reference, kind=kind, value=str(value), **changes)

    if len(signals) > 1:
        for split in range(1, _ENSEMBLE_SPLITS + 1):
            for name, half in zip("ab", np.array_split(rng.permutation(len(signals)), 2), strict=True):
                yield vary(
                    "signal ensemble", f"{split}{name}", samples=tuple(signals[i] for i in sorted(half))
                )
        yield from (vary("one signal", name, samples=(name,)) for name in signals[:_MOST_SINGLE_SIGNALS])
    yield from (vary("minimum count", count, min_count=count) for count in (0, 1, 3, 10, 30))
    yield from (vary("cells across", bins, bins=bins) for bins in (16, 32, 64, 128, 256))
    for parts in (1, 2, 4, 8, 16):
        both = {"signal_share": 1 / parts, "background_share": 1 / parts}
        yield vary("sample size", f"1/{parts}", **both)
        # Cells grow as the sample shrinks, so that each holds as many jets as before.
        yield vary("size and cells", f"1/{parts}", bins=round(64 / parts**0.5), **both)
        yield vary("background size", f"1/{parts}", background_share=1 / parts)
    if len(atlas.maps) > 1:
        yield from (vary("map", name, embedding=name) for name in atlas.maps)


def measure(atlas: Atlas, embedding: str | None = None, seed: int = 0) -> dict[str, Any]:
    """Every detector under every setting, and the summary of each kind of change, as plain data."""
    index = map_index(atlas.store, embedding)
    if not (atlas.detectors and index.has_signal and index.has_background):
        raise JetlensError(f"{atlas.name} needs scores, and jets labelled as signal and as background.")
    labels, codes, weights = atlas.labels, atlas.sample_codes, atlas.column("weight")
    signal = labels == 1
    usable = (labels >= 0) & mask(index, Selection(filters=default_filters(atlas.store)))
    scores = {name: atlas.column(index.score_column(name)) for name in atlas.detectors}
    # A stream of its own, or it would repeat the draws of a sample that was made with the same seed.
    draw = np.random.default_rng([seed, 1]).random(len(atlas))

    runs: list[dict[str, Any]] = []
    for setting in _settings(atlas, index.embedding, index.signal_samples, seed):
        kept = usable & (draw < np.where(signal, setting.signal_share, setting.background_share))
        if setting.samples is not None:
            kept &= ~signal | np.isin(codes, [atlas.samples.index(name) for name in setting.samples])
        points = atlas.points(setting.embedding)
        grid = grid_for(points, atlas.embeddings[setting.embedding].geometry, setting.bins)
        cells = grid.locate(points[kept])
        curves = {
            name: curve_in_cells(grid, cells, values[kept], signal[kept], setting.min_count)
            for name, values in scores.items()
        }
        first = next(iter(curves.values()))
        if first.reason:
            if not runs:
                raise JetlensError(f"{atlas.name} has too few jets for this study. {first.reason}")
            continue
        ordinary = {name: roc(values[kept], signal[kept], weights[kept]) for name, values in scores.items()}
        runs.append(
            {
                **vars(setting),
                "signal_jets": int((kept & signal).sum()),
                "background_jets": int((kept & ~signal).sum()),
                "signal_cells": first.n_signal_cells,
                "background_cells": first.n_background_cells,
                "random": _stored(first.baseline),
                "area": {name: _stored(curve) for name, curve in curves.items()},
                "auc": {name: _rounded(curve.auc) for name, curve in ordinary.items()},
            }
        )
    return {"atlas": atlas.name, "seed": seed, "runs": runs}


def _rounded(value: float) -> float | None:
    return None if np.isnan(value) else round(value, 4)


def _stored(curve: Curve) -> dict[str, Any]:
    """The area under a curve, and its height at FPR_POINTS."""
    return {"auc": _rounded(curve.auc), "tpr": np.interp(FPR_POINTS, curve.fpr, curve.tpr).round(3).tolist()}


def summary(results: dict[str, Any]) -> pd.DataFrame:
    """A row for each kind of change.

    The ranges are the highest value less the lowest over its settings, averaged over detectors.
    `order_kept` is the share of pairs of detectors, over the settings, that keep the reference's order
    in area AUC. `largest_gap_reversed` is the widest gap at the reference that any setting turns round.
    """
    reference, *runs = results["runs"]

    def area_aucs(run: dict[str, Any]) -> list[float]:
        return [curve["auc"] for curve in run["area"].values()]

    first, second = np.triu_indices(len(reference["area"]), 1)
    gaps = np.take(area_aucs(reference), first) - np.take(area_aucs(reference), second)
    rows = {}
    for kind in dict.fromkeys(run["kind"] for run in runs):
        chosen = [run for run in runs if run["kind"] == kind]
        area = np.array([area_aucs(run) for run in chosen])
        random = np.array([run["random"]["auc"] for run in chosen])
        reversed_ = (area[:, first] - area[:, second]) * gaps < 0
        rows[kind] = {
            "settings": len(chosen),
            "auc_range": np.ptp(
                np.array([list(run["auc"].values()) for run in chosen], float), axis=0
            ).mean(),
            "area_auc_range": np.ptp(area, axis=0).mean(),
            "random_range": np.ptp(random),
            "order_kept": 1 - reversed_.mean() if len(gaps) else np.nan,
            "largest_gap_reversed": np.abs(gaps)[reversed_.any(axis=0)].max(initial=0),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def figure(results: dict[str, Any]) -> "Figure":
    """Above, each detector's area AUC. Below, the curves of the first two detectors under every setting."""
    from jetlens.plot import palette, style
    from jetlens.plot.chart import short

    names = list(results["runs"][0]["area"])
    kinds = [kind for kind in _DRAWN if any(run["kind"] == kind for run in results["runs"])]
    drawing, colours = style.new_figure(4 * len(kinds) + 1.6, 7.6), palette.detector_colours(names)
    for kind, (above, below) in zip(kinds, drawing.subplots(2, len(kinds), sharey="row").T, strict=True):
        runs = [run for run in results["runs"] if run["kind"] == kind]
        values = [run["value"] for run in runs]
        for name in names:
            above.plot([run["area"][name]["auc"] for run in runs], "o-", color=colours[name], markersize=4)
        above.plot([run["random"]["auc"] for run in runs], "--", color=palette.GREY)
        for run in runs:
            for name in names[:2]:
                below.plot(FPR_POINTS, run["area"][name]["tpr"], color=colours[name], linewidth=1, alpha=0.8)
        style.dress(above, kind.capitalize(), "Area AUC")
        style.dress(below, "Background area covered", "Signal area covered")
        above.set_xticks(range(len(runs)), values)
        above.set_xticks([], minor=True)
        below.set(xlim=(0, 1), ylim=(0, 1.02))
    labels = [*map(short, names), "random score"]
    drawing.legend(above.lines, labels, loc="outside right upper", frameon=False)
    return style.finished(drawing)
