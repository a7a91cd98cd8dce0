"""The leaderboard: every detector's figures of merit with their intervals, and a random score's."""

import json
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from jetlens.evaluation.area import random_coverage
from jetlens.evaluation.roc import MIN_BACKGROUND_JETS
from jetlens.io.vocabulary import event_key
from jetlens.measures.area.coverage import area_roc
from jetlens.measures.bands import merit_errors
from jetlens.measures.breadth.values import NO_MASS, breadth_of, kind_labels
from jetlens.measures.curves import exact_merit
from jetlens.measures.rates import rates_at
from jetlens.measures.resampling import half_points, half_width, halves_of
from jetlens.measures.resolved import ResolvedView
from jetlens.measures.sculpting import figure_names, sculpting_columns, sculpting_figures
from jetlens.measures.thresholds import why_no_thresholds
from jetlens.store.columns import KIND
from jetlens.store.index_folder import Arrays
from jetlens.view.filters import default_filters
from jetlens.view.selection import Selection
from jetlens.view.settings import Cells, Cut

COLUMNS = [
    *("auc", "auc_error", "area_auc", "area_auc_error", "area_auc_half", "area_auc_random"),
    *("max_sic", "max_sic_error", "threshold", "tied_share", "fpr", "tpr", "area_fpr"),
    *("area_tpr", "area_tpr_error", "area_tpr_half", "area_tpr_random"),
    *("background_efficiency", "efficiency", "unscored"),
]
BY_KIND = ["flat_breadth", "flat_breadth_error", "breadth", "breadth_error", "kinds", "breadth_reason"]
_RANKED_BY = ("flat_breadth", "breadth", "auc")
_THREADS = 4
# From this size on, the rows for the usual settings are kept with the index. Others would pile up.
_KEPT_JETS = 500_000
_USUAL_CUTS = (Cut(value=0.1), Cut(value=0.01), Cut(value=0.001))


def leaderboard(resolved: ResolvedView) -> pd.DataFrame:
    """A row for each listed detector, with the best first. `Atlas.leaderboard` says what the columns are."""
    names = pd.Index(resolved.listed, name="detector")
    # Sorting and flattening the scores is the slow part, and NumPy lets threads share it.
    with ThreadPoolExecutor(min(_THREADS, os.cpu_count() or 1)) as threads:
        rows = list(threads.map(partial(_kept_row if _is_usual(resolved) else _row, resolved), names))
    by_kind = [] if resolved.kinds.reason else BY_KIND
    table = pd.DataFrame(rows, names, [*COLUMNS, *figure_names(resolved), "reason", *by_kind])
    # A breadth is no merit if it is bought with more background, as by a score that passes everything.
    merits = _RANKED_BY if resolved.shares_a_background_efficiency else ("auc",)
    ranked_by = [name for name in merits if name in table and table[name].notna().any()] or ["auc"]
    table = table.sort_values(ranked_by, ascending=False, kind="stable")

    reason = ""
    if table["threshold"].isna().all():
        reason = why_no_thresholds(resolved.index, resolved.cuts(names), resolved.scope)
    table = resolved.described(table, resolved.measured, reason, names, by_area=True)
    table.attrs["note"] = " ".join(filter(None, [table.attrs["note"], *_unfit(resolved)]))
    table.attrs |= kind_labels(resolved) | {"ranked_by": ranked_by[0]}
    table.attrs["flat_in"] = resolved.flattening.against if resolved.flattening else ()
    table.attrs["sculpting_in"] = sculpting_columns(resolved)
    return table


def _unfit(resolved: ResolvedView) -> list[str]:
    """A sentence for each reason that a build gave why shipped detectors do not suit these jets."""
    names: dict[str, list[str]] = {}
    for name in resolved.listed:
        names.setdefault(resolved.store.manifest.detectors[name].unfit, []).append(name)
    return [f"{', '.join(unfit)}: {reason}" for reason, unfit in names.items() if reason]


def _is_usual(resolved: ResolvedView) -> bool:
    view, store = resolved.view, resolved.store
    return (
        len(store) >= _KEPT_JETS
        and view.cut in _USUAL_CUTS
        and view.cells == Cells()
        and resolved.measured == Selection(filters=default_filters(store))
        and not (view.flat or view.sculpting or view.kinds or view.groups)
    )


def _kept_row(resolved: ResolvedView, detector: str) -> dict[str, Any]:
    def compute() -> Arrays:
        return {"json": np.frombuffer(json.dumps(_row(resolved, detector)).encode(), np.uint8)}

    store, index = resolved.store, resolved.index
    columns = [index.score_column(detector), "sample", "is_signal", "weight", *event_key(store.columns)]
    columns += [
        *resolved.sculpted_columns,
        *(name for each in resolved.scope.filters for name in each.columns),
    ]
    columns += [KIND] if KIND in store.columns else []
    key = ("leaderboard", version("jetlens"), detector, resolved.view.cut, resolved.group)
    return json.loads(index.kept(key, columns, compute)["json"].tobytes())


def _row(resolved: ResolvedView, detector: str) -> dict[str, Any]:
    row = _figures(resolved, detector)
    sculpted, reason = sculpting_figures(resolved, detector)
    row |= sculpted | {"reason": row["reason"] or reason}
    if not resolved.kinds.reason:
        row.update(zip(BY_KIND, _breadths(resolved, detector), strict=True))
    return row


def _figures(resolved: ResolvedView, detector: str) -> dict[str, Any]:
    index, cut, jets, cells = resolved.index, resolved.cut(detector), resolved.measured, resolved.cells
    rates, area = rates_at(index, detector, cut, jets, cells), area_roc(index, detector, jets, cells)
    halves = halves_of(index, detector, jets, cells)
    half_coverage = halves.area_tpr(half_points(index, detector, cut, resolved.scope))
    auc, max_sic = exact_merit(index, detector, jets)
    auc_error, max_sic_error = merit_errors(index, detector, jets)
    figures = {
        "auc": auc,
        "auc_error": auc_error,
        "area_auc": area.auc,
        "area_auc_error": half_width(halves.area_auc),
        "area_auc_half": halves.area_auc.mean(),
        "area_auc_random": area.baseline.auc,
        "max_sic": max_sic,
        "max_sic_error": max_sic_error,
        "area_tpr_error": half_width(half_coverage),
        "area_tpr_half": half_coverage.mean(),
    }
    reason = rates.reason if np.isnan([rates.fpr, rates.tpr, rates.area_fpr, rates.area_tpr]).any() else ""
    if not reason and np.isnan(max_sic):
        reason = f"The maximum SIC needs a cut that at least {MIN_BACKGROUND_JETS} background jets pass."
    elif not reason and np.isnan(list(figures.values())).any():
        reason = "There are too few jets for an interval."
    if resolved.why_not_flat([detector]):
        figures = dict.fromkeys(figures, np.nan)
    kept = rates_at(index, detector, cut, resolved.scope, cells).fpr
    by_chance = random_coverage(area.signal_counts, cells.min_count, np.nan_to_num([kept]).clip(0, 1))
    figures["area_tpr_random"] = np.nan if np.isnan(kept) else by_chance[0]
    return vars(rates) | figures | {"background_efficiency": kept, "reason": reason}


def _breadths(resolved: ResolvedView, detector: str) -> tuple[float, float, float, float, int, str]:
    raw = breadth_of(resolved, detector, flat=False)
    figures = raw.value, np.ptp(raw.interval) / 2, raw.n_kinds
    if not resolved.flattening:
        return np.nan, np.nan, *figures, raw.reason or NO_MASS
    flat = breadth_of(resolved, detector, flat=True)
    return flat.value, np.ptp(flat.interval) / 2, *figures, raw.reason or flat.reason


def random_score(board: pd.DataFrame) -> dict[str, float]:
    """What a random score would have in some of a leaderboard's columns. It is empty without labels.

    Those at the working point are given only if most detectors keep about the same share of the background.
    """
    if board["auc"].isna().all():
        return {}
    figures = {"auc": 0.5, "max_sic": 1.0, "area_auc": board["area_auc_random"].max()}
    kept = board["background_efficiency"].dropna()
    alike = kept.index[(kept - kept.median()).abs() <= 0.05 * kept.median()] if len(kept) else kept.index
    if len(alike) > len(kept) / 2:
        figures |= dict.fromkeys(["fpr", "tpr", "breadth", "flat_breadth"], kept.median())
        # These depend on the detector only through the share that it keeps.
        noises = {name: f"{name}_noise" for name in board.attrs["sculpting_in"]}
        for name, column in {"area_tpr": "area_tpr_random", **noises}.items():
            known = board.loc[alike, column].dropna()
            figures |= {name: known.median()} if len(known) else {}
    return figures


def remarks(board: pd.DataFrame, resolved: ResolvedView) -> list[str]:
    """What a reader must know before trusting a leaderboard, as sentences."""
    sentences = [board.attrs["reason"], *board["reason"], board.attrs["note"]]
    if "breadth" in board:
        sentences += [*board["breadth_reason"], board.attrs["breadth_note"]]
        if not resolved.shares_a_background_efficiency:
            sentences.append("These cuts keep different shares of the background, so do not rank by breadth.")
    sentences += [resolved.unlisted, *resolved.cut_remarks(board.index)]
    for name, unscored in board["unscored"].items():
        if unscored and not resolved.why_not_flat([str(name)]):
            sentences.append(f"{name} has no score for {unscored:,} jets, which never pass.")
    return _said_once(filter(None, sentences))


def _said_once(sentences: Iterable[str]) -> list[str]:
    """What several detectors cannot do for one reason is said of them together."""
    subjects: dict[str, list[str]] = {}
    for sentence in dict.fromkeys(sentences):
        subject, verb, rest = sentence.partition(" cannot be made ")
        subjects.setdefault(verb + rest or sentence, []).append(subject if verb else "")
    return [", ".join(names) + said for said, names in subjects.items()]
