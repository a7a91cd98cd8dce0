"""The detectors side by side: which kinds of jet each one keeps, which is best, and where all are blind."""

from collections.abc import Sequence
from functools import partial

import panel as pn

from jetlens import queries as q
from jetlens.plot.chart import Chart
from jetlens.plot.comparison import against_chart, scores_chart, sculpting_charts
from jetlens.plot.palette import Theme
from jetlens_dashboard.pages.detectors import options
from jetlens_dashboard.pages.detectors.blind_spots import BlindSpots
from jetlens_dashboard.pages.detectors.combinations import Combinations
from jetlens_dashboard.pages.detectors.kind_source import kind_source
from jetlens_dashboard.pages.detectors.kinds import Grid, missed_kinds
from jetlens_dashboard.pages.detectors.leaderboard import Leaderboard
from jetlens_dashboard.pages.detectors.pair import Verdict, pickers
from jetlens_dashboard.pages.detectors.pair_map import PairMap
from jetlens_dashboard.pages.detectors.samples import Matrix
from jetlens_dashboard.pages.detectors.signal_group import signal_group
from jetlens_dashboard.session.session import Input, Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import controls, html, plots
from jetlens_dashboard.ui.tabs import CONTROLS, Tab


def build(session: Session) -> pn.Row | html.Html:
    if not session.atlas.detectors:
        advice = "This atlas has no scores yet. Add some with `jetlens score` or `jetlens add-scores`."
        return html.Html(
            html.element("p", html.with_code(advice), classes="prose"), label="no-detectors", margin=40
        )
    # Threads start in the order in which the parts are made, so what leads the page is made first.
    left = [
        pickers(session),
        signal_group(session),
        Grid(session).block,
        kind_source(session),
        missed_kinds(session),
    ]
    right = [Leaderboard(session).block, Verdict(session).layout, Combinations(session).block]
    spots = BlindSpots(session)
    pair = PairMap(session, spots.tapped)
    charts = [_row(_sculpting(session)), _row([_against(session), _scores(session)])]
    return pn.Row(
        _column([*left, pair.header, pair.plot.pane, pair.key], 2, 380, gap=4),
        _column([*right, Matrix(session).block, *charts, spots.block], 3, 570, gap=12),
        sizing_mode="stretch_width",
        styles={"flex-wrap": "wrap", "gap": "22px", "padding": "10px 14px 6px"},
    )


def _scores(session: Session) -> pn.Column:
    header, plot = options.block("score-axes"), plots.Plot("score-plane")
    header.on("axes", lambda axes: session.update(q.DetectorOptions, ranked=axes == "rank"))
    axes = [
        ("rank", "Rank", "Each score as a percentile of all jets"),
        ("raw", "Score", "The scores as they are"),
    ]

    def ranked(state: State) -> bool:
        return state.section(q.DetectorOptions).ranked

    def draw(state: State) -> None:
        switch = options.switch("axes", "rank" if ranked(state) else "raw", axes, "push")
        header.show(options.title("Score against score", switch))

    session.watch(draw, ranked)
    plot.follow(session, scores_chart, ranked, *_jets_and_cuts(session))
    return _titled(header, plot)


def _sculpting(session: Session) -> list[pn.Column]:
    """A chart for each of the first two masses. A view may name another column for the first."""

    def chart(place: int, resolved: q.ResolvedView, theme: Theme) -> Chart:
        usual = q.ResolvedView(resolved.store, resolved.view.but(sculpting=None)) if place else resolved
        return sculpting_charts(usual, theme)[place]

    masses = q.ResolvedView(session.atlas.store, State()).sculpted_columns
    charts = []
    for place, name in enumerate(["sculpting", "second-sculpting"][: max(1, len(masses))]):
        plot = plots.Plot(name)
        plot.follow(session, partial(chart, place), "detectors", "sculpting", *_jets_and_cuts(session))
        title = options.title("Sculpting", options.aside("of the background that passes"))
        charts.append(_titled(options.block(f"{name}-title", title), plot))
    return charts


def _against(session: Session) -> pn.Column:
    header, plot = options.block("against-column"), plots.Plot("efficiency-against")
    header.on("column", lambda name: session.update(q.DetectorOptions, against=name))
    offered = {name: session.display.title(name) for name in session.display.columns}
    usual = next(name for name in ("truth_mass", "mass", *offered) if name in offered)

    def column(state: State) -> str:
        wanted = state.section(q.DetectorOptions).against
        return wanted if wanted in offered else usual

    def chart(resolved: q.ResolvedView, theme: Theme) -> Chart:
        return against_chart(resolved, column(resolved.view), which=resolved.compared_class, theme=theme)

    def draw(state: State) -> None:
        menu = controls.dropdown("column", offered, column(state), tooltip="The column to bin the jets in")
        header.show(options.title("Efficiency against", menu))

    session.watch(draw, column)
    inputs = (column, lambda _: session.resolved.compared_class, "detectors", *options.GROUP)
    plot.follow(session, chart, *inputs, *options.inputs(session))
    return _titled(header, plot)


def _jets_and_cuts(session: Session) -> tuple[Input, ...]:
    return (lambda _: session.resolved.pair, *options.inputs(session))


def _titled(header: html.Html, plot: plots.Plot) -> pn.Column:
    styles = {"flex": "1 1 0", "min-width": "0"}
    frame = pn.Column(plot.pane, sizing_mode="stretch_width", height=300)  # a long key must not squeeze it
    return pn.Column(header, frame, plot.key, sizing_mode="stretch_width", styles=styles)


def _row(charts: Sequence[pn.Column]) -> pn.Row:
    return pn.Row(*charts, sizing_mode="stretch_width", styles={"gap": "16px"})


def _column(parts: Sequence[pn.viewable.Viewable], share: int, least_width: int, gap: int) -> pn.Column:
    styles = {"flex": f"{share} 1 0", "min-width": f"{least_width}px", "gap": f"{gap}px"}
    return pn.Column(*parts, sizing_mode="stretch_width", styles=styles)


TAB = Tab(
    "detectors",
    "Detectors",
    20,
    build,
    "Compare the detectors, and find where they are blind",
    controls=tuple(name for name in CONTROLS if name != "colours"),
)
