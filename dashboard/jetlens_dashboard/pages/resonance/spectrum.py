"""The atlas's dijet mass under the live threshold."""

from dataclasses import replace

import numpy as np
import panel as pn

from jetlens import query as q
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import State
from jetlens_dashboard.widgets import html, plots

_MOST_SAMPLES = 6
_FLOOR = -0.5  # log10 of the count at which an empty bin is drawn


def build(session: Session) -> pn.Column:
    if "mjj" not in session.atlas.observables:
        advice = (
            "This atlas has no column mjj. Open the dijets atlas, or one of your own that has it, to see the "
            "mass spectrum under a detector's threshold."
        )
        note = html.Html(html.join([html.heading("Mass spectrum"), html.note(advice)]), label="spectrum")
        return pn.Column(note, sizing_mode="stretch_both")
    plot = plots.figure(session, "Dijet mass [GeV]", "Events a bin", "Mass spectrum under the threshold")
    plots.label_as_powers(plot.yaxis[0], True)
    before, after = plots.Lines(plot, line_width=1, line_dash="dashed"), plots.Lines(plot, line_width=2)
    text = html.Html(label="spectrum", height=72)

    def draw(state: State) -> None:
        if state.detector is None:
            before.show([])
            after.show([])
            text.show(html.note("Choose a detector in the sidebar to cut on its score."))
            return
        index, cut, colours = (
            session.index,
            session.resolved.cut(state.detector),
            session.display.sample_colours,
        )
        shown = [name for name in session.display.samples if name not in state.hidden_samples][:_MOST_SAMPLES]
        # As a score, the threshold stays that of the whole scope while each sample is looked at alone.
        as_score = q.Cut("score", session.resolved.threshold(state.detector))
        whole, passing = {}, {}
        for name in shown:
            only = replace(state.scope, samples_off=tuple(set(session.atlas.samples) - {name}))
            whole[name] = q.histogram(index, "mjj", only).region.folded()
            passing[name] = q.histogram(index, "mjj", only, (state.detector, as_score)).region.folded()
        for lines, spectra in ((before, whole), (after, passing)):
            lines.show([(_steps(spectrum), colours[name]) for name, spectrum in spectra.items()])
        counts = {name: f"{name} {passing[name].total:,.0f} of {whole[name].total:,.0f}" for name in shown}
        legend = (
            html.element("span", html.swatch(colours[name]), counts[name], "\N{EN SPACE}") for name in shown
        )
        sculpting = q.sculpting(index, state.detector, cut, state.scope, "mjj")
        text.show(
            html.element("div", *legend, classes="wrap"),
            html.note(
                f"Solid: passes {state.detector}. Dashed: no cut. Sculpting of the background: ",
                html.number(sculpting.divergence, ".3f", sculpting.reason),
                " bits; a random cut gives ",
                html.number(sculpting.noise, ".3f", sculpting.reason),
                ".",
            ),
        )

    session.watch(draw, "detector", "cut", "scope")
    return pn.Column(plot, text, sizing_mode="stretch_both")


def _steps(spectrum: q.Binned) -> np.ndarray:
    heights = np.log10(np.maximum(spectrum.values, 10**_FLOOR))
    return plots.steps(spectrum.edges, heights)
