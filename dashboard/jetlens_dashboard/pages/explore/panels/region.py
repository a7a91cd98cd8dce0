"""What the selection looks like: its average jet, its most typical ones, and the distortion within it."""

import panel as pn
from markupsafe import Markup

from jetlens import queries as q
from jetlens.plot import jets, palette
from jetlens.plot.chart import Chart
from jetlens_dashboard.session.session import Session
from jetlens_dashboard.session.state import State
from jetlens_dashboard.ui import drawings, html, plots
from jetlens_dashboard.ui.tabs import Tab

SECONDS = 0.25


class RegionImages:
    def __init__(self, session: Session) -> None:
        self.session, self.noun = session, session.display.noun
        styles = {"flex": "1 1 0", "min-width": "0", "min-height": "0"}
        self.heading, self.plot = (
            html.Html(label="average"),
            plots.Plot("average", prepare=plots.zoom_on_scroll),
        )
        self.average = pn.Column(
            self.heading, self.plot.shown, self.plot.key, sizing_mode="stretch_both", styles=styles
        )
        self.typical = drawings.canvas(
            "typical", sizing_mode="stretch_both", styles=styles | {"overflow": "auto"}
        )
        self.typical.on("open", session.inspect)
        self.distortion = html.Html(label="within", margin=(6, 0))
        pictures = pn.Row(
            self.average, self.typical, sizing_mode="stretch_both", styles={"min-height": "0", "gap": "10px"}
        )
        self.layout = pn.Column(
            self.distortion, pictures, sizing_mode="stretch_both", styles={"min-height": "0"}
        )
        session.watch(self._draw, "selection", "embedding", "dark")

    def _draw(self, state: State) -> None:
        resolved, index = self.session.resolved, self.session.index

        def work() -> tuple[str, Chart | None, str]:
            rows = q.rows(index, state.selection)
            if not len(rows):
                return html.note(f"No {self.noun} are selected."), None, ""
            metric = q.metric_of(index.store, index.embedding)
            average, pairs = index.answer(
                ("average", state.selection),
                lambda: (
                    q.average(index.store, rows),
                    q.all_pairs(metric, rows, q.affordable_count(metric, SECONDS)),
                ),
            )
            chart = jets.average_chart(index.store, average, palette.theme(state.dark))
            covered = f"On {resolved.describe()}."
            if q.is_truncated(metric):
                covered += f" The atlas keeps only their {index.store.truncation} hardest constituents."
            return (
                self._within(pairs, index.embedding, metric.name) + html.note(covered),
                chart,
                self._gallery(pairs, average.reach),
            )

        self.session.compute(work, self._show)

    def _show(self, parts: tuple[str, Chart | None, str]) -> None:
        distortion, chart, gallery = parts
        self.distortion.show(distortion)
        self.typical.show(gallery)
        self.average.visible = chart is not None
        if chart is not None:
            self.heading.show(html.heading(chart.title))
            self.plot.show(chart)

    def _within(self, pairs: q.Pairs, embedding: str, metric: str) -> Markup:
        found, reason = pairs.distortion(embedding), f"It takes two different {self.noun}"
        return html.element(
            "div",
            "Within the selection, map distances are off by ",
            html.element("b", html.number(found["mean_relative_error"], ".0%", reason)),
            ", and average ",
            html.element("b", html.number(found["mean_ratio"], ".2f", reason)),
            f" of the {metric}.",
            title=f"Mean relative error and mean ratio over all pairs among {len(pairs.rows)} of them. "
            "Two dimensions keep short distances worst, so a small region has a large error.",
        )

    def _gallery(self, pairs: q.Pairs, reach: float) -> Markup:
        typical, metric = q.typical(pairs), q.metric_of(pairs.store)
        samples = pairs.store.to_pandas(["sample"], typical.rows)["sample"]
        buttons = (
            html.button(
                drawings.thumbnail(
                    jets.thumbnail(pairs.store, one, reach, self.session.display.sample_colours[sample])
                )
                + sample,
                "open",
                row,
                tooltip=f"Inspect row {row:,}. Its mean {metric.name} to the others is {distance:.3g}.",
            )
            for row, sample, distance, one in zip(
                typical.rows, samples, typical.mean_distances, metric.inputs(typical.rows), strict=True
            )
        )
        return html.join(
            [
                html.heading("Most typical"),
                html.element("div", *buttons, classes="gallery block"),
                html.note(
                    f"The least mean {metric.name} to the others, among {typical.compared} of the selection."
                ),
            ]
        )


TAB = Tab(
    "region",
    "Average",
    50,
    lambda session: RegionImages(session).layout,
    "The selection's average jet, its most typical ones, and the distortion within it",
    available=lambda atlas: atlas.has_constituents,
)
