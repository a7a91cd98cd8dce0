"""A stored hunt: its verdict, its spectra and fits, the scan over windows, and the features that mattered."""

import math

import panel as pn
from markupsafe import Markup

from jetlens import queries as q
from jetlens.plot.palette import theme
from jetlens.plot.resonance import hunt as charts
from jetlens.plot.resonance.spectrum import amount
from jetlens.queries import (
    REFUSED,
    HuntCut,
    HuntResult,
    HuntWindow,
    ResolvedView,
    chosen_test,
    default_filters,
    features_table,
    hunt_names,
    local_significance,
)
from jetlens.queries import ExcessOptions as Options
from jetlens_dashboard.pages.resonance import parts
from jetlens_dashboard.pages.resonance.excess import explore
from jetlens_dashboard.pages.resonance.study import titled
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import controls, html, plots

_OLDER = "An earlier release made this hunt, with the older statistic. Run it again before you quote it."
_MOST_FEATURES = 12
_UNTESTED = "The spectrum has a step or a turn-on here, so it is tested only after a cut"


def build(session: Session) -> pn.Column:
    header, tables = parts.block("hunt"), parts.block("hunt-tests", width=390)
    header.on("hunt", lambda name: session.update(Options, hunt=name, window=None, kept=None))
    header.on("window", lambda place: session.update(Options, window=int(place)))
    header.on("kept", lambda share: session.update(Options, kept=float(share)))
    header.on("explore", lambda jet: _explore(session, jet))

    def choose_test(x: float, y: float) -> None:
        place, kept = charts.nearest_test(chosen_test(session.resolved)[0], x, y)
        session.update(Options, window=place, kept=kept)

    spectra, scan = plots.Plot("hunt-spectra"), plots.Plot("hunt-scan", choose_test)

    def draw(state: State) -> None:
        (hunt, window, cut), colours = chosen_test(session.resolved), theme(state.dark)
        header.show(_verdict(hunt), _controls(session, hunt, window, cut))
        tables.show(_tests(hunt, window, charts.cut_colours(hunt, colours)), _features(hunt, window, cut))
        spectra.show(charts.spectra_chart(hunt, window, colours, cut))
        scan.show(charts.scan_chart(hunt, (window, cut), colours))

    session.watch(draw, "dark", lambda _: chosen_test(session.resolved))
    return parts.stack(
        header,
        parts.row(
            titled("Spectrum and fit after each cut", spectra.pane, spectra.key),
            titled("Scan over windows", scan.pane, scan.key),
            tables,
            least=290,
        ),
    )


def _explore(session: Session, jet: str) -> None:
    """The best window's strongest patch, at the cut that is chosen."""

    def view(_: State) -> State:
        state = session.state.with_section(session.state.section(Options).but(window=None))
        resolved = ResolvedView(session.atlas.store, state)
        return q.patch_view(q.of_jet(resolved, jet) if jet else resolved)

    explore(session, view)


def _verdict(hunt: HuntResult) -> Markup:
    window, cut = hunt.best_window, hunt.best_cut
    where = (
        f"{hunt.mass} from {window.describe()} with {cut.describe()} holds {cut.observed:,} events, where "
        f"the fitted background is {amount(cut.expected)} ± {amount(cut.expected_error or 0)}."
    )
    if hunt.global_significance is None:
        lead = "No significance: this hunt failed a check. "
        reasons = (html.element("div", each, classes="caveat") for each in hunt.refusals)
        return html.join([html.element("div", html.element("b", lead), where, classes="verdict"), *reasons])
    look = window.best_look
    where += f" The best template is {look.description}." if look and look.choices > 1 else ""
    value = f"{q.global_in_words(hunt.global_significance)} global"
    lead = (
        f"An excess of {value}. " if hunt.global_significance >= q.EVIDENCE else f"No clear excess: {value}. "
    )
    verdict = html.element("div", html.element("b", lead), where, classes="verdict")
    remarks = [(_OLDER * hunt.is_older, "caveat"), (q.hunt_confirmation(hunt), "confirmation")]
    if hunt.validation:
        passes, sentence = q.validation_verdict(hunt.validation)
        remarks.append((sentence, "note" if passes else "caveat"))
    return html.join([verdict, *(html.element("div", text, classes=kind) for text, kind in remarks if text)])


def _controls(session: Session, hunt: HuntResult, window: HuntWindow, cut: HuntCut) -> Markup:
    def label(text: str) -> Markup:
        return html.element("span", text, classes="note")

    how = f"on the score {hunt.score}" if hunt.score else f"by {hunt.method}"
    how = f"in {hunt.n_looks} looks" if hunt.n_looks > 1 else how
    hunts = {name: name for name in hunt_names(session.atlas.store)}
    windows = {
        str(place): each.describe() + (" (best)" if each is hunt.best_window else "")
        for place, each in enumerate(hunt.windows)
    }
    cuts = [(each.efficiency, each.describe(), "The cut that the map follows") for each in window.cuts]
    jets = ("heavier", "lighter") if default_filters(session.atlas.store) else ("",)
    tooltip = "Select the strongest patch of the map, in the best window and under this cut, on Explore"
    return html.element(
        "div",
        *(
            html.button(
                f"Show its {jet} jets".replace("  ", " "), "explore", jet, tooltip=tooltip, classes="primary"
            )
            for jet in jets
        ),
        label("Hunt"),
        controls.dropdown("hunt", hunts, hunt.name, tooltip=f"Among {hunt.events:,} events, {how}"),
        label("Window"),
        controls.dropdown("window", windows, str(hunt.windows.index(window)), tooltip="A window of the scan"),
        label("Cut"),
        parts.switch("kept", cut.efficiency, cuts),
        classes="wrap controls",
    )


def _tests(hunt: HuntResult, window: HuntWindow, colours: dict[float, str]) -> Markup:
    rows = (
        [
            html.swatch(colours[cut.efficiency]) + cut.describe(),
            f"{cut.observed:,}",
            parts.with_error(cut.expected, cut.expected_error),
            parts.sigmas(
                local_significance(hunt, window, cut), _UNTESTED if cut.significance is None else REFUSED
            ),
            html.number(cut.fit_p_value, ".2g", "The fit has no freedom left"),
        ]
        for cut in window.cuts
    )
    own = () if window is hunt.best_window else window.refusals
    left_out = [f"Left out, for following the mass: {', '.join(window.left_out)}."] * bool(window.left_out)
    return html.join(
        [
            html.element("div", html.element("b", f"Events from {window.describe()}"), classes="line title"),
            html.table(["", "Observed", "Expected", "Local", "Fit p"], rows),
            *(html.element("div", each, classes="caveat") for each in own),
            *(html.element("div", each, classes="note") for each in (*window.notes, *left_out)),
        ]
    )


def _features(hunt: HuntResult, window: HuntWindow, cut: HuntCut) -> Markup:
    def value(number: float) -> Markup:
        return html.number(
            number, ",.0f" if 100 <= abs(number) < 1e7 else ".2g" if abs(number) < 10 else ".3g"
        )

    def spread(low: float, median: float, high: float) -> Markup:
        return value(median) + html.element("small", value(low), " to ", value(high))

    def share(part: float) -> Markup:
        bar = "" if math.isnan(part) else html.element("i", classes="share", style=f"width:{36 * part:.0f}px")
        return bar + html.number(part, ".0%", "The method did not see this feature")

    table = features_table(hunt, window, cut).head(_MOST_FEATURES)
    has_shares = bool(table["importance"].notna().any())
    header = ["", *["Importance"] * has_shares, cut.describe(), "no cut"]
    rows = (
        [
            html.element("span", str(name), title=name),
            *[share(row["importance"])] * has_shares,
            *(
                spread(*row[[f"{which}_low", f"{which}_median", f"{which}_high"]])
                for which in ("kept", "all")
            ),
        ]
        for name, row in table.iterrows()
    )
    aside = html.element("span", "medians, and the central 68%", classes="note clip")
    return html.join(
        [
            html.element(
                "div", html.element("b", "Features that mattered"), aside, classes="line title spaced"
            ),
            html.element("div", html.table(header, rows), classes="scroll"),
        ]
    )
