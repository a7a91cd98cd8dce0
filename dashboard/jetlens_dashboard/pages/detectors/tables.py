"""The leaderboard, the matrix of efficiencies and the best combinations."""

import math
import tempfile
from pathlib import Path

import pandas as pd

from jetlens import query as q
from jetlens.io.export import export_table
from jetlens.plot.report import Report
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.pages.detectors.options import Options
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import State
from jetlens_dashboard.widgets import controls, html

_MEASURING = "Measuring…"
_MAX_SAMPLES = 40
# column: (title, format, tooltip)
_COLUMNS = {
    "auc": ("AUC", ".3f", "The area under the ROC curve"),
    "area_auc": ("Area AUC", ".3f", "The area under the area-adjusted ROC curve"),
    "max_sic": ("Max SIC", ".2f", "The highest TPR / √FPR among cuts that 25 background jets pass"),
    "tpr": ("Signal eff.", ".3f", "The weighted share of signal that passes at the working point"),
    "area_tpr": ("Coverage", ".3f", "The share of the signal's area that is covered at the working point"),
    "area_tpr_half": ("½ size", ".3f", "The coverage with half the jets: it depends on the sample's size"),
    "sculpting": (
        "Sculpting",
        ".3f",
        "Jensen-Shannon divergence of passing and failing background; 0 is none",
    ),
}


def _report(session: Session) -> Report:
    state = session.state
    cuts = options.cuts(session, options.listed(session))
    return Report(session.index, cuts, options.measured(state), state.cells, q.sculpted_column(session.atlas))


class Leaderboard:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.block = options.block("leaderboard", options.title("Leaderboard", options.aside(_MEASURING)))
        self.block.on("sort", self._sort)
        self.block.on("within", lambda value: session.update(Options, whole_map=value == "map"))
        self.block.on(
            "choose",
            lambda name: session.choose_detectors(detectors=controls.toggled(session.state.detectors, name)),
        )
        self.block.on("download", self._download)
        self._table: pd.DataFrame | None = None
        session.watch(
            self._measure, options.measured, lambda _: options.listed(session), *options.WORKING_POINT
        )
        session.watch(lambda _: self._draw(), Options, "detectors", "region", "brushes")

    def _measure(self, state: State) -> None:
        report = _report(self.session)
        self.session.compute(lambda: report.leaderboard, self._show)

    def _show(self, table: pd.DataFrame) -> None:
        self._table = table
        self._draw()

    def _sort(self, column: str) -> None:
        chosen = self.session.state.section(Options)
        self.session.update(
            Options, sort=column, worst_first=column == chosen.sort and not chosen.worst_first
        )

    def _download(self, kind: str) -> None:
        report = _report(self.session)

        def work() -> tuple[str, bytes]:
            if kind == "figure":
                from jetlens import plot as figures

                return "coverage.pdf", figures.render(report.figure("coverage"), "pdf")
            with tempfile.TemporaryDirectory() as folder:
                export_table(path := Path(folder, "leaderboard.csv"), [report.table("leaderboard")], {})
                return path.name, path.read_bytes()

        self.session.compute(work, self._send)

    def _send(self, file: tuple[str, bytes]) -> None:
        self.session.bridge.download(*file)

    def _draw(self) -> None:
        if (table := self._table) is None:
            return
        state = self.session.state
        chosen, columns = state.section(Options), [name for name in _COLUMNS if name in table]
        merit = table[columns].astype(float) * [-1 if name == "sculpting" else 1 for name in columns]
        sort = chosen.sort if chosen.sort in columns else columns[0]
        order = merit[sort].sort_values(ascending=chosen.worst_first, kind="stable").index
        best = (merit == merit.max()) & (len(table) > 1)
        header = ["Detector", *(self._heading(name, name == sort, chosen.worst_first) for name in columns)]
        rows = [
            [self._name(name), *(_cell(table.loc[name], column, best.at[name, column]) for column in columns)]
            for name in order
        ]
        if table["auc"].notna().any():
            random = {"auc": 0.5, "area_auc": table["area_auc_random"].iloc[0], "max_sic": 1.0}
            cells = (html.number(random[c], _COLUMNS[c][1]) if c in random else "" for c in columns)
            rows.append([html.element("span", cell, classes="baseline") for cell in ("Random score", *cells)])
        notes = [*dict.fromkeys(filter(None, table["reason"]))] if len(table) else ["No detector is chosen."]
        notes += [
            f"{name} has no score for {n:,} jets, which never pass."
            for name, n in table["unscored"].items()
            if n
        ]
        self.block.show(
            self._title(state),
            html.element("div", html.table(header, rows), classes="scroll"),
            *map(html.note, notes),
        )

    def _title(self, state: State) -> str:
        beside = [options.aside(f"at {state.cut.describe()}, with 95% intervals")]
        if state.selection.is_region:
            choices = [
                ("region", state.region.name if state.region else "Brushed", "Measure within the selection"),
                ("map", "Whole map", "Measure on all jets"),
            ]
            beside.append(
                options.switch("within", "map" if state.section(Options).whole_map else "region", choices)
            )
        downloads = (
            html.button("CSV", "download", "table", tooltip="Download this table"),
            html.button("PDF", "download", "figure", tooltip="Download a figure of each detector's coverage"),
        )
        return options.title("Leaderboard", *beside, html.element("span", *downloads, classes="group push"))

    @staticmethod
    def _heading(column: str, on: bool, worst_first: bool) -> str:
        title, _, tooltip = _COLUMNS[column]
        arrow = " " + "↓↑"[worst_first != (column == "sculpting")] if on else ""
        return html.button(title + arrow, "sort", column, tooltip=f"{tooltip}. Click to sort.", on=on)

    def _name(self, detector: str) -> str:
        on, tooltip = detector in self.session.state.detectors, f"Choose {detector}, or leave it out"
        return html.button(
            options.named(self.session, detector), "choose", detector, tooltip=tooltip, on=on, classes="entry"
        )


def _cell(row: pd.Series, column: str, best: bool) -> str:
    form, error = _COLUMNS[column][1], row.get(f"{column}_error", math.nan)
    number = html.number(row[column], form, row["reason"] or "Background must both pass and fail the cut.")
    remarks = {
        "area_auc": f"With half the jets: {row['area_auc_half']:.3f}",
        "tpr": f"At a background efficiency of {row['fpr']:.3g}",
        "sculpting": f"A random cut would give {row.get('sculpting_noise', math.nan):.3f}",
    }
    tooltip = None if math.isnan(row[column]) else remarks.get(column)
    interval = (
        ""
        if math.isnan(error + row[column])
        else html.element("small", f"±{error:{form}}".replace("±0.", "±."))
    )
    return html.element("span", number, classes="best" if best else None, title=tooltip) + interval


class Matrix:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.block = options.block(
            "efficiencies", options.title("Efficiency by sample", options.aside(_MEASURING))
        )
        session.watch(
            self._measure, options.measured, lambda _: options.listed(session), *options.WORKING_POINT
        )

    def _measure(self, state: State) -> None:
        report = _report(self.session)
        self.session.compute(
            lambda: q.sample_efficiencies(report.index, report.cuts, report.selection), self._show
        )

    def _show(self, table: pd.DataFrame) -> None:
        samples = [name for name in self.session.display.samples if name in table.columns]
        shown = samples[:_MAX_SAMPLES]
        remark = "in percent" + (f"; the first {len(shown)} of {len(samples)}" if shown != samples else "")
        title = options.title("Efficiency by sample", options.aside(remark))
        if table.empty:
            self.block.show(
                title, html.note("No jets are selected." if len(table) else "No detector is chosen.")
            )
            return
        header = ["", *(html.element("span", name, title=name) for name in shown)]
        rows = [
            [options.named(self.session, name), *map(_heat, row[shown])] for name, row in table.iterrows()
        ]
        self.block.show(title, html.element("div", html.table(header, rows), classes="matrix scroll"))


def _heat(efficiency: float) -> str:
    if math.isnan(efficiency):
        return html.number(efficiency, reason="There is no threshold, or the sample has no weight")
    strength = 4 + 56 * min(max(efficiency, 0), 1)
    shade = f"background:color-mix(in srgb, var(--accent) {strength:.0f}%, transparent)"
    return html.element("div", f"{100 * efficiency:.{1 if efficiency < 0.0995 else 0}f}", style=shade)


class Combinations:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.block = options.block(
            "combinations", options.title("Best combinations", options.aside(_MEASURING))
        )
        session.watch(
            self._measure, options.measured, lambda _: options.listed(session), *options.WORKING_POINT
        )

    def _measure(self, state: State) -> None:
        report = _report(self.session)
        self.session.compute(lambda: (report.budget, report.combinations), self._show)

    def _show(self, result: tuple[float, pd.DataFrame]) -> None:
        budget, table = result
        if table.empty:
            self.block.show(options.title("Best combinations"), html.note(table.attrs["reason"]))
            return
        sizes = table["detectors"].map(len)
        # The best of all, the best pair and the best single detector.
        places = sorted({0, *(int((sizes == size).argmax()) for size in (1, 2))})
        rows = []
        for row in table.iloc[places].itertuples():
            cut = " or ".join(
                f"{name} ≥ {t:.6g}" for name, t in zip(row.detectors, row.thresholds, strict=True)
            )
            names = html.join((options.named(self.session, name) for name in row.detectors), " or ")
            numbers = (html.number(value, ".3f") for value in (row.fpr, row.tpr, row.area_tpr))
            rows.append([html.element("span", names, title=cut), *numbers])
        remark = f"that keep at most {100 * budget:.3g}% of the background between them"
        header = ["Keep a jet that passes", "Background eff.", "Signal eff.", "Coverage"]
        self.block.show(
            options.title("Best combinations", options.aside(remark)),
            html.element("div", html.table(header, rows), classes="combinations"),
        )
