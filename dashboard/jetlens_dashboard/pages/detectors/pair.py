"""The two detectors that the page compares, and whether the first is better than the second."""

from dataclasses import replace

import pandas as pd
import panel as pn

from jetlens import queries as q
from jetlens.plot import curves
from jetlens.plot.chart import Band, Chart, Curve
from jetlens.plot.palette import Theme
from jetlens.plot.titles import label
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import controls, html, names, plots

_SIDES = ("first", "second")
# row of the paired differences: (title, format, tooltip)
_MEASURES = {
    "flat_breadth": ("Flat breadth", ".3f", "The breadth once the score is made flat"),
    "breadth": ("Raw breadth", ".3f", "The mean signal efficiency over the kinds that hold signal"),
    "auc": ("AUC", ".3f", "The area under the ROC curve"),
    "sic": ("SIC", ".3f", "TPR / √FPR at the working point"),
    "max_sic": ("Max SIC", ".3f", "The highest TPR / √FPR among cuts that 25 background jets pass"),
}
_PAIRED = "Differences on the same jets, with 95% intervals by event. Bold is surely ahead."


def pickers(session: Session) -> html.Html:
    block = options.block("pair")
    every = {name: label(session.atlas.store, name, names.LONGEST) for name in session.atlas.detectors}

    def pick(place: int, name: str) -> None:
        """The pair become the chosen detectors, so that the blind spots and the sculpting are theirs too."""
        both = list(session.resolved.pair)
        if name in both and both[place] != name:
            both.reverse()
        both[place] = name
        pair = session.state.section(q.DetectorOptions).but(first=both[0], second=both[-1])
        sections = session.state.with_section(pair).sections
        session.choose_detectors(detectors=both, detector=both[0], sections=sections)

    def draw(_: State) -> None:
        menus = (
            html.swatch(session.display.detector_colours[name])
            + controls.dropdown(side, every, name, tooltip=f"The {side} detector")
            for side, name in zip(_SIDES, session.resolved.pair, strict=False)
        )
        block.show(options.title("Compare", html.join(menus, html.element("span", "with", classes="note"))))

    block.on("first", lambda name: pick(0, name))
    block.on("second", lambda name: pick(1, name))
    session.watch(draw, lambda _: session.resolved.pair)
    return block


class Verdict:
    """The answer in a sentence and in numbers, beside both ROC curves with their bands."""

    def __init__(self, session: Session) -> None:
        self.session = session
        waiting = options.title("Which is better?", options.aside(options.MEASURING))
        self.block = options.block("verdict", waiting, styles={"flex": "6 1 0"})
        plot, inputs = plots.Plot("pair-roc"), (lambda _: session.resolved.pair,)
        if len(session.atlas.detectors) > 1:
            options.follow(session, [self.block], q.paired_differences, self._show, *inputs, *options.KINDS)
        else:
            advice = "This needs a second detector. Add one with `jetlens score` or `jetlens add-scores`."
            self.block.show(options.title("Which is better?"), html.note(html.with_code(advice)))
        plot.follow(session, _roc_chart, *inputs, *options.inputs(session))
        styles = {"flex": "5 1 0", "min-width": "0"}
        curve = pn.Column(plot.pane, plot.key, sizing_mode="stretch_width", height=250, styles=styles)
        self.layout = pn.Row(self.block, curve, sizing_mode="stretch_width", styles={"gap": "12px"})

    def _show(self, resolved: q.ResolvedView, table: pd.DataFrame) -> None:
        pair = table.attrs["detectors"]
        question = "Is {} better than {}?".format(*(label(self.session.atlas.store, name) for name in pair))
        title = html.element("div", html.element("b", question), classes="question")
        if table.empty:
            self.block.show(title, html.note(q.verdict(table)))
            return
        header = [names.detector(self.session, name, 12) for name in pair]
        rows = [_row(name, table.loc[name], pair) for name in _MEASURES if name in table.index]
        notes = [_PAIRED, f"On {table.attrs['jets']}, at {table.attrs['working_point']}."]
        notes += [f"Breadths are for {table.attrs['signal']}."] if "breadth" in table.index else []
        notes += (
            ["Breadths and the SIC are against all the background."] if resolved.measured.is_region else []
        )
        self.block.show(
            title,
            html.element("div", q.verdict(table), classes="answer"),
            html.element("div", html.table(["", *header, "Difference"], rows), classes="paired"),
            html.note(" ".join(notes)),
        )


def _row(measure: str, row: pd.Series, pair: tuple[str, ...]) -> list[str]:
    (title, form, tooltip), reason = _MEASURES[measure], "There are too few jets for this measure."
    values = (
        html.element("span", html.number(row[side], form, reason), classes="best" * (row["better"] == name))
        for side, name in zip(_SIDES, pair, strict=True)
    )
    difference = options.with_error(row["difference"], (row["high"] - row["low"]) / 2, f"+{form}", reason)
    return [html.element("span", title, title=tooltip), *values, difference]


def _roc_chart(resolved: q.ResolvedView, theme: Theme) -> Chart:
    """As a rejection, where the bands of tight cuts can be seen."""
    view = resolved.view.with_section(curves.CurveOptions(rejection=True, bands=True))
    pair, jets = q.ResolvedView(resolved.store, view.but(detectors=resolved.pair)), resolved.measured
    marks = [*curves.roc_bands(pair, jets), *curves.roc_curves(pair, jets)]
    reason = "" if marks else q.roc(pair.index, resolved.pair[0], jets).reason
    marks = [replace(mark, label="") for mark in marks if isinstance(mark, Band | Curve)]
    note = "ROC curves with 95% bands." + ("" if jets.is_region else " Grey: a random score.")
    frame = curves.roc_frame(pair).but(marks=marks, note=note, reason=reason, theme=theme)
    # The axis ends at the tightest cut that the background supports.
    supported = [q.roc(pair.index, name, jets).tightest_efficiency for name in resolved.pair]
    highest = max((1 / each for each in supported if each > 0), default=frame.ylim[1])
    return frame.but(ylim=(frame.ylim[0], max(highest, 2)))
