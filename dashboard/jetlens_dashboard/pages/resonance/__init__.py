"""The Resonance page: how the searches of arXiv:2310.13057 bear noise, and what their cuts do to the mass."""

import panel as pn

from jetlens.studies import stored
from jetlens_dashboard.pages.resonance import spectrum, study
from jetlens_dashboard.session import Session
from jetlens_dashboard.tabs import Tab


def build(session: Session) -> pn.Column:
    curves, decorrelation = (stored.shipped(f"resonant/{name}") for name in ("curves", "decorrelation"))

    def row(*parts: pn.viewable.Viewable) -> pn.Row:
        return pn.Row(*parts, sizing_mode="stretch_both", min_height=300, styles={"gap": "14px"})

    return pn.Column(
        study.toolbar(session, curves),
        row(study.sic(session, curves), study.methods(session, curves)),
        row(
            spectrum.build(session), study.importance(session, curves), study.scatter(session, decorrelation)
        ),
        sizing_mode="stretch_both",
        margin=(6, 12),
        styles={"overflow-y": "auto"},
    )


TAB = Tab(
    name="resonance",
    title="Resonance",
    order=30,
    build=build,
    tooltip="Searches for a resonance without labels: their gain, their features and the mass spectrum",
)
