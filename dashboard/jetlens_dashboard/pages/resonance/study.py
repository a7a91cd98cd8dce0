"""Views of the shipped study: SIC curves, feature importance and decorrelation."""

from typing import Literal

import panel as pn
from pydantic import Field

from jetlens.plot.resonance import study as charts
from jetlens.queries import Result
from jetlens.queries import resonant_study as results
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import Section, State
from jetlens_dashboard.ui import controls, html, plots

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
    hidden: tuple[str, ...] = Field(("cwola_retuned", "idealised", "cathode"), max_length=len(results.TITLES))


def _curves(summary: Result, state: State) -> list[Result]:
    options = state.section(Options)
    found = results.find(summary["curves"], noise=options.noise, variant=options.variant)
    return sorted(found, key=lambda curve: list(results.TITLES).index(curve["method"]))


def _shown(summary: Result, state: State) -> list[Result]:
    return [
        curve for curve in _curves(summary, state) if curve["method"] not in state.section(Options).hidden
    ]


def _colours(session: Session) -> dict[str, str]:
    """Each method has the colour of its scores, where the atlas has them."""
    return results.COLOURS | session.display.detector_colours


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


def titled(title: str, *parts: pn.viewable.Viewable) -> pn.Column:
    heading = html.Html(html.element("b", title), height=22)
    return pn.Column(heading, *parts, sizing_mode="stretch_both", styles={"flex": "1 1 0", "min-width": "0"})


def sic(session: Session, summary: Result) -> pn.Column:
    plot, top = plots.Plot("sic"), charts.highest_sic(summary["curves"])
    plot.follow(
        session,
        lambda resolved, theme: charts.sic_chart(
            _shown(summary, resolved.view), top, _colours(session), theme
        ),
        Options,
    )
    return titled("Significance improvement: mean and standard deviation over seeds", plot.pane)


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
        title = html.join([html.swatch(_colours(session)[method]), results.TITLES[method]])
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
                "Medians over seeds, on separate test events. Curves and peaks stop where fewer than 25 QCD "
                "events are left, and a SIC that rests on fewer is rough. The dotted curve is a random cut. "
                "Networks, flows and tuning had less training than in the paper."
            ),
        )

    session.watch(draw, Options)
    return block


def importance(session: Session, summary: Result) -> pn.Column:
    plot = plots.Plot("importance")
    plot.follow(
        session,
        lambda resolved, theme: charts.importance_chart(
            _shown(summary, resolved.view), summary["features"], _colours(session), theme
        ),
        Options,
    )
    return titled("Feature importance", plot.pane, plot.key)


def scatter(session: Session, decorrelation: Result) -> pn.Column:
    plot = plots.Plot("decorrelation")
    plot.follow(session, lambda _, theme: charts.decorrelation_chart(decorrelation, theme=theme))
    return titled("Decorrelation of the log-shifted set", plot.pane, plot.key)
