"""The detectors side by side: who covers what, who is best at what, and where all of them are blind."""

import panel as pn

from jetlens.plot.comparison import scores_chart
from jetlens.plot.histograms import sculpting_chart
from jetlens_dashboard import html
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.pages.detectors.blind_spots import BlindSpots
from jetlens_dashboard.pages.detectors.options import Options
from jetlens_dashboard.pages.detectors.pair_map import PairMap
from jetlens_dashboard.pages.detectors.tables import Combinations, Leaderboard, Matrix
from jetlens_dashboard.session import Input, Session
from jetlens_dashboard.state import State
from jetlens_dashboard.tabs import Tab
from jetlens_dashboard.widgets import plots


def build(session: Session) -> pn.Row | html.Html:
    if not session.atlas.detectors:
        advice = "This atlas has no scores yet. Add some with `jetlens score` or `jetlens add-scores`."
        return html.Html(html.element("p", advice, classes="prose"), label="no-detectors", margin=40)
    spots = BlindSpots(session)
    pair = PairMap(session, spots.tapped)
    charts = pn.Row(
        _scores(session),
        _sculpting(session),
        sizing_mode="stretch_both",
        min_height=290,
        styles={"gap": "16px", "flex": "1 0 290px"},
    )
    left = [pair.header, pair.plot.pane, pair.key, spots.block]
    right = [Leaderboard(session).block, Matrix(session).block, Combinations(session).block, charts]
    return pn.Row(
        pn.Column(*left, sizing_mode="stretch_both", styles=_column(2, 380, gap=4)),
        pn.Column(*right, sizing_mode="stretch_both", styles=_column(3, 570, gap=12)),
        sizing_mode="stretch_both",
        styles={"gap": "22px", "padding": "10px 14px 6px"},
    )


def _scores(session: Session) -> pn.Column:
    header, plot = options.block("score-axes"), plots.Plot("score-plane")
    header.on("axes", lambda axes: session.update(Options, ranked=axes == "rank"))
    axes = [
        ("rank", "Rank", "Each score as a percentile of all jets"),
        ("raw", "Score", "The scores as they are"),
    ]

    def ranked(state: State) -> bool:
        return state.section(Options).ranked

    def draw(state: State) -> None:
        switch = options.switch("axes", "rank" if ranked(state) else "raw", axes, "push")
        header.show(options.title("Score against score", switch))

    session.watch(draw, ranked)
    plot.follow(session, scores_chart, ranked, *_jets_and_cuts(session))
    return _titled(header, plot)


def _sculpting(session: Session) -> pn.Column:
    title = options.title("Sculpting", options.aside("of the background that passes"))
    plot = plots.Plot("sculpting")
    plot.follow(session, sculpting_chart, "detectors", "sculpting", *_jets_and_cuts(session))
    return _titled(options.block("sculpting-title", title), plot)


def _jets_and_cuts(session: Session) -> tuple[Input, ...]:
    return (lambda _: session.resolved.pair, options.measured, *options.WORKING_POINT)


def _titled(header: html.Html, plot: plots.Plot) -> pn.Column:
    styles = {"flex": "1 1 0", "min-width": "0"}
    return pn.Column(header, plot.pane, plot.key, sizing_mode="stretch_both", styles=styles)


def _column(share: int, least_width: int, gap: int) -> dict[str, str]:
    return {"flex": f"{share} 1 0", "min-width": f"{least_width}px", "gap": f"{gap}px"}


TAB = Tab("detectors", "Detectors", 20, build, "Compare the detectors, and find where they are blind")
