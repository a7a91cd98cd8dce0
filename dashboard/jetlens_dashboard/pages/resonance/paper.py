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

_NOISE = re.compile(r"_noise\d+$")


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
    """The chosen method's spectrum for the page's features. It is refused if the atlas lacks those scores."""
    chosen, options = resolved.detector, resolved.view.section(study.Options)
    if chosen is None:
        return _empty("Choose a detector in the sidebar to cut on its score.", theme)
    method = _NOISE.sub("", chosen)
    if not any(_NOISE.sub("", name) == method != name for name in resolved.store.detectors):
        aside = f" The study's settings above do not change {chosen}."
    elif options.variant != "plain":
        return _empty(f"This atlas has the scores of {method} for the plain features only.", theme)
    else:
        wanted, aside = resonant_study.detector_name(method, options.noise), ""
        if wanted not in resolved.store.detectors:
            return _empty(
                f"This atlas has no scores with {options.noise} noise features for {method}.", theme
            )
        # A score belongs to the chosen detector, and its efficiency carries over.
        cut = resolved.cut(wanted)
        value = {"score" if cut.kind == "score" else "efficiency": cut.value}
        view = resolved.view.but(detector=wanted, threshold_as=cut.kind, **value)
        resolved = ResolvedView(resolved.store, view)
    chart = spectrum_chart(resolved, "mjj", theme)
    return chart.but(note=f"On {resolved.describe()}. {chart.note}{aside}")


def _empty(reason: str, theme: Theme) -> Chart:
    return Chart([], "", "", (0, 1), (1, 10), reason=reason, log_y=True, theme=theme)
