"""Views of the shipped study: SIC curves, feature importance and decorrelation."""

from typing import Literal

import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource, FixedTicker, Range1d
from pydantic import Field

from jetlens.studies.resonant import results
from jetlens.studies.resonant.results import COLOURS, TITLES
from jetlens.studies.stored import Result
from jetlens_dashboard import palette
from jetlens_dashboard.session import Session
from jetlens_dashboard.state import Section, State
from jetlens_dashboard.widgets import controls, html, plots

_VARIANTS = [
    ("plain", "Plain", "The four features and independent Gaussian noise"),
    ("shifted", "Log-shifted", "Both jet masses are shifted by ln m_JJ, so that they depend on the mass"),
    ("rotated", "Dependent noise", "The noise features are mixed by a random matrix"),
]
_FEW = "Too little background passes to measure it"


class Options(Section):
    key = "resonance"
    noise: int = Field(16, ge=0, le=1000)
    variant: Literal["plain", "shifted", "rotated"] = "plain"
    hidden: tuple[str, ...] = Field(("cwola_retuned", "idealised", "cathode"), max_length=len(TITLES))


def _curves(summary: Result, state: State) -> list[Result]:
    options = state.section(Options)
    found = results.find(summary["curves"], noise=options.noise, variant=options.variant)
    return sorted(found, key=lambda curve: list(TITLES).index(curve["method"]))


def _shown(summary: Result, state: State) -> list[Result]:
    return [
        curve for curve in _curves(summary, state) if curve["method"] not in state.section(Options).hidden
    ]


def _colour(session: Session, method: str) -> str:
    """That of the method's scores, where the atlas has them."""
    return session.display.detector_colours.get(method, COLOURS[method])


def toolbar(session: Session, summary: Result) -> pn.Row:
    levels = sorted({curve["noise"] for curve in summary["curves"]})
    noise = [(count, str(count), f"Add {count} features of Gaussian noise") for count in levels]
    sample = summary["sample"]
    about = (
        f"The shipped study: {sample['background']:,} simulated QCD events, with a W' injected at "
        "S/\N{SQUARE ROOT}B = 2.2. Only the mass spectrum is this atlas's."
    )
    return pn.Row(
        html.Html(html.heading("Noise features"), width=112, margin=(5, 0, 0, 0)),
        controls.choice(session, "noise", noise, section=Options, width=150),
        controls.choice(session, "variant", _VARIANTS, section=Options, width=270, margin=(0, 14)),
        html.Html(html.element("div", about, classes="note clip", title=about), margin=(3, 0, 0, 0)),
        sizing_mode="stretch_width",
        height=32,
    )


def sic(session: Session, summary: Result) -> pn.Column:
    top = max(np.max(np.add(*results.band(curve)[1:]), initial=1) for curve in summary["curves"])
    plot = plots.figure(
        session,
        "Signal efficiency",
        "SIC",
        "Significance improvement: mean and standard deviation over seeds",
        x_range=Range1d(0, 1),
        y_range=Range1d(0, 1.05 * top),
    )
    bands = ColumnDataSource({"x": [], "y": [], "colour": []})
    plot.patches("x", "y", source=bands, fill_color="colour", fill_alpha=0.18, line_color=None)
    chance = np.linspace(0, 1, 50)
    plot.line(chance, np.sqrt(chance), line_color="#888888", line_dash="dotted")
    lines = plots.Lines(plot, line_width=2)

    def draw(state: State) -> None:
        drawn = [
            (*results.band(curve), _colour(session, curve["method"])) for curve in _shown(summary, state)
        ]
        lines.show([(np.column_stack([x, mean]), colour) for x, mean, _, colour in drawn])
        bands.data = {
            "x": [np.concatenate([x, x[::-1]]) for x, *_ in drawn],
            "y": [np.concatenate([mean - spread, (mean + spread)[::-1]]) for _, mean, spread, _ in drawn],
            "colour": [colour for *_, colour in drawn],
        }

    session.watch(draw, Options)
    return pn.Column(plot, sizing_mode="stretch_both")


def methods(session: Session, summary: Result) -> html.Html:
    """The legend of the curves, as a table whose rows switch them."""
    block = html.Html(label="methods", width=440)
    block.on(
        "toggle",
        lambda method: session.update(
            Options, hidden=controls.toggled(session.state.section(Options).hidden, method)
        ),
    )

    def row(curve: Result, options: Options) -> list[str]:
        method = curve["method"]
        title = html.join([html.swatch(_colour(session, method)), TITLES[method]])
        switch = html.button(
            title, "toggle", method, tooltip="Show or hide", on=method not in options.hidden, classes="entry"
        )
        forms = {"sic_at_0.4": ".1f", "background_at_0.4": ",.0f", "max_sic": ".1f"}
        values = (html.number(results.median(curve, key), form, _FEW) for key, form in forms.items())
        return [switch, *values, str(len(curve["seed"]))]

    def draw(state: State) -> None:
        options, curves = state.section(Options), _curves(summary, state)
        if not curves:
            levels = sorted(
                {curve["noise"] for curve in results.find(summary["curves"], variant=options.variant)}
            )
            block.show(
                html.note(f"This set was run only with {' or '.join(map(str, levels))} noise features.")
            )
            return
        block.show(
            html.table(
                ["Method", "SIC at 0.4", "QCD left", "Peak", "Seeds"],
                (row(curve, options) for curve in curves),
            ),
            html.note(
                "Medians over seeds, on held-out events. Curves and peaks stop where fewer than 25 QCD "
                "events are left, and a SIC that rests on fewer is rough. The dotted curve is a random cut. "
                "Networks, flows and tuning had far less training than in the paper."
            ),
        )

    session.watch(draw, Options)
    return block


def importance(session: Session, summary: Result) -> pn.Column:
    names = [*summary["features"], "all noise"]
    plot = plots.figure(session, "Share of the gain", title="Feature importance", x_range=Range1d(0, 1))
    plot.y_range = Range1d(len(names) - 0.5, -0.5)
    plot.yaxis.update(
        ticker=FixedTicker(ticks=list(range(len(names)))), major_label_overrides=dict(enumerate(names))
    )
    plot.ygrid.visible = False
    bars = ColumnDataSource({key: [] for key in ("y", "height", "mean", "low", "high", "colour")})
    plot.hbar(y="y", height="height", right="mean", source=bars, fill_color="colour", line_color=None)
    plot.segment("low", "y", "high", "y", source=bars, line_color="#888888")
    text = html.Html(label="importance", height=72)

    def draw(state: State) -> None:
        curves = [c for c in _shown(summary, state) if c["method"].startswith(("cwola", "idealised"))]
        rows = []
        for number, curve in enumerate(curves):
            height, shares = 0.8 / len(curves), results.importances(curve)
            for at, column in enumerate(shares.T):
                y = at - 0.4 + (number + 0.5) * height
                rows.append(
                    (y, height, column.mean(), column.min(), column.max(), _colour(session, curve["method"]))
                )
        bars.data = {key: [each[k] for each in rows] for k, key in enumerate(list(bars.data))}
        on_noise = "; ".join(
            f"{TITLES[c['method']]} {results.importances(c)[:, -1].mean():.0%}" for c in curves
        )
        text.show(
            html.note(f"Mean and range over seeds. Spent on noise: {on_noise}.")
            if curves
            else html.note("Only the tree classifiers have it, and none is shown. They are in the plain set.")
        )

    session.watch(draw, Options)
    return pn.Column(plot, text, sizing_mode="stretch_both")


def scatter(session: Session, decorrelation: Result) -> pn.Column:
    plot = plots.figure(
        session, "m_JJ [TeV]", "m_light + ln m_JJ [TeV]", "Decorrelation of the log-shifted set"
    )
    # The sharp lower edge is what moves; the sparse tail would only squeeze it.
    values = decorrelation["before"]["m_light"]
    plot.y_range = Range1d(min(values) - 0.02, float(np.quantile(values, 0.98)))
    dots = {
        stage: plot.scatter(decorrelation["mjj"], decorrelation[stage]["m_light"], size=2.5, line_color=None)
        for stage in ("before", "after")
    }
    text = html.Html(label="decorrelation", height=72)

    def draw(state: State) -> None:
        theme = palette.theme(state.dark)
        colours = {"before": "#d55e00", "after": theme.accent}
        for stage, colour in colours.items():
            dots[stage].glyph.update(fill_color=colour, fill_alpha=0.55)
        legend = (
            html.element(
                "span",
                html.swatch(colour),
                f"{stage} {decorrelation[stage]['distance_correlation'][0]:.3f}\N{EN SPACE}",
            )
            for stage, colour in colours.items()
        )
        floor = decorrelation["floor"][0]
        about = f"Distance correlation with m_JJ on held-out events. Independence gives {floor:.3f}."
        text.show(html.element("div", *legend, classes="wrap"), html.note(about))

    session.watch(draw, "dark")
    return pn.Column(plot, text, sizing_mode="stretch_both")
