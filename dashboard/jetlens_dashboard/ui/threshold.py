"""The threshold: how it is given, its slider, and the cells that coverage is counted in."""

import math

from jetlens import JetlensError
from jetlens import queries as q
from jetlens.plot.titles import exact
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State, threshold_kinds
from jetlens_dashboard.ui import controls, html

KINDS = {
    "background_efficiency": ("Bkg. eff.", "Background efficiency"),
    "efficiency": ("Efficiency", "Share that passes"),
    "signal_efficiency": ("Sig. eff.", "Signal efficiency"),
    "score": ("Score", "Score"),
}
SLIDER_DECADES = 4


class Threshold:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.value = html.Html(label="threshold")
        self.value.on("kind", self._change_kind)
        self.value.on("value", lambda text: session.edit(lambda state: _with_typed(state, text)))
        self.value.on("slide", self._slid)
        self.cells = html.Html(label="cells")
        self.cells.on("bins", lambda bins: controls.type_in(session, "Cells across", "bins", bins))
        self.cells.on("min_count", lambda n: controls.type_in(session, "Minimum count", "min_count", n))
        session.watch(self._draw_value, "cut", "detector", "scope", "flat")
        session.watch(self._draw_cells, "cells", "embedding", "scope", "detector", "flat")

    def _slid(self, position: str) -> None:
        if self.session.state.detector:
            self.session.edit(lambda state: _with_value(state, self._value_at(float(position))))

    def _change_kind(self, kind: str) -> None:
        """The working point stays where it is."""
        session, state = self.session, self.session.state
        if state.detector is None:
            session.update(threshold_as=kind)
        elif kind == "score":
            session.update(threshold_as=kind, score=session.resolved.threshold(state.detector))
        else:
            session.update(threshold_as=kind, efficiency=float(f"{session.resolved.efficiency(kind):.3g}"))

    def _value_at(self, position: float) -> float:
        """Background efficiencies of interest span decades, and scores crowd, so theirs are not linear."""
        state, kind = self.session.state, self.session.state.threshold_as
        if kind == "score":
            score = q.score_at_quantile(self.session.index, str(state.detector), position, state.scope)
            return score if math.isfinite(score) else state.score
        return float(
            f"{position if kind == 'signal_efficiency' else 10 ** (SLIDER_DECADES * (position - 1)):.3g}"
        )

    def _position_of(self, cut: q.Cut) -> float:
        if cut.kind == "score":
            state, index = self.session.state, self.session.index
            share = (
                q.quantile_of_score(index, state.detector, cut.value, state.scope) if state.detector else 0
            )
            return 0 if math.isnan(share) else share
        return (
            cut.value
            if cut.kind == "signal_efficiency"
            else 1 + math.log10(cut.value or 1e-99) / SLIDER_DECADES
        )

    def _draw_value(self, state: State) -> None:
        kinds = (
            html.button(
                short,
                "kind",
                kind,
                tooltip=f"Set the threshold by {name.lower()}",
                on=kind == state.threshold_as,
            )
            for kind in threshold_kinds(self.session.index)
            for short, name in [KINDS[kind]]
        )
        name, tooltip = (
            KINDS[state.threshold_as][1],
            "Type a share such as 0.1 or 10%, or drag the slider. It holds for every detector.",
        )
        if state.threshold_as == "score":
            name = f"{state.detector or ''} score"
            tooltip = (
                "Type a score, or drag the slider, which moves by the quantile among all jets. "
                "The other detectors are held at the same efficiency."
            )
        text = exact(state.score) if state.threshold_as == "score" else f"{state.cut.value:.6g}"
        if state.threshold_as == "score" and state.detector is None:
            text = ""
        field = html.field(text, "value", tooltip=tooltip, width=f"{max(len(text) + 3, 10)}ch")
        slider = html.element(
            "input",
            type="range",
            min=0,
            max=1,
            step=0.0025,
            value=f"{min(max(self._position_of(state.cut), 0), 1):.4f}",
            disabled=None if state.detector else "",
            title="Drag to move the threshold",
            aria_valuetext=text,
            data_action="slide",
        )
        self.value.show(
            html.heading("Threshold"),
            html.element("div", *kinds, classes="group fill"),
            html.element(
                "label", html.element("span", name, classes="clip"), field, classes="setting", title=tooltip
            ),
            slider,
        )

    def _draw_cells(self, state: State) -> None:
        bins = html.field(str(state.bins), "bins", tooltip="How many cells lie across the map", width="4em")
        tooltip = "A cell is covered when more than this many of its jets pass"
        min_count = html.field(str(state.min_count), "min_count", tooltip=tooltip, width="4em")
        grid = ""
        if state.detector:
            index = self.session.index
            grid = q.coverage(index, state.detector, state.cut, state.scope, state.cells).grid.describe()
            if index.has_signal and index.has_background:
                curve = q.area_roc(index, state.detector, state.scope, state.cells)
                signal, background = curve.n_signal_cells, curve.n_background_cells
                grid += f". With no cut, signal covers {signal:,} and background {background:,}."
        self.cells.show(
            html.element(
                "details",
                html.element("summary", "How area is counted"),
                html.element("label", "Cells across", bins, classes="setting"),
                html.element("label", "Minimum count", min_count, classes="setting"),
                html.note(grid),
                # An outlier that is left out must not be missed.
                open="" if self.session.resolved.grid.note or state.cells != q.Cells() else None,
            )
        )


def _with_value(state: State, value: float) -> State:
    return state.but(score=value) if state.threshold_as == "score" else state.but(efficiency=value)


def _with_typed(state: State, text: str) -> State:
    is_share, text = state.threshold_as != "score", text.strip()
    try:
        # An exponent keeps the digits that were typed, which dividing by 100 may not.
        return _with_value(
            state, float(f"{text[:-1].strip()}e-2" if is_share and text.endswith("%") else text)
        )
    except (ValueError, JetlensError):
        wanted = "a number from 0 to 1, or a percentage such as 10%" if is_share else "a number"
        raise JetlensError(f"{KINDS[state.threshold_as][1]}: give {wanted}.") from None
