"""The tables of a view. The dashboard, `jetlens roc` and the methods of `Atlas` all show these.

Each is a DataFrame whose `attrs` hold four strings: `jets` says which jets it covers, `working_point` says
where the detectors cut, `reason` says why it is empty if it is, and `note` names any jets that lie too far
out on the map to count in an area.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from jetlens.errors import JetlensError
from jetlens.index import members as select
from jetlens.measures import comparison, histograms, passing
from jetlens.measures import leaderboard as leaderboards
from jetlens.measures.area import blind_spots as blind
from jetlens.measures.area import coverage as areas
from jetlens.measures.breadth import tables as breadth_tables
from jetlens.measures.combinations import by_area as best_combinations
from jetlens.measures.curves import NO_JETS, roc
from jetlens.measures.distances.distortion import survey
from jetlens.measures.resolved import NO_DETECTOR, ResolvedView
from jetlens.view.selection import Selection
from jetlens.view.settings import percent
from jetlens.view.validation import one_of

# What `jetlens roc` writes.
FILES = ("leaderboard", "curves", "efficiencies", "blind_spots", "combinations")
FILES_BY_KIND = ("efficiency_by_kind", "blind_kinds", "breadth_curves", "broadest_combinations")
_JETS_OF_CUT = {"background_efficiency": "background", "signal_efficiency": "signal", "efficiency": "jets"}


def leaderboard(resolved: ResolvedView) -> pd.DataFrame:
    """The figures of merit of each detector, with their intervals. With kinds, the broadest is first."""
    jets, cuts = resolved.measured, resolved.cuts(resolved.listed)
    table = leaderboards.leaderboard(resolved.index, cuts, jets, resolved.cells)
    if resolved.sculpted is not None:
        for name, values in sculpting(resolved)[["sculpting", "sculpting_noise"]].items():
            table.insert(table.shape[1] - 1, name, values)
    if has_kinds := not resolved.kinds.reason:
        table = pd.concat([table, breadth_tables.breadth_columns(resolved)], axis=1)
        table = table.sort_values(["flat_breadth", "breadth"], ascending=False, kind="stable")
    table = _described(table, resolved, jets, "" if cuts else NO_DETECTOR, cuts, by_area=True)
    note = breadth_tables.breadth_note(resolved) if has_kinds else resolved.kinds.reason
    flat = resolved.flattening.against if resolved.flattening else ()
    table.attrs |= {"kinds": resolved.kinds.name, "breadth_note": note, "flat_in": flat}
    return table


def random_score(leaderboard: pd.DataFrame) -> dict[str, float]:
    """What a random score would have in some of a leaderboard's columns.

    Those at the working point are given only if most detectors keep about the same share of background.
    """
    figures = {"auc": 0.5, "max_sic": 1.0, "area_auc": leaderboard["area_auc_random"].max()}
    kept = leaderboard["background_efficiency"].dropna()
    if len(kept) and ((kept - kept.median()).abs() <= 0.05 * kept.median()).mean() > 0.5:
        figures |= dict.fromkeys(["fpr", "tpr", "breadth", "flat_breadth"], kept.median())
        figures["area_tpr"] = leaderboard["area_tpr_random"].dropna().median()
        if "sculpting_noise" in leaderboard and len(noise := leaderboard["sculpting_noise"].dropna()):
            figures["sculpting"] = noise.median()
    return figures


def efficiencies(resolved: ResolvedView) -> pd.DataFrame:
    """The weighted share of each sample (columns) that passes each detector (rows)."""
    jets, cuts = resolved.measured, resolved.cuts(resolved.listed)
    table = passing.sample_efficiencies(resolved.index, cuts, jets)
    reason = NO_JETS if cuts and table.empty else comparison.why_no_thresholds(resolved.index, cuts, jets)
    return _described(table, resolved, jets, reason, cuts)


def sculpting(resolved: ResolvedView) -> pd.DataFrame:
    """How much each detector's cut changes the shape of the background's mass spectrum."""
    if (column := resolved.sculpted) is None:
        raise JetlensError(f"{resolved.store.name} has no mass. Name the column to measure sculpting in.")
    cuts, jets = resolved.cuts(resolved.listed), resolved.measured
    found = (passing.sculpting(resolved.index, name, cut, jets, column) for name, cut in cuts.items())
    table = pd.DataFrame(
        [(each.divergence, each.noise, column, each.reason) for each in found],
        pd.Index(list(cuts), name="detector"),
        ["sculpting", "sculpting_noise", "column", "reason"],
    )
    return _described(table, resolved, jets, "" if cuts else NO_DETECTOR, cuts)


def found_blind_spots(resolved: ResolvedView, limit: int = 5) -> blind.BlindSpots:
    """The rows of `blind_spots`, with the cells and outline of each."""
    return blind.blind_spots(resolved.index, resolved.cuts(), resolved.measured, resolved.cells, limit)


def blind_spots(resolved: ResolvedView, limit: int = 5) -> pd.DataFrame:
    """The largest connected areas of signal that none of the chosen detectors covers."""
    found = found_blind_spots(resolved, limit)
    rows = [
        (len(spot.cells), spot.share, spot.signal_jets, next(iter(spot.samples), ""), *spot.position)
        for spot in found.spots
    ]
    columns = ["cells", "share", "signal_jets", "main_sample", "x", "y"]
    table = pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="spot"), columns)
    table = _described(table, resolved, resolved.measured, found.reason, resolved.detectors, by_area=True)
    table.attrs |= {"uncovered_cells": found.uncovered_cells, "signal_cells": found.signal_cells}
    return table


def combinations(resolved: ResolvedView, maximise: str = "area") -> pd.DataFrame:
    """Sets of detectors, ranked by their signal area or their breadth for one share of the background."""
    one_of(maximise, ("area", "breadth", "flat_breadth"), "measure to maximise")
    if maximise != "area":
        return breadth_tables.broadest(resolved, flat=maximise == "flat_breadth")
    cuts, jets = resolved.cuts(resolved.listed), resolved.measured
    table = best_combinations.combinations(resolved.index, cuts, resolved.budget, jets, resolved.cells)
    return _described(table, resolved, jets, table.attrs["reason"], cuts, by_area=True)


def overlap(resolved: ResolvedView) -> pd.DataFrame:
    """The cells and jets that neither of two detectors picks, that only one does, and that both do."""
    cuts, jets = resolved.cuts(resolved.pair), resolved.measured
    found = comparison.compare(resolved.index, cuts, jets, resolved.cells, resolved.compared_class)
    table = found.overlap.set_axis(pd.Index(["neither", *(f"only {name}" for name in cuts), "both"]))
    table = _described(table, resolved, jets, found.reason, cuts, by_area=True)
    table.attrs["jets"] = f"the {resolved.compared_class} among {table.attrs['jets']}"
    return table


def curves(resolved: ResolvedView) -> pd.DataFrame:
    """Every point of the ROC and area-adjusted ROC curves of the chosen detectors."""
    table = areas.curves_table(resolved.index, resolved.detectors, resolved.selection, resolved.cells)
    first = resolved.detectors[:1]
    reason = roc(resolved.index, first[0], resolved.selection).reason if first else NO_DETECTOR
    return _described(table, resolved, resolved.selection, reason, by_area=True)


def differences(resolved: ResolvedView) -> pd.DataFrame:
    """The observables, ranked by how much the selection differs from the rest or from another region."""
    other = resolved.view.selection_of(resolved.against) if resolved.against else None
    table = histograms.rank_observables(resolved.index, resolved.selection, other)
    table = _described(table, resolved, resolved.selection, table.attrs["reason"])
    table.attrs["against"] = resolved.describe(other) if other else resolved.describe_rest()
    return table


def distortion(resolved: ResolvedView) -> pd.DataFrame:
    """How well each embedding keeps the exact distances between the selected jets."""
    rows = select.rows(resolved.index, resolved.selection)
    found: dict[str, Any] = survey(resolved.store, rows) if len(rows) > 1 else {"rows": 0, "maps": {}}
    columns = ["mean_relative_error", "mean_ratio", "sigma_distortion"]
    figures = [[profile[name] for name in columns] for profile in found["maps"].values()]
    table = pd.DataFrame(figures, pd.Index(list(found["maps"]), name="embedding"), columns)
    reason = "" if figures else "Distortion needs a selection of two jets or more."
    return _described(table.assign(compared=found["rows"]), resolved, resolved.selection, reason)


def composition(resolved: ResolvedView) -> pd.DataFrame:
    """How many of the selected jets each sample gives."""
    table = select.counts(resolved.index, resolved.selection).samples
    return _described(table, resolved, resolved.selection, NO_JETS if table.empty else "")


def selected_jets(resolved: ResolvedView, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """The selected jets, indexed by their rows in the atlas, with any flat scores beside the raw ones."""
    rows = select.rows(resolved.index, resolved.selection)
    table = resolved.store.to_pandas(columns, rows)
    table = table.assign(**{name: flat[rows] for name, flat in resolved.index.flat_columns(table).items()})
    return _described(table, resolved, resolved.selection, "" if len(table) else NO_JETS)


def files(resolved: ResolvedView) -> tuple[str, ...]:
    """The tables that `jetlens roc` writes for this view. Those that need labels which it lacks are not."""
    if resolved.why_no_curves:
        return ("leaderboard", "efficiencies", *["blind_spots"] * resolved.index.has_signal)
    return FILES if resolved.kinds.reason else FILES + FILES_BY_KIND


def for_files(resolved: ResolvedView, name: str) -> pd.DataFrame:
    """One of `files` in the form that a CSV file holds, with no index and one value in each cell."""
    table = _for_file(resolved, name)
    if name in ("leaderboard", *FILES_BY_KIND) and not resolved.kinds.reason:
        kinds = resolved.kinds
        table["catalogue"] = kinds.name if kinds.catalogue else f"not standard: {kinds.name}"
    if resolved.view.flat:
        table["flat_in"] = ", ".join(resolved.view.flat)
    return table


def _for_file(resolved: ResolvedView, name: str) -> pd.DataFrame:
    if name == "leaderboard":
        return leaderboard(resolved).reset_index()
    if name == "efficiency_by_kind":
        every = {each: breadth_tables.efficiency_by_kind(resolved, each) for each in resolved.listed}
        return pd.concat(every, names=["detector"]).reset_index() if every else pd.DataFrame()
    if name == "blind_kinds":
        return breadth_tables.blind_kinds(resolved).rename_axis("kind").reset_index()
    if name == "breadth_curves":
        return breadth_tables.breadth_curves(resolved)
    if name == "efficiencies":
        rows = [(key, *entry) for key, row in efficiencies(resolved).iterrows() for entry in row.items()]
        return pd.DataFrame(rows, columns=["detector", "sample", "efficiency"])
    if name in ("combinations", "broadest_combinations"):
        maximise = "area" if name == "combinations" else "flat_breadth" if resolved.flattening else "breadth"
        table = combinations(resolved, maximise).rename_axis("combination").reset_index()
        table = table.explode(["detectors", "thresholds"]).astype({"thresholds": float})
        return table.rename(columns={"detectors": "detector", "thresholds": "threshold"})
    return {"curves": curves, "blind_spots": blind_spots}[name](resolved).reset_index(drop=True)


def remarks(leaderboard: pd.DataFrame, resolved: ResolvedView) -> list[str]:
    """What a reader must know before trusting a leaderboard, as sentences."""
    sentences = [leaderboard.attrs["reason"], *leaderboard["reason"], leaderboard.attrs["note"]]
    if "breadth" in leaderboard:
        sentences += [*leaderboard["breadth_reason"], leaderboard.attrs["breadth_note"]]
    sentences += [resolved.unlisted, resolved.why_not_flat(resolved.listed)]
    sentences += missed_cuts(resolved, leaderboard.index)
    for name, unscored in leaderboard["unscored"].items():
        if unscored:
            sentences.append(f"{name} has no score for {unscored:,} jets, which never pass.")
    return list(dict.fromkeys(filter(None, sentences)))


def missed_cuts(resolved: ResolvedView, detectors: Iterable[str]) -> list[str]:
    """A sentence for each of these detectors that no threshold gives the efficiency asked for."""
    return [
        f"{name} keeps {percent(share)} of the {_JETS_OF_CUT[cut.kind]}, as no threshold keeps "
        f"{percent(cut.value)}."
        for name, share in resolved.misses(detectors).items()
        for cut in [resolved.cut(name)]
    ]


def _described(
    table: pd.DataFrame,
    resolved: ResolvedView,
    jets: Selection,
    reason: str,
    cutting: Iterable[str] = (),
    by_area: bool = False,
) -> pd.DataFrame:
    table.attrs = {
        "jets": resolved.describe(jets),
        "working_point": resolved.describe_cut(cutting),
        "reason": reason,
        "note": resolved.grid.note if by_area else "",
    }
    return table
