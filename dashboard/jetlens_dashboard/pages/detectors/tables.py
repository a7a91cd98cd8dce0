"""The library's leaderboard, efficiencies by sample and best combinations, as tables on the page."""

import math
import tempfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from jetlens import query as q
from jetlens.io.export import export_table
from jetlens.plot.comparison import coverage_charts
from jetlens.query import tables
from jetlens_dashboard import html
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.pages.detectors.options import Options
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import State
from jetlens_dashboard.widgets import controls

Show = Callable[[q.ResolvedView, pd.DataFrame], None]

_MEASURING = "Measuring…"
_MAX_SAMPLES = 40
_LOWER_IS_BETTER = ("fpr", "sculpting")
# column: (title, format, tooltip)
_COLUMNS = {
    "auc": ("AUC", ".3f", "The area under the ROC curve"),
    "area_auc": ("Area AUC", ".3f", "The area under the area-adjusted ROC curve"),
    "max_sic": ("Max SIC", ".2f", "The highest TPR / √FPR among cuts that 25 background jets pass"),
    "fpr": ("Bkg. eff.", ".3g", "The weighted share of this background that passes at the working point"),
    "tpr": ("Signal eff.", ".3f", "The weighted share of signal that passes at the working point"),
    "area_tpr": ("Coverage", ".3f", "The share of the signal's area that is covered at the working point"),
    "area_tpr_half": ("½ size", ".3f", "The coverage with half the jets: it depends on the sample's size"),
    "sculpting": (
        "Sculpting",
        ".3f",
        "Jensen-Shannon divergence of passing and failing background; 0 is none",
    ),
}


def _watch(session: Session, make: Callable[[q.ResolvedView], pd.DataFrame], show: Show) -> None:
    """Make one of the library's tables on a thread whenever its jets or cuts change, and then show it."""

    def deliver(result: tuple[q.ResolvedView, pd.DataFrame]) -> None:
        show(*result)

    def measure(_: State) -> None:
        resolved = session.resolved
        session.compute(lambda: (resolved, make(resolved)), deliver)

    inputs = (options.measured, lambda _: session.resolved.listed, lambda s: s.region and s.region.name)
    session.watch(measure, *inputs, "sculpting", *options.WORKING_POINT)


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
        self._result: tuple[q.ResolvedView, pd.DataFrame] | None = None
        _watch(session, tables.leaderboard, self._show)
        session.watch(lambda _: self._draw(), Options, "detectors", "region", "brushes")

    def _show(self, resolved: q.ResolvedView, table: pd.DataFrame) -> None:
        self._result = resolved, table
        self._draw()

    def _sort(self, column: str) -> None:
        chosen = self.session.state.section(Options)
        self.session.update(
            Options, sort=column, worst_first=column == chosen.sort and not chosen.worst_first
        )

    def _download(self, kind: str) -> None:
        resolved = self.session.resolved

        def work() -> tuple[str, bytes]:
            if kind == "figure":
                from jetlens.plot import export

                return "coverage.pdf", export.content(coverage_charts(resolved), "pdf")
            # A downloaded CSV has no file beside it, so its rows carry their settings.
            settings = {
                "jets": resolved.describe(resolved.measured),
                "working_point": resolved.describe_cut(),
                "embedding": resolved.index.embedding,
                "bins": resolved.cells.bins,
                "min_count": resolved.cells.min_count,
            }
            table = tables.for_files(resolved, "leaderboard").assign(**settings)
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
        chosen, columns = state.section(Options), [name for name in _COLUMNS if name in table]
        merit = table[columns].astype(float) * [-1 if name in _LOWER_IS_BETTER else 1 for name in columns]
        sort = chosen.sort if chosen.sort in columns else columns[0]
        order = merit[sort].sort_values(ascending=chosen.worst_first, kind="stable").index
        best = ((merit == merit.max()) & (len(table) > 1)).assign(fpr=False)
        header = ["Detector", *(self._heading(name, name == sort, chosen.worst_first) for name in columns)]
        rows = [
            [self._name(name), *(_cell(table.loc[name], column, best.at[name, column]) for column in columns)]
            for name in order
        ]
        if table["auc"].notna().any():
            random = {"auc": 0.5, "area_auc": table["area_auc_random"].iloc[0], "max_sic": 1.0}
            cells = (html.number(random[c], _COLUMNS[c][1]) if c in random else "" for c in columns)
            rows.append([html.element("span", cell, classes="baseline") for cell in ("Random score", *cells)])
        notes = [f"On {table.attrs['jets']}.", *tables.remarks(table, resolved)]
        if not state.only_chosen and len(table) < (every := len(self.session.atlas.detectors)):
            notes.append(f"Of the {every} detectors, only those chosen in the sidebar are listed.")
        self.block.show(
            self._title(state, table.attrs["working_point"]),
            html.element("div", html.table(header, rows), classes="scroll"),
            html.note(" ".join(notes)),
        )

    def _title(self, state: State, working_point: str) -> str:
        beside = [options.aside(f"at {working_point}, with 95% intervals")]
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
        arrow = " " + "↓↑"[worst_first != (column in _LOWER_IS_BETTER)] if on else ""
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
        "fpr": f"Among all jets, where the threshold is set: {row['background_efficiency']:.3g}",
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
        _watch(session, tables.efficiencies, self._show)

    def _show(self, _: q.ResolvedView, table: pd.DataFrame) -> None:
        samples = [name for name in self.session.display.samples if name in table.columns]
        shown = samples[:_MAX_SAMPLES]
        remark = "in percent" + (f", the first {len(shown)} of {len(samples)}" if shown != samples else "")
        remark += f", on {table.attrs['jets']}"
        title = options.title("Efficiency by sample", options.aside(remark))
        if table.empty:
            self.block.show(title, html.note(table.attrs["reason"]))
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
        _watch(session, tables.combinations, self._show)

    def _show(self, resolved: q.ResolvedView, table: pd.DataFrame) -> None:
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
            names += "" if row.within_budget else html.element("small", " (keeps more)")
            numbers = (html.number(value, ".3f") for value in (row.fpr, row.tpr, row.area_tpr))
            rows.append([html.element("span", names, title=cut), *numbers])
        remark = f"that keep at most {100 * resolved.budget:.3g}% of all background between them"
        remark += f", on {table.attrs['jets']}"
        header = ["Keep a jet that passes", "Background eff.", "Signal eff.", "Coverage"]
        self.block.show(
            options.title("Best combinations", options.aside(remark)),
            html.element("div", html.table(header, rows), classes="combinations"),
        )
