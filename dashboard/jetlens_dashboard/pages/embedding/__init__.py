"""How far the maps can be trusted: measured on this atlas, and as the shipped studies found."""

from dataclasses import replace
from functools import cache

import panel as pn
from markupsafe import Markup

from jetlens import queries as q
from jetlens_dashboard.pages.embedding.comparison import comparison
from jetlens_dashboard.pages.embedding.measurement import Measured, Plots, table
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import Section, State
from jetlens_dashboard.ui import controls, html
from jetlens_dashboard.ui.tabs import Tab

HERE = "atlas"
STUDIES = ("distortion", "toy-realistic", "toy-simple", "digits")


class Options(Section):
    key = "embedding"
    source: str = HERE
    model: str | None = None
    sample: str | None = None


@cache
def shipped() -> dict[str, tuple[str, Measured]]:
    """Every set of every shipped study, with its title."""
    found = {}
    for study in STUDIES:
        result = q.shipped(f"embedding/{study}")
        for name, measured in result["sets"].items():
            shown = Measured(
                result["metric"], measured["rows"], measured["draws"], measured["maps"], result["classes"]
            )
            found[f"{study}: {name}"] = (f"Study: {result['title']}, {name}", shown)
    return found


class Page:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.measured: Measured | None = None
        self.sources = {key: title for key, (title, _) in shipped().items()}
        if session.atlas.has_constituents:
            self.sources = {HERE: f"This atlas: the selected {session.display.noun}"} | self.sources
        self.menu = html.Html(label="embedding-source")
        self.menu.on("source", lambda source: session.update(Options, source=source))
        self.menu.on(
            "local",
            lambda name: session.update(page="explore", colour_by=f"column:{q.DISTORTION_PREFIX}{name}"),
        )
        self.table = html.Html(label="distortion", min_height=84, styles={"max-width": "860px"})
        self.plots = Plots(session, lambda **changes: session.update(Options, **changes))
        self.layout = pn.Column(
            self.menu,
            self.table,
            self.plots.layout,
            comparison(session),
            sizing_mode="stretch_width",
            styles={"padding": "12px 16px", "gap": "8px"},
        )
        session.watch(self._draw_menu, self._source, "embedding")
        session.watch(self._measure, self._source, "selection", "region")
        session.watch(self._draw, Options, "embedding", "dark")

    def _source(self, state: State) -> str:
        source = state.section(Options).source
        return source if source in self.sources else next(iter(self.sources))

    def _draw_menu(self, state: State) -> None:
        sources = controls.dropdown("source", self.sources, self._source(state), tooltip="What to measure on")
        parts = [html.element("b", "Distortion, measured on"), sources, self._local_hint(state)]
        self.menu.show(html.element("div", *parts, classes="line"))

    def _local_hint(self, state: State) -> Markup:
        if q.DISTORTION_PREFIX + state.embedding in self.session.atlas.observables:
            tooltip = "See where on the map distances can be trusted"
            return html.button(
                "Colour the map by local distortion",
                "local",
                state.embedding,
                tooltip=tooltip,
                classes="push",
            )
        hint = "To colour the map by local distortion, run: jetlens distortion ATLAS"
        if not self.session.atlas.has_constituents:
            hint = "This atlas has no constituents, so its own distortion cannot be measured."
        return html.element("span", hint, classes="note push clip")

    def _measure(self, state: State) -> None:
        source, atlas = self._source(state), self.session.atlas
        index, resolved = q.map_index(atlas.store), self.session.resolved

        def here() -> Measured:
            rows = q.rows(index, state.selection)
            found = q.survey(atlas.store, rows)
            classes = q.class_distances(atlas.store, rows)
            return Measured(q.metric_of(atlas.store).name, found["rows"], 1, found["maps"], classes)

        def work() -> Measured:
            if source != HERE:
                return shipped()[source][1]
            note = f"Both of each pair are drawn from {resolved.describe()}"
            note += ", without their weights." if index.is_weighted else "."
            if resolved.selection.is_region:
                note += " Explore measures them against jets from the whole atlas instead."
            if (samples := (q.counts(index, state.selection).samples["jets"] > 0).sum()) > q.MAX_CLASSES:
                note += f" The last plot has the {q.MAX_CLASSES} largest of their {samples} samples."
            return replace(index.answer(("survey", state.selection), here), note=note)

        self.measured = None
        self.table.show(html.note("Solving the exact distances\N{HORIZONTAL ELLIPSIS}"))
        self.plots.fade(True)
        self.session.compute(work, self._keep)

    def _keep(self, measured: Measured) -> None:
        self.measured = measured
        self.plots.fade(False)
        self._draw(self.session.state)

    def _draw(self, state: State) -> None:
        if self.measured is not None:
            options = state.section(Options)
            self.table.show(table(self.measured))
            self.plots.show(self.measured, options.model or state.embedding, options.sample)


TAB = Tab(
    "embedding",
    "Embedding",
    40,
    lambda session: Page(session).layout,
    "How well the maps keep distances",
    controls=("map", "filters", "samples"),
)
