"""Every detector's figures of merit, with the broadest first."""

import math
import tempfile
from pathlib import Path

import pandas as pd

from jetlens import queries as q
from jetlens.plot.comparison import coverage_charts
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import controls, html, names

_OF_ALL_CUTS = ("auc", "max_sic", "area_auc")
_BY_KIND = ("flat_breadth", "breadth")
_AT_THE_CUT = (*_BY_KIND, "tpr", "area_tpr")
# column: (title, format, tooltip)
_COLUMNS = {
    "flat_breadth": (
        "Flat breadth",
        ".3f",
        "The breadth once the score is made flat, so that a mass cut earns nothing",
    ),
    "breadth": ("Raw breadth", ".3f", "The mean signal efficiency over the kinds that hold signal"),
    "auc": ("AUC", ".3f", "The area under the ROC curve"),
    "max_sic": ("Max SIC", ".2f", "The highest TPR / √FPR among cuts that 25 background jets pass"),
    "fpr": ("Bkg. eff.", ".3g", "The weighted share of this background that passes at the working point"),
    "tpr": ("Signal eff.", ".3f", "The weighted share of signal that passes at the working point"),
    "efficiency": ("Passing", ".3g", "The weighted share of these jets that passes at the working point"),
    "area_auc": ("Area AUC", ".3f", "The area under the area-adjusted ROC curve"),
    "area_tpr": ("Coverage", ".3f", "The share of the signal's area that is covered at the working point"),
}
_MASSES = {"softdrop_mass": "groomed"}
_SCULPTING = "Sculpting: the Jensen-Shannon divergence in {} of passing and failing background; 0 is none"


class Leaderboard:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.block = options.block(
            "leaderboard", options.title("Leaderboard", options.aside(options.MEASURING))
        )
        self.block.min_height = 70 + 20 * len(session.resolved.listed)  # so that nothing jumps when it comes
        self.block.on("sort", self._sort)
        self.block.on("within", lambda value: session.update(q.DetectorOptions, whole_map=value == "map"))
        self.block.on(
            "choose",
            lambda name: session.choose_detectors(detectors=controls.toggled(session.state.detectors, name)),
        )
        self.block.on("download", self._download)
        self._sorted = ""
        self._result: tuple[q.ResolvedView, pd.DataFrame] | None = None
        inputs = (lambda _: session.resolved.listed, "cells", "sculpting", *options.KINDS)
        options.follow(session, [self.block], q.leaderboard, self._show, *inputs)
        session.watch(lambda _: self._draw(), q.DetectorOptions, "detectors", "region", "brushes")

    def _show(self, resolved: q.ResolvedView, table: pd.DataFrame) -> None:
        self._result = resolved, table
        self._draw()

    def _sort(self, column: str) -> None:
        chosen = self.session.state.section(q.DetectorOptions)
        self.session.update(
            q.DetectorOptions, sort=column, worst_first=column == self._sorted and not chosen.worst_first
        )

    def _download(self, kind: str) -> None:
        resolved = self.session.resolved

        def work() -> tuple[str, bytes]:
            if kind == "figure":
                from jetlens.plot import export

                return "coverage.pdf", export.content(coverage_charts(resolved), "pdf")
            table = q.leaderboard_download(resolved)
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "leaderboard.csv")
                q.export_table(path, [table], {})
                return path.name, path.read_bytes()

        self.session.compute(work, self._send)

    def _send(self, file: tuple[str, bytes]) -> None:
        self.session.bridge.download(*file)

    def _draw(self) -> None:
        if self._result is None:
            return
        (resolved, table), state = self._result, self.session.state
        chosen, columns = state.section(q.DetectorOptions), _columns(resolved, table)
        signs = [-1 if _lower_is_better(name) else 1 for name in columns]
        merit = table[list(columns)].astype(float) * signs
        defined = (
            name
            for name in (chosen.sort, table.attrs["ranked_by"])
            if name in merit and merit[name].notna().any()
        )
        sort = self._sorted = next(defined, next(iter(columns)))
        order = merit[sort].sort_values(ascending=chosen.worst_first, kind="stable").index
        # What a cut keeps is a merit only among cuts that keep as much background.
        ranked = [*_OF_ALL_CUTS, *(_AT_THE_CUT if resolved.shares_a_background_efficiency else ())]
        best = (merit == merit.max()) & merit.columns.isin(ranked) & (len(table) > 1)
        header = ["Detector", *(_heading(*entry, sort, chosen.worst_first) for entry in columns.items())]
        rows = []
        for name in order:
            cells = [_cell(table.loc[name], key, columns[key][1], best.at[name, key]) for key in columns]
            rows.append([self._name(name), *cells])
        random = q.random_score(table)
        if random:
            cells = [
                _baseline(random[key], form, table.get(f"{key}_error")) if key in random else ""
                for key, (_, form, _) in columns.items()
            ]
            rows.append([html.element("span", cell, classes="baseline") for cell in ("Random score", *cells)])
        notes = [f"On {table.attrs['jets']}."]
        if "breadth" in table:
            flat_in = " and ".join(table.attrs["flat_in"])
            notes.append(f"Breadths are for {table.attrs['signal']}, over {table['kinds'].max()} kinds.")
            is_part = len(resolved.groups[resolved.group]) < len(resolved.index.signal_samples)
            notes += ["The other numbers are for all the signal."] if is_part else []
            notes += [f"Flat breadth is flat in {flat_in}."] if flat_in else []
        notes += q.remarks(table, resolved)
        self.block.show(
            self._title(state, table.attrs["working_point"]),
            html.element("div", html.table(header, rows), classes="board scroll"),
            html.note(" ".join(notes)),
        )

    def _title(self, state: State, working_point: str) -> str:
        beside = [options.aside(f"at {working_point}, with 95% intervals")]
        if state.region or state.brushes:
            choices = [
                ("region", state.region.name if state.region else "Brushed", "Measure within the selection"),
                ("map", "Whole map", "Measure on all jets"),
            ]
            within = "map" if state.section(q.DetectorOptions).whole_map else "region"
            beside.append(options.switch("within", within, choices))
        files = (
            html.button("CSV", "download", "table", tooltip="Download this table"),
            html.button("PDF", "download", "figure", tooltip="Download a figure of each detector's coverage"),
        )
        return options.title("Leaderboard", *beside, html.element("span", *files, classes="group push"))

    def _name(self, detector: str) -> str:
        on, tooltip = detector in self.session.state.detectors, f"Choose {detector}, or leave it out"
        return html.button(
            names.detector(self.session, detector, 18),
            "choose",
            detector,
            tooltip=tooltip,
            on=on,
            classes="entry",
        )


def _columns(resolved: q.ResolvedView, table: pd.DataFrame) -> dict[str, tuple[str, str, str]]:
    """The background efficiency is left out where it is the one that was asked for.

    The share of all jets that passes is shown only where they lack signal or background.
    """
    cut = resolved.view.cut
    misses = (table["fpr"] - cut.value).abs() >= cut.value / 100
    as_asked = cut.kind == "background_efficiency" and not misses.any()
    left_out = {"fpr": as_asked, "efficiency": table["auc"].notna().any() or table["efficiency"].isna().all()}
    columns = {name: shown for name, shown in _COLUMNS.items() if name in table and not left_out.get(name)}
    for name, mass in table.attrs["sculpting_in"].items():
        columns[name] = f"Sculpts {_MASSES.get(mass, mass)}", ".3f", _SCULPTING.format(mass)
    return columns


def _lower_is_better(column: str) -> bool:
    return column == "fpr" or column.startswith("sculpting")


def _heading(column: str, shown: tuple[str, str, str], sort: str, worst_first: bool) -> str:
    title, _, tooltip = shown
    arrow = "\N{NO-BREAK SPACE}" + "↓↑"[worst_first != _lower_is_better(column)] if column == sort else ""
    return html.button(title + arrow, "sort", column, tooltip=f"{tooltip}. Click to sort.", on=column == sort)


def _baseline(value: float, form: str, errors: pd.Series | None) -> str:
    """It leaves room for an interval, so that it stands under the numbers that it is compared with."""
    has_errors = errors is not None and errors.notna().any()
    room = html.element("small", f"±{0:{form}}".replace("±0", "±"), classes="unseen") if has_errors else ""
    return html.number(value, form, "There are too few jets.") + room


def _cell(row: pd.Series, column: str, form: str, best: bool) -> str:
    reason = row["breadth_reason" if column in _BY_KIND else "reason"]
    number = options.with_error(row[column], row.get(f"{column}_error", math.nan), form, reason)
    tooltips = {
        "area_auc": f"With half the jets: {row['area_auc_half']:.3f}",
        "area_tpr": f"With half the jets: {row['area_tpr_half']:.3f}. A random score that keeps as much "
        f"background: {row['area_tpr_random']:.3f}",
        "fpr": f"Among all jets, where the threshold is set: {row['background_efficiency']:.3g}",
    }
    if f"{column}_noise" in row:
        tooltips[column] = f"A random cut would give {row[f'{column}_noise']:.3f}"
    tooltip = None if math.isnan(row[column]) else tooltips.get(column)
    return html.element("span", number, classes="best" if best else None, title=tooltip)
