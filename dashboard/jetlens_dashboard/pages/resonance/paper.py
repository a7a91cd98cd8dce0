"""How the searches of arXiv:2310.13057 bear noise, and what their cuts do to the mass."""

import re

import panel as pn

from jetlens.plot.chart import Chart
from jetlens.plot.palette import Theme
from jetlens.plot.resonance.spectrum import spectrum_chart
from jetlens.queries import ResolvedView, resonant_study, shipped
from jetlens_dashboard.pages.resonance import study
from jetlens_dashboard.pages.resonance.parts import row, stack
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.ui import html, plots


def build(session: Session) -> pn.Column:
    curves, decorrelation = (shipped(f"resonant/{name}") for name in ("curves", "decorrelation"))
    below = _spectrum(session), study.importance(session, curves), study.scatter(session, decorrelation)
    return stack(
        study.toolbar(session, curves),
        row(study.sic(session, curves), study.methods(session, curves), least=300),
        row(*below, least=320),
    )


def _spectrum(session: Session) -> pn.Column:
    if "mjj" not in session.atlas.observables:
        advice = (
            "This atlas has no column mjj. Open the dijets atlas, or one of your own that has it, to see the "
            "mass spectrum under a detector's threshold."
        )
        return study.titled("Mass spectrum", html.Html(html.note(advice), label="spectrum-key"))
    plot = plots.Plot("spectrum")
    plot.follow(session, _spectrum_chart, study.Options, "detector", "cut", "selection", "region", "flat")
    return study.titled("Mass spectrum under the threshold", plot.pane, plot.key)


def _spectrum_chart(resolved: ResolvedView, theme: Theme) -> Chart:
    """The chosen method's spectrum at the page's noise, if the atlas has the scores that it gave there."""
    chosen, noise, caveat = resolved.detector, resolved.view.section(study.Options).noise, ""
    if chosen is not None:
        wanted = resonant_study.detector_name(re.sub(r"_noise\d+$", "", chosen), noise)
        if wanted in resolved.store.detectors:
            # A score belongs to the chosen detector, and its efficiency carries over.
            cut = resolved.cut(wanted)
            value = {"score" if cut.kind == "score" else "efficiency": cut.value}
            view = resolved.view.but(detector=wanted, threshold_as=cut.kind, **value)
            resolved = ResolvedView(resolved.store, view)
        elif noise:
            caveat = f" This atlas has no scores with {noise} noise features."
    chart = spectrum_chart(resolved, "mjj", theme)
    advice = "Choose a detector in the sidebar to cut on its score."
    if resolved.index.flattening:
        caveat += f" The score is {resolved.index.flattening.describe()}."
    return chart.but(
        note=f"On {resolved.describe()}. {chart.note}{caveat}", reason=chart.reason if chosen else advice
    )
