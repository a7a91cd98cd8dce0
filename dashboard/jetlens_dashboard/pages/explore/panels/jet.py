"""The inspector: one jet, its numbers, its nearest neighbours, and the transport plan to any of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import panel as pn
from markupsafe import Markup
from pydantic import Field

from jetlens import queries as q
from jetlens.plot import jets, palette
from jetlens.plot.chart import Chart
from jetlens.plot.titles import holds_images, value_title
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import Section, State
from jetlens_dashboard.ui import drawings, html, names, plots
from jetlens_dashboard.ui.tabs import Tab

NEIGHBOURS = 10


class Options(Section):
    key = "jet"
    axes: int = Field(2, ge=0, le=q.MAX_AXES)
    pair: tuple[int, int] | None = Field(None, description="A row, and the one that it is transported to.")


@dataclass(frozen=True)
class Neighbours:
    rows: np.ndarray
    distances: np.ndarray
    samples: list[str]
    inputs: np.ndarray


class Inspector:
    def __init__(self, session: Session) -> None:
        self.session, self.atlas = session, session.atlas
        self.is_image = holds_images(self.atlas.store)
        self.noun = session.display.noun.removesuffix("s")
        # Indexing a large atlas takes minutes and much memory, so a stray tap does not start it.
        self.searching = len(self.atlas) <= q.MAX_HELD
        self.found: tuple[int, Neighbours] | None = None

        fill = {
            "sizing_mode": "stretch_both",
            "styles": {"flex": "1 1 0", "min-width": "0", "min-height": "0"},
        }
        self.title = html.Html(label="jet-title", margin=(5, 0, 2, 0))
        self.plot = plots.Plot("jet-picture", prepare=plots.zoom_on_scroll)
        self.picture = pn.Column(self.plot.shown, self.plot.key, visible=False, **fill)
        self.numbers = drawings.canvas("jet-numbers", **fill)
        self.numbers.styles = self.numbers.styles | {"overflow": "auto", "flex": "1.1 1 0"}
        self.strip = drawings.canvas("jet-neighbours")
        self.title.on("axes", lambda n: session.update(Options, axes=n))
        self.title.on("open", session.inspect)
        self.title.on("back", lambda _: session.update(Options, pair=None))
        self.numbers.on("kind", lambda kind: session.update(kind=kind))
        self.strip.on("compare", self._compare)
        self.strip.on("search", self._allow_search)
        middle = pn.Row(
            self.picture, self.numbers, sizing_mode="stretch_both", styles={"min-height": "0", "gap": "8px"}
        )
        self.layout = pn.Column(
            self.title, middle, self.strip, sizing_mode="stretch_both", styles={"min-height": "0"}
        )

        session.watch(self._draw_jet, "row", Options, "dark")
        session.watch(self._draw_numbers, "row", "scope", "detectors", "flat", "kind_source", self._partner)
        session.watch(self._search, "row", lambda _: self.searching)
        session.watch(self._draw_strip, self._partner)

    def _partner(self, state: State) -> int | None:
        pair = state.section(Options).pair
        usable = (
            pair and pair[0] == state.row and 0 <= pair[1] < len(self.atlas) and self.atlas.has_constituents
        )
        return pair[1] if pair and usable else None

    def _compare(self, row: str) -> None:
        state = self.session.state
        self.session.update(Options, pair=None if row == str(self._partner(state)) else (state.row, row))

    def _allow_search(self, _: str) -> None:
        self.searching = True
        self.session.frames.request()

    def _draw_jet(self, state: State) -> None:
        row, partner, axes = state.row, self._partner(state), state.section(Options).axes

        def work() -> tuple[str, Chart | None]:
            if row is None:
                return html.note(f"Tap the map to open the nearest {self.noun} here."), None
            theme = palette.theme(state.dark)
            return (
                self._alone(row, axes, theme) if partner is None else self._transported(row, partner, theme)
            )

        self.session.compute(work, self._show_jet)

    def _show_jet(self, drawn: tuple[str, Chart | None]) -> None:
        title, chart = drawn
        self.title.show(title)
        self.picture.visible = chart is not None
        if chart is not None:
            self.plot.show(chart)

    def _name(self, row: int, colour: str | None = None) -> Markup:
        sample = self.atlas.to_pandas(["sample"], [row])["sample"].iloc[0]
        swatch = html.swatch(colour or self.session.display.sample_colours[sample])
        return html.element(
            "span",
            swatch,
            html.element("b", names.cut(self.session, sample)),
            f" row {row:,}",
            classes="clip",
        )

    def _alone(self, row: int, axes: int, theme: palette.Theme) -> tuple[str, Chart | None]:
        if not self.atlas.has_constituents:
            return html.element("div", self._name(row), classes="line"), None
        chart = jets.jet_chart(self.atlas.store, row, axes, theme)
        if self.is_image:
            return html.element("div", self._name(row), classes="line"), chart
        choices = (
            html.button(
                str(n or "none"), "axes", n, tooltip=f"Mark {n or 'no'} N-subjettiness axes", on=n == axes
            )
            for n in range(q.MAX_AXES + 1)
        )
        tools = html.element("span", "axes", classes="note push") + html.element(
            "span", *choices, classes="group"
        )
        return html.element("div", self._name(row), tools, classes="line"), chart

    def _transported(self, row: int, partner: int, theme: palette.Theme) -> tuple[str, Chart | None]:
        tools = html.element(
            "span",
            html.button("Open it", "open", partner, tooltip=f"Inspect row {partner:,}"),
            html.button("Back", "back", tooltip="Hide the transport plan"),
            classes="group push",
        )
        both = self._name(row, theme.accent), "to", self._name(partner, palette.OTHER)
        picture = jets.transport_chart(self.atlas.store, row, partner, theme)
        return html.element("div", *both, tools, classes="line"), picture

    def _draw_numbers(self, state: State) -> None:
        resolved, display, partner = self.session.resolved, self.session.display, self._partner(state)
        index, detectors = resolved.index, self.atlas.detectors
        columns = [
            *self.atlas.observables,
            "weight",
            *(n for n in q.IDS if n in self.atlas.columns),
        ]

        def work() -> str:
            if state.row is None:
                return ""
            rows = [state.row] if partner is None else [state.row, partner]
            values = index.to_pandas([*columns, *(q.SCORE_PREFIX + name for name in detectors)], rows)
            if partner is not None:
                lines = ([value_title(index, name), *map(html.stored, values[name])] for name in values)
                table = html.table(["row", *(f"{row:,}" for row in rows)], lines)
                return html.element("div", table, classes="beside")
            facts = (_fact(display.title(name), values[name].iloc[0]) for name in columns)
            scores = self._scores(index, state, values.iloc[0])
            return _kind(resolved, state.row) + scores + html.element("div", *facts, classes="facts")

        self.session.compute(work, self._show_numbers)

    def _show_numbers(self, content: str) -> None:
        self.numbers.show(content)

    def _scores(self, index: q.MapIndex, state: State, values: pd.Series) -> Markup:
        """A score means little alone, so it stands beside how much would pass a cut there."""

        def line(name: str) -> list[str]:
            score, share = float(values[q.SCORE_PREFIX + name]), np.nan
            if np.isfinite(score):
                point = q.rates_at(index, name, q.Cut("score", score), state.scope, state.cells)
                share = point.fpr if index.has_background else point.efficiency
            above = html.number(
                share, ".2%", "It has no score, or there are no jets with weight to compare with"
            )
            return [names.detector(self.session, name), html.number(score, ".3g", "Not scored"), above]

        above = "Bkg. above" if index.has_background else "Share above"
        jets = q.ResolvedView(self.atlas.store, state).describe(state.scope)
        tooltip = f"The efficiency of a cut at this score, on {jets}: the smaller, the more anomalous"
        lines = [line(name) for name in dict.fromkeys([*state.detectors, *self.atlas.detectors])]
        header = [
            f"{len(lines)} detectors" if lines[1:] else "Detector",
            "Flat score" if index.flattening else "Score",
            html.element("span", above, title=tooltip),
        ]
        return html.table(header, lines) if lines else Markup()

    def _search(self, state: State) -> None:
        row = state.row
        if row is None:
            self.strip.show()
        elif not self.atlas.has_constituents:
            self.strip.show(html.note("This atlas has no constituents, so it has no pictures or neighbours."))
        elif not self.searching:
            search = html.button(
                "Find neighbours", "search", tooltip="Index the atlas, once for all sessions"
            )
            self.strip.show(html.note(search, " The first search of an atlas this large takes a while."))
        else:
            if self.found is None:
                self.strip.show(html.note("Finding the nearest neighbours\N{HORIZONTAL ELLIPSIS}"))
            self.session.compute(lambda: (row, self._neighbours(row)), self._keep)

    def _neighbours(self, row: int) -> Neighbours:
        rows, distances = self.atlas.neighbours(row, NEIGHBOURS)
        samples = self.atlas.to_pandas(["sample"], rows)["sample"].tolist()
        return Neighbours(
            rows, distances, samples, q.metric_of(self.atlas.store).inputs(np.append(rows, row))
        )

    def _keep(self, found: tuple[int, Neighbours]) -> None:
        self.found = found
        self._draw_strip(self.session.state)

    def _draw_strip(self, state: State) -> None:
        if self.found is None or self.found[0] != state.row:
            return
        near, metric = self.found[1], q.metric_of(self.atlas.store).name
        reach = 1.0 if self.is_image else q.reach_of(near.inputs.reshape(-1, 3))
        buttons = (
            html.button(
                drawings.thumbnail(
                    jets.thumbnail(self.atlas.store, one, reach, self.session.display.sample_colours[sample])
                )
                + f"{distance:.3g}",
                "compare",
                row,
                tooltip=f"{sample}, row {row:,}: show the transport plan",
                on=bool(row == self._partner(state)),
            )
            for row, distance, sample, one in zip(
                near.rows, near.distances, near.samples, near.inputs, strict=False
            )
        )
        heading = html.note(
            f"Nearest in the whole atlas, by exact {metric}. Choose one to see the transport plan."
        )
        self.strip.show(heading, html.element("div", *buttons, classes="gallery strip"))


def _kind(resolved: q.ResolvedView, row: int) -> Markup:
    kinds = resolved.kinds
    kind = -1 if kinds.reason else int(kinds.codes[row])
    if kind < 0:
        return Markup()
    tooltip = f"Select the jets of this kind. {kinds.note}".strip()
    label = html.button(kinds.table["label"][kind], "kind", kind, tooltip=tooltip, classes="link")
    scaled = "" if kinds.pt is None else html.note(f"Its groomed mass is scaled to a pT of {kinds.pt:g} GeV.")
    return html.element("div", "Kind:", label, classes="kind") + scaled


def _fact(title: str, value: object) -> Markup:
    return html.element(
        "div",
        html.element("span", title, classes="clip", title=title),
        html.element("span", html.stored(value)),
    )


TAB = Tab(
    "jet", "Inspector", 40, lambda session: Inspector(session).layout, "Look at one jet and its neighbours"
)
