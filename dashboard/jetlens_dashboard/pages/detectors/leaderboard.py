"""Every detector's figures of merit, with the broadest first."""

import math
import tempfile
from pathlib import Path

import pandas as pd

from jetlens import queries as q
from jetlens.io.export import export_table
from jetlens.measures import downloads, tables
from jetlens.plot.comparison import coverage_charts
from jetlens.view.view import DetectorOptions as Options
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import controls, html, names

_LOWER_IS_BETTER = ("fpr", "sculpting")
_USUAL_SORTS = ("flat_breadth", "breadth", "area_auc")
_BY_KIND = ("flat_breadth", "breadth", "kinds")
# column: (title, format, tooltip)
_COLUMNS = {
    "flat_breadth": (
        "Flat breadth",
        ".3f",
        "The breadth once the score is made flat, so that a mass cut earns nothing",
    ),
    "breadth": ("Raw breadth", ".3f", "The mean signal efficiency over the kinds that hold signal"),
    "kinds": ("Kinds", ".0f", "How many kinds hold signal"),
    "auc": ("AUC", ".3f", "The area under the ROC curve"),
    "max_sic": ("Max SIC", ".2f", "The highest TPR / √FPR among cuts that 25 background jets pass"),
    "fpr": ("Bkg. eff.", ".3g", "The weighted share of this background that passes at the working point"),
    "tpr": ("Signal eff.", ".3f", "The weighted share of signal that passes at the working point"),
    "efficiency": ("Passing", ".3g", "The weighted share of these jets that passes at the working point"),
    "area_auc": ("Area AUC", ".3f", "The area under the area-adjusted ROC curve"),
    "area_tpr": ("Coverage", ".3f", "The share of the signal's area that is covered at the working point"),
    "sculpting": (
        "Sculpting",
        ".3f",
        "Jensen-Shannon divergence of passing and failing background; 0 is none",
    ),
}


class Leaderboard:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.block = options.block(
            "leaderboard", options.title("Leaderboard", options.aside(options.MEASURING))
        )
        self.block.min_height = 70 + 20 * len(session.resolved.listed)  # so that nothing jumps when it comes
        self.block.on("sort", self._sort)
        self.block.on("within", lambda value: session.update(Options, whole_map=value == "map"))
        self.block.on(
            "choose",
            lambda name: session.choose_detectors(detectors=controls.toggled(session.state.detectors, name)),
        )
        self.block.on("download", self._download)
        self._sorted = ""
        self._result: tuple[q.ResolvedView, pd.DataFrame] | None = None
        inputs = (lambda _: session.resolved.listed, "cells", "sculpting", "kind_source")
        options.follow(session, [self.block], tables.leaderboard, self._show, *inputs)
        session.watch(lambda _: self._draw(), Options, "detectors", "region", "brushes")

    def _show(self, resolved: q.ResolvedView, table: pd.DataFrame) -> None:
        self._result = resolved, table
        self._draw()

    def _sort(self, column: str) -> None:
        chosen = self.session.state.section(Options)
        self.session.update(
            Options, sort=column, worst_first=column == self._sorted and not chosen.worst_first
        )

    def _download(self, kind: str) -> None:
        resolved = self.session.resolved

        def work() -> tuple[str, bytes]:
            if kind == "figure":
                from jetlens.plot import export

                return "coverage.pdf", export.content(coverage_charts(resolved), "pdf")
            table = downloads.leaderboard(resolved)
            with tempfile.TemporaryDirectory() as folder:
                export_table(path := Path(folder, "leaderboard.csv"), [table], {})
                return path.name, path.read_bytes()

        self.session.compute(work, self._send)

    def _send(self, file: tuple[str, bytes]) -> None:
        self.session.bridge.download(*file)

    def _draw(self) -> None:
        if self._result is None:
            return
        (resolved, table), state = self._result, self.session.state
        chosen, columns = state.section(Options), _columns(resolved, table)
        merit = table[columns].astype(float) * [-1 if name in _LOWER_IS_BETTER else 1 for name in columns]
        defined = (
            name for name in (chosen.sort, *_USUAL_SORTS) if name in merit and merit[name].notna().any()
        )
        sort = self._sorted = next(defined, columns[0])
        order = merit[sort].sort_values(ascending=chosen.worst_first, kind="stable").index
        best = ((merit == merit.max()) & (len(table) > 1)).assign(fpr=False, efficiency=False, kinds=False)
        header = ["Detector", *(self._heading(name, name == sort, chosen.worst_first) for name in columns)]
        rows = [
            [self._name(name), *(_cell(table.loc[name], column, best.at[name, column]) for column in columns)]
            for name in order
        ]
        if table["auc"].notna().any():
            random = tables.random_score(table)
            cells = (_baseline(random[c], c, f"{c}_error" in table) if c in random else "" for c in columns)
            rows.append([html.element("span", cell, classes="baseline") for cell in ("Random score", *cells)])
        notes = [f"On {table.attrs['jets']}.", *tables.remarks(table, resolved)]
        if "breadth" in table and (flat_in := table.attrs["flat_in"]):
            notes.insert(1, f"Flat breadth is flat in {' and '.join(flat_in)}.")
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
            beside.append(
                options.switch("within", "map" if state.section(Options).whole_map else "region", choices)
            )
        files = (
            html.button("CSV", "download", "table", tooltip="Download this table"),
            html.button("PDF", "download", "figure", tooltip="Download a figure of each detector's coverage"),
        )
        return options.title("Leaderboard", *beside, html.element("span", *files, classes="group push"))

    @staticmethod
    def _heading(column: str, on: bool, worst_first: bool) -> str:
        title, _, tooltip = _COLUMNS[column]
        arrow = " " + "↓↑"[worst_first != (column in _LOWER_IS_BETTER)] if on else ""
        return html.button(title + arrow, "sort", column, tooltip=f"{tooltip}. Click to sort.", on=on)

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


def _columns(resolved: q.ResolvedView, table: pd.DataFrame) -> list[str]:
    """The background efficiency is left out where it is the one that was asked for.

    The share of all jets that passes is shown only where they lack signal or background.
    """
    cut = resolved.view.cut
    as_asked = (
        cut.kind == "background_efficiency" and ((table["fpr"] - cut.value).abs() < cut.value / 100).all()
    )
    left_out = {"fpr": as_asked, "efficiency": table["auc"].notna().any() or table["efficiency"].isna().all()}
    return [name for name in _COLUMNS if name in table and not left_out.get(name)]


def _baseline(value: float, column: str, has_errors: bool) -> str:
    """It leaves room for an interval, so that it stands under the numbers that it is compared with."""
    form = _COLUMNS[column][1]
    room = html.element("small", f"±{0:{form}}".replace("±0", "±"), classes="unseen") if has_errors else ""
    return html.number(value, form, "There are too few jets.") + room


def _cell(row: pd.Series, column: str, best: bool) -> str:
    reason = row["breadth_reason" if column in _BY_KIND else "reason"]
    number = options.with_error(
        row[column],
        row.get(f"{column}_error", math.nan),
        _COLUMNS[column][1],
        reason or "Background must both pass and fail the cut.",
    )
    remarks = {
        "area_auc": f"With half the jets: {row['area_auc_half']:.3f}",
        "area_tpr": f"With half the jets: {row['area_tpr_half']:.3f}. A random score that keeps as much "
        f"background: {row['area_tpr_random']:.3f}",
        "fpr": f"Among all jets, where the threshold is set: {row['background_efficiency']:.3g}",
        "sculpting": f"A random cut would give {row.get('sculpting_noise', math.nan):.3f}",
    }
    tooltip = None if math.isnan(row[column]) else remarks.get(column)
    return html.element("span", number, classes="best" if best else None, title=tooltip)
