"""The detectors side by side: who covers what, who is best at what, and where all of them are blind."""

import panel as pn

from jetlens_dashboard.pages.detectors.blind_spots import BlindSpots
from jetlens_dashboard.pages.detectors.pair_map import PairMap
from jetlens_dashboard.pages.detectors.score_plane import ScorePlane
from jetlens_dashboard.pages.detectors.sculpting import Sculpting
from jetlens_dashboard.pages.detectors.tables import Combinations, Leaderboard, Matrix
from jetlens_dashboard.session import Session
from jetlens_dashboard.tabs import Tab
from jetlens_dashboard.widgets import html


def build(session: Session) -> pn.Row | html.Html:
    if not session.atlas.detectors:
        advice = "This atlas has no scores yet. Add some with `jetlens score` or `jetlens add-scores`."
        return html.Html(html.element("p", advice, classes="prose"), label="no-detectors", margin=40)
    pair = PairMap(session)
    spots = BlindSpots(session, pair.plot)
    plots = pn.Row(
        *(
            pn.Column(view.header, view.plot, view.key, sizing_mode="stretch_both", styles={"flex": "1 1 0"})
            for view in (ScorePlane(session), Sculpting(session))
        ),
        sizing_mode="stretch_both",
        min_height=260,
        styles={"gap": "16px", "flex": "1 0 260px"},
    )
    left = [pair.header, pair.plot, pair.key, spots.block]
    right = [Leaderboard(session).block, Matrix(session).block, Combinations(session).block, plots]
    return pn.Row(
        pn.Column(*left, sizing_mode="stretch_both", styles=_column(2, 380, gap=4)),
        pn.Column(*right, sizing_mode="stretch_both", styles=_column(3, 570, gap=12)),
        sizing_mode="stretch_both",
        styles={"gap": "22px", "padding": "10px 14px 6px"},
    )


def _column(share: int, least_width: int, gap: int) -> dict[str, str]:
    return {"flex": f"{share} 1 0", "min-width": f"{least_width}px", "gap": f"{gap}px"}


TAB = Tab("detectors", "Detectors", 20, build, "Compare the detectors, and find where they are blind")
