"""Two samples against each other: which they are, and the columns in which they differ."""

import math

import pandas as pd
import panel as pn

from jetlens import JetlensError
from jetlens import queries as q
from jetlens.plot.chart import Chart
from jetlens.plot.palette import Theme
from jetlens.plot.resonance.columns import column_chart
from jetlens.queries import ExcessOptions as Options
from jetlens.queries import ResolvedView, chosen_samples
from jetlens_dashboard.pages.resonance import parts
from jetlens_dashboard.pages.resonance.study import titled
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import controls, html, plots

_HEADINGS = {
    "Shift": "The observed mean less the expected one, in standard errors",
    "Shape": "The test of the whole distribution",
    "Bin": "The strongest single bin",
    "Global": "The stronger of those two, allowing for trying both",
}
_SCALES = [
    ("shape", "Shape", "Scale the expected samples to the observed total weight"),
    ("rate", "Shape and rate", "Take the weights as they are"),
]


def build(session: Session) -> pn.Column:
    table = parts.block("differing-columns", width=420)
    # The plot keeps its height, however many lines its key takes.
    plot = plots.Plot("excess-column", prepare=plots.align, min_height=170)
    ratio = plots.Plot("excess-ratio", prepare=plots.align, sizing_mode="stretch_width", height=110)
    table.on("column", lambda name: session.update(Options, column=name))

    def show(result: tuple[pd.DataFrame, str, Chart]) -> None:
        found, column, chart = result
        plot.show(chart.but(x=""))
        ratio.show(chart.below or chart)
        flat = [q.SCORE_PREFIX + name for name in session.atlas.detectors if found.attrs["flat_in"]]
        rows = []
        for name, row in found.iterrows():
            title = session.display.title(str(name)) + (", flat" if name in flat else "")
            button = html.button(title, "column", name, tooltip="Draw it", on=name == column)
            rows.append([button, *_figures(row)])
        header = ["", *(html.element("span", title, title=tooltip) for title, tooltip in _HEADINGS.items())]
        aside = html.element("span", f"Significances allow for all {len(found)} columns", classes="note clip")
        table.show(
            html.element("div", html.element("b", "Columns that differ"), aside, classes="line title"),
            html.element("div", html.table(header, rows), classes="scroll tall"),
        )

    def explain(reason: str) -> None:
        for each in (plot, ratio):
            parts.empty(session, each, reason)
        table.show()

    parts.follow(session, [plot.pane, ratio.pane, table], _compared, show, explain, "flat")
    return parts.stack(
        _controls(session),
        parts.row(titled("One column, and the ratio", plot.pane, ratio.pane, plot.key), table, least=320),
    )


def _figures(row: pd.Series) -> list[str]:
    means = f"Observed {row['observed_mean']:.5g}, expected {row['expected_mean']:.5g}"
    shift = (
        (row["observed_mean"] - row["expected_mean"]) / row["mean_error"] if row["mean_error"] else math.nan
    )
    tests = (parts.sigmas(row[name], "Too few jets have a value") for name in ("shape", "bin", "global"))
    return [html.element("span", html.number(shift, "+.1f", "It has no error"), title=means), *tests]


def _compared(resolved: ResolvedView, theme: Theme) -> tuple[pd.DataFrame, str, Chart]:
    found, column = q.differing_columns(resolved), resolved.view.section(Options).column
    if found.empty:
        raise JetlensError("This atlas has no observable or score to compare.")
    column = column if column in found.index else str(found.index[0])
    return found, column, column_chart(resolved, column, theme)


def _controls(session: Session) -> html.Html:
    block, colours = parts.block("two-samples"), session.display.sample_colours
    if len(colours) < 2:
        return block

    def toggle(name: str) -> None:
        observed, expected = chosen_samples(session.resolved)
        session.update(Options, observed=observed, expected=controls.toggled(expected, name) or expected)

    def draw(state: State) -> None:
        observed, expected = chosen_samples(session.resolved)
        others = (
            html.button(
                html.swatch(colour) + name,
                "expected",
                name,
                tooltip="Add it or take it away",
                on=name in expected,
            )
            for name, colour in colours.items()
            if name != observed
        )
        labels = [html.element("span", text, classes="note") for text in ("Observed", "Expected", "Compare")]
        scale = parts.switch("scale", "shape" if state.section(Options).normalise else "rate", _SCALES)
        block.show(
            html.element(
                "div",
                labels[0],
                controls.dropdown(
                    "observed", {name: name for name in colours}, observed, tooltip="Such as data"
                ),
                labels[1],
                *others,
                html.element("span", labels[2], scale, classes="line"),
                classes="wrap controls",
            )
        )

    block.on("observed", lambda name: session.update(Options, observed=name))
    block.on("expected", toggle)
    block.on("scale", lambda scale: session.update(Options, normalise=scale == "shape"))
    session.watch(draw, Options)
    return block
